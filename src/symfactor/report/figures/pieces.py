"""A world of pieces: where its sites lie, their orbits, and what each action does to them."""

import numpy as np

from symfactor.algebra.permutations import cycle_labels, spanning_tree
from symfactor.core.codecs.codec import apply
from symfactor.data.text import abridged, counted, shown
from symfactor.errors import InputError
from symfactor.kinds.pieces.codec import PieceCodec
from symfactor.kinds.pieces.dynamics import PieceDynamics, orbit_in_words
from symfactor.report.figures.canvas import (
    CHARACTER,
    INK,
    PHONE_WIDTH,
    POINTS_AN_INCH,
    RULE,
    WIDE_CARD,
    Canvas,
    Plot,
    colour_of,
    picture_size,
    wrapped,
)
from symfactor.report.scene import FEW, MANY, MOST_NODES, Scene
from symfactor.report.symbols import SitePainter, site_cells, sorted_sites


class Board:
    """S sites, as the report paints an observation.

    Attributes:
        values: (S,) at the scene's start.
        pieces, orbits: (S,) as `sorted_sites` gives them.
        pictures: (K, height, width, 3) every site at each of its values.
        owners: (height, width, 3) the site that colours each pixel's channel, or -1.
        places: (S,) x + iy over the `ground`, a picture of this `aspect` that is 1 wide, from its centre.
        is_sorted: whether the sites are laid out by piece and orbit, so that arrows between them would only tangle.
    """

    def __init__(self, scene: Scene) -> None:
        codec, dynamics = scene.model.codec.stage(PieceCodec), scene.model.dynamics
        if not (codec and isinstance(dynamics, PieceDynamics)):
            raise InputError("This model has no pieces: its states were listed, or learnt.")

        def painted(values: np.ndarray) -> np.ndarray:
            return scene.painter.paint(apply(codec.sites.decode, values, scene.model.record.observation_shape))

        sizes, start = dynamics.sizes, scene.decode(scene.start[None])
        self.dynamics, self.values = dynamics, codec.sites.encode(start)[0]
        self.pieces, self.orbits = sorted_sites(dynamics)
        self.pictures = painted(np.minimum.outer(np.arange(sizes.max()), sizes - 1))
        self.owners, strongest = np.full(self.pictures.shape[1:], -1), np.zeros(self.pictures.shape[1:], np.uint8)
        # Painting may shrink, reorder or draw bars, so each site is changed alone to see where that shows.
        for site, size in enumerate(sizes):
            change = np.ptp(painted(np.outer(np.arange(size), np.arange(len(sizes)) == site)), axis=0)
            self.owners[change > strongest], strongest = site, np.maximum(strongest, change)

        (down, across, _), sites = np.nonzero(self.owners >= 0), self.owners[self.owners >= 0]
        x, y, counts = (np.bincount(sites, weights, len(sizes)) for weights in (across + 0.5, down + 0.5, None))
        x, y = np.array([x, y]) / counts.clip(1) / np.array(scene.painter.shape)[::-1, None]
        self.ground, self.aspect = scene.painter.paint(start)[0], scene.painter.aspect
        self.is_sorted = isinstance(scene.painter, SitePainter)
        # Sites that are too small to show, or that lie along a line, are laid out afresh on a white ground.
        if not self.is_sorted and (scene.painter.bars or not counts.all() or min(np.ptp(x), np.ptp(y)) <= 0.3):
            cells = site_cells(self.pieces, self.orbits) + 0.5 + 0.5j
            width, height = cells.real.max() + 0.5, cells.imag.max() + 0.5
            x, y = cells.real / width, cells.imag / height
            self.ground, self.aspect, self.is_sorted = np.full((1, 1, 3), 255), width / height, True
        self.places = x - 0.5 + 1j * (y - 0.5) / self.aspect

    def room(self, width: float) -> float:
        """The usual distance between neighbouring sites in points, on a ground so many inches wide."""
        places = np.unique(self.places.round(3))
        gaps = np.abs(places[:, None] - places) + np.eye(len(places))
        return POINTS_AN_INCH * width * float(np.median(gaps.min(1)))

    def canvas(self, size: complex, paleness: float) -> Canvas:
        canvas = Canvas()
        canvas.card(0, size, (255 * paleness + (1 - paleness) * self.ground).astype(np.uint8))
        return canvas


