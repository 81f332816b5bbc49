"""A group as moves on positions: a point in each finite table, and then whole-number coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symfactor.algebra.lattice import wrap
from symfactor.algebra.permutations import inverse_table
from symfactor.algebra.product import FactorTable


@dataclass(frozen=True, eq=False)
class Geometry:
    """A position is (F + r,). The first of the F tables has one point, and holds every action that is in no other.

    An action has a slot for each point of its table. Some slots are generators: they add `steps` (g, r) to the
    coordinates, which wrap round at their `sizes` (r,). So a shift has one, and "forward" one for each heading.
    """

    tables: Sequence[FactorTable]
    shifting: Sequence[int]
    steps: np.ndarray
    sizes: np.ndarray

    @staticmethod
    def free(tables: Sequence[FactorTable], shifting: Sequence[int], count: int) -> "Geometry":
        """For `count` actions, with no relation among the generators of those that are `shifting`."""
        rest = sorted(set(range(count)).difference(*(table.actions for table in tables)))
        empty = np.zeros((0, 0), np.int64)
        geometry = Geometry([FactorTable(rest, np.zeros((len(rest), 1), np.int64)), *tables], shifting, empty, empty)
        generators = len(geometry.generator_actions)
        return replace(geometry, steps=np.eye(generators, dtype=np.int64), sizes=np.zeros(generators, np.int64))

    @property
    def finite(self) -> int:
        return len(self.tables)

    @cached_property
    def all_sizes(self) -> np.ndarray:
        """(F + r,)."""
        return np.concatenate([[table.points for table in self.tables], self.sizes])

    @cached_property
    def columns(self) -> np.ndarray:
        """(m,) each action's table."""
        owners = {action: column for column, table in enumerate(self.tables) for action in table.actions}
        return np.array([owners[action] for action in range(len(owners))])

    @cached_property
    def first_slots(self) -> np.ndarray:
        """(m + 1,)."""
        return np.concatenate([[0], np.cumsum([self.tables[column].points for column in self.columns])])

    @cached_property
    def turns(self) -> np.ndarray:
        """(2, S) the point after each slot's move, and after its inverse."""
        turns = np.zeros((2, self.first_slots[-1]), np.int64)
        for table in self.tables:
            slots = self.first_slots[table.actions, None] + np.arange(table.points)
            turns[:, slots] = table.table, inverse_table(table.table)
        return turns

    @cached_property
    def generator_actions(self) -> np.ndarray:
        """(g,)."""
        actions = np.repeat(np.arange(len(self.columns)), np.diff(self.first_slots))
        return actions[np.isin(actions, self.shifting)]

    @cached_property
    def shifts(self) -> np.ndarray:
        """(S, r) what each slot adds."""
        shifts = np.zeros((self.first_slots[-1], len(self.sizes)), np.int64)
        shifts[np.repeat(np.isin(np.arange(len(self.columns)), self.shifting), np.diff(self.first_slots))] = self.steps
        return shifts

    def has_idle_heading(self) -> bool:
        """Whether some table's shifts are the same at all its points, so that it is a factor of its own."""
        steered = [a for a in self.shifting if np.ptp(self.steps[self.generator_actions == a], axis=0).any()]
        headings = {self.columns[action] for action in self.shifting if self.columns[action]}
        return not headings <= {self.columns[action] for action in steered}

    def slots(self, positions: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return self.first_slots[actions] + positions[np.arange(len(positions)), self.columns[actions]]

    def step(self, positions: np.ndarray, actions: np.ndarray | int, back: np.ndarray | bool = False) -> np.ndarray:
        """Positions (N, F + r) after the actions (N,), or before those that go `back`."""
        moved, actions = positions.copy(), np.broadcast_to(actions, len(positions))
        moved[np.arange(len(moved)), self.columns[actions]] = self.turns[1 * back, self.slots(positions, actions)]
        slots = np.where(back, self.slots(moved, actions), self.slots(positions, actions))
        shifts = self.shifts[slots] * np.where(back, -1, 1)[..., None]
        moved[:, self.finite :] = wrap(moved[:, self.finite :] + shifts, self.sizes)
        return moved

    def step_one(self, position: tuple[int, ...], action: int, back: bool) -> tuple[int, ...]:
        """`step` for one position, without the cost of arrays."""
        columns, first_slots, turns, shifts, sizes = self._lists
        column, finite = columns[action], len(self.tables)
        point = turns[back][first_slots[action] + position[column]]
        shift, sign = shifts[first_slots[action] + (point if back else position[column])], -1 if back else 1
        moved = (x + sign * dx for x, dx in zip(position[finite:], shift, strict=True))
        coordinates = (x % size if size else x for x, size in zip(moved, sizes, strict=True))
        return (*position[:column], point, *position[column + 1 : finite], *coordinates)

    @cached_property
    def _lists(self) -> list[list]:
        return [part.tolist() for part in (self.columns, self.first_slots, self.turns, self.shifts, self.sizes)]
