"""The directions of a latent that the actions map into one another, and their matrices by least squares."""

from dataclasses import dataclass

import numpy as np

from symfactor.core.clock import check_time
from symfactor.core.linear_actions import action_moments, solve_matrices
from symfactor.core.statistics import whitening
from symfactor.data.frames import FrameGraph

GOOD, HOPELESS = 0.01, 0.5
"""Shares of a direction's variance that the matrices miss."""
FEW_DIRECTIONS = 48


@dataclass(frozen=True)
class ClosedLatent:
    """The directions of a latent that the actions map into one another, at unit variance.

    Attributes:
        latents: (F, k) the frames in those directions.
        matrices: (m, k + 1, k + 1) each action's map of a latent followed by a 1.
        errors: (k, k) the covariance of what the matrices miss.
    """

    latents: np.ndarray
    matrices: np.ndarray
    errors: np.ndarray

    @property
    def dim(self) -> int:
        return self.latents.shape[1]

    def changes(self, tolerance: float) -> np.ndarray:
        """(m, k + 1, k + 1) A − I, without what is smaller than the tolerance: over many actions it would add up."""
        left, sizes, right = np.linalg.svd(self.matrices - np.eye(self.dim + 1))
        return (left * np.where(sizes > tolerance, sizes, 0)[:, None]) @ right


def closed_latent(latents: np.ndarray, graph: FrameGraph, most_error: float) -> ClosedLatent:
    """Drop directions of the latents (F, d) until the matrices miss under `most_error` of each one's variance."""
    centred = latents - latents.mean(0)
    white = centred @ whitening(centred, negligible=1e-7).astype(centred.dtype)
    moments = action_moments(np.column_stack([white, np.ones(len(white), white.dtype)]), graph)
    basis = np.eye(white.shape[1])
    while True:
        check_time()
        lift = np.block([[basis, np.zeros((len(basis), 1))], [np.zeros(basis.shape[1]), 1]])
        both = np.kron(np.eye(2), lift)
        matrices, errors = solve_matrices(both.T @ moments @ both)
        sizes, directions = np.linalg.eigh(errors[:-1, :-1])
        if not len(sizes) or sizes[-1] <= most_error:
            return ClosedLatent(white @ basis.astype(white.dtype), matrices, errors[:-1, :-1])
        # The worst go first: a good direction may look bad only beside them.
        basis = basis @ directions[:, sizes <= max(most_error, 0.7 * sizes[-1])]


def best_directions(latents: np.ndarray, graph: FrameGraph) -> ClosedLatent:
    """The closed latent below the widest gap in the errors: all of it where every direction is good."""
    errors = np.linalg.eigvalsh(closed_latent(latents, graph, np.inf).errors).clip(GOOD)
    steps = np.append(errors, max(errors.max(initial=0), 10 * GOOD))
    gaps = np.where(errors < HOPELESS, steps[1:] / errors, 0)
    if not gaps.any():
        return closed_latent(latents, graph, 0)
    return closed_latent(latents, graph, float(errors[gaps.argmax()] * gaps.max() ** 0.7))
