"""The metrics that need no true factors: equivariance, injectivity and prediction error."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from symfactor.errors import InputError
from symfactor.metrics.samples import real_matrix, standardised, warn

_COLLAPSED = 0.02


def equivariance_error(moved_latents: Any, next_latents: Any) -> float | None:
    """The mean ‖A_g h(x) − h(x')‖², as a share of the variance of h(x'). Both arrays are (N, d)."""
    moved, reached = real_matrix("moved_latents", moved_latents), real_matrix("next_latents", next_latents)
    _same_shape(moved, reached)
    if not np.ptp(reached, axis=0).any():
        warn("equivariance_error is None: the latents never vary.")
        return None
    return float(((moved - reached) ** 2).mean(axis=0).sum() / reached.var(axis=0).sum())


def injectivity(latents: Any, observations: Any) -> float | None:
    """The share of the distinct observations (N, …) that the latents (N, d) tell apart; 1 is best.

    One is confused when its nearest neighbour in the latent is over 50 times nearer there than among the observations,
    each distance taken against that space's spread. So an encoder that removes all sensor noise confuses frames too.
    """
    latents, frames = standardised(latents), np.asarray(observations)
    _same_shape(latents[:, 0], np.empty(len(frames)))
    rows = sorted({frame.tobytes(): row for row, frame in enumerate(frames)}.values())
    if len(rows) < 2:
        warn("injectivity is None: it needs two different observations.")
        return None
    latents, frames = latents[rows], frames.reshape(len(frames), -1)
    gaps, neighbours = KDTree(latents).query(latents, k=2)
    nearest = np.where(neighbours[:, 0] == np.arange(len(rows)), neighbours[:, 1], neighbours[:, 0])

    def distances(others: np.ndarray) -> np.ndarray:
        pairs = zip(rows, others, strict=True)
        return np.array([np.linalg.norm(frames[row].astype(np.float64) - frames[rows[other]]) for row, other in pairs])

    mean = sum(frames[row].astype(np.float64) for row in rows) / len(rows)
    frame_spread = np.sqrt(np.mean([((frames[row] - mean) ** 2).sum() for row in rows]))
    latent_spread = np.sqrt(latents.var(axis=0).sum())
    return float(np.mean(gaps[:, 1] * frame_spread > _COLLAPSED * distances(nearest) * latent_spread))


def prediction_error(predicted: Any, observations: Any, scale: float = 1.0) -> float | None:
    """The mean squared error of predictions (N, …), after dividing by `scale`: 255 gives the pixel MSE on [0, 1]."""
    predicted, observations = np.asarray(predicted), np.asarray(observations)
    _same_shape(predicted, observations)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.subtract(predicted, observations, dtype=np.result_type(predicted, observations, np.float32))
        errors = errors.reshape(len(errors), -1)
        error = np.vecdot(errors, errors).sum(dtype=np.float64) / errors.size / scale**2
    if not np.isfinite(error):
        warn("prediction_error is None: the predictions are not finite.")
        return None
    return float(error)


def prediction_error_by_horizon(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
    observations: Any,
    actions: Any,
    reached: Mapping[int, Any],
    scale: float = 1.0,
) -> dict[int, float | None]:
    """The prediction error after t steps, for each t in `reached`, which holds the true observations (N, …) by t.

    `predict(observations, actions)` is called with the first t columns of `actions` (N, T) or (N, T, n).
    """
    actions = np.asarray(actions)
    return {t: prediction_error(predict(observations, actions[:, :t]), true, scale) for t, true in reached.items()}


def _same_shape(first: np.ndarray, second: np.ndarray) -> None:
    if first.shape != second.shape or not first.size:
        raise InputError(f"The two arrays must have rows, and match in shape, not {first.shape} and {second.shape}.")
