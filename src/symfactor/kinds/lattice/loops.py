"""What the shortest loops say, by a vote: which actions commute or undo each other, and which links look wrong."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from symfactor.algebra.permutations import UNKNOWN, inverse_table, padded
from symfactor.core.clock import check_time
from symfactor.data.frames import chunks

MOSTLY, NEARLY_ALL, MOST_BROKEN = 0.6, 0.9, 0.3
VOTES = 4 * 10**7
"""Squares that are traced in all."""
LONGEST_TURN = 24
FEW_ACTIONS = 24
"""Where there are more, about so many others are enough to judge an action's links by, or to place the states."""


@dataclass(frozen=True)
class Loops:
    """For a table (m, n) of the moves that go somewhere.

    Attributes:
        closed, broken: (m, m) the squares at which two actions were seen to commute, and seen not to.
        undoes: (m, m) whether the second action mostly undoes the first.
        merging: (m,) the share of an action's moves that end where another of them does.
        returning: (m,) of its runs that come back or meet a wall, the share that come back.
    """

    table: np.ndarray
    stays: np.ndarray
    closed: np.ndarray
    broken: np.ndarray
    undoes: np.ndarray
    merging: np.ndarray
    returning: np.ndarray

    @staticmethod
    def of(table: np.ndarray, stays: np.ndarray) -> "Loops":
        count, size = table.shape
        returning, some = _returning(padded(table), stays), np.arange(0, size, count * table.size // VOTES + 1)
        moves = padded(np.where(_fixed_points(table, stays, returning), np.arange(size), table))
        closed, broken, undoes = np.zeros((3, count, count))
        for action in range(count):
            check_time()
            one_way, other_way = moves[:, moves[action, some]], moves[action, moves[:, some]]
            goes = (moves[action, some] != some) | (moves[:, some] != some)
            is_known = (one_way != UNKNOWN) & (other_way != UNKNOWN) & goes
            closed[action], broken[action] = ((is_known & ((one_way == other_way) == way)).sum(1) for way in (1, 0))
            is_known = (one_way != UNKNOWN) & (moves[action, some] != some)
            undoes[action] = (is_known & (one_way == some)).sum(1) > MOSTLY * is_known.sum(1) + 0.5
        made = (table != UNKNOWN).sum(1)
        merging = 1 - np.count_nonzero(arrivals_of(table), 1) / made.clip(1)
        # Two permutations of a few points may undo each other at most of them, and still not commute.
        undoes *= broken <= MOST_BROKEN * (closed + broken)
        return Loops(table, stays, closed, broken, undoes > 0, merging * (made > 0), returning)

    def judge(self, actions: list[int], commute: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(m, n) whether a short loop of these actions confirms each move, and whether any casts doubt on it."""
        moves, size = padded(self.table), self.table.shape[1]
        confirmed, doubted = np.zeros((2, *moves.shape), bool)
        doubted[actions, :size] = collisions(self.table[actions])
        for action, undoes in zip(actions, self.undoes[np.ix_(actions, actions)], strict=True):
            check_time()
            for inverse in compress(actions, undoes):
                back = moves[inverse, moves[action]]
                confirmed[action] |= back == np.arange(size + 1)
                doubted[action] |= (back != np.arange(size + 1)) & (back != UNKNOWN)
                doubted[action, :size] |= self.stays[inverse, self.table[action]]
        pairs = np.array(actions)[np.argwhere(np.triu((commute & ~self.undoes)[np.ix_(actions, actions)], 1))]
        stride = max(len(pairs) * size // VOTES + 1, round(2 * len(pairs) / (len(actions) * FEW_ACTIONS)))
        pairs = pairs[::stride]
        for part in chunks(len(pairs), (size,)):
            check_time()
            first, second = pairs[part].T
            one_way, other_way = moves[second[:, None], moves[first]], moves[first[:, None], moves[second]]
            is_known = (one_way != UNKNOWN) & (other_way != UNKNOWN)
            for own, other in ((first, second), (second, first)):
                closes, breaks = np.zeros((2, *is_known.shape), bool)
                for marks, is_corner in ((closes, one_way == other_way), (breaks, one_way != other_way)):
                    which, corners = np.nonzero(is_corner & is_known)
                    marks[which, corners] = marks[which, moves[other[which], corners]] = True
                for votes, marks in ((confirmed, closes), (doubted, breaks & ~closes)):
                    which, states = np.nonzero(marks)
                    votes[own[which], states] = True
        return confirmed[:, :-1], doubted[:, :-1]


def arrivals_of(table: np.ndarray) -> np.ndarray:
    """(m, n) from how many states each action leads to each state."""
    return np.array([np.bincount(row[row != UNKNOWN], minlength=table.shape[1]) for row in table])


def collisions(table: np.ndarray) -> np.ndarray:
    """(m, n) whether a move ends where another of its action does."""
    return (np.take_along_axis(arrivals_of(table), table, 1) > 1) & (table != UNKNOWN)


def _fixed_points(table: np.ndarray, stays: np.ndarray, returning: np.ndarray) -> np.ndarray:
    """(m, n) where an action stays as a swap does: it mostly comes back, and nothing else arrives there."""
    return stays & (inverse_table(table) == UNKNOWN) & (returning > MOSTLY)[:, None]


def _returning(moves: np.ndarray, stays: np.ndarray) -> np.ndarray:
    shares = np.ones(len(moves))
    for action, row in enumerate(moves):
        starts = np.flatnonzero(row != UNKNOWN)[:5000]
        here, returned, stopped = row[starts], 0, 0
        for _ in range(LONGEST_TURN):
            returned, stopped = returned + (here == starts).sum(), stopped + stays[action, here].sum()
            going = (here != starts) & (row[here] != UNKNOWN)
            starts, here = starts[going], row[here[going]]
        shares[action] = (returned + 1e-3) / (returned + stopped + len(starts) + 1e-3)
    return shares
