"""The moves of a factor grid: each factor is a cycle, and an action steps one factor by one place."""

import math
from collections.abc import Sequence

import numpy as np

from symfactor.data import limits
from symfactor.data.observations import check_finite
from symfactor.errors import InputError


def grid_moves(factors: np.ndarray, names: Sequence[str] | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, labels and target rows, each (E,), of every step between two rows of `factors` (N, k).

    A factor's distinct values, in order, form its cycle. A step whose end the grid lacks is left out.
    """
    factors = factors[:, None] if factors.ndim == 1 else factors
    if factors.ndim != 2 or factors.dtype.kind not in "biuf":
        raise InputError(f"The factors must be numbers of shape (N, k), not {factors.dtype} of shape {factors.shape}.")
    check_finite(factors, "factors", range(len(factors)))
    names = [f"factor{column}" for column in range(factors.shape[1])] if names is None else list(names)
    if not len(set(names)) == len(names) == factors.shape[1]:
        raise InputError(f"There are {factors.shape[1]} factors. Give each a name of its own.")
    places = [np.unique(column, return_inverse=True)[1] for column in factors.T]
    sizes = [int(place.max(initial=0)) + 1 for place in places]
    if math.prod(sizes) >= 2**62 or 2 * len(factors) * len(sizes) > limits.MAX_ROWS:
        raise InputError(f"A grid of {len(factors):,} rows with factors of sizes {sizes} is too large. Use a slice.")
    strides = [math.prod(sizes[column + 1 :]) for column in range(len(sizes))]
    cells = sum((place * stride for place, stride in zip(places, strides, strict=True)), np.zeros(len(factors), int))
    known, first_rows = np.unique(cells, return_index=True)
    moves = []
    for name, place, size, stride in zip(names, places, sizes, strides, strict=True):
        for step in (1, -1)[: size - 1]:
            ends = cells + ((place + step) % size - place) * stride
            found = np.minimum(np.searchsorted(known, ends), len(known) - 1)
            rows = np.flatnonzero(known[found] == ends)
            moves.append((rows, np.full(len(rows), f"{name}{step:+d}"), first_rows[found[rows]]))
    if not any(len(rows) for rows, _, _ in moves):
        raise InputError("No two rows of the factors differ by one step of one factor, so they form no grid.")
    sources, labels, targets = map(np.concatenate, zip(*moves, strict=True))
    order = np.argsort(sources, kind="stable")  # neighbours on disk are then read together
    return sources[order], labels[order], targets[order]
