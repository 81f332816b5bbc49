"""The regressions and the measures that the search on single steps, the one on windows and the checks all use."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from symfactor.core.independence import LEVEL

SAMPLE = 4000
"""The rows from which a few numbers are estimated."""
STANDARD_ERRORS = -ndtri(LEVEL / 2)
"""An estimate is no chance if it passes so many."""
RIDGE, ROUNDING = 1e-3, 1e-9
LEAST_SHARE, FAINT_SHARE = 0.05, 0.02
"""Of the strongest effect: the least that a search can tell from none, and the least that exact latents can."""
SLIGHT = 0.1
"""A difference of this share decides nothing."""
SAME_DIRECTION, NEW_DIRECTION = 0.05, 0.3
"""Sines of the angle by which some rates leave the span of others."""
WIDEST_GAP = 0.01
"""If the moves leave more of a circle unswept, a line would explain them as well."""
EDGE, LEAST_STOPPED = 0.002, 3
"""A range ends where this share of the frames lie beyond. An end stop must clearly cut so many rows short."""
ARCS, RARE = 60, 0.2
"""The frames avoid one of so many arcs if it holds less than this share of the mean."""


def with_constant(values: np.ndarray) -> np.ndarray:
    """(N, k + 1) the values (N, k) or (N,), and then 1."""
    return np.column_stack([values, np.ones(len(values))])


def applied(matrices: np.ndarray, latents: np.ndarray) -> np.ndarray:
    """(…, d) each of the matrices (…, d, d) times its latent (…, d)."""
    return np.einsum("...ij,...j->...i", matrices, latents)


def bilinear(steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(…, n · p) the products of steps (…, n) and values (…, p), in which the effect of any generators is linear."""
    return (steps[..., :, None] * values[..., None, :]).reshape(*steps.shape[:-1], steps.shape[-1] * values.shape[-1])


def outside(vector: np.ndarray, span: Sequence[np.ndarray]) -> float:
    """The sine of the angle between a vector and the span of others of its size."""
    flat, basis = vector.ravel(), np.reshape(span, (-1, vector.size)).T
    return float(np.linalg.norm(flat - basis @ np.linalg.lstsq(basis, flat)[0]) / (np.linalg.norm(flat) or 1.0))


def canonical_pairs(changes: np.ndarray, drives: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Weights (p,) and rates (k,) with `changes @ weights ≈ drives @ rates`, the best correlated first.

    The changes (E, p) of some functions must be white. The drives (E, k) may be complex.
    """
    left, sizes, right = np.linalg.svd(drives, full_matrices=False)
    is_real = sizes > ROUNDING * sizes.max(initial=0)
    weights, strengths, mixes = np.linalg.svd(changes.T @ left[:, is_real], full_matrices=False)
    rates = (strengths[:, None] * mixes / sizes[is_real] @ right[is_real]).conj()
    return zip(weights.T[strengths > 0], rates[strengths > 0], strict=True)


def strongest(rates: np.ndarray) -> np.ndarray:
    """The columns that do nearly the most, by their rates (n,). A tie must not be left to the log's noise."""
    return np.flatnonzero(np.abs(rates) >= (1 - SLIGHT) * np.abs(rates).max())


def widest_gap(angles: np.ndarray, turns: np.ndarray) -> tuple[float, float]:
    """The width and the middle, as shares of the circle, of the widest arc that no move passes over.

    The moves start at the angles (E,) and go on by `turns` (E,), both in radians.
    """
    starts = (angles + turns.clip(None, 0)) / (2 * np.pi) % 1
    order = np.argsort(starts)
    starts, ends = starts[order], (starts + np.abs(turns) / (2 * np.pi))[order]
    gaps = starts - np.maximum.accumulate(np.concatenate([[ends.max() - 1], ends[:-1]]))
    return float(gaps.max()), float(starts[gaps.argmax()] - gaps.max() / 2)


def cut_where_rare(angles: np.ndarray) -> Iterator[np.ndarray]:
    """The angles (F,) as positions (F,), if the frames avoid some arc.

    A hinge of nearly a full turn looks much the same at both stops, so no smooth function runs from one to the other.
    """
    counts, edges = np.histogram(angles, ARCS, (-np.pi, np.pi))
    rarest = np.argmin(counts + (np.roll(counts, 1) + np.roll(counts, -1)) / 4)
    if counts[rarest] < RARE * counts.mean():
        yield (angles - edges[rarest] - np.pi / ARCS) % (2 * np.pi)
