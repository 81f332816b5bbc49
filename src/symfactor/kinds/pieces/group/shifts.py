"""Commuting actions as shifts of a torus with far too many points to list, such as the presses of Lights Out."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from symfactor.algebra.lattice import diagonalise, tied_generators


@dataclass(frozen=True)
class Dials:
    """An abelian group: the `sizes` (r,) of its cycles, and the `steps` (m, r) that each action adds to them."""

    sizes: np.ndarray
    steps: np.ndarray

    @property
    def order(self) -> int:
        return math.prod(self.sizes.tolist())

    @property
    def action_orders(self) -> np.ndarray:
        return np.lcm.reduce(self.sizes // np.gcd(self.steps, self.sizes), axis=1, initial=1)

    def moves(self) -> np.ndarray:
        """(m, Σ sizes) the shifts as permutations of the dials' positions."""
        turned = zip(np.cumsum(self.sizes) - self.sizes, self.sizes, self.steps.T, strict=True)
        return np.hstack([start + (np.arange(size) + steps[:, None]) % size for start, size, steps in turned])

    def echelon(self) -> np.ndarray:
        """(r + m, r + m) a triangular basis of all pairs of a shift and the counts of the actions that make it.

        So its last m rows are the relations among the actions.
        """
        moduli = np.concatenate([self.sizes, self.action_orders])
        rows, basis = np.hstack([self.steps, np.eye(len(self.steps), dtype=np.int64)]) % moduli, np.diag(moduli)
        for column, pivot in enumerate(basis):
            # Euclid's algorithm between the pivot and the rows.
            while len(used := np.flatnonzero(rows[:, column])):
                least = used[rows[used, column].argmin()]
                if rows[least, column] < pivot[column]:
                    pivot[:], rows[least] = rows[least], pivot.copy()
                rows[used] = (rows[used] - np.outer(rows[used, column] // pivot[column], pivot)) % moduli
        return basis

    def counts(self, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How often (N, m) to take each action for the shifts (N, r), and what is left (N, r) that no actions make."""
        width = len(self.sizes)
        return reduce(shifts, self.echelon()[:width], np.concatenate([self.sizes, self.action_orders]))

    def factors(self) -> list[tuple[list[int], "Dials"]]:
        """The finest direct product: each factor's actions, and its own group. No action may be the identity."""
        relations, exponent = self.echelon()[len(self.sizes) :, len(self.sizes) :], math.lcm(*self.sizes.tolist())
        tied = tied_generators(relations)
        parts = [np.flatnonzero(tied == part) for part in np.unique(tied)]
        return [(part.tolist(), _quotient(relations[:, part], exponent)) for part in parts]


def reduce(points: np.ndarray, basis: np.ndarray, moduli: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take rows of a triangular `basis` (r, r + k) from the points (N, r) until each is the least of its coset.

    Returns the sums (N, k) of the rows' last columns, and what is left (N, r). `moduli` (r + k,) wrap both.
    """
    width = len(basis)
    work = np.pad(points.astype(np.int64), ((0, 0), (0, basis.shape[1] - width))) % moduli
    for column in np.flatnonzero(basis.diagonal() < moduli[:width]):
        work = (work - np.outer(work[:, column] // basis[column, column], basis[column])) % moduli
    return -work[:, width:] % moduli[width:], work[:, :width]


def _quotient(relations: np.ndarray, exponent: int) -> Dials:
    sizes, steps = diagonalise(relations, exponent)
    # Cycles of coprime sizes are one dial.
    for first, second in combinations(range(len(sizes)), 2):
        if math.gcd(sizes[first], sizes[second]) == 1:
            steps[:, second] = steps[:, second] * sizes[first] + steps[:, first] * sizes[second]
            sizes[first], sizes[second] = 1, sizes[first] * sizes[second]
            steps[:, second] %= sizes[second]
    return Dials(sizes[sizes > 1], steps[:, sizes > 1] % sizes[sizes > 1])
