"""The map of a group with exceptions: its lattice, walls, jumps and ends."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from symfactor.data.actions import is_one_hot
from symfactor.data.text import abridged, columns, counted, joined, listed, shown
from symfactor.kinds.hidden.dynamics import HiddenDynamics
from symfactor.kinds.lattice.chart import Chart, Kind
from symfactor.report.coordinates import coordinates_of
from symfactor.report.figures.canvas import CHARACTER, INK, MUTED, RULE, Canvas, colour_of
from symfactor.report.figures.gaps import untried
from symfactor.report.figures.observations import spelt
from symfactor.report.landmarks import DIRECTION, Walls, cells_with, jumps_of, walls_of
from symfactor.report.lattice import LAYER, Lattice, lattice_of
from symfactor.report.plane import CORNER, SMALLEST_CELL, Plane, plane_of
from symfactor.report.scene import Scene, spread

FEW, FINE_CELL = 10, 0.2
"""So few walls are ringed where cells are smaller, in inches; a sign that is in all of more cells is only named."""
MOST_JUMPS, MOST_MARKS, MOST_VIEWS = 60, 1000, 400
VIEW_COLOURS = [to_hex(0.55 + 0.45 * np.array(colormaps["tab20"](at % 20 + at // 20)[:3])) for at in range(0, 40, 2)]
UNVISITED, DEDUCED, VISITED, TERMINAL = "#b9c1cc", "#dfe8f5", "#ffffff", "#4a5568"
PARTIAL, JUMP, OTHER = "#b85300", "#2563c9", "#0a7858"
# The player's small map shows again whatever has an id that starts so.
GROUND = "ground"

Key = dict[str, Callable[[complex], None]]
"""For each name in the key, how to draw its sample round a point."""


def draw_map(scene: Scene) -> Figure:
    lattice = scene.once(lattice_of)
    assert scene.chart
    chart, plane = scene.chart, plane_of(lattice)
    walls, jumps = walls_of(chart, lattice), jumps_of(chart, lattice)
    canvas = Canvas(max(CORNER.real + plane.extent.real + 0.15, 3.4), CORNER.imag + plane.extent.imag + 0.15)
    with canvas.named(GROUND):
        ground = _draw_cells(canvas, plane, chart)
        if isinstance(scene.model.dynamics, HiddenDynamics):
            _draw_views(canvas, plane, scene, scene.model.dynamics)
        key = _draw_walls(canvas, plane, walls) | _draw_jumps(canvas, plane, jumps) | ground
        key |= _draw_marks(canvas, plane, chart, jumps)
    _draw_rulers(canvas, plane, scene)
    _draw_key(canvas, key)
    return canvas.finish(*_caption(scene, chart, lattice, walls), abridged(MOST_JUMPS, len(jumps), "jump"))


def _draw_cells(canvas: Canvas, plane: Plane, chart: Chart) -> Key:
    lattice = plane.lattice
    known, visited = cells_with(lattice, chart.visits >= 0), cells_with(lattice, chart.visits > 0)
    ends = visited & ~cells_with(lattice, (chart.visits > 0) & ~chart.is_terminal)
    fills = {
        "never visited": (~known, UNVISITED),
        "deduced, not visited": (known & ~visited, DEDUCED),
        "": (visited & ~ends, VISITED),
        "terminal": (ends, TERMINAL),
    }
    for cells, colour in fills.values():
        canvas.shapes(_outlines(plane, cells), colour)
    if plane.cell >= SMALLEST_CELL:
        outlines = plane.place(np.argwhere(known))[:, None] + _corners(plane)
        canvas.strokes(np.hstack([outlines, outlines[:, :1]]), RULE, 0.5)
    return {
        name: partial(canvas.marks, marker="s", colour=colour, size=9)
        for name, (cells, colour) in fills.items()
        if name and cells.any()
    }


def _draw_views(canvas: Canvas, plane: Plane, scene: Scene, dynamics: HiddenDynamics) -> None:
    """In each cell, the view of its most visited state: as it is, or as a colour where the cells are many."""
    cells, order = plane.lattice.cells, np.argsort(-dynamics.chart.visits, kind="stable")
    states = order[np.unique(cells[order], axis=0, return_index=True)[1]]
    centres, views = plane.place(cells[states]), dynamics.views[states]
    is_numbered = scene.painter.numbered or scene.painter.bars
    if is_numbered or len(states) > MOST_VIEWS:
        for colour in range(min(len(VIEW_COLOURS), views.max() + 1)):
            canvas.shapes(centres[views % len(VIEW_COLOURS) == colour, None] + _corners(plane), VIEW_COLOURS[colour])
    if len(states) <= MOST_VIEWS:
        frames = scene.decode(dynamics.chart.latents[states])
        numbers = frames.argmax(1) if frames.ndim == 2 and is_one_hot(frames) else views
        numbers = scene.painter.numbers(frames) if scene.painter.numbered else numbers
        for centre, frame, number in zip(centres, frames[:, None], numbers.tolist(), strict=True):
            if not is_numbered:
                canvas.picture(centre, 0.8 * plane.cell * (1 + 1j), scene.painter.paint(frame)[0], RULE)
            elif plane.cell >= FINE_CELL:
                canvas.text(centre, spelt(number))


def _corners(plane: Plane) -> np.ndarray:
    """A cell's corners, from its centre."""
    if plane.lattice.slant:
        return plane.across / np.sqrt(3) * np.exp(1j * np.pi * (np.arange(6) + 0.5) / 3)
    return plane.offset(np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])) / 2


