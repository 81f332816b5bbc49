"""Which element takes one colouring to another, and how many colourings there are, where colours may repeat."""

import math
from collections.abc import Iterator

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import components, embeddings, orbit_labels, orbit_tables
from symfactor.algebra.stabilisers import StabiliserChain
from symfactor.core.clock import check_time

MOST_DEAD_ENDS = 30_000


class UndecidedError(Exception):
    """So many pieces look alike that the search for an element gave up."""


def ties(moves: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each orbit (k,) of the moves (m, n), and the points (k, c) whose place follows from that of each of its own."""
    for members, own in orbit_tables(moves):
        maps, fits = embeddings(own, moves, 0, np.arange(moves.shape[1]))
        yield members, maps[:, fits]


def rigid_pieces(moves: np.ndarray) -> np.ndarray:
    """(n,) the piece of each point. Points are one piece if they move together and never part, as a corner's stickers.

    Where that would make a whole orbit one piece, as on a ring that only turns, each of its points is its own.
    """
    sizes, first, second = np.bincount(orbits := orbit_labels(moves))[orbits], [], []
    for members, tied in ties(moves):
        tied = tied[:, sizes[tied[0]] == len(members)]
        if not np.isin(members, tied[0]).all():
            first += members.repeat(tied.shape[1]).tolist()
            second += tied.ravel().tolist()
    return components(len(orbits), np.array(first, int), np.array(second, int))


class Colourings:
    """What the `moves` (m, n) make of colourings like the `example` (n,), which only orders the search."""

    def __init__(self, moves: np.ndarray, example: np.ndarray) -> None:
        self._ties = list(ties(moves))
        # Pieces that can be told apart go first: a search that fails there has made no choices to take back.
        looks, rank = self._looks(example), np.zeros(len(example))
        for members, _ in self._ties:
            rank[members] = len(members) / len(set(looks[members].tolist())) - len(members) / (2 * len(example))
        self.chain = StabiliserChain(moves, np.argsort(rank, kind="stable"))
        below = [orbit_labels(level.generators) for level in self.chain.levels[1:]] + [self.chain.identity]
        random_keys = np.random.default_rng(1).integers(2**63, size=len(example)) | 1
        self._weights = random_keys[np.array(below)]
        self._dead_ends = 0

    def cosets(self, start: np.ndarray, goal: np.ndarray) -> list[int] | None:
        """An element with `start[element] == goal`, as a coset of each level, or None. Raises `UndecidedError`."""
        self._dead_ends = 0
        looks = self._looks(goal)
        return self._descend(0, self._looks(start), looks, self._weights @ looks)

    def count(self, colouring: np.ndarray) -> int:
        """The size of its orbit: the order over that of its stabiliser. Raises `UndecidedError`."""
        self._dead_ends, looks = 0, self._looks(colouring)
        sums = self._weights @ looks
        keeping = [
            sum(self._descend(depth + 1, moved, looks, sums) is not None for _, moved in self._open(depth, looks, sums))
            for depth in range(len(self.chain.levels))
        ]
        return self.chain.order // math.prod(keeping)

    def _descend(self, depth: int, looks: np.ndarray, goal: np.ndarray, sums: np.ndarray) -> list[int] | None:
        if depth == len(self.chain.levels):
            return [] if (looks == goal).all() else None
        for coset, moved in self._open(depth, looks, sums):
            if (rest := self._descend(depth + 1, moved, goal, sums)) is not None:
                return [coset, *rest]
        check_time()
        self._dead_ends += 1
        if self._dead_ends > MOST_DEAD_ENDS:
            raise UndecidedError
        return None

    def _open(self, depth: int, looks: np.ndarray, sums: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """The cosets that leave each orbit of the next level with the colours that it has in the goal."""
        moved = looks[self.chain.levels[depth].cosets]
        return ((int(coset), moved[coset]) for coset in np.flatnonzero(moved @ self._weights[depth] == sums[depth]))

    def _looks(self, colouring: np.ndarray) -> np.ndarray:
        """(n,) a hash of the colours of each point's whole piece, which tells more points apart than their own do."""
        looks = np.zeros(len(colouring), np.int64)
        for members, tied in self._ties:
            looks[members] = keys(colouring[tied] + 1)
        # Sums of these are compared, so they must not add as the colours do.
        return looks * (looks >> 32 | 1)
