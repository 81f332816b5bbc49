"""The model of last resort: the leading principal components, and matrices that need not be invertible."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symfactor.core.candidate import BestEffort
from symfactor.core.claims import Claims
from symfactor.core.codecs.codec import Chain
from symfactor.core.codecs.simple import Linear
from symfactor.core.dynamics.base import Dynamics
from symfactor.core.dynamics.labelled import FiniteDynamics
from symfactor.core.linear_actions import fit_matrices
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph

LINEAR_DIMS = 64


def least_squares(
    data: TrainingData, generators: Callable[[np.ndarray, FrameGraph], Dynamics] | None = None, **remarks: Any
) -> BestEffort:
    """With `generators` for continuous actions. The `remarks` are fields of the candidate, such as its doubts."""
    linear = leading_components(data.features)
    latents = linear.encode(data.features).astype(float)
    dynamics = (
        generators(latents, data.train)
        if generators
        else FiniteDynamics(data.labels, fit_matrices(latents, data.train))
    )
    return BestEffort(Chain([data.compressed.projection, linear]), dynamics, Claims(), **remarks)


def leading_components(features: np.ndarray) -> Linear:
    """Features (F, p) to their first few at unit size, and a constant."""
    width, dims = features.shape[1], min(LINEAR_DIMS, features.shape[1])
    size = float(features[:, :dims].std()) or 1.0
    forward, backward = np.zeros((width + 1, dims + 1), np.float32), np.zeros((dims + 2, width), np.float32)
    forward[:dims, :dims], forward[-1, -1] = np.eye(dims) / size, 1
    backward[:dims, :dims] = np.eye(dims) * size
    return Linear(forward, backward)