def _outlines(plane: Plane, cells: np.ndarray) -> np.ndarray:
    """(p, corners) the outlines of the `cells` (columns, rows) that are set. Squares in a row share one."""
    if plane.lattice.slant:
        return plane.place(np.argwhere(cells))[:, None] + _corners(plane)
    edges = np.diff(cells.T.astype(int), axis=1, prepend=0, append=0)
    first, last = (plane.place(np.argwhere(edges == sign)[:, ::-1]) for sign in (1, -1))
    return np.stack([first, last - plane.across, last - plane.across, first], axis=1) + _corners(plane)


def _draw_walls(canvas: Canvas, plane: Plane, walls: Walls) -> Key:
    lattice, width = plane.lattice, float(np.clip(9 * max(abs(plane.across), abs(plane.down)), 0.8, 2.6))
    offsets, is_side = plane.offset(walls.shifts), _is_side(lattice, walls)
    across = 1j * offsets / np.abs(offsets)
    sides = plane.across.real / np.sqrt(3) if lattice.slant else np.abs(plane.offset(walls.shifts[:, ::-1]))
    middles = plane.place(walls.cells) + np.where(is_side, offsets / 2, -0.42j * plane.cell * across)
    halves = across * np.where(is_side, sides / 2, 0.16 * plane.cell)
    segments = np.sort(np.round(middles[:, None] + halves[:, None] * [-1, 1], 6), axis=1)

    key, is_drawn = Key(), is_side | _bars(lattice, walls)
    partial_name = "one-way wall" if walls.causes == [DIRECTION] else "wall in some states"
    for name, is_partial in (("wall", False), (partial_name, True)):
        if len(some := np.unique(segments[(walls.is_partial == is_partial) & is_drawn], axis=0)):
            _draw_segments(canvas, some, is_partial, width)
            if len(walls.cells) <= FEW and max(abs(plane.across), abs(plane.down)) < FINE_CELL:
                # A lone wall in a fine grid is easily missed.
                canvas.marks(some.mean(1), "o", "none", 17, markeredgecolor=PARTIAL, markeredgewidth=1.2)
            key[name] = partial(_draw_wall_sample, canvas, is_partial)
    return key


def _is_side(lattice: Lattice, walls: Walls) -> np.ndarray:
    return (walls.shifts[:, None] == lattice.sides).all(2).any(1)


def _bars(lattice: Lattice, walls: Walls) -> np.ndarray:
    """(w,) the blocked moves that cross no side of their cell, but for those that plainly have no cell to go to."""
    targets = walls.cells + walls.shifts
    for side, found in enumerate(lattice.shown):
        if found.wraps:
            targets[:, side] %= lattice.shape[side]
    is_inside = ((targets >= 0) & (targets < lattice.shape)).all(1)
    charted = cells_with(lattice, np.ones(len(lattice.cells), bool))
    return ~_is_side(lattice, walls) & is_inside & charted[tuple(targets.T * is_inside)]


