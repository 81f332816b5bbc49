"""Cheapest routes between colourings, by a search from both ends."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symfactor.core.clock import check_time
from symfactor.data.frames import chunks

GROWTH_SAMPLE = 5000
GLANCE = 0.15
"""The work of checking a colouring against the other end, as a share of that of keeping it."""

Route = tuple[int, list[int]]
"""A start, and the moves from it."""


@dataclass(frozen=True)
class _Shell:
    """The k colourings at one distance, by their sorted `keys` (k,).

    Each came by one of the `moves` (k,) from the colouring at `parents` (k,) of an inner shell.
    """

    keys: np.ndarray
    colourings: np.ndarray
    parents: np.ndarray
    moves: np.ndarray


class _Ball:
    """All that the `moves` (m, n), at their `costs` (m,), make of the `centres` (c, n) within a growing distance."""

    def __init__(self, centres: np.ndarray, moves: np.ndarray, costs: np.ndarray) -> None:
        self.moves, self.costs = moves, costs
        # A key is linear in the colouring, so one product gives those after all moves. Floats hold these exactly.
        weights = np.random.default_rng(0).integers(2**53 // (int(centres.sum(1).max()) + 1), size=moves.shape[1])
        self._weights = np.take(weights, np.argsort(moves, axis=1)).astype(np.float64)
        self.known, first = np.unique(centres @ np.asarray(weights), return_index=True)
        self.shells = [_Shell(self.known, centres[first], first, first)]

    @property
    def next_work(self) -> int:
        """The colourings that growing would look at."""
        return sum(len(self.shells[-cost].keys) for cost in self.costs.tolist() if cost <= len(self.shells))

    @property
    def is_whole(self) -> bool:
        return not any(len(shell.keys) for shell in self.shells[-self.costs.max() :])

    def reach(self) -> list[np.ndarray]:
        """For each move, the keys that it reaches at the next distance."""
        reached = [self.known[:0]] * len(self.moves)
        for cost in np.unique(self.costs[self.costs <= len(self.shells)]):
            moves, inner = np.flatnonzero(self.costs == cost), self.shells[-cost].colourings
            keys = np.empty((len(moves), len(inner)), np.int64)
            for part in chunks(len(inner), inner.shape[1:]):
                keys[:, part] = self._weights[moves] @ inner[part].T.astype(float)
            for move, row in zip(moves, keys, strict=True):
                reached[move] = row
        return reached

    def grow(self, reached: list[np.ndarray]) -> None:
        order = np.argsort(keys := np.concatenate(reached))
        keys, starts = keys[order], np.cumsum([0, *map(len, reached)])
        is_new = (np.diff(keys, prepend=-1) != 0) & ~_is_among(keys, self.known)
        moves = np.searchsorted(starts, order[is_new], side="right") - 1
        parents = order[is_new] - starts[moves]
        colourings = np.empty((len(moves), self.moves.shape[1]), self.shells[0].colourings.dtype)
        for move in np.flatnonzero(np.diff(starts)):
            rows = np.flatnonzero(moves == move)
            colourings[rows] = self.shells[-self.costs[move]].colourings.take(parents[rows], 0)[:, self.moves[move]]
        self.shells.append(_Shell(keys[is_new], colourings, parents, moves))
        self.known = np.sort(np.concatenate([self.known, keys[is_new]]), kind="stable")

    def path(self, distance: int, place: int) -> Route:
        """The centre from which a colouring of a shell was reached, and the moves from there."""
        moves = []
        while distance:
            shell = self.shells[distance]
            moves.append(int(shell.moves[place]))
            distance, place = distance - self.costs[moves[-1]], shell.parents[place]
        return int(self.shells[0].parents[place]), moves[::-1]


def routes(starts: np.ndarray, goal: np.ndarray, moves: np.ndarray, costs: np.ndarray, work: float) -> Iterator[Route]:
    """Routes from any of the `starts` (c, n) to the `goal` (n,), cheap ones first, until `work` colourings are spent.

    The first is the cheapest there is if all the `costs` (m,) of the `moves` (m, n) are 1.
    """
    if len(there := np.flatnonzero((starts == goal).all(1))):
        yield from ((int(start), []) for start in there)
        return
    dtype = np.min_scalar_type(goal.max())
    ahead = _Ball(starts.astype(dtype), moves, costs)
    behind = _Ball(goal[None].astype(dtype), np.argsort(moves, axis=1), costs)
    while not (ahead.is_whole or behind.is_whole):
        check_time()
        near, far = sorted((ahead, behind), key=lambda ball: ball.next_work)
        if (work := work - GLANCE * near.next_work) < 0:
            return
        reached = near.reach()
        for halves in _meetings(near, reached, far):
            (start, first), (_, second) = halves if near is ahead else halves[::-1]
            yield start, first + second[::-1]
        if (work := work - near.next_work) < 0:
            return
        near.grow(reached)


def growth(moves: np.ndarray, costs: np.ndarray) -> float:
    """The logarithm of how many times more elements one more unit of cost reaches, near the identity."""
    ball = _Ball(np.arange(moves.shape[1], dtype=np.int16)[None], moves, costs)
    while len(ball.known) < GROWTH_SAMPLE and not ball.is_whole:
        ball.grow(ball.reach())
    return float(np.log(len(ball.known) + 1) / len(ball.shells))


def _meetings(near: _Ball, reached: list[np.ndarray], far: _Ball) -> Iterator[tuple[Route, Route]]:
    """The two halves of each route on which a key that one ball has just `reached` is the other's, innermost first."""
    # Most keys are turned away by their last bits alone.
    mask = 2 ** (len(far.known).bit_length() + 4) - 1
    is_likely = np.zeros(mask + 1, bool)
    is_likely[far.known & mask] = True
    likely = [np.flatnonzero(is_likely[keys & mask]) for keys in reached]
    met = [parents[_is_among(keys[parents], far.known)] for keys, parents in zip(reached, likely, strict=True)]
    for distance, shell in enumerate(far.shells):
        for move, (keys, parents) in enumerate(zip(reached, met, strict=True)):
            for parent in parents[_is_among(keys[parents], shell.keys)] if len(shell.keys) else ():
                place, inner = int(np.searchsorted(shell.keys, keys[parent])), len(near.shells) - near.costs[move]
                if (near.shells[inner].colourings[parent, near.moves[move]] == shell.colourings[place]).all():
                    centre, steps = near.path(inner, parent)
                    yield (centre, [*steps, move]), far.path(distance, place)


def _is_among(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    return known[np.searchsorted(known, keys).clip(max=len(known) - 1)] == keys
