"""The few values that some columns take together, with or without noise."""

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.neighbours import nearest, square_distances

MOST_VALUES, MOST_NOISY_VALUES = 400, 64
FRAMES_A_VALUE = 4
SEPARATION = 6.0
"""Standard deviations between any two noisy values. The halves of one cloud lie about three apart."""
COMPONENTS = 24


def exact_values(block: np.ndarray) -> np.ndarray | None:
    """(F,) the value of each frame in these columns (c, F), in the order of their numbers; None if there are many."""
    values = np.zeros(block.shape[1], np.int64)
    for column in block:
        levels = np.unique(column, return_inverse=True)[1]
        values = np.unique(values * len(column) + levels, return_inverse=True)[1]
        if values.max() >= min(MOST_VALUES, len(values) / FRAMES_A_VALUE):
            return None
    return values


def noisy_values(block: np.ndarray) -> np.ndarray | None:
    """(F,) the most clusters of the frames in these columns (c, F) that all stand clearly apart; None if none do.

    Each new centre is the frame farthest from all others, so that a value in a handful of frames is found too.
    """
    points = _leading(block.T.astype(np.float64))
    values, best, patience = np.zeros(len(points), np.int64), None, MOST_NOISY_VALUES
    for count in range(2, min(MOST_NOISY_VALUES, len(points) // (2 * FRAMES_A_VALUE)) + 1):
        centres = group_means(points, values)
        misses = np.square(points - centres[values]).sum(1)
        if count > patience or misses.max() < 1e-20:
            break
        centres = np.vstack([centres, points[misses.argmax()]])
        for _ in range(2):
            values = np.unique(nearest(points, centres)[0], return_inverse=True)[1]
            centres = group_means(points, values)
        if len(centres) > 1 and _stand_apart(points, values, centres):
            best, patience = values, 2 * count + 10
    if best is None:
        return None
    return np.argsort(np.argsort(group_means(block[0].astype(np.float64), best)))[best]


def _stand_apart(points: np.ndarray, values: np.ndarray, centres: np.ndarray) -> bool:
    offsets, counts = points - centres[values], np.bincount(values)
    gaps = square_distances(centres, centres) + np.eye(len(centres))
    along = offsets @ centres.T
    spreads = group_means(np.square(along - along[np.arange(len(values)), values, None]), values) / gaps.clip(1e-30)
    spreads = np.maximum(np.maximum(spreads, spreads.T), np.square(offsets).mean())
    # The mean of a few frames is itself noisy, in every direction.
    needed = SEPARATION + np.sqrt(points.shape[1] * np.add.outer(1 / counts, 1 / counts))
    return bool(((gaps > spreads * needed**2) | np.eye(len(centres), dtype=bool)).all())


def _leading(points: np.ndarray) -> np.ndarray:
    """The points (F, c) at unit size, in at most COMPONENTS directions that hold most of their variance."""
    points = points - points.mean(0)
    points /= np.abs(points).max() or 1.0
    if points.shape[1] <= COMPONENTS:
        return points
    axes = points.T @ np.random.default_rng(0).standard_normal((len(points), COMPONENTS))
    return points @ np.linalg.qr(points.T @ (points @ np.linalg.qr(axes).Q)).Q
