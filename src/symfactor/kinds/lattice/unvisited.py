"""States that the log never showed, where the looks of the others add up and so say what these would look like."""

import math

import numpy as np

from symfactor.algebra.lattice import find
from symfactor.algebra.permutations import UNKNOWN
from symfactor.algebra.product import Product, group_means
from symfactor.core.neighbours import nearest

MOST_STATES, MOST_UNSEEN = 200_000, 4
"""In all, and for each state of the log."""
ROUNDS, SAMPLE = 200, 1000
MOST_MISS = 0.25
"""By how much a sum may miss a logged look, in the distance from that to the next."""


def unvisited(product: Product, looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their labels (u, K + 1) and looks (u, p), from the looks (n, p) of the product's states."""
    labels, none = product.labels, (product.labels[:0], looks[:0])
    on_axes = [column for column, factor in enumerate(product.factors) if not factor.is_finite]
    apart = [[column] for column in range(labels.shape[1])]
    # In a picture of a maze, the axes do not add up, though a dial beside them does.
    for sets in (apart, [on_axes, *(own for own in apart if own[0] not in on_axes)])[: 1 + (len(on_axes) > 1)]:
        values, terms = zip(*(np.unique(labels[:, own], axis=0, return_inverse=True) for own in sets), strict=True)
        sizes = [len(own) for own in values]
        if not len(labels) < math.prod(sizes) <= min(MOST_STATES, (1 + MOST_UNSEEN) * len(labels)):
            continue
        if sum(sizes) < len(labels) and (effects := _effects(looks, [term.ravel() for term in terms])):
            every, found = np.indices(sizes).reshape(len(sizes), -1), np.zeros((math.prod(sizes), labels.shape[1]), int)
            for own, value, term in zip(sets, values, every, strict=True):
                found[:, own] = value[term]
            is_new = find(found, labels) == UNKNOWN
            sums = np.sum([effect[term[is_new]] for effect, term in zip(effects, every, strict=True)], 0)
            is_distinct = nearest(sums, looks)[1] > 2 * MOST_MISS * _spacings(looks).min()
            return found[is_new][is_distinct], sums[is_distinct].astype(looks.dtype)
    return none


def _effects(looks: np.ndarray, terms: list[np.ndarray]) -> list[np.ndarray] | None:
    """For each of the terms (n,), what each of its values adds to the looks (n, p), if they are such sums."""
    left, effects = looks.astype(float), [np.zeros((term.max() + 1, looks.shape[1])) for term in terms]
    for _ in range(ROUNDS):
        before = np.square(left).sum()
        for effect, term in zip(effects, terms, strict=True):
            effect += (means := group_means(left, term))
            left -= means[term]
        if np.square(left).sum() > 0.99 * before:
            break
    misses = np.linalg.norm(left[:: len(looks) // SAMPLE + 1], axis=1)
    return effects if np.quantile(misses / _spacings(looks).clip(1e-12), 0.9) < MOST_MISS else None


def _spacings(looks: np.ndarray) -> np.ndarray:
    """How far some of the looks (n, p), evenly chosen, lie from the next."""
    stride = len(looks) // SAMPLE + 1
    some, precise = looks[::stride].astype(float), looks.astype(float)
    gaps = [
        np.partition(np.square(precise).sum(1) - 2 * part @ precise.T, 1)[:, 1] + np.square(part).sum(1)
        for part in np.array_split(some, len(some) // 50 + 1)
    ]
    return np.sqrt(np.concatenate(gaps).clip(0))
