"""The codec of a world of pieces. Nothing in it is trained, and it draws any state, seen or not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from symfactor.core.codecs.codec import Codec
from symfactor.core.codecs.lookup import one_hot_rows
from symfactor.kinds.pieces.group.shifts import reduce


@dataclass(frozen=True, eq=False)
class Sites(Codec, kind="sites"):
    """(N, *shape) to (N, S): for each site, the value whose look is nearest in the site's columns.

    `owners` (D,) holds each column's site, or -1. Row v of `looks` (K, D) shows every site at its value v.
    """

    shape: Sequence[int]
    sizes: list[int]
    owners: np.ndarray
    looks: np.ndarray

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        flat, values = inputs.reshape(len(inputs), len(self.owners)), []
        for columns, origin, unit, looks in self._contrasts:
            scores = ((flat[:, columns] - origin) / unit) @ looks.T - np.square(looks).sum(1) / 2
            values.append(scores.argmax(1))
        return np.column_stack(values)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        values = np.pad(outputs.astype(np.int64), ((0, 0), (0, 1)))
        return np.take_along_axis(self.looks, values[:, self.owners], 0).reshape(len(outputs), *self.shape)

    @cached_property
    def _contrasts(self) -> list[tuple[np.ndarray, np.ndarray, float, np.ndarray]]:
        """For each site: its columns (c,), its first look (c,), a unit, and all its looks (k, c) from the first."""
        contrasts = []
        for site, size in enumerate(self.sizes):
            columns = np.flatnonzero(self.owners == site)
            looks = self.looks[:size, columns] - self.looks[0, columns]
            unit = max(np.abs(looks).max(), 1e-300)
            contrasts.append((columns, self.looks[0, columns], unit, looks / unit))
        return contrasts


@dataclass(frozen=True, eq=False)
class Coordinates(Codec, kind="piece-coordinates"):
    """The cells' patterns (N, cells) to the latent (N, d).

    A pattern's number is split into r whole coordinates, each of which belongs to one of the `cells` (r,) and counts in
    `strides` (r,). The `basis` (r, r + k) reduces those to the positions of k independent dials and what is left, both
    within `moduli` (r + k,). A step of each dial adds `lifts` (k, r) again. Each latent dimension shows the one of the
    r + k numbers that `sources` (d,) names: as it is, or for a dial as a cosine or, where `is_sine` (d,), as a sine.
    """

    cells: np.ndarray
    strides: np.ndarray
    basis: np.ndarray
    moduli: np.ndarray
    lifts: np.ndarray
    sources: np.ndarray
    is_sine: np.ndarray

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        width = len(self.cells)
        points = inputs.astype(np.int64)[:, self.cells] // self.strides % self.moduli[:width]
        dials, left = reduce(points, self.basis, self.moduli)
        numbers = np.hstack([left, dials])[:, self.sources]
        angles = 2 * np.pi * numbers / self.moduli[self.sources]
        return np.where(self.sources < width, numbers, np.where(self.is_sine, np.sin(angles), np.cos(angles)))

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        width, waves = len(self.cells), np.zeros((len(outputs), 2, len(self.moduli)))
        waves[:, self.is_sine, self.sources] = outputs
        left = np.rint(waves[:, 0, :width]).clip(0, self.basis.diagonal() - 1)
        dials = np.rint(np.arctan2(waves[:, 1, width:], waves[:, 0, width:]) * self.moduli[width:] / (2 * np.pi))
        points = (left + dials @ self.lifts).astype(np.int64) % self.moduli[:width]
        return np.add.reduceat(points * self.strides, np.unique(self.cells, return_index=True)[1], axis=1)


@dataclass(frozen=True, eq=False)
class PieceCodec(Codec, kind="pieces"):
    """Observations to their `sites`' values, those as marks to the patterns of the `cells`, and those to the latent.

    `reach` (2, 2) is how far noise takes a frame from its drawing, at the sites and outside them: in the worst column,
    and in all together.
    """

    sites: Sites
    cells: Sites
    coordinates: Coordinates
    reach: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return self.latents_of(self.sites.encode(inputs))

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return self.sites.decode(self.values_of(self.coordinates.decode(outputs)))

    def latents_of(self, values: np.ndarray) -> np.ndarray:
        """(N, d) for the sites' values (N, S)."""
        return self.coordinates.encode(self.cells.encode(one_hot_rows(values, self.sites.sizes)))

    def values_of(self, patterns: np.ndarray) -> np.ndarray:
        """(N, S) for the cells' patterns (N, cells)."""
        marks = np.hsplit(self.cells.decode(patterns), np.cumsum(self.sites.sizes)[:-1])
        return np.column_stack([site.argmax(1) for site in marks])

    def leftover(self, inputs: np.ndarray) -> np.ndarray:
        """(N, D) what the drawing of each observation lacks."""
        return (inputs - self.decode(self.encode(inputs))).reshape(len(inputs), -1)

    def sizes_of(self, leftovers: np.ndarray) -> np.ndarray:
        """(N, 2, 2), to compare with `reach`."""
        parts = np.abs(leftovers)[:, None] * [self.sites.owners >= 0, self.sites.owners < 0]
        worst = parts.max(2)
        return np.stack([worst, worst * np.linalg.norm(parts / worst.clip(1e-300)[..., None], axis=2)], 2)

    def tells_apart(self, pair: np.ndarray) -> bool:
        """The encoder reads anything as the nearest state, and would miss a twist of a corner that nothing moves."""
        leftovers = self.leftover(pair)
        at_sites = self.sizes_of(leftovers)[:, 0].max(0)
        elsewhere = self.sizes_of(np.diff(leftovers, axis=0))[0, 1] / math.sqrt(2)
        contrast = np.abs(np.diff(self.sites.looks, axis=0))
        # Fresh noise exceeds the log's a little, and a copy in other arithmetic differs by its rounding.
        allowed = 1.1 * self.reach + 1e-3 * np.median(contrast[contrast > 0])
        return not (np.stack([at_sites, elsewhere]) <= allowed).all()