def _draw_segments(canvas: Canvas, segments: np.ndarray, is_partial: bool, width: float) -> None:
    if is_partial:
        canvas.strokes(segments, PARTIAL, width, linestyle=(0, (1.2, 0.9)), zorder=2.2)
    else:
        canvas.strokes(segments, INK, width, capstyle="round", zorder=2.2)


def _draw_wall_sample(canvas: Canvas, is_partial: bool, at: complex) -> None:
    _draw_segments(canvas, np.array([[at - 0.09, at + 0.09]]), is_partial, 2.6)


def _draw_jumps(canvas: Canvas, plane: Plane, jumps: np.ndarray) -> Key:
    jumps = jumps[(jumps[:, 0] != jumps[:, 2]).any(1)]
    if not len(jumps):
        return {}
    jumps = jumps[spread(len(jumps), MOST_JUMPS)]
    meant, heads = plane.offset(jumps[:, 1]), plane.place(jumps[:, 2])
    meant = meant / np.abs(meant).clip(1e-9)
    tails = plane.place(jumps[:, 0]) + 0.3 * plane.cell * meant
    # A jump sets out as the move would have, and bends round to where it ends.
    bends = tails + np.where(meant, meant * 0.9 * plane.cell, (heads - tails) * (0.5 + 0.2j))
    along = np.linspace(0, 1, 12)
    curves = np.outer(tails, (1 - along) ** 2) + np.outer(bends, 2 * along * (1 - along)) + np.outer(heads, along**2)
    canvas.strokes(curves, JUMP, 0.9, zorder=2.3)
    canvas.marks(tails, "o", JUMP, 3.5)
    canvas.tips(heads, curves[:, -1] - curves[:, -2], JUMP, 0.1, zorder=2.3)
    return {"jump": lambda at: canvas.arrows(np.array([at - 0.1]), np.array([at + 0.1]), JUMP)}


def _draw_marks(canvas: Canvas, plane: Plane, chart: Chart, jumps: np.ndarray) -> Key:
    """Small signs for what happens within a cell, each in a place of its own."""
    lattice, key = plane.lattice, Key()
    stays = chart.moves == np.arange(chart.moves.shape[1])
    goes_on = cells_with(lattice, (chart.visits > 0) & ~chart.is_terminal)
    within = np.zeros(lattice.shape, bool)
    within[tuple(jumps[(jumps[:, 0] == jumps[:, 2]).all(1), 0].T)] = True
    is_stuck = ((chart.kinds == Kind.BLOCKED) & ~lattice.shifts.any(2)).any(0) & (chart.visits > 0)
    signs = {
        "other actions act": (cells_with(lattice, ((chart.kinds == Kind.OTHER) & ~stays).any(0)), "D", OTHER, 0),
        "terminal in some states": (cells_with(lattice, chart.is_terminal) & goes_on, "s", TERMINAL, 1 + 1j),
        "another move is blocked": (cells_with(lattice, is_stuck), "X", PARTIAL, -1 - 1j),
        "jump within the cell": (within, "o", JUMP, 1 - 1j),
        "a move is not logged": (cells_with(lattice, untried(chart).any(0) & ~chart.is_terminal), "$?$", INK, -1j),
        "position in doubt": (cells_with(lattice, chart.is_guessed), "^", MUTED, -1 + 1j),
    }
    for name, (cells, marker, colour, corner) in signs.items():
        if goes_on.sum() > FEW and cells[goes_on].all():
            key[f"in every cell: {name}"] = lambda at: None
        elif len(places := plane.place(np.argwhere(cells)) + 0.26 * plane.cell * corner):
            size = float(np.clip(14 * plane.cell, 2, 7))
            canvas.marks(places[spread(len(places), MOST_MARKS)], marker, colour, size)
            more = f" ({MOST_MARKS:,} of {len(places):,})" * (len(places) > MOST_MARKS)
            key[name + more] = partial(canvas.marks, marker=marker, colour=colour, size=6.5)
    return key


