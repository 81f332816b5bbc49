"""Observations that are linear along the axes, as coordinates and state numbers are, say where a stray state lies."""

from dataclasses import dataclass

import numpy as np

MOST_TERMS, SAMPLE, MISPLACED = 300, 3000, 0.04
MOST_SCATTER, LEAST_SCATTER = 0.15, 0.003
"""In the least change that a step along an axis makes."""
WEIGHT = 12.0
"""The most log-odds that a look can give."""


@dataclass(frozen=True)
class Trend:
    """Looks as a sum of a line along each axis and a value for each point of everything else."""

    sizes: np.ndarray
    weights: np.ndarray
    scatter: float

    @staticmethod
    def of(positions: np.ndarray, sizes: np.ndarray, looks: np.ndarray) -> "Trend | None":
        """For states at positions (n, c) with `sizes` (c,), if their looks (n, p) follow one."""
        positions, looks = (part[:: len(part) // SAMPLE + 1] for part in (positions, looks))
        terms, is_axis = int(sizes.clip(1).sum()), sizes == 0
        if not is_axis.any() or terms > MOST_TERMS or len(positions) < terms + 3:
            return None
        design = _design(positions, sizes)
        # A few states may have been misplaced.
        misses = np.linalg.norm(looks - design @ np.linalg.lstsq(design, looks)[0], axis=1)
        kept = np.argsort(misses)[: len(misses) - int(MISPLACED * len(misses))]
        design, looks = design[kept], looks[kept]
        weights, _, rank, _ = np.linalg.lstsq(design, looks)
        step = np.linalg.norm(weights[: is_axis.sum()], axis=1).min()
        scatter = np.sqrt(np.square(looks - design @ weights).sum() / (len(looks) - rank))
        if not np.ptp(positions[:, is_axis], axis=0).all() or not scatter < MOST_SCATTER * step:
            return None
        return Trend(sizes, weights, max(2 * scatter, LEAST_SCATTER * step))

    def odds(self, positions: np.ndarray, looks: np.ndarray, *, in_any_layer: bool = False) -> np.ndarray:
        """(N,) that states with these looks (N, p) lie at these positions (N, c)."""
        misses = looks - _design(positions, self.sizes) @ self.weights
        if in_any_layer:
            misses = misses @ np.linalg.qr(self.weights[: (self.sizes == 0).sum()].T).Q
        return (WEIGHT - np.square(misses / self.scatter).sum(1) / 2).clip(0)

    def may_carry(self, position: np.ndarray, known: np.ndarray) -> bool:
        """Whether a place (c,) beyond the `known` ones (n, c) may be in the next row, as state numbers run on there."""
        axes = np.flatnonzero(self.sizes == 0)
        slopes = self.weights[: len(axes)]
        fast = np.delete(axes, np.linalg.norm(slopes, axis=1).argmax())
        is_beyond = (position < known.min(0)) | (position > known.max(0))
        return slopes.shape[1] < len(axes) and bool(is_beyond[fast].any())


def _design(positions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    points = [positions[:, [column]] == np.arange(sizes[column]) for column in np.flatnonzero(sizes)]
    return np.hstack([positions[:, sizes == 0], *points]).astype(float)
