"""The finite table behind actions that do not commute: the points that they permute, or a heading that they turn."""

import numpy as np

from symfactor.algebra.completion import complete
from symfactor.algebra.permutations import UNKNOWN, components, inverse_table, orbit_labels, spanning_tree
from symfactor.algebra.product import FactorTable, fold
from symfactor.algebra.representation import MOST_POINTS
from symfactor.kinds.lattice.links import Links
from symfactor.kinds.lattice.loops import LONGEST_TURN, MOSTLY, Loops

WORK, MOST_UNKNOWN = 10**8, 0.4
FIXED_AT = 3
"""The states at which an action must leave a point alone for that to be its rule, and no wall."""


def permuted_points(cluster: list[int], links: Links, rng: np.random.Generator) -> FactorTable | None:
    """The cluster's complete table: the states up to the other actions. The `links` should hold no jump."""
    is_own = np.isin(links.actions, cluster)
    moves, others = links.table()[cluster], links.select(~is_own)
    classes = fold(moves, components(links.size, others.sources, others.targets))
    orbits = orbit_labels(moves)
    if len(np.unique(orbits * links.size + classes)) < links.size:
        # A jump has joined two points. The fullest copy of the table may do by itself.
        classes = fold(moves, np.arange(links.size))
    table, stays = np.full((len(cluster), classes.max() + 1), UNKNOWN), np.zeros((len(cluster), classes.max() + 1))
    actions, states = np.nonzero(moves != UNKNOWN)
    table[actions, classes[states]] = classes[moves[actions, states]]
    actions, states = np.nonzero(links.stays[cluster])
    np.add.at(stays, (actions, classes[states]), 1)
    orbits = orbit_labels(table)
    kept = np.flatnonzero(orbits == np.bincount(orbits, (table != UNKNOWN).sum(0)).argmax())
    if len(kept) > MOST_POINTS:
        return None
    table = np.where(table[:, kept] == UNKNOWN, UNKNOWN, np.searchsorted(kept, table[:, kept]))
    for least in (FIXED_AT, 1):
        is_fixed = (table == UNKNOWN) & (inverse_table(table) == UNKNOWN) & (stays[:, kept] >= least)
        table = np.where(is_fixed, np.arange(len(kept)), table)
        if (table == UNKNOWN).mean() > MOST_UNKNOWN:
            continue
        table = complete(table, rng, work=WORK) if (table == UNKNOWN).any() else table
    for row, inverse in zip(table, inverse_table(table), strict=True):
        if (row == UNKNOWN).sum() == 1:
            row[row == UNKNOWN] = inverse.argmin()
    return None if (table == UNKNOWN).any() else FactorTable(cluster, table)


def heading(cluster: list[int], loops: Loops) -> tuple[FactorTable, list[int]] | None:
    """A dial that some of the cluster turn, counted in its steps, and the other actions, whose moves depend on it."""
    returning = np.sort(loops.returning[cluster])
    least = returning[np.diff(returning).argmax() + 1]
    is_turn = loops.returning[cluster] >= least
    if is_turn.all() or least < MOSTLY:
        return None
    moves = loops.table[cluster][is_turn]
    orbits = orbit_labels(moves)
    sizes = np.bincount(orbits)
    is_whole = np.bincount(orbits, (moves == UNKNOWN).any(0)) == 0
    # Where the log is thin, no place may show every turn.
    size = np.bincount(sizes[is_whole]).argmax() if is_whole.any() else sizes.max()
    if not 1 < size <= LONGEST_TURN:
        return None
    members = np.flatnonzero(
        orbits == np.bincount(orbits, (moves != UNKNOWN).sum(0) * (sizes[orbits] == size)).argmax()
    )
    own = np.where(moves[:, members] == UNKNOWN, UNKNOWN, np.searchsorted(members, moves[:, members]))
    own = complete(own, np.random.default_rng(0))
    if (own == UNKNOWN).any():
        return None
    rounds = [order for row in own if len(order := spanning_tree(row[None], 0)[0]) == size]
    steps = [np.argsort(order)[own[:, order]] for order in rounds]
    steps = [table for table in steps if ((table - table[:, :1]) % size == np.arange(size)).all()]
    if not steps:
        return None
    table = np.tile(np.arange(size), (len(cluster), 1))
    table[is_turn] = min(steps, key=lambda table: np.minimum(table[:, 0], size - table[:, 0]).sum())
    return FactorTable(cluster, table), np.array(cluster)[~is_turn].tolist()
