"""The map of a group with exceptions: its lattice, walls, jumps and ends."""

from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from symfactor.data.actions import is_one_hot
from symfactor.data.text import abridged, columns, counted, joined, listed, shown
from symfactor.kinds.hidden.dynamics import HiddenDynamics
from symfactor.kinds.lattice.chart import Kind, Source
from symfactor.report.figures.canvas import CHARACTER, FAINT, INK, MUTED, RULE, Canvas, Plot, colour_of
from symfactor.report.figures.logged import untried
from symfactor.report.lattice import LAYER, SMALLEST_CELL, Lattice, classes, is_mixed
from symfactor.report.scene import FEW, MOST_MARKS, Scene, spread

FINE_CELL = 0.2
"""In inches. A smaller cell has no room for a number, and a lone wall among such cells is easily missed."""
MOST_JUMPS, MOST_VIEWS = 60, 400
DEDUCED, TERMINAL, PARTIAL, JUMP, OTHER = "#dfe8f5", "#4a5568", "#b85300", "#2563c9", "#0a7858"
DIRECTION = "the direction of the move"
# The player's small map shows again whatever has an id that starts so.
GROUND = "ground"


class Walls(NamedTuple):
    """Each of w `cells` (w, 2) from which a move by one of the `shifts` (w, 2) is blocked.

    `is_partial` (w,) marks those that some state in the cell, or on the far side, gets through. `causes` names what
    that depends on.
    """

    cells: np.ndarray
    shifts: np.ndarray
    is_partial: np.ndarray
    causes: list[str]


def draw_map(scene: Scene) -> Plot:
    canvas, lattice = Canvas(), scene.once(Lattice)
    walls, jumps = walls_of(lattice), jumps_of(lattice)
    canvas.hold([lattice.low, lattice.high])
    has_bars = _draw_walls(canvas, lattice, walls)
    _draw_jumps(canvas, lattice, jumps)
    _draw_cells(canvas, lattice)
    if isinstance(scene.model.dynamics, HiddenDynamics):
        _draw_views(canvas, lattice, scene, scene.model.dynamics.views)
    _draw_marks(canvas, lattice, jumps)
    for number, artist in enumerate(canvas.artists):
        artist.set_gid(f"{GROUND}{number}")
    _draw_rulers(canvas, lattice, scene)
    canvas.key()

    sides = [f"{found.name} {side}" for found, side in zip(lattice.shown, ("across", "down"), strict=False)]
    wrapping = [found.name for found in lattice.shown if found.period]
    numbered = [found.name for found in lattice.shown if not found.counts_steps]
    hidden = [name for name in lattice.hidden if name != LAYER]
    shared = [f"every value of {listed(hidden, 4)}"] * bool(hidden)
    shared += [f"each of {len(np.unique(lattice.chart.layers)):,} layers"] * (LAYER in lattice.hidden)
    caption = [
        f"{counted(len(lattice.cells), 'state')}, with {joined(sides)}.",
        f"The reasons give places as ({listed([one.name for one in lattice.coordinates], 6)})." if sides[1:] else "",
        f"{joined(wrapping)} wrap{'s' * (len(wrapping) == 1)} round: opposite edges are joined." if wrapping else "",
        f"The points of {joined(numbered)} are only numbered, so neighbours mean nothing there." if numbered else "",
        f"A cell holds {joined(shared)}." if shared else "",
        "Each cell shows what is seen there most often." if scene.structure.hidden_state else "",
        "A wall is where the group would move and nothing happens." if len(walls.cells) else "",
        "A short bar inside a cell blocks a diagonal or a longer move." if has_bars else "",
        f"Whether a dashed wall blocks depends on {joined(walls.causes)}." if walls.is_partial.any() else "",
        "A jump starts on the side that the move was meant to cross." if scene.structure.exceptions.jumps else "",
        "The log never goes on from a terminal state." if lattice.chart.is_terminal.any() else "",
        "Slips are not drawn." if scene.structure.exceptions.slip_rate else "",
        abridged(MOST_JUMPS, len(jumps), "jump"),
    ]
    return Plot([canvas], caption)


