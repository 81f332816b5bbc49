"""Guesses at what each action is: a shift, a member of a finite group that does not commute, or of no group."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.sparse.csgraph import dijkstra

from symfactor.algebra.decomposition import finest_partition, is_abelian
from symfactor.algebra.permutations import UNKNOWN, components, members_of, sparse_graph
from symfactor.kinds.lattice.loops import MOSTLY, NEARLY_ALL, Loops, collisions

MOST_BLOCKED = 0.8
"""A shift that is refused more often than this is no move with exceptions. It is the exception, as picking up is."""
MOST_LEFT_OUT = 4
SAMPLE, FEW_STEPS = 40, 4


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
    if actions and (exact := _of_nearly_a_group(loops, actions)):
        yield exact
    for _ in range(MOST_LEFT_OUT + 1):
        if not actions:
            return
        for share in (MOSTLY, NEARLY_ALL, 0):
            ties = _ties(loops, share)[np.ix_(actions, actions)]
            labels = components(len(actions), *np.nonzero(ties))
            sets = [tuple(actions[member] for member in members) for members in members_of(labels)]
            shifts = tuple(own[0] for own in sets if len(own) == 1 and not is_refused[own[0]])
            yield _with_centres(Roles(shifts, tuple(own for own in sets if len(own) > 1)), loops)
        # An action and its inverse always commute, which says nothing for either.
        apart = ~(loops.undoes | np.eye(len(made), dtype=bool))[np.ix_(actions, actions)]
        closed, broken = ((votes[np.ix_(actions, actions)] * apart).sum(1) for votes in (loops.closed, loops.broken))
        worst = actions[np.lexsort((-loops.merging[actions], (closed + 0.1) / (closed + broken + 0.2)))[0]]
        actions = [action for action in actions if action != worst and not loops.undoes[worst, action]]


def _of_nearly_a_group(loops: Loops, actions: list[int]) -> Roles | None:
    """Where few moves end at the same state as another, the rest have an exact partition, and need no vote."""
    table = np.where(loops.stays, np.arange(loops.table.shape[1]), loops.table)[actions]
    collides = collisions(table)
    if collides.sum() > (1 - NEARLY_ALL) * (table != UNKNOWN).sum():
        return None
    table[collides] = UNKNOWN
    if len(parts := finest_partition(table)) < 2:
        return None
    sets = [tuple(actions[action] for action in part) for part in parts]
    clusters = tuple(own for own, part in zip(sets, parts, strict=True) if not is_abelian(table[part]))
    return Roles(tuple(sorted(action for own in sets if own not in clusters for action in own)), clusters)


def _with_centres(roles: Roles, loops: Loops) -> Roles:
    """A half turn commutes with all of a square's symmetries, but is one of them: a few of those make its moves."""
    shifts, clusters, size = list(roles.shifts), list[tuple[int, ...]](), loops.table.shape[1]
    some = np.arange(0, size, size // SAMPLE + 1)
    for cluster in roles.clusters:
        actions, sources = np.nonzero(loops.table[list(cluster)] != UNKNOWN)
        moves = sparse_graph(size, sources, loops.table[list(cluster)][actions, sources])
        steps = dijkstra(moves, directed=False, indices=some, unweighted=True, limit=FEW_STEPS)
        ends = loops.table[shifts][:, some]
        is_near = np.isfinite(steps[np.arange(len(some)), ends]) & (ends != UNKNOWN)
        central = list(compress(shifts, is_near.sum(1) > NEARLY_ALL * (ends != UNKNOWN).sum(1)))
        shifts, clusters = [a for a in shifts if a not in central], [*clusters, tuple(sorted([*cluster, *central]))]
    return Roles(tuple(shifts), tuple(clusters))


def _ties(loops: Loops, share: float) -> np.ndarray:
    """(m, m) whether two actions fail to commute. In a maze of corridors two axes make no square, and so no tie."""
    is_broken = (loops.closed < share * (loops.closed + loops.broken)) & (loops.broken > (loops.closed > 0))
    return is_broken & ~loops.undoes & ~loops.undoes.T
