"""A chain of stabilisers, by the Schreier-Sims algorithm: a group's exact order, and each element as a product.

SymPy's takes seconds where a plan needs dozens of chains. This one sifts all of a level's Schreier generators at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np

from symfactor.algebra.permutations import UNKNOWN, random_elements
from symfactor.core.clock import check_time

AT_ONCE = 3
"""So many random elements generate most groups, and each generator more is more to sift."""


class TooLargeError(Exception):
    """The chain would take more work than it was allowed."""


@dataclass(frozen=True)
class Level:
    """The subgroup that fixes the bases of all levels above.

    Attributes:
        generators: (g, n).
        cosets, inverses: (k, n) an element for each point of the base's orbit, the identity first, and its inverse.
        places: (n,) the coset whose element holds each point at the base, or UNKNOWN.
    """

    base: int
    generators: np.ndarray
    cosets: np.ndarray
    inverses: np.ndarray
    places: np.ndarray


class StabiliserChain:
    """Of the group that the `generators` (m, n) generate. Bases are the earliest possible in `priority` (n,)."""

    def __init__(self, generators: np.ndarray, priority: np.ndarray | None = None, most_work: float = math.inf) -> None:
        self.identity = np.arange(generators.shape[1], dtype=np.int16)
        self.levels: list[Level] = []
        self._priority = self.identity if priority is None else priority
        self._rng, self._most_work = np.random.default_rng(0), most_work
        if len(generators):
            self._absorb(0, np.array([*islice(random_elements(generators), AT_ONCE)], np.int16))
            self._absorb(0, generators.astype(np.int16))

    @property
    def order(self) -> int:
        return math.prod(len(level.cosets) for level in self.levels)

    def element(self, cosets: Sequence[int]) -> np.ndarray:
        """(n,) the product of one coset's element from each level."""
        factors = (level.cosets[coset] for level, coset in zip(self.levels, cosets, strict=True))
        return reduce(np.take, factors, self.identity)

    def _absorb(self, depth: int, elements: np.ndarray) -> None:
        """Make the levels from `depth` down a chain of a group that holds the elements (N, n) too."""
        while len(elements := elements[~self._holds(depth, elements)]):
            check_time()
            generators = elements[self._rng.permutation(len(elements))[:AT_ONCE]]
            if depth < len(self.levels):
                base, generators = self.levels[depth].base, np.vstack([self.levels[depth].generators, generators])
            else:
                base = int(self._priority[(elements != self.identity).any(0)[self._priority].argmax()])
            self.levels[depth : depth + 1] = [level := _level(base, generators)]
            entries = sum(one.cosets.size for one in self.levels)
            if entries * len(self.levels) ** 3 > self._most_work:
                raise TooLargeError
            products = generators[:, level.cosets].reshape(-1, len(self.identity))
            self._absorb(depth + 1, _sifted(level, products))

    def _holds(self, depth: int, elements: np.ndarray) -> np.ndarray:
        for level in self.levels[depth:]:
            elements = _sifted(level, elements)
        return (elements == self.identity).all(1)


def _sifted(level: Level, elements: np.ndarray) -> np.ndarray:
    """The elements (N, n) with their cosets divided out. One that is in no coset still moves the base."""
    cosets = level.places[elements[:, level.base]]
    return level.inverses[cosets.clip(0)[:, None], elements]


def _level(base: int, generators: np.ndarray) -> Level:
    cosets, places = [np.arange(generators.shape[1], dtype=np.int16)], np.full(generators.shape[1], UNKNOWN)
    places[base] = 0
    for coset in cosets:
        for generator, point in zip(generators, generators[:, coset[base]].tolist(), strict=True):
            if places[point] == UNKNOWN:
                places[point] = len(cosets)
                cosets.append(generator[coset])
    return Level(base, generators, np.array(cosets), np.argsort(cosets, axis=1).astype(np.int16), places)
