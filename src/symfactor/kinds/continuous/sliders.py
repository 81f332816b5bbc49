"""Which mixtures of several lines are the sliders: those that channels read alone, or whose ranges make a box."""

import warnings

import numpy as np

from symfactor.core.statistics import whitening
from symfactor.core.training_data import TrainingData
from symfactor.kinds.continuous.blocks import Shift

MOST_CHANNELS = 256
MOST_MISSED, SAME_DIRECTION = 0.02, 0.995
FLAT, CELLS, LEAST_FILLED = -0.85, 4, 0.6
"""An even spread has an excess kurtosis of −1.2, and the sum of two has −0.6. Each cell of a box holds its share."""


def unmixed_sliders(lines: list[Shift], frames: np.ndarray, data: TrainingData) -> list[Shift] | None:
    """The sliders, each of unit spread, as some training `frames` (N,) show them. None if they do not."""
    if len(lines) < 2:
        return lines
    positions, rates = np.column_stack([line.latents[:, 0] for line in lines]), np.hstack([b.rates for b in lines])
    white = whitening(positions[frames] - positions[frames].mean(0), floor=1e-12, negligible=0)
    positions, rates = positions @ white, rates @ white
    centred = positions[frames] - positions[frames].mean(0)
    mixes = _read_alone(centred, frames, data)
    if len(mixes) != len(lines) or np.linalg.cond(mixes) > 10:
        mixes = _sides_of_a_box(centred)
    return [Shift.at(rates @ mix[:, None], positions @ mix[:, None]) for mix in mixes] or None


def _read_alone(positions: np.ndarray, frames: np.ndarray, data: TrainingData) -> list[np.ndarray]:
    """The distinct directions (k,) in the white positions (N, k) of which some channel is a function."""
    shape = data.train.shape
    if len(shape) != 1 or shape[0] > MOST_CHANNELS:
        return []
    directions: list[np.ndarray] = []
    for channel in data.train.frames(frames).astype(float).T:
        channel = channel - channel.mean()
        if (slope := positions.T @ channel).any():
            direction = slope / np.linalg.norm(slope)
            # A curve's slope over a finite sample is off its direction. What the curve leaves says by how much.
            for _ in range(3):
                curve = np.polynomial.Polynomial.fit(positions @ direction, channel, 5)
                left, steepness = channel - curve(positions @ direction), curve.deriv()(positions @ direction)
                direction = direction + np.linalg.lstsq(steepness[:, None] * positions, left)[0]
                direction /= np.linalg.norm(direction)
            is_new = all(abs(direction @ other) < SAME_DIRECTION for other in directions)
            if is_new and left @ left < MOST_MISSED * channel @ channel:
                directions.append(direction)
    return directions


def _sides_of_a_box(positions: np.ndarray) -> list[np.ndarray]:
    """The directions (k,) in which the white positions (N, k) are even and independent, if there are such."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixes = FastICA(whiten=False, fun="cube", random_state=0).fit(positions).components_
    along = positions @ mixes.T
    cells = along.argsort(0).argsort(0) * CELLS // len(along)
    pairs = (cells[:, i] * CELLS + cells[:, j] for i in range(len(mixes)) for j in range(i))
    filled = min(np.bincount(pair, minlength=CELLS**2).min() for pair in pairs) * CELLS**2 / len(along)
    return list(mixes) if ((along**4).mean(0) - 3).max() < FLAT and filled > LEAST_FILLED else []