def _draw_rulers(canvas: Canvas, plane: Plane, scene: Scene) -> None:
    """Each coordinate's values along the top or the left, under its name and the actions that move it alone."""
    lattice = plane.lattice
    for side, (found, values) in enumerate(zip(lattice.shown, lattice.values, strict=True)):
        step = plane.down if side else plane.across
        room = 0.16 / step.imag if side else (0.1 + CHARACTER * len(str(len(values)))) / step.real
        every = next(count * 10**power for power in range(9) for count in (1, 2, 5) if count * 10**power >= room)
        for place in np.flatnonzero(values % every == 0):
            centre = plane.first + place * step
            at = centre - plane.across / 2 - 0.07 if side else complex(centre.real, CORNER.imag - 0.12)
            canvas.text(at, str(values[place]), colour=MUTED, ha="right" if side else "center")
        # The title of the rows is turned, and reads upwards.
        back, forth = (_action_along(scene, lattice, side, sign) for sign in ((1, -1) if side else (-1, 1)))
        length = plane.extent.imag + 0.5 if side else max(plane.extent.real, 2.6)
        ways = " · ".join(filter(None, [back and f"← {back}", forth and f"{forth} →"]))
        title = ": ".join(filter(None, [shown(found.name, 22), ways]))
        title = title if columns(title) * CHARACTER <= length else shown(found.name, int(length / CHARACTER))
        middle = CORNER + complex(max(plane.extent.real, columns(title) * CHARACTER - 0.6), plane.extent.imag) / 2
        at = complex(0.13, middle.imag) if side else complex(middle.real, 0.14)
        canvas.text(at, title, colour=colour_of(found.factor), rotation=90 * side)


def _action_along(scene: Scene, lattice: Lattice, side: int, sign: int) -> str:
    """The name of an action that always goes one cell that way; empty if there is none."""
    goes = (lattice.shifts == sign * np.eye(2, dtype=int)[side]).all((1, 2))
    return scene.title(int(goes.argmax()), 12) if goes.any() else ""


def _draw_key(canvas: Canvas, key: Key) -> None:
    width, top = canvas.figure.get_size_inches()
    at = complex(CORNER.real, top + 0.06)
    for name, draw_sample in key.items():
        length = 0.38 + CHARACTER * len(name)
        if at.real + length > width + 0.1:
            at = complex(CORNER.real, at.imag + 0.21)
        draw_sample(at + 0.09)
        canvas.text(at + 0.25, name, ha="left")
        at += length
    canvas.lengthen(at.imag + 0.14 if key else top)


def _caption(scene: Scene, chart: Chart, lattice: Lattice, walls: Walls) -> list[str]:
    names = [found.name for found in lattice.shown]
    every = [found.name for found in coordinates_of(scene.structure)]
    sides = [f"{name} {side}" for name, side in zip(names, ("across", "down"), strict=False)]
    wrapping = [found.name for found in lattice.shown if found.wraps]
    numbered = [found.name for found in lattice.shown if not found.counts_steps]
    hidden = [name for name in lattice.hidden if name != LAYER]
    shared = [f"every value of {listed(hidden, 4)}"] * bool(hidden)
    shared += [f"each of {len(np.unique(chart.layers)):,} layers"] * (LAYER in lattice.hidden)
    return [
        f"{counted(len(lattice.cells), 'state')}, with {joined(sides)}.",
        f"The reasons give places as ({listed(every, 6)})." if names[1:] else "",
        f"{joined(wrapping)} wrap{'s' * (len(wrapping) == 1)} round: opposite edges are joined." if wrapping else "",
        f"The points of {joined(numbered)} are only numbered, so neighbours mean nothing there." if numbered else "",
        f"A cell holds {joined(shared)}." if shared else "",
        "Each cell shows what is seen there most often." if scene.structure.hidden_state else "",
        "A wall is where the group would move and nothing happens." if len(walls.cells) else "",
        "A short bar inside a cell blocks a diagonal or a longer move." if _bars(lattice, walls).any() else "",
        f"Whether a dashed wall blocks depends on {joined(walls.causes)}." if walls.is_partial.any() else "",
        "A jump starts on the side that the move was meant to cross." if scene.structure.exceptions.jumps else "",
        "The log never goes on from a terminal state." if chart.is_terminal.any() else "",
        "Slips are not drawn." if scene.structure.exceptions.slip_rate else "",
    ]
