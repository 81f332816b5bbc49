"""Where the sites of a world of pieces lie in a picture, for the figures and for the player."""

from dataclasses import dataclass

import numpy as np

from symfactor.core.codecs.codec import apply
from symfactor.errors import InputError
from symfactor.kinds.pieces.codec import PieceCodec
from symfactor.kinds.pieces.dynamics import PieceDynamics
from symfactor.report.scene import Scene


@dataclass(frozen=True)
class Board:
    """S sites, as the report paints an observation.

    Attributes:
        values: (S,) at the scene's start.
        pictures: (K, height, width, 3) every site at each of its values.
        owners: (height, width, 3) the site that colours each pixel's channel, or -1.
    """

    dynamics: PieceDynamics
    values: np.ndarray
    pictures: np.ndarray
    owners: np.ndarray

    @property
    def middles(self) -> np.ndarray:
        """(S,) x + iy in pixels; NaN for a site too small to show."""
        down, across, _ = np.nonzero(self.owners >= 0)
        sites, size = self.owners[self.owners >= 0], len(self.values)
        x, y, counts = (np.bincount(sites, weights, size) for weights in (across + 0.5, down + 0.5, None))
        return (x + 1j * y) / np.where(counts > 0, counts, np.nan)


def board_of(scene: Scene) -> Board:
    codec, dynamics = scene.model.codec.stage(PieceCodec), scene.model.dynamics
    if not (codec and isinstance(dynamics, PieceDynamics)):
        raise InputError("This model has no pieces: its states were listed, or learnt.")
    sizes = dynamics.sizes

    def painted(values: np.ndarray) -> np.ndarray:
        return scene.painter.paint(apply(codec.sites.decode, values, scene.model.record.observation_shape))

    pictures = painted(np.minimum.outer(np.arange(sizes.max()), sizes - 1))
    owners, strongest = np.full(pictures.shape[1:], -1), np.zeros(pictures.shape[1:], np.uint8)
    # Painting may shrink, reorder or draw bars, so each site is changed alone to see where that shows.
    for site, size in enumerate(sizes):
        change = np.ptp(painted(np.outer(np.arange(size), np.arange(len(sizes)) == site)), axis=0)
        owners[change > strongest], strongest = site, np.maximum(strongest, change)
    values = codec.sites.encode(scene.decode(scene.start[None]))[0]
    return Board(dynamics, values, pictures, owners)
