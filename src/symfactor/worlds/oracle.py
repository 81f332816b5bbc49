"""The finest direct product of a transition table, by brute force.

It is the yardstick for what `symfactor.fit` finds, so it shares no code with the learner.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, shortest_path

from symfactor.errors import InputError
from symfactor.structure import Label
from symfactor.worlds.oracle_groups import group_order, name_group, smallest_orbit
from symfactor.worlds.truth import TrueFactor, Truth

_MOST_PIECES = 16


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
    orbit = smallest_orbit(moves)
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
    return sizes[0] == len(both) or group_order(left.T) * group_order(right.T) == group_order(both.T)


def _describe(table: np.ndarray, firsts: np.ndarray, actions: list[Label]) -> TrueFactor:
    orbit_of = orbits(table)
    shapes = {moves.tobytes(): moves for moves in (_restricted(table, orbit_of == orbit_of[s]) for s in firsts)}
    offsets = np.cumsum([0, *(moves.shape[1] for moves in shapes.values())])
    moves = np.hstack([moves + offset for moves, offset in zip(shapes.values(), offsets, strict=False)])
    orbit = smallest_orbit(moves) if len(shapes) == 1 else None
    dimension = None if orbit is None else orbit.shape[1]
    return TrueFactor(actions, name_group(moves), group_order(moves), moves.shape[1], dimension)


def _restricted(table: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The permutations (m, n) of the n kept states."""
    return (np.cumsum(kept) - 1)[table[kept]].T
