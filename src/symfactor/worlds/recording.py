"""From states to the arrays of a log: sensor noise, and rows that are made only when they are read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symfactor.data.frames import chunks
from symfactor.data.rows import LazyRows, Rows, total_bytes

Render = Callable[[np.ndarray], np.ndarray]
"""True factors (N, K) to observations (N, …)."""

SIDE = 64
"""The height of the paper's pictures."""
_MOST_BYTES = 2**28
_MOST_DRAWS = 2**25


@dataclass(frozen=True)
class Noise:
    """Gaussian sensor noise, drawn anew for each logged observation.

    `sigma` is a share of the full scale: 255 for uint8 images, and 1 otherwise. Noisy images keep their units and
    become floats, unless `rounded` clips them to uint8 as a camera does.
    """

    sigma: float
    seed: int = 0
    rounded: bool = False


class MadeRows(LazyRows):
    """An array (N, …) whose rows are made when they are read, for logs that are too large to hold."""

    def __init__(self, count: int, make: Callable[[np.ndarray], np.ndarray]) -> None:
        first = make(np.zeros(1, np.int64))
        super().__init__((count, *first.shape[1:]), first.dtype)
        self._make = make

    def _read(self, rows: np.ndarray) -> np.ndarray:
        made = self._empty(len(rows))
        for part in chunks(len(rows), self.shape[1:]):
            made[part] = self._make(rows[part])
        return made


def full_scale(frames: Rows) -> float:
    """What to divide observations by, so that the pixels of an image lie in [0, 1]."""
    return 255.0 if frames.dtype == np.uint8 and len(frames.shape) > 2 else 1.0


def record(render: Render, before: np.ndarray, after: np.ndarray, noise: Noise | None) -> tuple[Rows, Rows]:
    """The observations and next observations of a log, as plain arrays where those are small enough."""
    count, states = len(before), np.concatenate([before, after])

    def clean(rows: np.ndarray) -> np.ndarray:
        return render(states[rows])

    make = clean if noise is None or noise.sigma == 0 else _noisy(clean, len(states), noise)
    first, second = MadeRows(count, make), MadeRows(count, lambda rows: make(rows + count))
    if total_bytes(first) > _MOST_BYTES:
        return first, second
    return first[:], second[:]


def _noisy(clean: Render, count: int, noise: Noise) -> Render:
    first = clean(np.zeros(1, np.int64))
    size, rng = first.size, np.random.default_rng([noise.seed, 1])
    # A row's noise is a stretch of one long draw, so that reading the row again gives the same values at once. In a
    # very large log the stretches overlap, each at an offset of its own, so no two rows share a pixel's noise.
    if count * size <= _MOST_DRAWS:
        draws, offsets = count * size, np.arange(count) * size
    else:
        starts = max(_MOST_DRAWS // 2, count)
        draws, offsets = starts + size, rng.choice(starts, count, replace=False)
    pool = rng.standard_normal(draws, np.float32)
    pool *= noise.sigma * full_scale(first)
    if noise.rounded:
        pool = np.rint(pool).astype(np.int16)
    stretches = np.lib.stride_tricks.sliding_window_view(pool, size)

    def make(rows: np.ndarray) -> np.ndarray:
        frames = clean(rows)
        noisy = stretches[offsets[rows]].reshape(frames.shape) + frames
        return noisy.clip(0, 255, out=noisy).astype(np.uint8) if noise.rounded else noisy

    return make
