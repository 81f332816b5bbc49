"""The oracle's view of one group, given as permutations (m, n): its order, its name and its smallest block."""

import heapq
import math
from collections import Counter

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sympy import factorint
from sympy.combinatorics import Permutation, PermutationGroup
from sympy.combinatorics.named_groups import AlternatingGroup, DihedralGroup, SymmetricGroup

_MOST_ELEMENTS = 5_040
_MOST_POINTS = 600
_SAME_EIGENVALUE, _SAME_POINT = 1e-8, 1e-7
"""Gaps below these are rounding."""


def group_order(moves: np.ndarray) -> int:
    return int(_group(moves).order())


def name_group(moves: np.ndarray) -> str | None:
    """The group's name. A non-abelian one is known by how many elements of each order it has."""
    group = _group(moves)
    order, points = int(group.order()), moves.shape[1]
    if group.is_abelian:
        return "x".join(f"C{factor}" for factor in _invariant_factors(group.abelian_invariants()))
    if order > _MOST_ELEMENTS:
        return {math.factorial(points): f"S{points}", math.factorial(points) // 2: f"A{points}"}.get(order)
    candidates = [(f"S{n}", SymmetricGroup(n)) for n in range(3, 8) if math.factorial(n) == order]
    candidates += [(f"A{n}", AlternatingGroup(n)) for n in range(4, 8) if math.factorial(n) == 2 * order]
    if order % 2 == 0:
        candidates.append((f"D{order // 2}", DihedralGroup(order // 2)))
    census = _census(group)
    known = next((name for name, candidate in candidates if _census(candidate) == census), None)
    return known or ("Q8" if census == {1: 1, 2: 1, 4: 6} else None)


def smallest_orbit(moves: np.ndarray) -> np.ndarray | None:
    """The points (n, d) of a transitive action, all different, in the smallest real representation that allows it.

    The eigenspaces of a random symmetric matrix that commutes with the action are irreducible, and hold every such
    orbit. Sets of them are tried from the smallest up; among equals, the one that the actions move least wins. The
    columns are orthonormal. None for an action too large for this.
    """
    points = moves.shape[1]
    if points > _MOST_POINTS:
        return None
    values, vectors = np.linalg.eigh(_commuting_matrix(moves))
    spaces = np.split(vectors, np.flatnonzero(np.diff(values) > _SAME_EIGENVALUE) + 1, axis=1)
    # The action is transitive, so the points are all different once none is confused with point 0.
    confused = [set(np.flatnonzero(abs(space - space[0]).max(axis=1) < _SAME_POINT).tolist()) for space in spaces]
    movements = [float(((space[moves] - space) ** 2).sum()) for space in spaces]
    queue: list[tuple[int, float, tuple[int, ...], tuple[int, ...]]] = [(0, 0.0, tuple(range(points)), ())]
    seen = set()
    while len(queue[0][2]) > 1:
        dimension, movement, left, chosen = heapq.heappop(queue)
        if left not in seen:
            seen.add(left)
            for k, space in enumerate(spaces):
                still = tuple(sorted(confused[k].intersection(left)))
                heapq.heappush(queue, (dimension + space.shape[1], movement + movements[k], still, (*chosen, k)))
    return np.hstack([spaces[k] for k in queue[0][3]])


def _commuting_matrix(moves: np.ndarray) -> np.ndarray:
    points = moves.shape[1]
    images = (moves[:, :, None] * points + moves[:, None, :]).ravel()
    pairs = coo_array((np.ones(len(images)), (np.tile(np.arange(points**2), len(moves)), images)))
    count, orbit_of = connected_components(pairs, directed=False)
    matrix = np.random.default_rng(0).standard_normal(count)[orbit_of].reshape(points, points)
    return matrix + matrix.T


def _group(moves: np.ndarray) -> PermutationGroup:
    return PermutationGroup([Permutation(move) for move in moves.tolist()])


def _census(group: PermutationGroup) -> Counter[int]:
    return Counter(int(element.order()) for element in group.generate())


def _invariant_factors(prime_powers: list[int]) -> list[int]:
    """[2, 2, 3] becomes [2, 6]."""
    factors: list[int] = []
    used: Counter[int] = Counter()
    for power in sorted(prime_powers, reverse=True):
        (prime,) = factorint(power)
        if used[prime] == len(factors):
            factors.append(1)
        factors[used[prime]] *= int(power)
        used[prime] += 1
    return factors[::-1]
