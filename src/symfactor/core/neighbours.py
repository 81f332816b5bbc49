"""Nearest points, and clusters that stand apart by a gap in the points' own distances."""

from collections.abc import Iterator

import numpy as np
import scipy
from scipy.spatial import KDTree
from scipy.spatial.distance import squareform

from symfactor.algebra.permutations import UNKNOWN
from symfactor.algebra.product import group_means
from symfactor.core.clock import check_time

CUTS = 3
LEAST_GAP = 1.08
TREE_POINTS, TREE_DIMS = 2000, 8
"""With more centres in fewer dimensions, a tree beats comparing with every centre."""


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the points (n, p), the closest of the centres (c, p) and the distance to it."""
    if len(centres) > TREE_POINTS and 0 < centres.shape[1] <= TREE_DIMS and np.abs(points).max(initial=0) < 1e100:
        distances, closest = KDTree(centres).query(points)
        return closest, distances
    closest = np.empty(len(points), np.int64)
    centres = centres.astype(points.dtype)
    halves = np.square(centres).sum(1) / 2
    size = max(1, 2**22 // len(centres))
    for start in range(0, len(points), size):
        check_time()
        scores = points[start : start + size] @ centres.T
        scores -= halves
        closest[start : start + size] = scores.argmax(1)
    return closest, np.linalg.norm(points - centres[closest], axis=1)


def same_latents(latents: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(N,) the place of each of the latents (N, d) `among` exact ones (n, d), or UNKNOWN."""
    direction = np.random.default_rng(0).normal(size=among.shape[1])
    known = among @ direction
    order = np.argsort(known)
    places = order[np.searchsorted((known[order][1:] + known[order][:-1]) / 2, latents @ direction)]
    return np.where(np.abs(latents - among[places]).max(1) < 1e-7, places, UNKNOWN)


def k_means(points: np.ndarray, centres: np.ndarray, rounds: int) -> np.ndarray:
    """(n,) the clusters of the points (n, p) after a few rounds from these centres, numbered without gaps.

    Importing scikit-learn would take longer than most fits spend here.
    """
    for _ in range(rounds):
        closest = nearest(points, centres)[0]
        clusters = (np.cumsum(np.bincount(closest) > 0) - 1)[closest]
        centres = group_means(points, clusters)
    return clusters


def cuts_at_gaps(points: np.ndarray, most_noise: float = np.inf) -> Iterator[tuple[np.ndarray, float, float]]:
    """Single linkage of the points (n, p), cut at its widest gaps, finest first.

    Each cut gives the clusters (n,), the longest link inside a cluster and the shortest between two.
    """
    if len(points) < 3:
        return
    tree = linkage_tree(points, "single")
    lengths = tree[:, 2].clip(1e-6)
    gaps = lengths[1:] / lengths[:-1]
    # The very shortest links are far apart in ratio by chance.
    gaps[: len(lengths) // 100] = 0
    gaps[lengths[:-1] > most_noise] = 0
    for cut in sorted(np.argsort(-gaps)[:CUTS]):
        if gaps[cut] >= LEAST_GAP:
            yield clusters_at(tree, lengths[cut]), float(lengths[cut]), float(lengths[cut + 1])


def linkage_tree(points: np.ndarray, method: str) -> np.ndarray:
    check_time()
    return scipy.cluster.hierarchy.linkage(
        np.sqrt(squareform(square_distances(points, points), checks=False).clip(0)), method
    )


def clusters_at(tree: np.ndarray, height: float) -> np.ndarray:
    """(n,) from 0, for a linkage tree that is cut at this height."""
    return scipy.cluster.hierarchy.fcluster(tree, height, "distance") - 1


def square_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, k) between the points (n, p) and (k, p)."""
    return np.square(first).sum(1)[:, None] + np.square(second).sum(1) - 2 * first @ second.T
