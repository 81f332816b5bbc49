"""Each action's matrix on a latent, by least squares."""

import numpy as np

from symfactor.core.statistics import evenly
from symfactor.data.frames import FrameGraph

RIDGE = 1e-6


def fit_matrices(latents: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(m, d, d) by least squares on the frames' latents (F, d). What no transition shows stays where it is."""
    return solve_matrices(action_moments(latents, graph))[0]


def action_moments(latents: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(m, 2d, 2d) each action's mean of [z z'] [z z']ᵀ."""
    moments = []
    for edges in graph.by_action():
        edges = edges[evenly(len(edges), 20_000)]
        both = np.hstack([latents[graph.sources[edges]], latents[graph.targets[edges]]]).astype(np.float64)
        moments.append(both.T @ both / max(1, len(edges)))
    return np.stack(moments)


def solve_matrices(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices (m, d, d), and the covariance (d, d) of their errors averaged over the actions."""
    d = moments.shape[1] // 2
    gram, cross, after = moments[:, :d, :d], moments[:, :d, d:], moments[:, d:, d:]
    ridge = RIDGE * np.eye(d)
    matrices = np.linalg.solve(gram + ridge, cross + ridge).swapaxes(1, 2)
    explained = matrices @ cross
    errors = after - explained - explained.swapaxes(1, 2) + matrices @ gram @ matrices.swapaxes(1, 2)
    return matrices, errors.mean(0)