def walls_of(lattice: Lattice) -> Walls:
    chart = lattice.chart
    is_known = (chart.kinds == Kind.BLOCKED) | ((chart.kinds == Kind.GROUP) & (chart.sources > Source.ASSUMED))
    actions, states = np.nonzero(is_known & lattice.shifts.any(2))
    cells, shifts = lattice.cells[states], lattice.shifts[actions, states]
    is_blocked, moves = chart.kinds[actions, states] == Kind.BLOCKED, classes(*cells.T, *shifts.T)

    # A move and its reverse cross one border, which the middle of the move and its line name.
    is_backward = (shifts[:, 0] < 0) | ((shifts[:, 0] == 0) & (shifts[:, 1] < 0))
    borders = classes(*_wrapped(lattice, 2 * cells + shifts, 2).T, *np.where(is_backward[:, None], -shifts, shifts).T)
    is_partial = is_mixed(borders, is_blocked)[borders]

    hidden = {name: values[states] for name, values in lattice.hidden.items()}
    rests = {name: [hidden[other] for other in hidden if other != name] for name in hidden}
    causes = [name for name, rest in rests.items() if is_mixed(classes(moves, *rest), is_blocked).any()]
    varies = is_mixed(moves, is_blocked)[moves]
    causes = causes or (list(hidden) or ["the action"] if varies.any() else [])
    if (is_partial & (np.bincount(borders, varies)[borders] == 0)).any():
        causes.append(DIRECTION)
    first = np.flatnonzero(is_blocked)[np.unique(moves[is_blocked], return_index=True)[1]]
    return Walls(cells[first], shifts[first], is_partial[first], causes)


def jumps_of(lattice: Lattice) -> np.ndarray:
    """(j, 3, 2) each different jump's cell, the shift that the group would make, and the cell that it leads to."""
    actions, states = np.nonzero(lattice.chart.kinds == Kind.JUMP)
    ends = lattice.cells[lattice.chart.moves[actions, states]]
    return np.unique(np.stack([lattice.cells[states], lattice.shifts[actions, states], ends], axis=1), axis=0)


