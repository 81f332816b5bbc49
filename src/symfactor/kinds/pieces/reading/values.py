"""The few values that some columns take together, with or without noise.

Clusters here are tiny and very many: with `k_means` and `group_means`, reading a noisy log takes twice as long.
"""

from collections.abc import Callable

import numpy as np

from symfactor.core.neighbours import square_distances

MOST_VALUES, MOST_NOISY_VALUES = 400, 64
FRAMES_A_VALUE = 4
SEPARATION = 6.0
"""Standard deviations between any two noisy values. The halves of one cloud lie about three apart."""
MOST_COLUMNS, COMPONENTS = 400, 16
MOST_LEVELS = 24
"""More different numbers than these in one column are taken for noise."""
SAMPLE, PATIENCE = 512, 10

Splitter = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""The centres (k, p), the frames' offsets (F, p) from their own, and which that is (F,), to k + 1 centres."""


def exact_values(block: np.ndarray) -> np.ndarray | None:
    """(F,) the value of each frame in these columns (c, F), in the order of their numbers; None if there are many."""
    values = np.zeros(block.shape[1], np.int64)
    for column in block:
        levels = np.unique(column, return_inverse=True)[1]
        values = np.unique(values * len(column) + levels, return_inverse=True)[1]
        if values.max() >= min(MOST_VALUES, len(values) / FRAMES_A_VALUE):
            return None
    return values


def noisy_values(table: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
    """(F,) the most clusters of the frames (D, F) in these columns that all stand clearly apart, if any do."""
    if len(columns) > MOST_COLUMNS:
        columns = np.random.default_rng(0).choice(columns, MOST_COLUMNS, replace=False)
    points = _leading(_dithered(table[columns].T))
    some = points[:: len(points) // SAMPLE + 1]
    most = min(MOST_NOISY_VALUES, len(some) // FRAMES_A_VALUE)
    centres = _split(some, some.mean(0, keepdims=True), _halve_the_widest, most, PATIENCE)
    if len(centres) == 1:
        return None
    # A value in a handful of frames hardly widens the cluster that it falls in.
    values = _nearest(points, _split(points, centres, _add_the_farthest, len(centres) + 2, 2))
    return np.argsort(np.argsort(_means(points, values)[:, 0]))[values]


def _split(points: np.ndarray, centres: np.ndarray, more_centres: Splitter, most: int, patience: int) -> np.ndarray:
    """The last centres whose clusters stand apart. More are added up to `most`, or to `patience` past a success."""
    values = _nearest(points, centres)
    best = centres = _means(points, values)
    count = len(centres)
    while (count := count + 1) <= min(most, MOST_NOISY_VALUES):
        if np.abs(offsets := points - centres[values]).max() < 1e-10:
            break
        centres = more_centres(centres, offsets, values)
        for _ in range(2):
            centres = _means(points, values := _nearest(points, centres))
        if len(centres) > len(best) and _stand_apart(points, values, centres):
            best, most = centres, count + patience
    return best


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(F,) numbered without gaps."""
    values = (points @ centres.T - np.square(centres).sum(1) / 2).argmax(1)
    return (np.cumsum(np.bincount(values) > 0) - 1)[values]


def _halve_the_widest(centres: np.ndarray, offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    axes = _means(offsets * np.square(offsets).sum(1, keepdims=True), values)
    axes += 1e-12 * np.arange(1, offsets.shape[1] + 1)
    for _ in range(2):
        axes /= np.linalg.norm(axes, axis=1, keepdims=True).clip(1e-300)
        axes = _means(offsets * np.einsum("ij,ij->i", offsets, axes[values])[:, None], values)
    variances = np.linalg.norm(axes, axis=1)
    # Noise alone makes a large cluster wide, so only what exceeds the others' counts.
    widest = ((variances - np.square(offsets).mean()) * np.bincount(values) + variances).argmax()
    half = axes[widest] / np.sqrt(variances[widest]).clip(1e-150)
    return np.vstack([np.delete(centres, widest, 0), centres[widest] - half, centres[widest] + half])


def _add_the_farthest(centres: np.ndarray, offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    farthest = np.square(offsets).sum(1).argmax()
    return np.vstack([centres, centres[values[farthest]] + offsets[farthest]])


def _means(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    counts = np.bincount(values)
    return (np.eye(len(counts)) / counts).take(values, 1) @ points


def _stand_apart(points: np.ndarray, values: np.ndarray, centres: np.ndarray) -> bool:
    offsets, counts = points - centres[values], np.bincount(values)
    gaps = square_distances(centres, centres) + np.diag(np.full(len(centres), np.inf))
    # The mean of a few frames is itself noisy, in every direction.
    needed = np.square(SEPARATION + np.sqrt(points.shape[1] * np.add.outer(1 / counts, 1 / counts)))
    if not (gaps > needed * np.square(offsets).mean()).all():
        return False
    # Noise may be stronger for some values, and in some directions.
    along = offsets @ centres.T
    spreads = _means(np.square(along - along[np.arange(len(values)), values, None]), values)
    return bool((gaps > needed * spreads / gaps).all())


def _dithered(points: np.ndarray) -> np.ndarray:
    """A camera rounds its noise to whole levels, each of which would be a cluster without any spread."""
    gaps = np.diff(np.unique(points[:, 0].astype(np.float64)))
    step = 1.0 if points.dtype.kind in "iu" else gaps.min() if len(gaps) > MOST_LEVELS else 0.0
    return points + step * np.random.default_rng(0).uniform(-0.5, 0.5, points.shape)


def _leading(points: np.ndarray) -> np.ndarray:
    """The points (F, c) at unit size, in at most COMPONENTS directions that hold most of their variance."""
    points = points - points.mean(0)
    points /= np.abs(points).max() or 1.0
    if points.shape[1] <= COMPONENTS:
        return points
    axes = points.T @ np.random.default_rng(0).standard_normal((len(points), COMPONENTS))
    return points @ np.linalg.qr(points.T @ (points @ np.linalg.qr(axes).Q)).Q
