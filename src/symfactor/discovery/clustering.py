"""The paper's clustering of actions: complete linkage on d_G, cut at a threshold."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform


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
    steps = [np.linalg.norm(latents @ matrix.T - latents, axis=1).mean() for matrix in matrices]
    return [action for action, step in enumerate(steps) if step < threshold]
