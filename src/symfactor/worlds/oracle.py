"""The finest direct product of a transition table by brute force, with each factor's order, name and smallest block.

It is the yardstick for what `symfactor.fit` finds, so it shares no code with the learner.
"""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, shortest_path
from sympy import diag
from sympy.combinatorics import Permutation, PermutationGroup
from sympy.combinatorics.named_groups import AlternatingGroup, DihedralGroup, SymmetricGroup
from sympy.matrices.normalforms import invariant_factors

from symfactor.errors import InputError
from symfactor.structure import Label
from symfactor.worlds.base import TrueFactor, Truth

_MOST_PIECES = 16
_MOST_ELEMENTS = 5_040
_MOST_POINTS = 600
_ROUNDING = 1e-7


def decompose(table: np.ndarray, labels: Sequence[Label]) -> Truth:
    """The truth of a table (S, m) whose columns are permutations of the states.

    Parts must commute, meet only in the identity, and make each orbit a product of theirs. Every way of cutting the
    actions in two is tried, and two actions share a part when no valid cut separates them.
    """
    states = np.arange(len(table))
    if (np.sort(table, axis=0) != states[:, None]).any():
        raise InputError("This table is no group action: an action sends two states to one.")
    still = (table == states[:, None]).all(axis=0)
    moving = np.flatnonzero(~still)
    firsts = np.unique(orbits(table), return_index=True)[1]
    parts = _finest(table, firsts, _pieces(table, moving)) if len(moving) else []
    factors = [_describe(table[:, part], firsts, [labels[action] for action in part]) for part in sorted(parts)]
    return Truth(factors, [labels[action] for action in np.flatnonzero(still).tolist()], len(firsts))


def orbits(table: np.ndarray) -> np.ndarray:
    """The orbit number (S,) of each state under the columns of a table (S, m)."""
    return connected_components(_graph(table), directed=False)[1]


def coordinates(table: np.ndarray, labels: Sequence[Label], actions: Sequence[Label]) -> np.ndarray:
    """Each state's value (S,) in the factor of `actions`: states share one when the other actions join them."""
    return orbits(table[:, [column for column, label in enumerate(labels) if label not in actions]])


def representation(table: np.ndarray) -> np.ndarray:
    """Orthogonal matrices (m, d, d) for the columns (S, m) of one factor, in its smallest block."""
    orbit_of = orbits(table)
    moves = _restricted(table, orbit_of == orbit_of[0])
    orbit = _smallest_orbit(moves)
    if orbit is None:
        raise InputError(f"A factor of {moves.shape[1]:,} states is too large for the oracle to represent.")
    return orbit[moves].mT @ orbit


