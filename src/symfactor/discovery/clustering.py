"""The paper's clustering of actions: complete linkage on d_G, cut at a threshold."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from symfactor.discovery.distance import action_distances


def find_parts(
    matrices: np.ndarray, latents: np.ndarray, noise: float, threshold: float | None = None, max_power: int = 3
) -> tuple[list[list[int]], np.ndarray]:
    """The whole of step 2, from matrices (m, d, d) and latents (n, d): the parts, and d_G (m, m)."""
    distances = action_distances(matrices, latents, max_power)
    idle, threshold = (threshold, threshold) if threshold else derived_thresholds(matrices, latents, noise)
    return cluster_actions(distances, threshold, identity_actions(matrices, latents, idle)), distances


def cluster_actions(distances: np.ndarray, threshold: float = 0.1, identity: Sequence[int] = ()) -> list[list[int]]:
    """The parts, as positions, from the distances (m, m). Identity actions are close to all, and belong to none."""
    actions = np.setdiff1d(np.arange(len(distances)), np.array(identity, int))
    if len(actions) < 2:
        return [[action] for action in actions.tolist()]
    tree = linkage(squareform(distances[np.ix_(actions, actions)], checks=False), "complete")
    clusters = fcluster(tree, threshold, "distance")
    return sorted(actions[clusters == cluster].tolist() for cluster in np.unique(clusters))


def identity_actions(matrices: np.ndarray, latents: np.ndarray, threshold: float = 0.1) -> list[int]:
    """The positions of the matrices (m, d, d) that move the latents (n, d) by less than the threshold on average."""
    return np.flatnonzero(_steps(matrices, latents) < threshold).tolist()


def derived_thresholds(matrices: np.ndarray, latents: np.ndarray, noise: float) -> tuple[float, float]:
    """The step below which an action is the identity, and η, for a model trained with this much latent `noise`.

    Training keeps different states further apart than the noise can carry. Within a subgroup, d_G is only the model's
    error. Between two, no power of one action undoes both, so d_G is about a whole step or more. η lies
    between, at two thirds of the shortest step.
    """
    steps, idle = _steps(matrices, latents), max(2 * noise, 0.05 * np.sqrt(latents.var(0).sum()))
    return idle, 2 / 3 * float(min(steps[steps >= idle], default=idle))


def _steps(matrices: np.ndarray, latents: np.ndarray) -> np.ndarray:
    return np.array([np.linalg.norm(latents @ matrix.T - latents, axis=1).mean() for matrix in matrices])
