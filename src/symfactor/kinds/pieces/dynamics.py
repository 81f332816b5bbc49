"""How actions move the latent of a world of pieces, whose factors may have far too many states to list."""

import math
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, final

import numpy as np

from symfactor.algebra.coordinates import finite_coordinates
from symfactor.algebra.permutations import UNKNOWN, orbit_labels
from symfactor.algebra.planning import check_statics, no_route
from symfactor.algebra.representation import MOST_POINTS
from symfactor.core.dynamics.labelled import LabelledDynamics
from symfactor.data.text import counted, joined
from symfactor.errors import InputError, PlanWarning, UnreachableGoalError
from symfactor.kinds.finite.grids import dial_points
from symfactor.kinds.pieces.group.colourings import UndecidedError, rigid_pieces
from symfactor.kinds.pieces.group.planning import MovePlanner, Plan, plan_shift
from symfactor.kinds.pieces.group.shifts import Dials
from symfactor.structure import Factor, Label, Structure, quoted

SURELY_SHORTEST = 10**8
"""A search from both ends crosses a factor of so many states, unless its routes are very long."""


@final
@dataclass(frozen=True, kw_only=True)
class PieceDynamics(LabelledDynamics):
    """A factor's block either permutes whole numbers, the colours at its places, or turns dials.

    Attributes:
        cycles: (d,) the size of the dial that each dimension shows, or 0.
        sizes: (S,) the number of values of each site of the observations.
        marks: (m, Σ sizes) the value and site that each action makes of each value of each site.
    """

    kind = "pieces"

    cycles: np.ndarray
    sizes: np.ndarray
    marks: np.ndarray
    _planners: dict[int, MovePlanner] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def site_moves(self) -> np.ndarray:
        """(m, S) where each action takes each site."""
        return np.arange(len(self.sizes)).repeat(self.sizes)[self.marks[:, np.cumsum(self.sizes) - self.sizes]]

    def group_of(self, factor: Factor) -> np.ndarray | Dials:
        """What the matrices of the factor's actions do: take its numbers from places (m, k), or turn dials."""
        own = self.block(factor)
        if not self.cycles[factor.dims].any():
            return own.argmax(2)
        firsts, sizes = self._dials(factor)
        return Dials(sizes, self._positions(factor, own[:, :, firsts].sum(2)))

    def plan(self, structure: Structure, start: np.ndarray, goal: np.ndarray) -> list[Any]:
        """Labels from one latent (d,) to another. A `PlanWarning` says if fewer might do."""
        check_statics(structure, start, goal, 0.5)
        labels = []
        for factor in structure.factors:
            try:
                plan = self._plan(factor, start[factor.dims], goal[factor.dims])
            except UndecidedError:
                raise UnreachableGoalError.unknown("so many pieces look alike that the search gave up") from None
            if plan is None:
                raise no_route(factor.actions)
            if not plan.is_shortest:
                warnings.warn(_may_be_long(factor.actions), PlanWarning, stacklevel=2)
            labels += [factor.actions[action] for action in plan.actions]
        return labels

    def coordinates(self, structure: Structure, latents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """(N, K). A giant factor numbers its states by the element that makes each of the first anchor's.

        Those numbers wrap round at 2^63, and are -1 where there is no such element.
        """
        columns = []
        for factor in structure.factors:
            if factor.states and factor.states <= MOST_POINTS:
                columns.append(finite_coordinates([factor], self.labels, self.matrices, latents, anchors)[:, 0])
            else:
                numbers = (self._number(factor, anchors[0, factor.dims], own) for own in latents[:, factor.dims])
                columns.append(np.fromiter(numbers, np.int64, len(latents)))
        return np.column_stack(columns)

    def notes(self, factors: Sequence[Factor]) -> list[str]:
        """What each factor moves, and whether its plans may be long."""
        notes = []
        for factor in factors:
            moves = self.site_moves[self.positions(factor.actions)]
            pieces, orbits = pieces_and_orbits(moves)
            kinds = zip(np.bincount(orbits).tolist(), np.bincount(orbits[pieces]).tolist(), strict=True)
            if factor.order and (moved := Counter((count, sites // count) for count, sites in kinds if sites > 1)):
                sets = [f"{count} sets of " * (count > 1) + orbit_in_words(*kind) for kind, count in moved.items()]
                notes.append(f"{quoted(factor.actions)} move {joined(sets)}.")
            if (factor.states or 0) > SURELY_SHORTEST and not self.cycles[factor.dims].any():
                notes.append(_may_be_long(factor.actions))
        return notes

    def arrays(self) -> dict[str, np.ndarray]:
        return {"cycles": self.cycles, "sizes": self.sizes, "marks": self.marks}

    @classmethod
    def restore(cls, labels: Sequence[Label], matrices: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(labels, matrices, cycles=arrays["cycles"], sizes=arrays["sizes"], marks=arrays["marks"])

    def _blocks_at(
        self, alone: Structure, start: Sequence[float], goal: Sequence[float | None], anchors: np.ndarray
    ) -> np.ndarray:
        (factor,) = alone.factors
        if factor.states and factor.states <= MOST_POINTS:
            return super()._blocks_at(alone, start, goal, anchors)
        origin = anchors[0, factor.dims]
        if goal[0] is None:
            return np.stack([origin, origin])
        return np.stack([self._block(factor, origin, int(number)) for number in (start[0], goal[0])])

    def _block(self, factor: Factor, origin: np.ndarray, number: int) -> np.ndarray:
        """(k,) the inverse of `_number`."""
        bases = self._bases(factor, origin)
        if not 0 <= number < math.prod(bases) <= 2**63:
            raise InputError(
                f"The coordinate {number} of {quoted(factor.actions)} names no one state. Give `plan` the observations."
            )
        digits = [number // math.prod(bases[place + 1 :]) % base for place, base in enumerate(bases)]
        if self.cycles[factor.dims].any():
            return np.hstack(
                [dial_points(np.array([digit]), size, [1])[0] for digit, size in zip(digits, bases, strict=True)]
            )
        return origin[self._planner(factor, origin).colourings.chain.element(digits)]

    def _plan(self, factor: Factor, start: np.ndarray, goal: np.ndarray) -> Plan | None:
        if np.allclose(start, goal):
            return Plan([], True)
        if isinstance(group := self.group_of(factor), Dials):
            return plan_shift(group, np.subtract(*self._positions(factor, np.stack([goal, start]))))
        return self._planner(factor, goal).plan(_colours(start), _colours(goal))

    def _planner(self, factor: Factor, example: np.ndarray) -> MovePlanner:
        if factor.dims[0] not in self._planners:
            moves = np.asarray(self.group_of(factor))
            self._planners[factor.dims[0]] = MovePlanner(moves, _colours(example), factor.states)
        return self._planners[factor.dims[0]]

    def _number(self, factor: Factor, origin: np.ndarray, latent: np.ndarray) -> int:
        """Its digits are the positions of the dials, or the cosets of the element that makes the origin the latent."""
        if self.cycles[factor.dims].any():
            digits = self._positions(factor, latent[None])[0].tolist()
        elif (digits := self._planner(factor, origin).colourings.cosets(_colours(origin), _colours(latent))) is None:
            return UNKNOWN
        number = 0
        for digit, base in zip(digits, self._bases(factor, origin), strict=True):
            number = (number * base + digit) % 2**63
        return number

    def _bases(self, factor: Factor, origin: np.ndarray) -> list[int]:
        if self.cycles[factor.dims].any():
            return self._dials(factor)[1].tolist()
        return [len(level.cosets) for level in self._planner(factor, origin).colourings.chain.levels]

    def _dials(self, factor: Factor) -> tuple[np.ndarray, np.ndarray]:
        """Where the cosine of each of the factor's dials stands in its block, and their sizes."""
        cycles = self.cycles[factor.dims]
        firsts = np.flatnonzero((cycles == 2) | (np.cumsum(cycles > 2) % 2 == 1))
        return firsts, cycles[firsts]

    def _positions(self, factor: Factor, block: np.ndarray) -> np.ndarray:
        """(N, r) of the dials, for latents (N, k) in the factor's block."""
        firsts, sizes = self._dials(factor)
        angles = np.arctan2(block[:, firsts + (sizes > 2)] * (sizes > 2), block[:, firsts])
        return np.rint(angles * sizes / (2 * np.pi)).astype(np.int64) % sizes


def pieces_and_orbits(site_moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The piece (S,) of each site, and the orbit (P,) of each piece."""
    pieces = rigid_pieces(site_moves)
    return pieces, orbit_labels(pieces[site_moves[:, np.unique(pieces, return_index=True)[1]]])


def _colours(block: np.ndarray) -> np.ndarray:
    return np.rint(block).astype(np.int64)


def orbit_in_words(pieces: int, sites: int) -> str:
    """As "8 pieces of 3 sites"."""
    return counted(pieces, "piece") + f" of {sites} sites" * (sites > 1)


def _may_be_long(actions: Sequence[Label]) -> str:
    return f"The factor of {quoted(actions)} is too large to search, so a long plan may not be the shortest."
