"""Groups far too large for Schreier-Sims, such as the one that two shuffles generate, probed by random elements."""

from itertools import islice

import numpy as np

from symfactor.algebra.abelian import prime_factors
from symfactor.algebra.permutations import (
    cycle_lengths,
    inverse_table,
    orbit_labels,
    path_to,
    random_elements,
    spanning_tree,
)

JORDAN_TRIALS = 300
"""About one element of S<n> in 1.5 ln n is a witness, so this many miss with a chance under 1e-10."""
POOL = 24
SHALLOW = 3
SCHREIER_SIMS_WORK = 3e8


def is_giant(table: np.ndarray) -> bool:
    """Whether a complete table (m, n) provably generates A<n> or S<n>. Always False below 8 points.

    By Jordan's theorem a transitive group does if it holds a cycle of prime length p with n / 2 < p < n − 2.
    """
    n = table.shape[1]
    if n < 8 or orbit_labels(table).any():
        return False
    longest = (cycle_lengths(element).max() for element in islice(random_elements(table), JORDAN_TRIALS))
    return any(n < 2 * p < 2 * n - 4 and prime_factors(p) == [p] for p in longest)


def is_even(permutation: np.ndarray) -> bool:
    return (len(permutation) - len(cycle_lengths(permutation))) % 2 == 0


def is_affordable(table: np.ndarray) -> bool:
    """Whether Schreier-Sims would end within seconds, judged by a chain of stabilisers made of random elements."""
    n, depth, orbit_sizes = table.shape[1], 0, 0
    while len(moved := np.flatnonzero((table != np.arange(n)).any(0))):
        elements = random_elements(table)
        # Random generators keep the tree shallow.
        steps = np.vstack([table, *islice(elements, 4)])
        orbit, *tree = spanning_tree(steps, moved[0])
        depth, orbit_sizes = depth + 1, orbit_sizes + len(orbit)
        if depth > SHALLOW and n * orbit_sizes * depth**2 > SCHREIER_SIMS_WORK:
            return False
        inverses, stabiliser = inverse_table(steps), []
        for element in islice(elements, max(POOL, min(len(moved) // 2, 4 * POOL))):
            for step in reversed(path_to(element[moved[0]], *tree)):
                element = inverses[step, element]
            stabiliser.append(element)
        table = np.array(stabiliser)
    return True
