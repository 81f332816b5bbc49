"""Small statistical tools that several kinds share, and how much of a log any of them reads."""

import math
from collections.abc import Sequence

import numpy as np

from symfactor.algebra.product import group_means

SAMPLE_VALUES = 3 * 10**7
"""A statistic is taken on as many frames as hold this many values."""
UNUSUAL = 8.0
"""Standard deviations above the usual error at which a frame is strange."""


def affordable(shape: Sequence[int], least: int, most: int) -> int:
    """How many frames of this shape a statistic reads, within these bounds."""
    return int(np.clip(SAMPLE_VALUES // math.prod(shape), least, most))


def evenly(count: int, most: int) -> slice:
    """At most about `most` of `count` items, from all through them."""
    return slice(None, None, count // most + 1)


def outlier_limit(errors: np.ndarray, least_spread: float = 0.0) -> np.ndarray:
    """(…) above which one of the errors (N, …) is strange. Quantiles keep the strange ones from raising it."""
    usual, high = np.quantile(errors, [0.5, 0.84], axis=0)
    return usual + UNUSUAL * np.maximum(high - usual, least_spread)


def whitening(values: np.ndarray, floor: float = 0.0, negligible: float = 1e-10) -> np.ndarray:
    """(p, k) the map that gives centred values (N, p) unit variance along their axes, after `floor` is added to each.

    Axes with a `negligible` share of the widest one's variance are dropped.
    """
    variances, axes = np.linalg.eigh(values.T.astype(float) @ values / max(1, len(values)))
    is_real = variances + floor > negligible * variances.max(initial=0)
    return axes[:, is_real] / np.sqrt(variances[is_real] + floor)


def within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The values (N, k) less the mean of their group (N,)."""
    return values - group_means(values, groups)[groups]


def explained_variance(causes: np.ndarray, effects: np.ndarray) -> tuple[float, np.ndarray]:
    """The variance of the effects (E, ·) that is linear in the causes, well beyond chance, and that part itself."""
    weights, _, rank, _ = np.linalg.lstsq(causes, effects, rcond=1e-8)
    foreseen = causes @ weights
    chance = np.square(effects - foreseen).sum(1).mean() * (2 * rank + 25) / len(effects)
    return max(0.0, float(np.square(foreseen).sum(1).mean() - chance)), foreseen
