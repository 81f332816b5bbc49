"""A chart's states as cells of a plane: the two coordinates that tell most, which way they run, and where cells lie."""

import re
from typing import NamedTuple

import numpy as np

from symfactor.data.text import shown
from symfactor.errors import InputError
from symfactor.kinds.lattice.bearings import across_and_down, directions_of, shown_directions
from symfactor.kinds.lattice.chart import Kind, Source
from symfactor.report.figures.canvas import PHONE_WIDTH, rectangle
from symfactor.report.scene import FEW, MANY, Scene, spread
from symfactor.report.symbols import SymbolPainter

LAYER = "the layer"
LARGEST_CELL, SMALLEST_CELL = 0.6, 0.08


class Coordinate(NamedTuple):
    """A factor, or one of its parts, with its `values` (n,) in the chart's states."""

    name: str
    group: str
    factor: int
    part: str
    size: int
    values: np.ndarray

    @property
    def period(self) -> int:
        """0 unless it is a dial."""
        return self.size if re.fullmatch(r"C\d+", self.group) else 0

    @property
    def counts_steps(self) -> bool:
        """Whether it is a dial or an axis. The points of any other group are only numbered."""
        return self.period > 0 or self.group == "Z"


class Lattice:
    """n states under m actions. A cell is (column, row) from the top left, and may hold many states.

    Attributes:
        shown, signs: the coordinate across, and that down if there are two; 1 for each that grows that way, or -1.
        cells: (n, 2).
        shifts: (m, n, 2) the columns and rows by which the group would move.
        hidden: (n,) for each coordinate that is not shown, and for the layer, by name.
        has_heading: whether a heading that is not shown decides where moves go.
        sides: the shifts to the cells that share a side with a cell: four, or six for hexagons.
        basis: (2,) the step of a column and of a row, in inches. Cells lie at `cells @ basis`.
        corners: a cell's corners, from its centre.
        cell, low, high: a cell's shorter side, and the top left and bottom right of all the cells.
    """

    def __init__(self, scene: Scene) -> None:
        if not (scene.chart and scene.structure.factors):
            raise InputError("There is no map: only a group with exceptions, whose actions have labels, has one.")
        self.chart, self.coordinates = scene.chart, list[Coordinate]()
        columns = zip(scene.structure.coordinate_names, self.chart.coordinates.T.astype(np.int64), strict=False)
        for index, factor in enumerate(scene.structure.factors):
            parts = [(part.name, part.group, part.states) for part in factor.parts]
            for part, group, states in parts or [("", factor.group or "", factor.states)]:
                name, values = next(columns)
                size = max(states or 1, int(values.max()) + 1)
                self.coordinates.append(Coordinate(shown(name), group, index, part, size, values))
        self._headings = [index for index, found in enumerate(self.coordinates) if found.part == "heading"]
        steps = self._steps()
        chosen, self.signs = self._oriented(scene, steps, self._most_telling(scene, steps))
        self.shown = [self.coordinates[index] for index in chosen]
        self.shape = (self.shown[0].size, self.shown[1].size if chosen[1:] else 1)
        self.cells, self.shifts = np.zeros((len(self.chart.latents), 2), int), np.zeros((*steps.shape[:2], 2), int)
        for side, (index, found, sign) in enumerate(zip(chosen, self.shown, self.signs, strict=True)):
            self.cells[:, side] = np.arange(found.size)[::sign][found.values]
            self.shifts[..., side] = sign * steps[..., index]
        self.hidden = {found.name: found.values for index, found in enumerate(self.coordinates) if index not in chosen}
        self.hidden |= {LAYER: self.chart.layers} if np.ptp(self.chart.layers) else {}
        self.has_heading = not set(self._headings) <= set(chosen)
        self._lay_out()

    def cells_with(self, flags: np.ndarray) -> np.ndarray:
        """(columns, rows) whether a cell holds a state with one of the `flags` (n,) set."""
        found = np.zeros(self.shape, bool)
        found[tuple(self.cells[flags].T)] = True
        return found

    def _steps(self) -> np.ndarray:
        """(m, n, K) what the group adds to each dial and axis, as seen where the action is free in the same heading."""
        chart, positions = self.chart, self.chart.coordinates.astype(np.int64)
        headings = classes(np.zeros(len(positions), int), *positions.T[self._headings])
        periods = np.array([found.period for found in self.coordinates])
        by_heading = np.zeros((len(chart.moves), headings.max() + 1, len(periods)), np.int32)
        for action, (moves, kinds) in enumerate(zip(chart.moves, chart.kinds, strict=True)):
            free = np.flatnonzero(kinds == Kind.GROUP)
            by_heading[action, headings[free]] = positions[moves[free]] - positions[free]
        by_heading -= periods * ((by_heading + (periods - 1) // 2) // periods.clip(1))
        by_heading *= [found.counts_steps for found in self.coordinates]
        return by_heading[:, headings]

    def _most_telling(self, scene: Scene, steps: np.ndarray) -> list[int]:
        """At most two coordinates: those along which moves are stopped, and on which that depends most."""
        chart, indices = self.chart, list(range(len(self.coordinates)))
        is_stopped = np.isin(chart.kinds, (Kind.BLOCKED, Kind.JUMP))
        actions, states = np.nonzero((chart.sources > Source.ASSUMED) & (chart.kinds != Kind.OTHER))
        stopped_factors = {scene.factor_of.get(action) for action in np.flatnonzero(is_stopped.any(1)).tolist()}

        def merit(index: int) -> tuple[bool, bool, bool, int, int]:
            found = self.coordinates[index]
            lines = classes(chart.layers, *np.delete(chart.coordinates, index, 1).T)
            changes = is_mixed(classes(actions, lines[states]), is_stopped[actions, states]).sum()
            is_walled = steps[is_stopped][:, index].any() if found.counts_steps else found.factor in stopped_factors
            return index not in self._headings, bool(is_walled), found.counts_steps, changes * found.size, found.size

        return sorted(sorted(indices, key=merit, reverse=True)[:2]) if len(indices) > 2 else indices

    def _oriented(self, scene: Scene, steps: np.ndarray, chosen: list[int]) -> tuple[list[int], list[int]]:
        """The `chosen` coordinates, that across first, and their signs."""
        heading, own = self._headings[:1], steps[..., chosen]
        states = np.unique(self.chart.coordinates[:, heading].sum(1), return_index=True)[1]
        seen = self._seen_directions(scene, chosen, own)
        if is_named := not seen.any():
            compass = {"x": 1, "y": 1j}
            names = [(self.coordinates[index].name.casefold(), self.coordinates[index].part) for index in chosen]
            seen = np.array([compass.get(name, compass.get(part, 0)) for name, part in names], complex)
        directions = directions_of(scene.names, own[:, states], steps[:, 0, heading].sum(1), seen)
        if is_named and heading and np.array_equal(directions, 1j * seen.conj()):
            # A world whose y grows upwards is mirrored in the other line, which keeps x across.
            directions = seen.conj()
        if len(chosen) == 1:
            return chosen, [-1 if directions[0].real + directions[0].imag < 0 else 1]
        order, signs = across_and_down(directions)
        return [chosen[side] for side in order], signs.tolist()

    def _seen_directions(self, scene: Scene, chosen: list[int], steps: np.ndarray) -> np.ndarray:
        """(k,) each coordinate's direction, by where a picture changes, or by the reading order of state numbers."""
        chart, painter = self.chart, scene.painter
        # A move round a dial's end goes far the wrong way.
        is_plain = (chart.coordinates[chart.moves][..., chosen] - chart.coordinates[:, chosen] == steps).all(2)
        if not len(moves := np.argwhere((chart.kinds == Kind.GROUP) & steps.any(2) & is_plain)):
            return np.zeros(len(chosen), complex)
        actions, states = moves[spread(len(moves), scene.affordable(MANY, FEW) // 2)].T
        before, after = (scene.observed(ends) for ends in (states, chart.moves[actions, states]))
        if painter.numbered:
            rates = np.linalg.lstsq(steps[actions, states], painter.numbers(after) - painter.numbers(before))[0]
            return np.sign(rates) * np.where(np.abs(rates) == np.abs(rates).min(), 1, 1j)
        if isinstance(painter, SymbolPainter):
            before, after = painter.paint(before), painter.paint(after)
        fields = scene.model.forms.fields
        return shown_directions(before, after, steps[actions, states], fields, has_heading=bool(self._headings))

    def _lay_out(self) -> None:
        """Moves along both coordinates and along just one of the diagonals make hexagons."""
        flat, (columns, rows) = self.shifts.reshape(-1, 2), self.shape
        used = flat[np.unique(classes(*flat.T), return_index=True)[1]]
        both_ways = {(x, y) for x, y in np.vstack([used, -used]).tolist()} - {(0, 0)}
        square = {(1, 0), (0, 1), (-1, 0), (0, -1)}
        lean = next((lean for lean in (1, -1) if both_ways == {*square, (lean, 1), (-lean, -1)}), 0)
        self.sides, down = list(both_ways if lean else square), complex(-lean / 2, np.sqrt(0.75)) if lean else 1j
        extent = complex(columns + abs(down.real) * (rows - 1), down.imag * rows)
        # The rulers take a fifth of the width. Only a map too fine for a phone is wider.
        room = 0.8 * PHONE_WIDTH
        room *= 2 if room / extent.real < SMALLEST_CELL else 1
        cell = min(LARGEST_CELL, room / extent.real, 1.2 * room / extent.imag)
        if lean:
            self.basis = cell * np.array([1, down])
            self.corners = cell / np.sqrt(3) * np.exp(1j * np.pi * (np.arange(6) + 0.5) / 3)
        else:
            # A long corridor would be a hairline.
            self.basis = np.array([max(cell, 0.4 / columns), 1j * max(cell, 0.4 / rows)])
            self.corners = rectangle(0, self.basis.sum())
        self.cell = float(np.abs(self.basis).min())
        outermost = np.array(list(np.ndindex(2, 2))) * [columns - 1, rows - 1]
        ends = np.add.outer(outermost @ self.basis, self.corners)
        self.low, self.high = complex(ends.real.min(), ends.imag.min()), complex(ends.real.max(), ends.imag.max())


def classes(*columns: np.ndarray) -> np.ndarray:
    """(n,) numbers from 0 that are equal where each of the `columns` (n,) of whole numbers is."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns if len(numbers) else ():
        numbers = np.unique(numbers * (int(np.ptp(column)) + 1) + column - column.min(), return_inverse=True)[1]
    return numbers


def is_mixed(numbers: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """For each class among `numbers` (n,), whether some of its `flags` (n,) are set and some are not."""
    set_ = np.bincount(numbers, flags)
    return (set_ > 0) & (set_ < np.bincount(numbers))
