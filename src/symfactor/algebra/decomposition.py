"""The finest partition of the actions under which the states are a direct product.

Parts must commute, and no two states may be joined both by one part and by all the others. For commuting parts the
second rule makes each orbit the product of the parts' orbits, and so the group the product of their subgroups.
"""

from collections.abc import Sequence
from itertools import chain, combinations, islice

import numpy as np

from symfactor.algebra.permutations import commutation, is_identity, orbit_labels

Partition = list[list[int]]

MOST_LEFT_OUT = 3
COUPLING_TRIALS = 120


def finest_partition(table: np.ndarray) -> Partition:
    """The parts of a table (m, n), without its identity actions. Unknown entries never cause a merge."""
    parts: Partition = []
    for cluster in commuting_clusters(table):
        seen = [*chain(*parts)]
        if not parts or splits_off(table, cluster, seen):
            parts.append(cluster)
            continue
        # A partition of more actions restricts to one of fewer, so each earlier part either stays whole or joins.
        free = [part for part in parts if splits_off(table, part, [*cluster, *(a for a in seen if a not in part)])]
        parts = [*free, sorted(chain(cluster, *(part for part in parts if part not in free)))]
    return sorted(parts)


def commuting_clusters(table: np.ndarray) -> Partition:
    """The finest sets of non-identity actions such that actions of different sets commute."""
    waiting = np.flatnonzero(~is_identity(table))
    clusters = []
    while len(waiting):
        cluster, waiting = [int(waiting[0])], waiting[1:]
        for action in cluster:
            if len(waiting):
                clashes = commutation(table, action, waiting)[1] > 0
                cluster += waiting[clashes].tolist()
                waiting = waiting[~clashes]
        clusters.append(sorted(cluster))
    return clusters


def splits_off(table: np.ndarray, part: Sequence[int], rest: Sequence[int]) -> bool:
    """Whether each orbit of `part` meets each orbit of `rest` in at most one state."""
    n = table.shape[1]
    return len(np.unique(orbit_labels(table[list(part)]) * n + orbit_labels(table[list(rest)]))) == n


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
    for size in range(1, min(MOST_LEFT_OUT, len(families) - 2) + 1):
        found = []
        for chosen in islice(combinations(families.values(), size), COUPLING_TRIALS):
            left_out = sorted(chain(*chosen))
            kept = np.setdiff1d(np.arange(len(table)), left_out)
            parts = finest_partition(table[kept])
            if len(parts) > 1:
                found.append((left_out, [kept[part].tolist() for part in parts]))
        if found:
            return sorted(found, key=lambda coupling: -len(coupling[1]))
    return []
