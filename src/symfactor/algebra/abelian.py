"""An orbit of commuting actions is a torus on which each action is a shift. This finds it, and its characters."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from symfactor.algebra.decomposition import commuting_clusters, is_abelian
from symfactor.algebra.lattice import diagonalise
from symfactor.algebra.permutations import UNKNOWN, inverse_table, orbit_tables, spanning_actions

EDGES_AN_UNKNOWN = 20
MOST_FREE_ACTIONS = 300
SPARE_RELATIONS = 40
"""Random sums of the relations, beyond the fewest needed, miss one of them with a chance of about 2^-40."""


@dataclass(frozen=True)
class Torus:
    """States at `points` (n, r) of the grid of `sizes` (r,), which the actions move by `shifts` (m, r)."""

    sizes: np.ndarray
    points: np.ndarray
    shifts: np.ndarray

    def index(self, points: np.ndarray) -> np.ndarray:
        """Points (…, r), wrapped round, to their places (…) in the flattened grid."""
        return points % self.sizes @ (len(self.points) // np.cumprod(self.sizes))

    def table(self) -> np.ndarray:
        states = np.argsort(self.index(self.points))
        return np.array([states[self.index(self.points + shift)] for shift in self.shifts])

    def turns(self, character: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The angles (…), in whole turns, that a character (r,) gives to points or shifts (…, r)."""
        return (points * character % self.sizes / self.sizes).sum(-1) % 1

    def characters(self, looks: np.ndarray | None) -> list[tuple[np.ndarray, int]]:
        """The fewest characters (r,) that tell the states apart, each with its order.

        One of the highest order leaves a direct factor to tell apart, so a greedy choice is smallest. Ties go to the
        shortest steps, then to the character that best follows `looks` (n, p).
        """
        n = len(self.points)
        grid = self.points[np.argsort(self.index(self.points))]
        uses = np.bincount(self.index(self.shifts), minlength=n) / len(self.shifts)
        strides = -np.fft.fftn(uses.reshape(self.sizes)).real.ravel().round(12)
        likeness = np.zeros(n)
        for column in () if looks is None else looks[np.argsort(self.index(self.points))].T:
            likeness += np.abs(np.fft.fftn(column.reshape(self.sizes)).ravel()) ** 2
        chosen, spanned = [], np.arange(n) == 0
        for order in invariant_factors(self.sizes.tolist())[::-1]:
            # A switch must get a real character, which takes one dimension.
            fits = self.index(2 * grid) == 0 if order == 2 else np.ones(n, bool)
            for prime in prime_factors(order):
                fits &= ~spanned[self.index(order // prime * grid)]
            character = grid[np.lexsort((-likeness, strides, ~fits))[0]]
            spanned[self.index(grid[spanned] + np.arange(order)[:, None, None] * character)] = True
            chosen.append((character, order))
        return chosen


def as_torus(table: np.ndarray) -> Torus | None:
    """The torus of n states that a table (m, n) of one orbit must be if its actions commute. It may have gaps."""
    m, n = table.shape
    if n == 1:
        return Torus(np.ones(1, np.int64), np.zeros((1, 1), np.int64), np.zeros((m, 1), np.int64))
    rng, known = np.random.default_rng(0), table != UNKNOWN
    if known.all():
        known[np.setdiff1d(np.arange(m), spanning_actions(table)), 1:] = False
    else:
        known &= rng.random(table.shape) * known.sum(1, keepdims=True) < EDGES_AN_UNKNOWN * (1 + n / m)
    actions, sources = np.nonzero(known)
    # Each entry says source + action − target = 0. Modulo 2n, a line does not pass for a dial of n positions.
    equations, modulus = np.column_stack([sources, n + actions, table[actions, sources]]), 2 * n
    ends = equations.ravel(), np.arange(equations.size) // 3
    terms = csr_array((np.tile([1, 1, -1], len(actions)), ends), shape=(n + m, len(actions)))
    if (values := _substitute(equations, n + m, modulus)) is None:
        return None
    mixtures = (rng.integers(modulus, size=len(actions)) for _ in range(values.shape[1] + SPARE_RELATIONS))
    sizes, basis = diagonalise(np.array([terms @ mixture % modulus @ values for mixture in mixtures]), modulus)
    if math.prod(sizes.tolist()) != n:
        return None
    values = values @ basis[:, sizes > 1] % sizes[sizes > 1]
    torus = Torus(sizes[sizes > 1], values[:n], values[n:])
    distinct = np.bincount(torus.index(torus.points)).max() == 1
    return torus if distinct and ((torus.table() == table) | (table == UNKNOWN)).all() else None


def abelian_invariants(table: np.ndarray) -> list[int]:
    """The sizes of the cycles, each dividing the next, whose product the commuting actions generate."""
    tori = [torus for _, own in orbit_tables(table) if (torus := as_torus(own))]
    sizes = np.concatenate([torus.sizes for torus in tori]).tolist()
    if len(tori) > 1:
        # The exponent can have hundreds of digits.
        exponent = math.lcm(*sizes)
        shifts = np.hstack([torus.shifts for torus in tori]) * (exponent // np.array(sizes, object))
        sizes = (exponent // diagonalise(shifts if len(shifts) > len(sizes) else shifts.T, exponent)[0]).tolist()
    return invariant_factors(sizes)


def dihedral_parts(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, int] | None:
    """If a complete table generates D<k> with k > 2: turns (m, n) that generate its C<k>, a flip (n,), and k."""
    clashing = [action for cluster in commuting_clusters(table) if len(cluster) > 1 for action in cluster]
    is_flip = (table == inverse_table(table)).all(1) & np.isin(np.arange(len(table)), clashing)
    if not is_flip.any():
        return None
    flip = table[is_flip][0]
    turns = np.where(is_flip[:, None], flip[table], table)
    if (flip[turns[:, flip]] != inverse_table(turns)).any() or not is_abelian(turns):
        return None
    sizes = abelian_invariants(turns)
    return (turns, flip, sizes[0]) if len(sizes) == 1 else None


def invariant_factors(sizes: list[int]) -> list[int]:
    """C2 × C2 × C3 becomes [2, 6]: each factor divides the next."""
    sizes = list(sizes)
    for low, high in combinations(range(len(sizes)), 2):
        sizes[low], sizes[high] = math.gcd(sizes[low], sizes[high]), math.lcm(sizes[low], sizes[high])
    return [size for size in sizes if size > 1]


def prime_factors(number: int) -> list[int]:
    """The distinct primes that divide the number."""
    if number == 1:
        return []
    least = next((k for k in range(2, math.isqrt(number) + 1) if number % k == 0), number)
    return sorted({least, *prime_factors(number // least)})


def _substitute(equations: np.ndarray, unknowns: int, modulus: int) -> np.ndarray | None:
    """(unknowns, k) each as a sum of k actions, with state 0 at zero, from `equations` (E, 3) that say a + b = c.

    An equation with one unknown left gives it. When there is none, one more action is left free.
    """
    order = np.argsort(equations.ravel(), kind="stable")
    starts, uses = np.searchsorted(equations.ravel()[order], np.arange(unknowns + 1)).tolist(), (order // 3).tolist()
    values = np.zeros((unknowns, min(MOST_FREE_ACTIONS, len(np.unique(equations[:, 1])))), np.int32)
    solved, triples, queue, free = [True] + [False] * (unknowns - 1), equations.tolist(), [0], 0
    while True:
        for unknown in queue:
            for use in uses[starts[unknown] : starts[unknown + 1]]:
                a, b, c = triples[use]
                if solved[a] + solved[b] + solved[c] == 2:
                    new, other = (b, a) if solved[a] else (a, b)
                    new, value = (new, values[c] - values[other]) if solved[c] else (c, values[a] + values[b])
                    values[new], solved[new] = value % modulus, True
                    queue.append(new)
        if all(solved):
            return values[:, :free].astype(np.int64)
        done = np.array(solved)[equations]
        wanted = equations[done.any(1) & ~done[:, 1], 1]
        if not len(wanted) or free == values.shape[1]:
            return None
        queue = [int(np.bincount(wanted).argmax())]
        values[queue[0], free], solved[queue[0]], free = 1, True, free + 1
