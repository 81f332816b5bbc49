"""The smallest real orthogonal representation in which a factor's points all lie apart.

Every equivariant placing of the points is made of irreducible parts of their permutation representation. Those are the
eigenspaces of a random symmetric matrix that commutes with the actions. What remains is a weighted set cover.
Abelian and dihedral groups need no such matrix: their parts are circles, given by characters.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from symfactor.algebra.abelian import as_torus, dihedral_parts
from symfactor.algebra.decomposition import is_abelian
from symfactor.algebra.permutations import (
    components,
    cycle_labels,
    cycle_lengths,
    embeddings,
    is_regular,
    orbit_firsts,
    orbit_labels,
    orbit_tables,
    random_elements,
    spanning_actions,
)

MOST_POINTS = 5040
"""For a group with no closed form, whose search holds a few (n, n) arrays."""
MOST_CIRCLE_POINTS = 250_000
"""For the closed forms. Neighbours on a dial of this size are still 25 times further apart than a plan's tolerance."""
CIRCLE_WORK = 5_000_000
"""Points times orbits, for the closed forms: each orbit may need a circle of its own."""
FEW_POINTS = 500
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


def size_limit(table: np.ndarray) -> int:
    """The most points for which exact matrices are built, for a factor like this complete table (m, n).

    Orbits on which the actions act alike should share their points first.
    """
    orbits = int((np.bincount(orbit_labels(table)) > 1).sum())
    limit = min(MOST_CIRCLE_POINTS, CIRCLE_WORK // max(orbits, 1))
    return (
        limit if limit > MOST_POINTS and (is_abelian(table) or (orbits == 1 and dihedral_parts(table))) else MOST_POINTS
    )


def smallest_representation(table: np.ndarray, looks: np.ndarray | None = None) -> Representation:
    """For a complete table (m, n), with points of unit mean square norm.

    Among equally small choices it takes the one in which the actions take the shortest steps, and then the one that
    best follows `looks` (n, p), the points' mean features.
    """
    n, firsts = table.shape[1], orbit_firsts(table)
    orbits = int((np.bincount(firsts) > 1).sum())

    def cover(bases: list[np.ndarray]) -> np.ndarray:
        parts = [_describe(basis, table, firsts, looks) for basis in bases]
        return np.hstack([part.basis for part in _smallest_cover(parts, _bits(firsts != np.arange(n)))])

    if (orbits == 1 or n > FEW_POINTS) and is_abelian(table):
        circles = _circles(table, looks, divided=orbits > 1)
        basis = np.hstack(circles) if orbits == 1 else cover(circles)
    elif orbits == 1 and n > FEW_POINTS and (dihedral := dihedral_parts(table)):
        basis = _polygon(*dihedral, looks)
    else:
        pairs, rng = pair_orbits(table), np.random.default_rng(0)
        # A draw places the points generically, which can leave two of them close; small groups can afford a choice.
        draws = [cover(_irreducible_bases(table, pairs, rng)) for _ in range(max(1, min(12, 1000 // n)))]
        basis = max(draws, key=lambda basis: (-basis.shape[1], len(draws) > 1 and round(smallest_gap(basis), 9)))
    matrices = np.stack([basis[row].T @ basis for row in table])
    # A Newton step takes the rounding error out of their orthogonality.
    matrices = 1.5 * matrices - 0.5 * matrices @ matrices.mT @ matrices
    return Representation(matrices, basis * np.sqrt(n / basis.shape[1]))


def smallest_gap(points: np.ndarray) -> float:
    """The distance between the two closest of the points (n, k)."""
    if points.shape[1] <= 32 or not 1 < len(points) <= 30_000:
        return float(KDTree(points, balanced_tree=False).query(points, k=2)[0][:, 1].min())
    # A tree prunes little in so many dimensions.
    halves, gaps = np.square(points).sum(1) / 2, []
    for first in range(1, len(points), 256):
        some = points[first : first + 256]
        nearness = some @ points[: first + len(some)].T - halves[: first + len(some)]
        np.fill_diagonal(nearness[:, first:], -np.inf)
        gaps.append(np.linalg.norm(some - points[nearness.argmax(1)], axis=1).min())
    return float(min(gaps))


def _circles(table: np.ndarray, looks: np.ndarray | None, divided: bool) -> list[np.ndarray]:
    """Bases (n, 2 or 1) of the characters that tell each orbit's points apart; if `divided`, of their powers too.

    A character places the points of every orbit that chose it, and leaves the others at the origin.
    """
    waves: dict[tuple[Fraction, ...], np.ndarray] = {}
    for members, own in orbit_tables(table):
        torus, size = as_torus(own), len(members)
        assert torus is not None
        for character, order in torus.characters(None if looks is None else looks[members]):
            for power in np.flatnonzero(order % np.arange(1, order) == 0) + 1 if divided else [1]:
                # A character is known on any orbit by its angle for each action, up to one sign for them all.
                ways = {}
                for way in (power * character, -power * character):
                    steps = np.rint(torus.turns(way, torus.shifts) * size).astype(int) % size
                    ways[tuple(Fraction(step, size) for step in steps.tolist())] = way
                wave = waves.setdefault(min(ways), np.zeros(table.shape[1], complex))
                wave[members] = np.exp(2j * np.pi * torus.turns(ways[min(ways)], torus.points))
    return [_unit_columns(wave, 1 if set(steps) <= {0, Fraction(1, 2)} else 2) for steps, wave in waves.items()]


def _polygon(turns: np.ndarray, flip: np.ndarray, corners: int, looks: np.ndarray | None) -> np.ndarray:
    """The basis (n, 2) of a dihedral group with one orbit of k or 2k points, evenly spaced on a circle."""
    members, own = max(orbit_tables(turns), key=lambda orbit: len(orbit[0]))
    waves = np.zeros(len(flip), complex)
    waves[members] = _circles(own, None if looks is None else looks[members], divided=False)[0] @ [1, 1j]
    if not waves[flip[members[0]]]:
        waves[flip[members]] = waves[members].conj() * np.exp(1j * np.pi / corners)
    return _unit_columns(waves, 2)


def _unit_columns(waves: np.ndarray, dim: int) -> np.ndarray:
    basis = np.column_stack([waves.real, waves.imag][:dim])
    return basis / np.linalg.norm(basis, axis=0)


def pair_orbits(table: np.ndarray) -> np.ndarray:
    """(n, n) the orbit of each unordered pair of points."""
    n = table.shape[1]
    index = np.arange(n, dtype=np.int32)
    if is_regular(table):
        # One element takes the pair (0, c) to each (s, maps[s, c]).
        table, pairs = table[spanning_actions(table)], np.empty((n, n), np.int32)
        pairs[index[:, None], embeddings(table, table, 0, index)[0]] = index
        pairs, table = np.minimum(pairs, pairs.T), table[:0]
    else:
        pairs = np.minimum.outer(index, index) * n + np.maximum.outer(index, index)
    # Each random element joins what is left to join with a chance of a half or more.
    for row in table if len(table) <= 64 else islice(random_elements(table), 64):
        moved = pairs[row].take(row, axis=1)
        if (differs := np.triu(moved != pairs)).any():
            pairs = components(int(pairs.max()) + 1, pairs[differs], moved[differs]).astype(np.int32)[pairs]
    used = np.zeros(pairs.max() + 1, bool)
    used[pairs] = True
    return (np.cumsum(used, dtype=np.int32) - 1)[pairs]


def _irreducible_bases(table: np.ndarray, pairs: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    weights = rng.standard_normal(pairs.max() + 1)
    if len(pairs) <= FEW_POINTS:
        values, vectors = np.linalg.eigh(weights[pairs])
    else:
        element = min(islice(random_elements(table), 100), key=lambda element: len(cycle_lengths(element)))
        found = list(_eigenvectors_by_frequency(weights, pairs, element))
        values, vectors = np.concatenate([values for values, _ in found]), np.hstack([vectors for _, vectors in found])
        del found
    return [vectors[:, space] for space in eigenspaces(values)]


def eigenspaces(values: np.ndarray) -> list[np.ndarray]:
    """The positions of equal eigenvalues (n,), the least first."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order]) > 1e-10 * np.abs(values).max()) + 1)


def _eigenvectors_by_frequency(
    weights: np.ndarray, pairs: np.ndarray, element: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Eigenvalues (c,) and real eigenvectors (n, c) of `weights[pairs]`, which commutes with the permutation.

    In waves along the permutation's cycles, the matrix has a small block for each frequency.
    """
    starts, cycles, lengths = np.unique(cycle_labels(element), return_inverse=True, return_counts=True)
    places, at = np.zeros(len(element), np.int64), starts
    for place in range(1, lengths.max()):
        at = element[at]
        places[at] = place % lengths
    rows = weights[pairs[starts]] * np.sqrt(lengths)[:, None]
    for frequency in sorted({Fraction(k, length) for length in set(lengths.tolist()) for k in range(length // 2 + 1)}):
        fitting = np.flatnonzero(lengths % frequency.denominator == 0)
        turns = places * frequency.numerator % frequency.denominator / frequency.denominator
        heights = np.exp(2j * np.pi * turns) / np.sqrt(lengths[cycles])
        real = frequency.denominator <= 2
        waves = csr_array((heights.real if real else heights, (np.arange(len(cycles)), cycles)))[:, fitting]
        values, mixtures = np.linalg.eigh(rows[fitting] @ waves)
        vectors = waves @ mixtures
        for part in [vectors] if real else [np.sqrt(2) * vectors.real, np.sqrt(2) * vectors.imag]:
            yield values, part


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
