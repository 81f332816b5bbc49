"""Latents and true factors, checked and put in a form that does not depend on row order or on units."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from symfactor.data import frames
from symfactor.data.observations import as_array
from symfactor.errors import InputError

FEWEST_SAMPLES, ENOUGH_SAMPLES = 50, 1000
"""Below the first there is no score. Below the second, chance moves a score by more than a few hundredths."""
BINS = 20
TRAIN, TEST = 10_000, 5_000
_MOST_CLASSES = 100


class MetricWarning(UserWarning):
    """The data cannot support a metric, or support it only in part."""


def warn(message: str) -> None:
    warnings.warn(message, MetricWarning, stacklevel=2)


@dataclass(frozen=True)
class Part:
    """Distinct rows for a classifier: latents (n, d), classes (n, K), and how often each occurs (n,)."""

    latents: np.ndarray
    classes: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Samples:
    """N rows in a canonical, shuffled order.

    Attributes:
        latents: (N, d), centred, each with a variance of 1 unless it never varies.
        values: (N, K) the rank of each factor's exact value. Factors that never vary are left out.
        classes: (N, K) the same, or a bin where a factor has too many values to be a class.
        reals: (N, K) such a continuous factor's own values, standardised as the latents are; 0 for the others.
    """

    latents: np.ndarray
    values: np.ndarray
    classes: np.ndarray
    reals: np.ndarray

    def supports(self, metric: str, *, factors: int = 1, latents: int = 1, rows: int = FEWEST_SAMPLES) -> bool:
        """Whether there is enough for the metric. If not, a warning says what is missing."""
        if len(self.latents) < rows:
            warn(f"{metric} is None: {len(self.latents)} samples are too few. It needs {rows}, and 15,000 are usual.")
        elif self.values.shape[1] < factors:
            warn(f"{metric} is None: it needs {factors} or more factors that vary, not {self.values.shape[1]}.")
        elif self.latents.shape[1] < latents:
            warn(f"{metric} is None: it needs {latents} or more latent dimensions, not {self.latents.shape[1]}.")
        else:
            if rows == FEWEST_SAMPLES and len(self.latents) < ENOUGH_SAMPLES:
                warn(
                    f"Scores from {len(self.latents)} samples are biased and unsteady. Give {ENOUGH_SAMPLES:,} or "
                    "more, repeating the states of a small world; 15,000 are usual."
                )
            return True
        return False

    def split(self, most_distinct: int = TRAIN) -> tuple[Part, Part]:
        """Two thirds of the rows to train on and one to test on, at most 10,000 and 5,000."""
        cut = min(TRAIN, 2 * len(self.latents) // 3)
        return self._part(slice(cut), most_distinct), self._part(slice(cut, cut + TEST), TEST)

    def _part(self, rows: slice, most: int) -> Part:
        # A small world sampled 10,000 times holds few distinct rows; with weights they train the same classifier.
        latents, classes = self.latents[rows], self.classes[rows]
        first, _, counts = distinct(np.hstack([latents, classes]))
        return Part(latents[first[:most]], classes[first[:most]], counts[:most].astype(np.float64))


def prepare(latents: Any, factors: Any, seed: int = 0) -> Samples:
    """Check latents (N, d) and factors (N, K): integers, reals or strings."""
    latents, factors = standardised(latents), _matrix("factors", factors)
    if len(latents) != len(factors):
        raise InputError(f"latents has {len(latents)} rows and factors has {len(factors)}. Give (N, d) and (N, K).")
    columns = [_column(column) for column in factors.T]
    values = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns])
    varies = values.max(axis=0) > 0
    if not varies.all():
        warn(f"The factors in columns {np.flatnonzero(~varies).tolist()} never vary, and are left out.")
    classes, reals = values.copy(), np.zeros(values.shape)
    for factor, column in enumerate(columns):
        if _is_continuous(column, values[:, factor]):
            classes[:, factor] = np.unique(binned(column.astype(np.float64)), return_inverse=True)[1]
            reals[:, factor] = standardised(column)[:, 0]
    order = np.lexsort([*latents.T, *values.T])[np.random.default_rng(seed).permutation(len(latents))]
    return Samples(latents[order], values[order][:, varies], classes[order][:, varies], reals[order][:, varies])


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first positions, the inverse and the counts of the distinct rows (N, k), which are compared as bytes."""
    packed = np.ascontiguousarray(rows)
    return frames.distinct(packed.view(np.dtype((np.void, packed[0].nbytes))).ravel())


def real_matrix(name: str, values: Any) -> np.ndarray:
    array = _matrix(name, values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {array.dtype}.")
    return array.astype(np.float64)


def binned(column: np.ndarray) -> np.ndarray:
    """Each value's number among 20 bins of equal width."""
    position = (column - column.min()) / (np.ptp(column) or 1)
    # The nudge keeps a value that lies on an edge in one bin, whatever the rounding.
    return np.minimum((BINS * position + 1e-4).astype(np.int64), BINS - 1)


def _matrix(name: str, values: Any) -> np.ndarray:
    array = as_array(values, name)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.size:
        raise InputError(f"{name} must have shape (N, columns), with at least one of each, not {array.shape}.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or an infinite value in row {np.argwhere(~np.isfinite(array))[0, 0]}.")
    return array


def _column(column: np.ndarray) -> np.ndarray:
    """A table with columns of several types arrives as objects."""
    return _matrix("factors", column.tolist())[:, 0] if column.dtype == object else column


def _is_continuous(column: np.ndarray, ranks: np.ndarray) -> bool:
    """Whether a factor's numbers (N,) have too many values to be classes."""
    return column.dtype.kind in "iuf" and ranks.max() >= max(BINS, min(_MOST_CLASSES, len(column) / 3))


def standardised(latents: Any) -> np.ndarray:
    """Latents (N, d), each centred and with a variance of 1. One that varies only in its last bits becomes 0."""
    given = _matrix("latents", latents)
    values = real_matrix("latents", given)
    values = values / np.where(values.any(0), abs(values).max(0), 1)
    varies = np.ptp(values, axis=0) > 8 * np.finfo(given.dtype if given.dtype.kind == "f" else np.float64).eps
    centred = (values - values.mean(0)) * varies
    # Rounding removes the last bits, which a change of units alters and a tree would split on.
    return np.round(centred / np.where(varies, centred.std(0), 1), 6) + 0.0


def other_factor_keys(values: np.ndarray) -> np.ndarray:
    """Keys (N, K): rows share the one in column k when they agree on every factor but k."""
    rng = np.random.default_rng(0)
    hashes = np.column_stack([rng.integers(2**64, size=ranks.max() + 1, dtype=np.uint64)[ranks] for ranks in values.T])
    return hashes.sum(axis=1, keepdims=True) - hashes