def distances(table: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The fewest actions (len(starts), S) from each start to each state; infinite where there is no way."""
    return shortest_path(_graph(table).tocsr(), unweighted=True, indices=starts)


def _graph(table: np.ndarray) -> coo_array:
    states, actions = table.shape
    ends = np.arange(states, dtype=np.int32).repeat(actions), table.ravel().astype(np.int32)
    return coo_array((np.ones(table.size), ends), shape=(states, states))


def _pieces(table: np.ndarray, moving: np.ndarray) -> list[list[int]]:
    """Sets of actions that no cut can separate, since they do not commute."""
    moves = table.T[moving]
    clash = np.array([(move[moves] != moves[:, move]).any(axis=1) for move in moves])
    count, piece_of = connected_components(clash, directed=False)
    if count > _MOST_PIECES:
        raise InputError(f"The oracle tries every cut, so it takes at most {_MOST_PIECES} sets of commuting actions.")
    return [moving[piece_of == piece].tolist() for piece in range(count)]


def _finest(table: np.ndarray, firsts: np.ndarray, pieces: list[list[int]]) -> list[list[int]]:
    """A part acts alike on all its orbits within one of the world's, so those that hold `firsts` are enough."""
    orbit_of = orbits(table[:, list(itertools.chain(*pieces))])
    kept = np.isin(orbit_of, orbit_of[firsts])
    for size in range(1, len(pieces) // 2 + 1):
        for chosen in itertools.combinations(pieces, size):
            rest = [piece for piece in pieces if piece not in chosen]
            left, right = (list(itertools.chain(*side)) for side in (chosen, rest))
            if _is_product(_restricted(table[:, left], kept).T, _restricted(table[:, right], kept).T):
                return _finest(table, firsts, list(chosen)) + _finest(table, firsts, rest)
    return [sorted(itertools.chain(*pieces))]


def _is_product(left: np.ndarray, right: np.ndarray) -> bool:
    both = np.hstack([left, right])
    left_sizes, right_sizes, sizes = (np.bincount(found)[found] for found in map(orbits, (left, right, both)))
    if (left_sizes * right_sizes != sizes).any():
        return False
    # Within one orbit, a product of the states implies one of the groups.
    return sizes[0] == len(both) or _group(left.T).order() * _group(right.T).order() == _group(both.T).order()


def _describe(table: np.ndarray, firsts: np.ndarray, actions: list[Label]) -> TrueFactor:
    orbit_of = orbits(table)
    shapes = {moves.tobytes(): moves for moves in (_restricted(table, orbit_of == orbit_of[s]) for s in firsts)}
    offsets = np.cumsum([0, *(moves.shape[1] for moves in shapes.values())])
    moves = np.hstack([moves + offset for moves, offset in zip(shapes.values(), offsets, strict=False)])
    orbit = _smallest_orbit(moves) if len(shapes) == 1 else None
    group, dimension = _group(moves), None if orbit is None else orbit.shape[1]
    return TrueFactor(actions, _name(group), int(group.order()), moves.shape[1], dimension)


def _restricted(table: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The permutations (m, n) of the n kept states."""
    return (np.cumsum(kept) - 1)[table[kept]].T


def _name(group: PermutationGroup) -> str | None:
    """A non-abelian group is known by how many elements of each order it has."""
    order, points = int(group.order()), group.degree
    if group.is_abelian:
        return "x".join(f"C{size}" for size in invariant_factors(diag(*group.abelian_invariants())) if size > 1)
    if order > _MOST_ELEMENTS:
        return {math.factorial(points): f"S{points}", math.factorial(points) // 2: f"A{points}"}.get(order)
    candidates = [(f"S{n}", SymmetricGroup(n)) for n in range(3, 8) if math.factorial(n) == order]
    candidates += [(f"A{n}", AlternatingGroup(n)) for n in range(4, 8) if math.factorial(n) == 2 * order]
    if order % 2 == 0:
        candidates.append((f"D{order // 2}", DihedralGroup(order // 2)))
    census = _census(group)
    known = next((name for name, candidate in candidates if _census(candidate) == census), None)
    return known or ("Q8" if census == {1: 1, 2: 1, 4: 6} else None)


def _smallest_orbit(moves: np.ndarray) -> np.ndarray | None:
    """The points (n, d) of a transitive action, all different, in the smallest real representation that allows it.

    The eigenspaces of a random symmetric matrix that commutes with the action are irreducible, and hold every such
    orbit. Sets of them are tried from the smallest up; among equals, the one that the actions move least wins. The
    columns are orthonormal. None for an action too large for this.
    """
    points = moves.shape[1]
    if points > _MOST_POINTS:
        return None
    pairs = orbits((moves[:, :, None] * points + moves[:, None, :]).reshape(len(moves), -1).T)
    commuting = np.random.default_rng(0).standard_normal(pairs.max() + 1)[pairs].reshape(points, points)
    values, vectors = np.linalg.eigh(commuting + commuting.T)
    spaces = np.split(vectors, np.flatnonzero(np.diff(values) > _ROUNDING) + 1, axis=1)
    # The action is transitive, so the points are all different once none is confused with point 0.
    confused = [set(np.flatnonzero(abs(space - space[0]).max(axis=1) < _ROUNDING).tolist()) for space in spaces]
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


def _group(moves: np.ndarray) -> PermutationGroup:
    return PermutationGroup([Permutation(move) for move in moves.tolist()])


def _census(group: PermutationGroup) -> Counter[int]:
    return Counter(int(element.order()) for element in group.generate())
