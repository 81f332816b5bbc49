"""The directions of a latent that the actions map into one another, and their matrices by least squares."""

from dataclasses import dataclass

import numpy as np

from symfactor.clock import check_time
from symfactor.data.frames import FrameGraph

RIDGE = 1e-6
GOOD, HOPELESS = 0.01, 0.5
"""Shares of a direction's variance that the matrices miss."""
FEW_DIRECTIONS = 48
MOST_ROWS_AN_ACTION = 20_000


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


def fit_matrices(latents: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(m, d, d) by least squares on the frames' latents (F, d). What no transition shows stays where it is."""
    return _solve(_moments(latents, graph))[0]


def closed_latent(latents: np.ndarray, graph: FrameGraph, most_error: float) -> ClosedLatent:
    """Drop directions of the latents (F, d) until the matrices miss under `most_error` of each one's variance."""
    centred = latents - latents.mean(0)
    variances, axes = np.linalg.eigh(centred.T.astype(np.float64) @ centred / len(centred))
    real = variances > 1e-7 * variances.max(initial=0)
    white = centred @ (axes[:, real] / np.sqrt(variances[real])).astype(centred.dtype)
    moments = _moments(np.column_stack([white, np.ones(len(white), white.dtype)]), graph)
    basis = np.eye(white.shape[1])
    while True:
        check_time()
        lift = np.block([[basis, np.zeros((len(basis), 1))], [np.zeros(basis.shape[1]), 1]])
        both = np.kron(np.eye(2), lift)
        matrices, errors = _solve(both.T @ moments @ both)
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


def _moments(latents: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(m, 2d, 2d) each action's mean of [z z'] [z z']ᵀ."""
    moments = []
    for edges in graph.by_action():
        edges = edges[:: len(edges) // MOST_ROWS_AN_ACTION + 1]
        both = np.hstack([latents[graph.sources[edges]], latents[graph.targets[edges]]]).astype(np.float64)
        moments.append(both.T @ both / max(1, len(edges)))
    return np.stack(moments)


def _solve(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices (m, d, d), and the covariance (d, d) of their errors averaged over the actions."""
    d = moments.shape[1] // 2
    gram, cross, after = moments[:, :d, :d], moments[:, :d, d:], moments[:, d:, d:]
    ridge = RIDGE * np.eye(d)
    matrices = np.linalg.solve(gram + ridge, cross + ridge).swapaxes(1, 2)
    explained = matrices @ cross
    errors = after - explained - explained.swapaxes(1, 2) + matrices @ gram @ matrices.swapaxes(1, 2)
    return matrices, errors.mean(0)
