"""Whether the log shows enough of each action for a product to be more than a guess."""

from collections.abc import Sequence

import numpy as np

from symfactor.algebra.decomposition import finest_partition
from symfactor.algebra.permutations import is_regular, orbit_labels
from symfactor.algebra.product import Product
from symfactor.algebra.representation import MOST_POINTS
from symfactor.discovery.table import StateLog
from symfactor.structure import Label, quoted

LEAST_TRANSITIONS = 3
LEAST_POINTS = 4


def ask_for_more(labels: Sequence[Label], actions: Sequence[int], fault: str) -> str:
    return f"Log more transitions of {quoted(labels[a] for a in sorted(set(actions)))}: the log {fault}."


def thin_actions(product: Product, log: StateLog) -> list[str]:
    """A doubt about the actions that were seen at too few of a factor's points to rule out another behaviour.

    In a regular action one step gives all the others, and a few confirm it. Elsewhere each point is its own case, and
    so it is for an action that seems to do nothing: a swap, too, leaves most positions alone.
    """
    counts = np.bincount(log.actions, minlength=len(log.labels))
    thin = set(np.flatnonzero(counts < min(LEAST_TRANSITIONS, log.size - 1)).tolist())
    idle = sorted(set(range(len(log.labels))).difference(*product.parts))
    for factor, points in zip(product.factors, product.coordinates.T, strict=True):
        seen = np.bincount(
            np.unique(log.actions * factor.points + points[log.sources]) // factor.points, None, len(counts)
        )
        all_but_one = factor.points - 1
        regular = not orbit_labels(factor.table).any() and is_regular(factor.table)
        thin.update(a for a in factor.actions if seen[a] < (min(LEAST_POINTS, all_but_one) if regular else all_but_one))
        thin.update(a for a in idle if seen[a] < (min(all_but_one, 12) if regular else all_but_one))
    return [ask_for_more(log.labels, sorted(thin), "shows too little of what they do")] if thin else []


def too_large(product: Product, labels: Sequence[Label]) -> list[str]:
    return [
        f"The actions {quoted(labels[a] for a in factor.actions)} form one factor of {factor.points:,} states, "
        f"and exact matrices are built for at most {MOST_POINTS:,}."
        for factor in product.factors
        if factor.points > MOST_POINTS
    ]


def not_finest(product: Product, labels: Sequence[Label]) -> list[str]:
    """Doubts about given groups that could be split. Too coarse a partition passes every numerical check."""
    doubts = []
    for factor in product.factors:
        parts = [[labels[factor.actions[a]] for a in part] for part in finest_partition(factor.table)]
        if len(parts) > 1:
            pieces = " and ".join(f"[{quoted(part)}]" for part in parts)
            doubts.append(f"A given group is not one factor: it splits into {pieces}.")
    return doubts
