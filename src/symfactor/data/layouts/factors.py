"""The true factors that a file may hold: for `evaluate` beside a log, or as a grid without actions."""

import math
from functools import cache

import numpy as np

from symfactor.data.layouts.arrays import Layout
from symfactor.data.notes import listed
from symfactor.data.observations import check_finite
from symfactor.data.options import ReadOptions
from symfactor.data.rows import Rows
from symfactor.data.stored import merged_axes
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError


def factor_grid(layout: Layout) -> Transitions:
    images, factors = true_factors(layout) or ((), np.empty((0, 0)))
    names = layout.roles.taken.get("factors", [])
    return Transitions.from_factor_grid(images, factors, names if len(names) == factors.shape[1] > 1 else None)


def true_factors(layout: Layout) -> tuple[Rows, np.ndarray] | None:
    """The observations (N, …) with their factors (N, k), where the file has some."""
    if not layout.may_hold_factors:
        return None
    names = layout.roles.find("factors")
    # Beside actions, an array named `labels` could be anything.
    if not layout.options.grid and (
        not names or (names == ["labels"] and layout.is_log() and not layout.options.factors)
    ):
        return None
    if layout.is_log():
        layout.settle_arrays()
    elif names and (axes := len(layout.arrays[names[0]]().shape) - 1) > 1:
        # disentanglement_lib keeps an axis for each factor.
        for name in (*names, *layout.roles.find("observations")):
            layout.arrays[name] = cache(lambda opener=layout.arrays[name]: merged_axes(opener(), axes))
    frames = layout.frames("observations")
    factors = _full_grid(layout.options, len(frames)) if layout.options.grid else _factor_columns(layout, len(frames))
    return frames, factors


def _factor_columns(layout: Layout, count: int) -> np.ndarray:
    names = layout.roles.find("factors")
    factors = layout.columns(names)
    if len(factors) != count or factors.ndim > 2 or factors.dtype.kind not in "biuf":
        raise InputError(f"The factors ({listed(names)}) must be numbers, a row for each of {count:,} observations.")
    check_finite(factors, listed(names), range(count))
    return factors[:, None] if factors.ndim == 1 else factors


def _full_grid(options: ReadOptions, count: int) -> np.ndarray:
    """The factors (count, k) of a complete grid whose last factor runs fastest."""
    given = options.grid.split(",") if isinstance(options.grid, str) else options.grid or ()
    sizes = [int(size) if str(size).strip().isdecimal() else 0 for size in given]
    if math.prod(sizes) != count or len(sizes) > 32:
        raise InputError(f"--grid must be whole numbers whose product is {count:,}, the number of images.")
    return np.stack(np.unravel_index(np.arange(count), sizes), axis=1)