def draw_pieces(scene: Scene) -> Plot:
    """Each site with the number of its piece, in the colour of its orbit."""
    board = scene.once(Board)
    size = picture_size(board.aspect, 12.0, 0.92 * PHONE_WIDTH)
    orbits = sorted(set(board.orbits.tolist()), key=lambda orbit: (orbit < 0, orbit))
    canvas, places = board.canvas(size, 0.75 if board.is_sorted else 0.35), size.real * board.places
    diameter = float(np.clip(0.72 * board.room(size.real), 3, 17))
    is_numbered = diameter > 12.5 and len(places) <= MOST_NODES
    for line, orbit in enumerate(orbits):
        own = places[board.orbits == orbit]
        pieces, numbers = np.unique(board.pieces[board.orbits == orbit], return_inverse=True)
        name = f"an orbit of {orbit_in_words(len(pieces), len(own) // len(pieces))}"
        name = name if orbit >= 0 else f"{counted(len(own), 'site')} whose value changes in place, if at all"
        canvas.marks(own, colour_of(orbit), diameter, name * (line < FEW), zorder=5, mec="white", mew=0.6)
        for place, number in zip(own, numbers, strict=True) if is_numbered else ():
            canvas.text(place + 0.008j, str(number + 1), "white", zorder=6)
    canvas.key()
    caption = [
        "The sites that vary, orbit by orbit." if board.is_sorted else "The sites that vary, on a logged observation.",
        "Sites of one colour and number move as one piece." if is_numbered and orbits[0] >= 0 else "",
        abridged(FEW, len(orbits), "orbit"),
    ]
    return Plot([canvas], caption)


def draw_moves(scene: Scene) -> Plot:
    """A panel for each action."""
    board, panels = scene.once(Board), []
    size, sizes, moves = picture_size(board.aspect, 2.2, WIDE_CARD), board.dynamics.sizes, board.dynamics.site_moves
    places, stays = size.real * board.places, moves == np.arange(len(sizes))
    is_moved_mark = board.dynamics.marks != np.arange(sizes.sum())
    is_changed = stays & np.logical_or.reduceat(is_moved_mark, sizes.cumsum() - sizes, axis=1)
    diameter = float(np.clip(0.6 * board.room(size.real), 2, 10))
    lines = min(board.orbits.max() + 1, FEW) * board.is_sorted
    for position in scene.some_actions(MANY):
        panels.append(canvas := board.canvas(size, 0.85 if board.is_sorted else 0.72))
        title, targets = wrapped(scene.title(position), WIDE_CARD), moves[position]
        canvas.text(-1j * (size.imag / 2 + 0.06), title, scene.colour(position), va="bottom")
        canvas.hold([1j * (size.imag / 2 + 0.05 + 0.15 * lines)])
        canvas.marks(places, RULE if board.ground.size == 3 else "none", diameter / 2, zorder=4)
        canvas.marks(places[is_changed[position]], INK, diameter, zorder=5)
        for orbit in np.unique(board.orbits[~stays[position]]):
            own = (board.orbits == orbit) & (places[targets] != places)
            tails, heads, colour = places[own], places[targets[own]], colour_of(orbit)
            if board.is_sorted:
                canvas.marks(tails, colour, diameter, zorder=5)
            else:
                canvas.lines(np.column_stack([tails, heads]), colour, 0.8, zorder=5)
                canvas.tips(heads, heads - tails, colour, 0.075, zorder=6)
            if 0 <= orbit < lines:
                words = shown(_cycles(board, targets, orbit), int(WIDE_CARD / CHARACTER))
                canvas.text(1j * (size.imag / 2 + 0.11 + 0.15 * orbit), words, colour)
    caption = [
        "What each action does.",
        "An arrow takes what a site shows to another." if board.orbits.max() >= 0 and not lines else "",
        "Coloured dots are the sites that it moves." if lines else "",
        "Each line takes the pieces round, by the numbers of their places." if lines else "",
        "A black dot is a site whose value it changes in place." if is_changed.any() else "",
        abridged(len(panels), len(scene.labels), scene.noun),
    ]
    return Plot(panels, caption)


def _cycles(board: Board, targets: np.ndarray, orbit: int) -> str:
    """As "1→4→3→2, 5→7": the pieces of an orbit that change places, for an action's `targets` (S,)."""
    own = np.flatnonzero(board.orbits == orbit)
    pieces, firsts = np.unique(board.pieces[own], return_index=True)
    moves = np.searchsorted(pieces, board.pieces[targets[own[firsts]]])
    cycles = (spanning_tree(moves[None], first)[0] for first in np.unique(cycle_labels(moves), return_index=True)[1])
    words = ", ".join("→".join(str(piece + 1) for piece in cycle) for cycle in cycles if len(cycle) > 1)
    return words or "turned in place"
