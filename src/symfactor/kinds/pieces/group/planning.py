"""Plans within one giant factor: the shortest where a search can prove that, and otherwise a short one."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symfactor.core.clock import check_time
from symfactor.errors import UnreachableGoalError
from symfactor.kinds.pieces.group.colourings import Colourings
from symfactor.kinds.pieces.group.phases import BOLD, WORK, Subgroup, in_phases
from symfactor.kinds.pieces.group.powers import actions_of, families_of
from symfactor.kinds.pieces.group.search import routes
from symfactor.kinds.pieces.group.shifts import Dials

NEARBY_WORK = 3e5
"""In a factor too large to search, what is spent on the chance that the goal is near."""
MOST_SOLUTIONS = 2**16
DESCENTS = 64


class Plan(NamedTuple):
    actions: list[int]
    is_shortest: bool


class MovePlanner:
    """For `moves` (m, n) of colourings like the `example` (n,), of which one orbit holds about so many `states`."""

    def __init__(self, moves: np.ndarray, example: np.ndarray, states: int | None) -> None:
        self.moves, self.colourings = moves, Colourings(moves, example)
        self.is_searchable = (states or self.colourings.chain.order) <= BOLD

    def plan(self, start: np.ndarray, goal: np.ndarray) -> Plan | None:
        """None if no element takes the start (n,) to the goal (n,). Raises `UndecidedError`."""
        if (element := self.colourings.element(start, goal)) is None:
            return None
        work = WORK if self.is_searchable else NEARBY_WORK
        if found := next(routes(start[None], goal, self.moves, np.ones(len(self.moves), int), work), None):
            return Plan(found[1], True)
        # Wide phases are slow, so they are only for a group that two of them cross, and where no search has failed.
        is_bold = not self.is_searchable and self._group.order <= BOLD**2
        return Plan(actions_of(in_phases(self._group, element, is_bold), self._group.families), False)

    @cached_property
    def _group(self) -> Subgroup:
        families = families_of(self.moves)
        if not families or (group := Subgroup(families, (1,) * len(families))).order < self.colourings.chain.order:
            raise UnreachableGoalError.unknown("it is too far to search, and an action takes too many repeats to undo")
        return group


def plan_shift(dials: Dials, shift: np.ndarray) -> Plan:
    """The actions that make a shift (r,): one solution of linear equations, then the best that relations add to it."""
    families = families_of(dials.moves())
    leaders = Dials(dials.sizes, dials.steps[[family.words[1][0] for family in families]])
    orders, width = leaders.action_orders, len(dials.sizes)
    costs = np.zeros((len(families), orders.max()), np.int64)
    for row, family in zip(costs, families, strict=True):
        row[: family.order] = [len(word) for word in family.words]

    def cost(counts: np.ndarray) -> np.ndarray:
        return costs[np.arange(len(orders)), counts].sum(-1)

    relations = leaders.echelon()[width:, width:]
    repeats, solutions = orders // relations.diagonal(), leaders.counts(shift[None])[0]
    multiples = [np.outer(range(count), row) for count, row in zip(repeats, relations, strict=True) if count > 1]
    if is_exhaustive := math.prod(repeats.tolist()) <= MOST_SOLUTIONS:
        for some in multiples:
            solutions = (solutions[:, None] + some).reshape(-1, len(orders)) % orders
    else:
        mixtures = np.random.default_rng(0).integers(repeats, size=(DESCENTS, len(orders)))
        solutions = (solutions + mixtures @ relations) % orders
        while True:
            check_time()
            options = (solutions[:, None] + np.vstack(multiples)) % orders
            better = options[np.arange(len(options)), cost(options).argmin(1)]
            if (cost(better) == cost(solutions)).all():
                break
            solutions = better
    actions = actions_of(enumerate(solutions[cost(solutions).argmin()].tolist()), families)
    return Plan(actions, is_exhaustive)