def _wrapped(lattice: Lattice, cells: np.ndarray, parts: int = 1) -> np.ndarray:
    """The `cells` (w, 2), counted in so many `parts` of a cell, with those beyond a dial's end brought round."""
    periods = parts * np.array([*(found.period for found in lattice.shown), 0][:2])
    return cells - periods * (cells // periods.clip(1))


def _draw_cells(canvas: Canvas, lattice: Lattice) -> None:
    visits, is_terminal = lattice.chart.visits, lattice.chart.is_terminal
    known, visited = lattice.cells_with(visits >= 0), lattice.cells_with(visits > 0)
    for name, cells, colour in (
        ("never visited", ~known, FAINT),
        ("deduced, not visited", known & ~visited, DEDUCED),
        ("terminal", visited & ~lattice.cells_with((visits > 0) & ~is_terminal), TERMINAL),
    ):
        outlines = np.add.outer(np.argwhere(cells) @ lattice.basis, lattice.corners)
        if len(lattice.sides) == 4:
            # Squares in a row share one outline, which keeps a large map small.
            edges = np.diff(cells.T.astype(int), axis=1, prepend=0, append=0)
            first, beyond = (np.argwhere(edges == sign)[:, ::-1] @ lattice.basis for sign in (1, -1))
            outlines = np.column_stack([first, *[beyond - lattice.basis[0]] * 2, first]) + lattice.corners
        canvas.shapes(outlines, colour)
        canvas.marks([], colour, 0, name * bool(cells.any()), marker="s")
    if lattice.cell >= SMALLEST_CELL:
        outlines = np.add.outer(np.argwhere(known) @ lattice.basis, lattice.corners)
        canvas.shapes(outlines, "none", edgecolor=RULE, linewidth=0.5, zorder=1.5)


def _draw_views(canvas: Canvas, lattice: Lattice, scene: Scene, views: np.ndarray) -> None:
    """In each cell, the view (n,) of its most visited state: as it is, or as a colour where the cells are many."""
    order, painter = np.argsort(-lattice.chart.visits, kind="stable"), scene.painter
    states = order[np.unique(lattice.cells[order], axis=0, return_index=True)[1]]
    centres, views = lattice.cells[states] @ lattice.basis, views[states]
    if len(states) <= MOST_VIEWS and not (painter.numbered or painter.bars):
        for centre, picture in zip(centres, painter.paint(scene.observed(states)), strict=True):
            canvas.card(centre, 0.8 * lattice.cell * (1 + 1j), picture)
        return
    # The strong colours of the palette come first, and then their pale twins.
    palette = 0.55 + 0.45 * colormaps["tab20"](np.r_[0:20:2, 1:20:2])
    for number, colour in enumerate(palette):
        canvas.shapes(np.add.outer(centres[views % len(palette) == number], lattice.corners), to_hex(colour))
    if lattice.cell >= FINE_CELL:
        frames = scene.observed(states)
        numbers = frames.argmax(1) if frames.ndim == 2 and is_one_hot(frames) else views
        for centre, view in zip(centres, painter.written(frames) if painter.numbered else numbers, strict=True):
            canvas.text(centre, str(view))


def _draw_walls(canvas: Canvas, lattice: Lattice, walls: Walls) -> bool:
    """Also whether any is a bar: a blocked move that crosses no side of its cell, but has a cell to go to."""
    is_side = (walls.shifts[:, None] == lattice.sides).all(2).any(1)
    targets = _wrapped(lattice, walls.cells + walls.shifts)
    is_inside = ((targets >= 0) & (targets < lattice.shape)).all(1)
    is_bar = ~is_side & is_inside & lattice.cells_with(lattice.chart.visits >= 0)[tuple(targets.T * is_inside)]
    offsets, longest = walls.shifts @ lattice.basis, np.abs(lattice.basis).max()
    sides = np.abs(walls.shifts[:, ::-1] @ lattice.basis) if len(lattice.sides) == 4 else lattice.cell / np.sqrt(3)
    middles = walls.cells @ lattice.basis + np.where(is_side, offsets / 2, 0.42 * lattice.cell * np.sign(offsets))
    halves = 1j * np.sign(offsets) * np.where(is_side, sides / 2, 0.16 * lattice.cell)
    segments = np.sort(np.round(middles[:, None] + halves[:, None] * [-1, 1], 6), axis=1)
    partial = "one-way wall" if walls.causes == [DIRECTION] else "wall in some states"
    for is_partial, name, colour, dashes in ((False, "wall", INK, "-"), (True, partial, PARTIAL, (0, (1.2, 0.9)))):
        if len(some := np.unique(segments[(walls.is_partial == is_partial) & (is_side | is_bar)], axis=0)):
            canvas.lines(some, colour, float(np.clip(9 * longest, 0.8, 2.6)), name, ls=dashes, zorder=2.2)
            if len(walls.cells) <= FEW and longest < FINE_CELL:
                canvas.marks(some.mean(1), "none", 17, mec=PARTIAL, mew=1.2)
    return bool(is_bar.any())


def _draw_jumps(canvas: Canvas, lattice: Lattice, jumps: np.ndarray) -> None:
    if not len(jumps := jumps[(jumps[:, 0] != jumps[:, 2]).any(1)]):
        return
    starts, meant, heads = (jumps[spread(len(jumps), MOST_JUMPS)] @ lattice.basis).T
    tails = starts + 0.3 * lattice.cell * np.sign(meant)
    # A jump sets out as the move would have, and bends round to where it ends.
    bends = tails + np.where(meant, 0.9 * lattice.cell * np.sign(meant), (heads - tails) * (0.5 + 0.2j))
    along = np.linspace(0, 1, 12)
    curves = np.outer(tails, (1 - along) ** 2) + np.outer(bends, 2 * along * (1 - along)) + np.outer(heads, along**2)
    canvas.lines(curves, JUMP, 0.9, "jump", zorder=2.3)
    canvas.marks(tails, JUMP, 3.5)
    canvas.tips(heads, curves[:, -1] - curves[:, -2], JUMP, 0.1)


def _draw_marks(canvas: Canvas, lattice: Lattice, jumps: np.ndarray) -> None:
    """Small signs for what happens within a cell, each in a place of its own."""
    chart, cells_with = lattice.chart, lattice.cells_with
    stays, within = chart.moves == np.arange(chart.moves.shape[1]), np.zeros(lattice.shape, bool)
    within[tuple(jumps[(jumps[:, 0] == jumps[:, 2]).all(1), 0].T)] = True
    goes_on = cells_with((chart.visits > 0) & ~chart.is_terminal)
    is_stuck = ((chart.kinds == Kind.BLOCKED) & ~lattice.shifts.any(2)).any(0) & (chart.visits > 0)
    for name, cells, marker, colour, corner in (
        ("other actions act", cells_with(((chart.kinds == Kind.OTHER) & ~stays).any(0)), "D", OTHER, 0),
        ("terminal in some states", cells_with(chart.is_terminal) & goes_on, "s", TERMINAL, 1 + 1j),
        ("another move is blocked", cells_with(is_stuck), "X", PARTIAL, -1 - 1j),
        ("jump within the cell", within, "o", JUMP, 1 - 1j),
        ("a move is not logged", cells_with(untried(chart).any(0) & ~chart.is_terminal), "$?$", INK, -1j),
        ("position in doubt", cells_with(chart.is_guessed), "^", MUTED, -1 + 1j),
    ):
        if goes_on.sum() > FEW and cells[goes_on].all():
            canvas.marks([], "none", 0, f"in every cell: {name}")
        elif len(places := np.argwhere(cells) @ lattice.basis + 0.26 * lattice.cell * corner):
            label = name + f" ({MOST_MARKS:,} of {len(places):,})" * (len(places) > MOST_MARKS)
            size = float(np.clip(14 * lattice.cell, 2, 7))
            canvas.marks(places[spread(len(places), MOST_MARKS)], colour, size, label, marker=marker)


def _draw_rulers(canvas: Canvas, lattice: Lattice, scene: Scene) -> None:
    """Each coordinate's values along the top or the left, under its name and the actions that move it alone."""
    middle, extent = (lattice.low + lattice.high) / 2, lattice.high - lattice.low
    for side, (found, sign, step) in enumerate(zip(lattice.shown, lattice.signs, lattice.basis, strict=False)):
        room = 0.16 / step.imag if side else (0.1 + CHARACTER * len(str(found.size))) / step.real
        every = next(count * 10**power for power in range(9) for count in (1, 2, 5) if count * 10**power >= room)
        aside = -lattice.basis[0] / 2 - 0.07 if side else 1j * (lattice.low.imag - 0.12)
        for value in range(0, found.size, every):
            at = range(found.size)[::sign][value] * step + aside
            canvas.text(at, str(value), MUTED, ha="right" if side else "center")
        ways = []
        # The title of the rows is turned, and reads upwards.
        for way, words in zip((1, -1) if side else (-1, 1), ("← {}", "{} →"), strict=True):
            if (goes := (lattice.shifts == way * np.eye(2, dtype=int)[side]).all((1, 2))).any():
                ways.append(words.format(scene.title(int(goes.argmax()), 12)))
        title = ": ".join(filter(None, [shown(found.name, 22), " · ".join(ways)]))
        width = int((extent.imag + 0.5 if side else max(extent.real, 2.6)) / CHARACTER)
        at = complex(canvas.bounds.x0 - 0.15, middle.imag) if side else complex(middle.real, canvas.bounds.y0 - 0.15)
        title = title if columns(title) <= width else shown(found.name, width)
        canvas.text(at, title, colour_of(found.factor), rotation=90 * side)
