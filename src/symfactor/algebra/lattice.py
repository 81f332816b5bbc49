"""Abelian groups as whole-number coordinates: axes, of size 0, and dials, which wrap round."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations, islice

import numpy as np

from symfactor.algebra.permutations import UNKNOWN, components

MOST_CONTEXTS = 64


@dataclass(frozen=True)
class Grid:
    """The coordinates of one factor's n points, and what its k actions add to them.

    Attributes:
        sizes: (r,) 0 for an axis.
        points: (n, r), each from 0.
        steps: (k, H, r) at each of H headings. If there are several, the last coordinate is the heading.
        is_tied: whether other coordinates would do as well, so that these are no parts.
    """

    sizes: np.ndarray
    points: np.ndarray
    steps: np.ndarray
    is_tied: bool = False

    @property
    def has_heading(self) -> bool:
        return self.steps.shape[1] > 1

    def table(self) -> np.ndarray:
        """(k, n), UNKNOWN where a step leaves the points."""
        headings = self.points[:, -1] * self.has_heading
        return np.array([find(wrap(self.points + steps[headings], self.sizes), self.points) for steps in self.steps])


def wrap(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Points (…, r), with each dial from 0 to its size."""
    return np.remainder(points, sizes, out=points + np.zeros_like(sizes), where=sizes > 0)


def shortest(steps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Steps (…, r), the short way round each dial."""
    return wrap(steps + (sizes - 1) // 2, sizes) - (sizes - 1) // 2


def keys(points: np.ndarray) -> np.ndarray:
    """(…,) a hash of whole-number points (…, r), which adds as they do."""
    return points.astype(np.int64, copy=False) @ np.random.default_rng(0).integers(2**63, size=points.shape[-1])


def contexts(points: np.ndarray, most: int = MOST_CONTEXTS) -> Iterator[np.ndarray]:
    """For each set of some columns of the points (n, r), the smallest first: a number (n,) for each row of values."""
    columns = np.flatnonzero(np.ptp(points, axis=0)).tolist()
    sets = chain.from_iterable(combinations(columns, size) for size in range(1, len(columns)))
    for own in islice(sets, min(most, MOST_CONTEXTS)):
        yield np.unique(keys(points[:, own]), return_inverse=True)[1]


def find(points: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(…,) the place of each of the points (…, r) `among` others (n, r), or UNKNOWN."""
    known, wanted = keys(among), keys(points)
    order = np.argsort(known)
    places = order[np.searchsorted(known[order], wanted).clip(max=len(order) - 1)]
    return np.where(known[places] == wanted, places, UNKNOWN)


def quotient(relations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `sizes` (r,) of the group of g generators with these relations (·, g), and each one's steps (g, r) in it."""
    width = relations.shape[1]
    sizes, basis = diagonalise(np.vstack([relations, np.zeros((max(0, width - len(relations)), width), np.int64)]), 0)
    return sizes[sizes != 1], shortest(basis[:, sizes != 1], sizes[sizes != 1])


def tied_generators(relations: np.ndarray) -> np.ndarray:
    """(g,) a label for each of the finest sets of generators of which the group is the direct product."""
    # The Hermite form is unique, so it falls into blocks whenever any basis of the relations (·, g) does.
    rows, columns = np.nonzero(hermite(relations))
    return components(relations.shape[1], columns, columns[np.searchsorted(rows, rows)])


def hermite(rows: np.ndarray) -> np.ndarray:
    """The Hermite normal form of whole-number rows (·, g), without its rows of zeros. Its entries may be any size."""
    rows, done = rows.astype(object), 0
    for column in range(rows.shape[1]):
        while len(used := done + np.flatnonzero(rows[done:, column])):
            pivot = used[np.abs(rows[used, column]).argmin()]
            rows[[done, pivot]] = rows[[pivot, done]]
            rows[done] *= 1 if rows[done, column] > 0 else -1
            others = np.setdiff1d(np.flatnonzero(rows[:, column]), done)
            rows[others] -= np.outer(rows[others, column] // rows[done, column], rows[done])
            if not rows[done + 1 :, column].any():
                done += 1
                break
    return rows[:done]


def diagonalise(relations: np.ndarray, modulus: int) -> tuple[np.ndarray, np.ndarray]:
    """`sizes` (k,) and `basis` (k, k): x is a sum of the relations (≥ k, k) just if x @ basis is 0 modulo the sizes.

    Multiples of the `modulus` count as relations too.
    """

    def reduced(values: np.ndarray) -> np.ndarray:
        return values % modulus if modulus else values

    count, width = relations.shape
    work = np.vstack([reduced(relations), np.eye(width, dtype=relations.dtype)])
    for k in range(width):
        rest = work[k:count, k:]
        # Euclid's algorithm on the first row and column at once.
        while rest[0, 1:].any() or rest[1:, 0].any():
            sizes = np.abs(rest)
            row, column = divmod(int(np.where(rest == 0, sizes.max() + 1, sizes).argmin()), width - k)
            rest[[0, row]] = rest[[row, 0]]
            work[:, [k, k + column]] = work[:, [k + column, k]]
            rest[1:] = reduced(rest[1:] - np.outer(rest[1:, 0] // rest[0, 0], rest[0]))
            work[:, k + 1 :] = reduced(work[:, k + 1 :] - np.outer(work[:, k], rest[0, 1:] // rest[0, 0]))
    return np.array([math.gcd(entry, modulus) for entry in work.diagonal()], work.dtype), work[count:]
