"""Guesses at what each action is: a shift, a member of a finite group that does not commute, or of no group."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symfactor.algebra.permutations import UNKNOWN, components
from symfactor.discovery.exceptions.loops import MOSTLY, NEARLY_ALL, Loops

MOST_BLOCKED = 0.8
"""A shift that is refused more often than this is no move with exceptions. It is the exception, as picking up is."""
MOST_LEFT_OUT = 4


@dataclass(frozen=True)
class Roles:
    """`shifts` commute with everything. Each of the `clusters` commutes with the rest, and not within itself."""

    shifts: tuple[int, ...]
    clusters: tuple[tuple[int, ...], ...]

    @property
    def actions(self) -> list[int]:
        return sorted([*self.shifts, *(action for cluster in self.clusters for action in cluster)])

    def commute(self, count: int) -> np.ndarray:
        """(m, m) whether two of the m actions do."""
        commute = np.ones((count, count), bool)
        for cluster in self.clusters:
            commute[np.ix_(cluster, cluster)] = False
        return commute


def guesses(loops: Loops, left_out: frozenset[int] = frozenset()) -> Iterator[Roles]:
    """The likeliest first, and then with ever more of the actions left out that commute with least."""
    made = (loops.table != UNKNOWN).sum(1)
    actions = [a for a in np.flatnonzero((made > 0) & (loops.merging <= MOSTLY)).tolist() if a not in left_out]
    is_refused = loops.stays.sum(1) > MOST_BLOCKED * (loops.stays.sum(1) + made)
    for _ in range(MOST_LEFT_OUT + 1):
        if not actions:
            return
        for share in (MOSTLY, NEARLY_ALL, 0):
            ties = _ties(loops, share)[np.ix_(actions, actions)]
            labels = components(len(actions), *np.nonzero(ties))
            sets = [tuple(np.array(actions)[labels == label].tolist()) for label in range(labels.max() + 1)]
            shifts = tuple(own[0] for own in sets if len(own) == 1 and not is_refused[own[0]])
            yield Roles(shifts, tuple(own for own in sets if len(own) > 1))
        # An action and its inverse always commute, which says nothing for either.
        apart = ~(loops.undoes | np.eye(len(made), dtype=bool))[np.ix_(actions, actions)]
        closed, broken = ((votes[np.ix_(actions, actions)] * apart).sum(1) for votes in (loops.closed, loops.broken))
        worst = actions[np.lexsort((-loops.merging[actions], (closed + 0.1) / (closed + broken + 0.2)))[0]]
        actions = [action for action in actions if action != worst and not loops.undoes[worst, action]]


def _ties(loops: Loops, share: float) -> np.ndarray:
    """(m, m) whether two actions fail to commute. In a maze of corridors two axes make no square, and so no tie."""
    is_broken = (loops.closed < share * (loops.closed + loops.broken)) & (loops.broken > (loops.closed > 0))
    return is_broken & ~loops.undoes & ~loops.undoes.T
