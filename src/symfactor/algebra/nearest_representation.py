"""Learnt matrices are nearly a representation: the points that they permute, and the nearest exact one."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from symfactor.algebra.product import group_means
from symfactor.algebra.representation import Representation, eigenspaces, pair_orbits, smallest_gap

MOST_POINTS = 1000
STRAY_SHARE = 0.01
"""So many frames may lie off every point without starting one of their own. The judge meets them again."""
STEP_SHARES = (1 / 3, 1 / 12)
"""A point's radius over the shortest step. A dial that winds several times has points much closer than its steps."""
KEPT_GAP = 1 / 3
"""A part is dropped if, without it, the closest two points keep this share of their distance."""


class LearntOrbits(NamedTuple):
    """Points (n, k), their table (m, n), and the point (F,) nearest to each frame."""

    points: np.ndarray
    table: np.ndarray
    nearest: np.ndarray


def learnt_orbits(matrices: np.ndarray, latents: np.ndarray) -> LearntOrbits | None:
    """The points at which the frames' latents (F, k) gather, if the matrices (m, k, k) permute them."""
    steps = np.array([np.linalg.norm(latents @ matrix.T - latents, axis=1).mean() for matrix in matrices])
    for share in STEP_SHARES if np.isfinite(steps).all() and steps.any() else ():
        radius = share * steps[steps > 0.05 * steps.max()].min()
        if (nearest := _gather(latents, radius)) is None:
            return None
        points = group_means(latents, nearest)
        misses, table = KDTree(points).query(points @ matrices.mT)
        if misses.max() < radius and (np.sort(table, axis=1) == np.arange(len(points))).all():
            return LearntOrbits(points, table, nearest)
    return None


def _gather(latents: np.ndarray, radius: float) -> np.ndarray | None:
    """(F,) the nearest of some latents that have nearly all others within the radius; None if that takes too many."""
    leaders, outside = list[np.ndarray](), latents
    while len(outside) > STRAY_SHARE * len(latents):
        if len(leaders) == MOST_POINTS:
            return None
        # The first latent may be a stray itself.
        near = np.linalg.norm(outside[:8, None] - outside, axis=2) < radius
        members = near[near.sum(1).argmax()]
        leaders.append(outside[members].mean(0))
        outside = outside[~members]
    return np.unique(KDTree(leaders).query(latents)[1], return_inverse=True)[1]


def nearest_representation(table: np.ndarray, points: np.ndarray) -> Representation:
    """For the points (n, k) that some matrices nearly permute by the table (m, n). Its points have unit RMS entries.

    Averaged over the group, the points' inner products commute with the actions. Their eigenspaces are then the
    irreducible parts that were learnt, now exact, and their eigenvalues say how much each was used.
    """
    centred, pairs = points - points.mean(0), pair_orbits(table)
    values, vectors = np.linalg.eigh(group_means((centred @ centred.T).reshape(-1, 1), pairs.ravel())[pairs, 0])
    parts = [space for space in eigenspaces(values) if values[space[0]] > 1e-4 * values[-1]]

    def gap(spaces: list[np.ndarray]) -> float:
        kept = np.concatenate(spaces)
        return smallest_gap(vectors[:, kept] * np.sqrt(values[kept] / values[kept].sum()))

    least = KEPT_GAP * gap(parts)
    for weakest in list(parts):
        if (others := [part for part in parts if part is not weakest]) and gap(others) > least:
            parts = others
    basis = vectors[:, np.concatenate(parts)]
    return Representation(np.stack([basis[row].T @ basis for row in table]), basis * np.sqrt(len(basis)))
