"""The finest partition of the actions under which the states are a direct product.

Parts must commute, and no two states may be joined both by one part and by all the others. For commuting parts the
second rule makes each orbit the product of the parts' orbits, and so the group the product of their subgroups.
"""

from collections.abc import Iterator
from itertools import accumulate, chain, combinations, compress, islice

import numpy as np

from symfactor.algebra.permutations import (
    UNKNOWN,
    commutation,
    is_identity,
    orbit_firsts,
    orbit_labels,
    spanning_actions,
)

Partition = list[list[int]]

GUESSING_WORK = 1000
"""Parts tested again in a table with gaps. Only one that is nearly all gaps has so many parts and ties."""
MOST_LEFT_OUT = 3
COUPLING_TRIALS = 120
COUPLING_WORK = 3e7
"""Table entries, summed over the trials, after which no more couplings are looked for."""


def finest_partition(table: np.ndarray) -> Partition:
    """The parts of a table (m, n), without its identity actions.

    Unknown entries never cause a merge, except that a table too sparse to settle within GUESSING_WORK is one part.
    """
    # A part's orbits are kept as one row that leads each state to its orbit's first, however many its actions.
    parts: list[tuple[list[int], np.ndarray]] = []
    seen, work = np.arange(table.shape[1]), 0
    for cluster in (clusters := commuting_clusters(table)):
        rows = table[cluster]
        actions, sources = np.nonzero((rows != UNKNOWN) & (rows != np.arange(len(seen))))
        targets = rows[actions, sources]
        home = next((part for part, row in parts if (row[sources] == row[targets]).all()), None)
        if home is not None:
            home += cluster
            continue
        own = orbit_firsts(rows)
        if not _independent(own, seen):
            if (work := work + len(parts)) > GUESSING_WORK and (table == UNKNOWN).any():
                return [sorted(chain(*clusters))]
            # A partition of more actions restricts to one of fewer, so each earlier part either stays whole or joins.
            orbits = np.array([*(row for _, row in parts), own])
            free = list(map(_independent, orbits[:-1], orbits_without_each(orbits)))
            cluster = [*cluster, *(a for (part, _), stays in zip(parts, free, strict=True) if not stays for a in part)]
            parts, own = list(compress(parts, free)), orbit_firsts(orbits[~np.array([*free, False])])
        parts.append((list(cluster), own))
        seen = _joined(seen, own)
    return sorted(sorted(part) for part, _ in parts)


def commuting_clusters(table: np.ndarray) -> Partition:
    """The finest sets of non-identity actions such that actions of different sets commute."""
    waiting = np.flatnonzero(~is_identity(table))
    # Two actions that commute with a spanning set commute with each other on a whole orbit if they do at one state.
    rigid, firsts = np.zeros(len(table), bool), None
    if len(waiting) > 8 and (table != UNKNOWN).all():
        spanning = table[spanning_actions(table)]
        rigid[waiting] = [all((row[other] == other[row]).all() for other in spanning) for row in table[waiting]]
        waiting, firsts = waiting[np.argsort(rigid[waiting], kind="stable")], np.unique(orbit_firsts(spanning))
    clusters = []
    while len(waiting):
        cluster, waiting = [int(waiting[0])], waiting[1:]
        for action in cluster:
            if len(waiting):
                states = firsts if rigid[action] and rigid[waiting[0]] else None
                clashes = commutation(table, action, waiting, states)[1] > 0
                cluster += waiting[clashes].tolist()
                waiting = waiting[~clashes]
        clusters.append(sorted(cluster))
    return sorted(clusters)


def orbits_without_each(rows: np.ndarray) -> Iterator[np.ndarray]:
    """For each of the rows (K, n) in turn, the first state (n,) of each state's orbit under all the other rows."""
    start = np.arange(rows.shape[1])
    before = accumulate(rows[:-1], _joined, initial=start)
    after = list(accumulate(rows[:0:-1], _joined, initial=start))
    return map(_joined, before, reversed(after))


def is_abelian(table: np.ndarray) -> bool:
    return all(len(cluster) == 1 for cluster in commuting_clusters(table))


def couplings(table: np.ndarray) -> list[tuple[list[int], Partition]]:
    """The smallest sets of one factor's actions whose removal splits it, each with the parts that remain.

    Actions with the same orbits, such as an action and its inverse, leave together and count once.
    """
    families: dict[bytes, list[int]] = {}
    for action, row in enumerate(table):
        families.setdefault(orbit_labels(row[None]).tobytes(), []).append(action)
        # Removing a few of very many generators hardly ever changes the group.
        if len(families) > 32:
            return []
    leaders = [family[0] for family in families.values()]
    # An action that reaches everywhere alone holds the others together.
    binding = families.get(orbit_labels(table).tobytes())
    trials = int(COUPLING_WORK / table[leaders].size)
    for size in range(1, min(MOST_LEFT_OUT, len(families) - 2) + 1):
        found = []
        choices = islice(combinations(families.values(), size), COUPLING_TRIALS)
        for chosen in islice((chosen for chosen in choices if binding is None or binding in chosen), trials):
            left_out, trials = sorted(chain(*chosen)), trials - 1
            kept = np.setdiff1d(np.arange(len(table)), left_out)
            # A family stays in one part, so the rest cannot split unless one action of each family does.
            if len(finest_partition(table[np.intersect1d(kept, leaders)])) > 1:
                parts = finest_partition(table[kept])
                found += [(left_out, [kept[part].tolist() for part in parts])] if len(parts) > 1 else []
        if found:
            return sorted(found, key=lambda coupling: -len(coupling[1]))
    return []


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return orbit_firsts(np.array([first, second]))


def _independent(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether each class of one labelling (n,) meets each class of the other in at most one state."""
    return bool(np.diff(np.sort(first * len(first) + second)).all())
