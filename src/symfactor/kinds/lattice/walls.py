"""What logged walls say about pairs that were not logged: a wall that ignores a coordinate holds at all its values."""

import numpy as np

from symfactor.algebra.lattice import contexts
from symfactor.algebra.permutations import UNKNOWN

MOSTLY = 0.8
"""Of the places where a wall was met and tried again with other values, the share at which it must have held."""


def generalise(
    is_stopped: np.ndarray, is_logged: np.ndarray, expected: np.ndarray, visits: np.ndarray, coordinates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(m, n) the walls, and the pairs known from others, given the group's moves (m, n) and coordinates (n, c)."""
    walls, is_known = is_stopped & is_logged, is_logged.copy()
    places, is_open = list(contexts(coordinates)), np.zeros_like(is_known)
    for action, (own, logged, known) in enumerate(zip(walls, is_logged, is_known, strict=True)):
        met, left, is_edge = own.copy(), own.copy(), expected[action] == UNKNOWN
        for place in places:
            tries, stops, unexplained = (np.bincount(place, marks) for marks in (logged, met, left))
            holds, is_retried = (stops == tries) & (stops > 0), (unexplained > 0) & (tries > 1)
            is_rule = is_retried.any() and holds[is_retried].mean() >= MOSTLY
            # An axis ends for all alike, whatever the walls inside depend on.
            walled = holds if is_rule else holds & (np.bincount(place, ~is_edge) == 0)
            own |= walled[place] & ~known
            left &= ~walled[place]
            is_free = ((stops == 0) & (tries > 0))[place]
            known |= walled[place] | (is_rule and not left.any() and is_free)
            # Where no wall ever depended on the other coordinates, a move that was made with some of them is open.
            is_open[action] |= ((stops > 0) & (tries > 1)).any() and holds[stops > 0].all() and is_free & ~is_edge
        known |= not (met & ~is_edge).any() and ~is_edge
    # A place that was never reached, and that stopped one move, stops the others, unless walls are mostly thin.
    behind = expected[is_stopped & is_logged & (expected != UNKNOWN)]
    is_solid = (visits == 0) & np.isin(np.arange(len(visits)), expected[walls])
    into_solid = (
        is_solid[expected] & (expected != UNKNOWN) & ~is_logged & (2 * np.count_nonzero(visits[behind]) < len(behind))
    )
    return (walls | into_solid) & ~is_open, (is_known | into_solid) & ~is_logged
