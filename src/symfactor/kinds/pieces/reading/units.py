"""Guesses at which columns cannot belong to different sites: those of a one-hot row, or a pixel's channels."""

import math
from collections.abc import Iterator

import numpy as np

from symfactor.kinds.pieces.reading.sites import unit_size

MOST_BITS = 5000
LEAST_PICTURE, LEAST_FLAT_PICTURE = 100, 300
STRAY = 0.02
"""The share of frames in which noise may spoil a one-hot row."""


def guess_units(table: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Ways to give each of the columns (D, F) a unit (D,), the likeliest first."""
    size = math.prod(shape)
    columns = np.arange(size).reshape(shape)
    if size <= MOST_BITS:
        for axis in reversed(range(len(shape))):
            if (units := _one_hot_runs(table, np.moveaxis(columns, axis, -1).ravel())) is not None:
                yield units
    if len(shape) > 2 and size >= LEAST_PICTURE:
        if shape[-1] in (3, 4):
            yield columns.ravel() // shape[-1]
        elif shape[0] in (3, 4):
            yield columns.ravel() % (size // shape[0])
        if size > MOST_BITS and {3, 4} & {shape[0], shape[-1]}:
            return
    elif len(shape) == 1 and size >= LEAST_FLAT_PICTURE and _has_channels(table):
        yield columns.ravel() // 3
    yield columns.ravel()


def _has_channels(table: np.ndarray) -> bool:
    """Whether the columns are a flattened colour picture: each is most like the third after it."""
    some = unit_size(table[:, :: table.shape[1] // 32 + 1])
    unlike = [np.square(some[lag:] - some[:-lag]).mean() for lag in (1, 2, 3)]
    return len(table) % 3 == 0 and unlike[2] < 0.9 * min(unlike[:2])


def _one_hot_runs(table: np.ndarray, order: np.ndarray) -> np.ndarray | None:
    """Columns that follow one another in this `order`, and of which just one is 1 in each frame."""
    is_on, units = table > 0.5, np.arange(len(table))
    is_bit = (table.min(1) > -0.75) & (table.max(1) < 1.75) & is_on.any(1) & ~is_on.all(1)
    run, covered = list[int](), np.zeros(table.shape[1], bool)
    for column in [*order[is_bit[order]], None]:
        if column is None or (covered & is_on[column]).sum() > 5 * STRAY * is_on[column].sum():
            if covered.mean() > 1 - STRAY:
                units[run] = run[0]
            run, covered = [], np.zeros_like(covered)
        if column is not None:
            run.append(column)
            covered |= is_on[column]
    # A few runs may be chance, as among the lights of a switchboard.
    return units if (np.bincount(units)[units] > 1).sum() > is_bit.sum() / 2 else None
