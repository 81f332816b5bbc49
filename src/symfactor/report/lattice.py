"""A chart's states as cells of a plane: the two coordinates that tell most, and where each move is meant to go."""

from dataclasses import dataclass

import numpy as np

from symfactor.errors import InputError
from symfactor.kinds.lattice.chart import Chart, Kind, Source
from symfactor.report.coordinates import Coordinate, coordinates_of
from symfactor.report.orientation import orient
from symfactor.report.scene import Scene

LAYER = "the layer"
SQUARE = [(1, 0), (0, 1), (-1, 0), (0, -1)]


@dataclass(frozen=True)
class Lattice:
    """n states under m actions. A cell is (column, row) from the top left, and may hold many states.

    Attributes:
        shown: the coordinate across, and that down if there are two.
        values: for each of those, its value in each column or row.
        cells: (n, 2).
        shifts: (m, n, 2) the columns and rows by which the group would move.
        hidden: (n,) for each coordinate that is not shown, and for the layer, by name.
        slant: how many columns a row lies to the right of the one above: ±1/2 for hexagons, or else 0.
        has_heading: whether a heading that is not shown decides where moves go.
    """

    shown: list[Coordinate]
    values: list[np.ndarray]
    cells: np.ndarray
    shifts: np.ndarray
    hidden: dict[str, np.ndarray]
    slant: float
    has_heading: bool

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values[0]), len(self.values[1]) if len(self.values) > 1 else 1

    @property
    def sides(self) -> list[tuple[int, int]]:
        """The shifts to the cells that share a side with a cell."""
        lean = -int(2 * self.slant)
        return SQUARE + [(lean, 1), (-lean, -1)] * bool(lean)


def lattice_of(scene: Scene) -> Lattice:
    chart, coordinates = scene.chart, coordinates_of(scene.structure) if scene.chart else []
    if not chart or not coordinates:
        raise InputError("There is no map: only a group with exceptions, whose actions have labels, has one.")
    positions = chart.coordinates.astype(np.int64)
    sizes = [
        max(found.states or 1, int(column.max()) + 1) for found, column in zip(coordinates, positions.T, strict=True)
    ]
    steps = _steps(chart, coordinates, sizes)
    chosen, signs = orient(scene, coordinates, steps, _most_telling(scene, chart, coordinates, steps, sizes))
    values = [np.arange(sizes[index])[::sign] for index, sign in zip(chosen, signs, strict=True)]
    cells, shifts = np.zeros((len(positions), 2), np.int64), np.zeros((*chart.moves.shape, 2), np.int64)
    for side, (index, sign) in enumerate(zip(chosen, signs, strict=True)):
        cells[:, side], shifts[..., side] = values[side][positions[:, index]], sign * steps[..., index]
    hidden = {found.name: positions[:, index] for index, found in enumerate(coordinates) if index not in chosen}
    hidden |= {LAYER: chart.layers} if np.ptp(chart.layers) else {}
    has_heading = any(found.is_heading and index not in chosen for index, found in enumerate(coordinates))
    shown = [coordinates[index] for index in chosen]
    return Lattice(shown, values, cells, shifts, hidden, _slant(shifts), has_heading)


def classes(*columns: np.ndarray) -> np.ndarray:
    """(n,) numbers from 0 that are equal where each of the `columns` (n,) of whole numbers is."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if len(column):
            numbers = np.unique(numbers * (int(np.ptp(column)) + 1) + column - column.min(), return_inverse=True)[1]
    return numbers


def is_mixed(numbers: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """For each class among `numbers` (n,), whether some of its `flags` (n,) are set and some are not."""
    set_ = np.bincount(numbers, flags)
    return (set_ > 0) & (set_ < np.bincount(numbers))


def _steps(chart: Chart, coordinates: list[Coordinate], sizes: list[int]) -> np.ndarray:
    """(m, n, K) what the group adds to each dial and axis, as seen where the action is free in the same heading."""
    positions = chart.coordinates.astype(np.int64)
    headings = classes(np.zeros(len(positions), int), *positions.T[[found.is_heading for found in coordinates]])
    periods = np.array([size * found.wraps for found, size in zip(coordinates, sizes, strict=True)])
    by_heading = np.zeros((len(chart.moves), headings.max() + 1, len(coordinates)), np.int32)
    for action, (moves, kinds) in enumerate(zip(chart.moves, chart.kinds, strict=True)):
        free = np.flatnonzero(kinds == Kind.GROUP)
        by_heading[action, headings[free]] = positions[moves[free]] - positions[free]
    by_heading -= periods * ((by_heading + (periods - 1) // 2) // periods.clip(1))
    by_heading *= [found.counts_steps for found in coordinates]
    return by_heading[:, headings]


def _most_telling(
    scene: Scene, chart: Chart, coordinates: list[Coordinate], steps: np.ndarray, sizes: list[int]
) -> list[int]:
    """At most two coordinates: those along which moves are stopped, and on which that depends most."""
    is_stopped = np.isin(chart.kinds, (Kind.BLOCKED, Kind.JUMP))
    actions, states = np.nonzero((chart.sources > Source.ASSUMED) & (chart.kinds != Kind.OTHER))
    stopped_factors = {scene.factor_of.get(action) for action in np.flatnonzero(is_stopped.any(1)).tolist()}

    def merit(index: int) -> tuple[bool, bool, bool, int, int]:
        found = coordinates[index]
        lines = classes(chart.layers, *np.delete(chart.coordinates, index, 1).T)
        changes = is_mixed(classes(actions, lines[states]), is_stopped[actions, states]).sum()
        is_walled = steps[is_stopped][:, index].any() if found.counts_steps else found.factor in stopped_factors
        return not found.is_heading, bool(is_walled), found.counts_steps, changes * sizes[index], sizes[index]

    indices = list(range(len(coordinates)))
    return sorted(sorted(indices, key=merit, reverse=True)[:2]) if len(indices) > 2 else indices


def _slant(shifts: np.ndarray) -> float:
    """Moves along both coordinates and along just one of the diagonals make hexagons."""
    flat = shifts.reshape(-1, 2)
    used = {(x, y) for x, y in flat[np.unique(classes(*flat.T), return_index=True)[1]].tolist()} - {(0, 0)}
    both_ways = used | {(-x, -y) for x, y in used}
    return next((-lean / 2 for lean in (1, -1) if both_ways == {*SQUARE, (lean, 1), (-lean, -1)}), 0.0)
