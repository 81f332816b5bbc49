"""The smallest real orthogonal representation in which a factor's points all lie apart.

Every equivariant placing of the points is made of irreducible parts of their permutation representation. Those are the
eigenspaces of a random symmetric matrix that commutes with the actions. What remains is a weighted set cover.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from symfactor.algebra.permutations import components, orbit_labels

MOST_POINTS = 5040
SEARCH_NODES = 20_000
COINCIDENT = 1e-7


@dataclass(frozen=True)
class Representation:
    """`matrices` (m, k, k) are orthogonal, and `points` (n, k) satisfy points[g·s] = matrices[g] @ points[s]."""

    matrices: np.ndarray
    points: np.ndarray

    @property
    def dim(self) -> int:
        return self.points.shape[1]


@dataclass(frozen=True)
class _Irreducible:
    basis: np.ndarray
    confused: int  # bit s is set when point s lies on the first point of its orbit
    stride: float  # the mean square step of the actions
    likeness: float


def smallest_representation(table: np.ndarray, looks: np.ndarray | None = None) -> Representation:
    """For a complete table (m, n), with points of unit mean square norm.

    Among equally small choices it takes the one in which the actions take the shortest steps, and then the one that
    best follows `looks` (n, p), the points' mean features.
    """
    n = table.shape[1]
    pairs, orbits = _pair_orbits(table), orbit_labels(table)
    firsts = np.unique(orbits, return_index=True)[1][orbits]
    rng = np.random.default_rng(0)
    candidates = []
    # A draw places the points generically, which can leave two of them close; small groups can afford a choice.
    for _ in range(max(1, min(12, 1000 // n))):
        parts = [_describe(basis, table, firsts, looks) for basis in _irreducible_bases(pairs, rng)]
        basis = np.hstack([part.basis for part in _smallest_cover(parts, _bits(firsts != np.arange(n)))])
        candidates.append(basis)
    basis = max(candidates, key=lambda basis: (-basis.shape[1], round(smallest_gap(basis), 9)))
    matrices = np.stack([basis[row].T @ basis for row in table])
    left, _, right = np.linalg.svd(matrices)
    return Representation(left @ right, basis * np.sqrt(n / basis.shape[1]))


def smallest_gap(points: np.ndarray) -> float:
    """The distance between the two closest of the points (n, k)."""
    return float(KDTree(points).query(points, k=2)[0][:, 1].min())


def _pair_orbits(table: np.ndarray) -> np.ndarray:
    """(n, n) the orbit of each unordered pair of points."""
    n = table.shape[1]
    index = np.arange(n, dtype=np.int32)
    pairs = np.minimum.outer(index, index) * n + np.maximum.outer(index, index)
    for row in table:
        moved = pairs[np.ix_(row, row)]
        if (differs := np.triu(moved != pairs)).any():
            pairs = components(int(pairs.max()) + 1, pairs[differs], moved[differs]).astype(np.int32)[pairs]
    used = np.zeros(pairs.max() + 1, bool)
    used[pairs] = True
    return (np.cumsum(used, dtype=np.int32) - 1)[pairs]


def _irreducible_bases(pairs: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    values, vectors = np.linalg.eigh(rng.standard_normal(pairs.max() + 1)[pairs])
    return np.split(vectors, np.flatnonzero(np.diff(values) > 1e-10 * np.abs(values).max()) + 1, axis=1)


def _describe(basis: np.ndarray, table: np.ndarray, firsts: np.ndarray, looks: np.ndarray | None) -> _Irreducible:
    # By equivariance, two points of an orbit coincide only if some point coincides with its first.
    confused = np.abs(basis - basis[firsts]).max(1) < COINCIDENT
    moved = basis[table[:: len(table) // 16 + 1]]
    stride = np.square(moved - basis).sum() / (len(moved) * basis.shape[1])
    likeness = 0.0 if looks is None else np.square(basis.T @ looks).sum() / max(np.square(looks).sum(), 1e-300)
    return _Irreducible(basis, _bits(confused), round(float(stride), 6), float(likeness))


def _bits(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _smallest_cover(parts: list[_Irreducible], confused: int) -> list[_Irreducible]:
    """The parts of least total dimension that leave no point confused, by branch and bound.

    The search stops after SEARCH_NODES with the best found; only a large group with very many quotients gets that far.
    """
    best_of_kind: dict[int, _Irreducible] = {}
    for part in sorted(parts, key=lambda part: (part.basis.shape[1], part.stride, -part.likeness)):
        best_of_kind.setdefault(part.confused & confused, part)
    options = list(best_of_kind.items())
    best, best_dim, visited = parts, sum(part.basis.shape[1] for part in parts) + 1, dict[int, int]()
    budget = SEARCH_NODES

    def search(left: int, chosen: list[_Irreducible], dim: int) -> None:
        nonlocal best, best_dim, budget
        if not left:
            best, best_dim = chosen, dim
            return
        if visited.get(left, best_dim) <= dim:
            return
        visited[left] = dim
        first = left & -left
        useful = [(mask & left, part) for mask, part in options if not mask & first]
        for rest, part in sorted(
            useful, key=lambda option: option[1].basis.shape[1] + np.log2(1 + option[0].bit_count())
        ):
            budget -= 1
            if budget < 0 and best is not parts:
                return
            if dim + part.basis.shape[1] + bool(rest) < best_dim:
                search(rest, [*chosen, part], dim + part.basis.shape[1])

    search(confused, [], 0)
    return best
