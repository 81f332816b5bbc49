"""A world of pieces: their orbits, and what each action does to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.figure import Figure

from symfactor.algebra.permutations import cycle_labels, spanning_tree
from symfactor.data.text import abridged, counted, shown
from symfactor.kinds.pieces.dynamics import orbit_in_words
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
from symfactor.report.symbols import SitePainter, site_cells, sorted_sites

MOST_ACTIONS, MOST_ORBITS, MOST_NUMBERED = 36, 6, 100
IN_A_PANEL, ACTION_WIDTH, ORBITS_WIDTH = 2, 1.7, 4.0


@dataclass(frozen=True)
class _Layout:
    """The sites in a box of some `aspect`, at `places` (S,) within the unit square, over a `picture` if there is one.

    `pieces` (S,) holds each site's piece, and `orbits` (S,) its orbit, or -1 for a site that never moves. Where the
    sites are laid out by these, the layout `is_sorted`, and arrows between them would only tangle.
    """

    board: Board
    places: np.ndarray
    aspect: float
    picture: np.ndarray | None
    pieces: np.ndarray
    orbits: np.ndarray
    is_sorted: bool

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
    places = layout.draw(
        canvas, complex((ORBITS_WIDTH - size.real) / 2, 0.05), size, 0.75 if layout.is_sorted else 0.35
    )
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
        "The sites that vary, orbit by orbit." if layout.is_sorted else "The sites that vary, on a logged observation.",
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
    lines = min(layout.orbits.max() + 1, MOST_ORBITS) * layout.is_sorted
    pitch, sites = size.imag + 0.36 + 0.15 * lines, np.arange(len(layout.places))
    canvas = Canvas(ACTION_WIDTH * across, pitch * math.ceil(len(chosen) / across))
    is_changed = np.logical_or.reduceat(
        dynamics.marks != np.arange(dynamics.sizes.sum()), np.cumsum(dynamics.sizes) - dynamics.sizes, axis=1
    )
    diameter = float(np.clip(0.6 * POINTS_AN_INCH * layout.room * size.real, 2, 10))
    for number, position in enumerate(chosen):
        top = complex(ACTION_WIDTH * (number % across + 0.5), pitch * (number // across))
        title = scene.title(position, int(ACTION_WIDTH / CHARACTER))
        canvas.text(top + 0.13j, title, colour=colour_of(scene.factor_of.get(position)))
        places, targets = (
            layout.draw(canvas, top - size.real / 2 + 0.27j, size, 0.85 if layout.is_sorted else 0.72),
            dynamics.site_moves[position],
        )
        canvas.dots(places, RULE if layout.picture is None else "none", diameter / 2, zorder=4)
        canvas.dots(places[is_changed[position] & (targets == sites)], INK, diameter, zorder=5)
        for orbit in np.unique(layout.orbits[targets != sites]):
            own = (layout.orbits == orbit) & (places[targets] != places)
            tails, heads, colour = places[own], places[targets[own]], _colour(orbit)
            if not layout.is_sorted:
                canvas.strokes(np.column_stack([tails, heads]), colour, 0.8, zorder=5)
                canvas.tips(heads, heads - tails, colour, 0.075, zorder=6)
                continue
            canvas.dots(tails, colour, diameter, zorder=5)
            if 0 <= orbit < lines:
                words = shown(_cycles(layout, targets, orbit) or "turned in place", int(ACTION_WIDTH / CHARACTER) - 3)
                canvas.text(top + 1j * (size.imag + 0.38 + 0.15 * orbit), words, colour=colour)
    return canvas.finish(
        "What each action does.",
        "An arrow takes what a site shows to another." * bool(layout.orbits.max() >= 0 and not layout.is_sorted),
        "Coloured dots are the sites that it moves. Each line takes the pieces round, by the numbers of their places."
        * bool(lines),
        "A black dot is a site whose value it changes in place."
        * bool((is_changed & (dynamics.site_moves == sites)).any()),
        abridged(MOST_ACTIONS, len(scene.labels), scene.noun),
    )


def _colour(orbit: int) -> str:
    return colour_of(orbit if orbit >= 0 else None)


def _cycles(layout: _Layout, targets: np.ndarray, orbit: int) -> str:
    """As "1→4→3→2, 5→7": the pieces of an orbit that change places, for an action's `targets` (S,)."""
    own = np.flatnonzero(layout.orbits == orbit)
    pieces, firsts = np.unique(layout.pieces[own], return_index=True)
    moves = np.searchsorted(pieces, layout.pieces[targets[own[firsts]]])
    cycles = (spanning_tree(moves[None], first)[0] for first in np.unique(cycle_labels(moves), return_index=True)[1])
    return ", ".join("→".join(str(piece + 1) for piece in cycle) for cycle in cycles if len(cycle) > 1)


def _layout(scene: Scene) -> _Layout:
    board, (height, width) = scene.once(board_of), scene.painter.shape
    (pieces, orbits), middles = sorted_sites(board.dynamics), board.middles
    places = middles.real / width + 1j * middles.imag / height
    # Sites that are too small to show, or that lie along a line, are laid out afresh.
    is_spread = np.isfinite(places).all() and min(np.ptp(places.real), np.ptp(places.imag)) > 0.3
    if (is_sorted := isinstance(scene.painter, SitePainter)) or (is_spread and not scene.painter.bars):
        picture = scene.decoded_pictures(scene.start[None])[0]
        return _Layout(board, places, scene.painter.aspect, picture, pieces, orbits, is_sorted)
    cells = site_cells(pieces, orbits) + 0.5 + 0.5j
    width, height = cells.real.max() + 0.5, cells.imag.max() + 0.5
    return _Layout(board, cells.real / width + 1j * cells.imag / height, width / height, None, pieces, orbits, True)
