"""A world of pieces: their orbits, and what each action does to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.figure import Figure

from symfactor.data.text import abridged, counted
from symfactor.kinds.pieces.dynamics import pieces_and_orbits
from symfactor.kinds.pieces.words import orbit_in_words
from symfactor.report.board import Board, board_of
from symfactor.report.figures.canvas import (
    CHARACTER,
    INK,
    PAGE_WIDTH,
    POINTS_AN_INCH,
    RULE,
    Canvas,
    colour_of,
    picture_size,
)
from symfactor.report.scene import Scene

MOST_ACTIONS, MOST_ORBITS, MOST_NUMBERED = 36, 6, 100
IN_A_PANEL, ACTION_WIDTH, ORBITS_WIDTH = 2, 1.7, 4.0
_OFF_THE_PICTURE = "The sites that vary: a ring for each orbit, and a grid of those that stay in place."


@dataclass(frozen=True)
class _Layout:
    """The sites in a box of some `aspect`, at `places` (S,) within the unit square, over a `picture` if there is one.

    `pieces` (S,) holds each site's piece, and `orbits` (S,) its orbit, or -1 for a site that never moves.
    """

    board: Board
    places: np.ndarray
    aspect: float
    picture: np.ndarray | None
    pieces: np.ndarray
    orbits: np.ndarray

    @cached_property
    def room(self) -> float:
        """The usual distance between neighbouring sites, as a share of the width."""
        places = np.unique((self.places.real + 1j * self.places.imag / self.aspect).round(3))
        gaps = np.abs(places[:, None] - places) + np.eye(len(places))
        return float(np.median(gaps.min(1)))

    def draw(self, canvas: Canvas, corner: complex, size: complex, paleness: float) -> np.ndarray:
        """The box, and where the sites (S,) lie in it."""
        if self.picture is None:
            canvas.box(corner, size, RULE)
        else:
            canvas.picture(corner + size / 2, size, (255 * paleness + (1 - paleness) * self.picture).astype(np.uint8))
        return corner + size.real * self.places.real + 1j * size.imag * self.places.imag


def draw_pieces(scene: Scene) -> Figure:
    """Each site with the number of its piece, in the colour of its orbit."""
    layout = scene.once(_layout)
    size = picture_size(layout.aspect, 12.0, ORBITS_WIDTH - 0.1)
    orbits = np.unique(layout.orbits)[np.argsort(np.unique(layout.orbits) < 0, kind="stable")]
    canvas = Canvas(ORBITS_WIDTH, size.imag + 0.2 + 0.2 * min(len(orbits), MOST_ORBITS))
    places = layout.draw(canvas, complex((ORBITS_WIDTH - size.real) / 2, 0.05), size, 0.35)
    diameter = float(np.clip(0.72 * POINTS_AN_INCH * layout.room * size.real, 3, 17))
    is_numbered = diameter > 12.5 and len(places) <= MOST_NUMBERED
    for line, orbit in enumerate(orbits):
        own = layout.orbits == orbit
        pieces, numbers = np.unique(layout.pieces[own], return_inverse=True)
        canvas.dots(places[own], _colour(orbit), diameter, zorder=5, markeredgecolor="white", markeredgewidth=0.6)
        for place, number in zip(places[own], numbers, strict=True) if is_numbered else ():
            canvas.text(place + 0.008j, str(number + 1), colour="white", zorder=6)
        name = f"an orbit of {orbit_in_words(len(pieces), int(own.sum()) // len(pieces))}"
        if line < MOST_ORBITS:
            name = name if orbit >= 0 else f"{counted(int(own.sum()), 'site')} whose value changes in place, if at all"
            canvas.key(complex(ORBITS_WIDTH / 2, size.imag + 0.25 + 0.2 * line), [(name, _colour(orbit))])
    return canvas.finish(
        "The sites that vary, on a logged observation." if layout.picture is not None else _OFF_THE_PICTURE,
        "Sites of one colour and number move as one piece." * bool(is_numbered and layout.orbits.max() >= 0),
        abridged(MOST_ORBITS, len(orbits), "orbit"),
    )


def draw_moves(scene: Scene) -> Figure:
    chosen = scene.some_actions(MOST_ACTIONS)
    return _draw_moves(scene, chosen, min(len(chosen), int(PAGE_WIDTH / ACTION_WIDTH)))


def draw_move_panels(scene: Scene) -> list[Figure]:
    """The same in pieces that fit a phone."""
    chosen = scene.some_actions(MOST_ACTIONS)
    return [
        _draw_moves(scene, chosen[first : first + IN_A_PANEL], IN_A_PANEL)
        for first in range(0, len(chosen), IN_A_PANEL)
    ]


def _draw_moves(scene: Scene, chosen: Sequence[int], across: int) -> Figure:
    layout = scene.once(_layout)
    dynamics, size = layout.board.dynamics, picture_size(layout.aspect, 2.2, ACTION_WIDTH - 0.1)
    pitch, sites = size.imag + 0.32, np.arange(len(layout.places))
    canvas = Canvas(ACTION_WIDTH * across, pitch * math.ceil(len(chosen) / across))
    is_changed = np.logical_or.reduceat(
        dynamics.marks != np.arange(dynamics.sizes.sum()), np.cumsum(dynamics.sizes) - dynamics.sizes, axis=1
    )
    diameter = float(np.clip(0.6 * POINTS_AN_INCH * layout.room * size.real, 2, 10))
    for number, position in enumerate(chosen):
        top = complex(ACTION_WIDTH * (number % across + 0.5), pitch * (number // across))
        title = scene.title(position, int(ACTION_WIDTH / CHARACTER))
        canvas.text(top + 0.13j, title, colour=colour_of(scene.factor_of.get(position)))
        places, targets = layout.draw(canvas, top - size.real / 2 + 0.27j, size, 0.72), dynamics.site_moves[position]
        canvas.dots(places, RULE if layout.picture is None else "none", diameter / 2, zorder=4)
        canvas.dots(places[is_changed[position] & (targets == sites)], INK, diameter, zorder=5)
        for orbit in np.unique(layout.orbits[targets != sites]):
            own = (layout.orbits == orbit) & (places[targets] != places)
            tails, heads, colour = places[own], places[targets[own]], _colour(orbit)
            canvas.strokes(np.column_stack([tails, heads]), colour, 0.8, zorder=5)
            canvas.tips(heads, heads - tails, colour, 0.075, zorder=6)
    return canvas.finish(
        "What each action does.",
        "An arrow takes what a site shows to another." * bool(layout.orbits.max() >= 0),
        "A black dot is a site whose value it changes in place."
        * bool((is_changed & (dynamics.site_moves == sites)).any()),
        abridged(MOST_ACTIONS, len(scene.labels), scene.noun),
    )


def _colour(orbit: int) -> str:
    return colour_of(orbit if orbit >= 0 else None)


def _layout(scene: Scene) -> _Layout:
    board = scene.once(board_of)
    pieces, orbits = pieces_and_orbits(board.dynamics.site_moves)
    is_moved = np.bincount(orbits)[orbits][pieces] > 1
    orbits = np.where(is_moved, np.searchsorted(np.unique(orbits[pieces][is_moved]), orbits[pieces]), -1)
    height, width = scene.painter.shape
    middles, shape = board.middles, scene.model.record.observation_shape
    places = middles.real / width + 1j * middles.imag / height
    # The sites of a vector, or of one-hot rows, lie along a line, where arrows would hide one another.
    if (
        not scene.painter.bars
        and len(shape) > 1
        and np.isfinite(places).all()
        and min(np.ptp(places.real), np.ptp(places.imag)) > 0.3
    ):
        return _Layout(
            board, places, scene.painter.aspect, scene.decoded_pictures(scene.start[None])[0], pieces, orbits
        )
    groups = np.unique(orbits)
    across = math.ceil(math.sqrt(len(groups)))
    down = math.ceil(len(groups) / across)
    for number, orbit in enumerate(groups):
        own = _in_a_grid(int((orbits == orbit).sum())) if orbit < 0 else _in_a_ring(pieces[orbits == orbit])
        own = 0.5 + 0.5j + 0.41 * own + complex(number % across, number // across)
        places[orbits == orbit] = own.real / across + 1j * own.imag / down
    return _Layout(board, places, across / down, None, pieces, orbits)


def _in_a_ring(pieces: np.ndarray) -> np.ndarray:
    """(n,) in the unit disc, with the sites of a piece on one spoke."""
    numbers = np.unique(pieces, return_inverse=True)[1]
    depths = np.tril(numbers[:, None] == numbers, -1).sum(1)
    return (
        (1 - depths * min(0.25, 0.55 / max(1, depths.max()))) * -1j * np.exp(2j * np.pi * numbers / (numbers.max() + 1))
    )


def _in_a_grid(count: int) -> np.ndarray:
    side = math.ceil(math.sqrt(count))
    rows, columns = np.divmod(np.arange(count), side)
    return (2 * columns - columns.max() + 1j * (2 * rows - rows.max())) / max(1, side - 1)
