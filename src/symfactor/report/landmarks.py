"""What a map shows: a chart's exceptions, gathered by the cell."""

from dataclasses import dataclass

import numpy as np

from symfactor.kinds.lattice.chart import Chart, Kind, Source
from symfactor.report.lattice import Lattice, classes, is_mixed

DIRECTION = "the direction of the move"


@dataclass(frozen=True)
class Walls:
    """Each of w `cells` (w, 2) from which a move by one of the `shifts` (w, 2) is blocked.

    `is_partial` (w,) marks those that some state in the cell, or on the far side, gets through. `causes` names what
    that depends on.
    """

    cells: np.ndarray
    shifts: np.ndarray
    is_partial: np.ndarray
    causes: list[str]


def walls_of(chart: Chart, lattice: Lattice) -> Walls:
    is_known = (chart.kinds == Kind.BLOCKED) | ((chart.kinds == Kind.GROUP) & (chart.sources > Source.ASSUMED))
    actions, states = np.nonzero(is_known & lattice.shifts.any(2))
    cells, shifts = lattice.cells[states], lattice.shifts[actions, states]
    is_blocked = chart.kinds[actions, states] == Kind.BLOCKED
    moves = classes(*cells.T, *shifts.T)

    # A move and its reverse cross one border, which the middle of the move and its line name.
    periods = np.array(
        [2 * size if found.wraps else 0 for found, size in zip(lattice.shown, lattice.shape, strict=False)]
    )
    middles = 2 * cells + shifts
    middles[:, : len(periods)] -= periods * (middles[:, : len(periods)] // periods.clip(1))
    is_backward = (shifts[:, 0] < 0) | ((shifts[:, 0] == 0) & (shifts[:, 1] < 0))
    borders = classes(*middles.T, *np.where(is_backward[:, None], -shifts, shifts).T)
    is_partial = is_mixed(borders, is_blocked)[borders]

    hidden = {name: values[states] for name, values in lattice.hidden.items()}
    causes = [
        name
        for name in hidden
        if is_mixed(classes(moves, *(hidden[other] for other in hidden if other != name)), is_blocked).any()
    ]
    varies = is_mixed(moves, is_blocked)[moves]
    causes = causes or (list(hidden) or ["the action"] if varies.any() else [])
    if (is_partial & (np.bincount(borders, varies)[borders] == 0)).any():
        causes.append(DIRECTION)
    first = np.flatnonzero(is_blocked)[np.unique(moves[is_blocked], return_index=True)[1]]
    return Walls(cells[first], shifts[first], is_partial[first], causes)


def jumps_of(chart: Chart, lattice: Lattice) -> np.ndarray:
    """(j, 3, 2) each different jump's cell, the shift that the group would make, and the cell that it leads to."""
    actions, states = np.nonzero(chart.kinds == Kind.JUMP)
    jumps = [lattice.cells[states], lattice.shifts[actions, states], lattice.cells[chart.moves[actions, states]]]
    return np.unique(np.stack(jumps, axis=1), axis=0)


def cells_with(lattice: Lattice, flags: np.ndarray) -> np.ndarray:
    """(columns, rows) whether a cell holds a state with one of the `flags` (n,) set."""
    found = np.zeros(lattice.shape, bool)
    found[tuple(lattice.cells[flags].T)] = True
    return found
