"""A factor's orbit as the report shows it, whether or not its matrices are exact."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from symfactor.algebra.orbits import Orbit, explore
from symfactor.algebra.permutations import UNKNOWN

EXACT = 1e-4


def exact_orbit(matrices: np.ndarray, start: np.ndarray, limit: int, states: int | None = None) -> Orbit:
    """At most `limit` points from `start` (k,), told apart as finely as a dial of `states` positions needs."""
    return explore(matrices, start, limit, min(EXACT, 1 / (states or 1)) * float(np.linalg.norm(start) or 1.0))


def group_orbit(matrices: np.ndarray, start: np.ndarray, limit: int, states: int | None) -> Orbit:
    """The orbit under matrices that should permute at most `states` points, rounded if only that closes it."""
    exact = exact_orbit(matrices, start, min(limit, states or limit), states)
    if exact.closed or (states and states > limit):
        return exact
    steps = np.linalg.norm(matrices @ start - start, axis=1)
    shortest = min(steps[steps > 0.05 * steps.max()], default=0.0)
    for share in (0.1, 0.25, 0.45):
        rounded = explore(matrices, start, states or min(limit, 200), share * shortest)
        if rounded.permuted:
            return replace(rounded, rounded=bool(share * shortest > EXACT * np.linalg.norm(start)))
    return exact_orbit(matrices, start, min(limit, max(states, 500))) if states else exact


def charted_orbit(matrices: np.ndarray, start: np.ndarray, latents: np.ndarray, limit: int) -> Orbit:
    """The `limit` different points among `latents` (n, k) that are nearest `start`: an axis ends where they do."""
    points = distinct_points(latents)
    points = points[np.argsort(np.linalg.norm(points - start, axis=1), kind="stable")[:limit]]
    gaps, table = KDTree(points).query(points @ matrices.mT)
    return Orbit(points, np.where(gaps <= _rounding(latents), table, UNKNOWN))


def stopped_orbit(matrices: np.ndarray, start: np.ndarray, bounds: np.ndarray, limit: int) -> Orbit:
    """At most `limit` points from `start` (k,), nearest first, where each step is held within `bounds` (2, k)."""
    points, table = start.clip(*bounds)[None], np.full((len(matrices), limit), UNKNOWN)
    done, tolerance = 0, EXACT * float(np.linalg.norm(start) or 1.0)
    while done < len(points):
        for row, image in enumerate((matrices @ points[done]).clip(*bounds)):
            gaps = np.linalg.norm(points - image, axis=1)
            if gaps.min() <= tolerance:
                table[row, done] = gaps.argmin()
            elif len(points) < limit:
                table[row, done], points = len(points), np.vstack([points, image])
        done += 1
    return Orbit(points, table[:, : len(points)])


def distinct_points(latents: np.ndarray) -> np.ndarray:
    """The rows of `latents` (n, k) that differ by more than rounding error."""
    # The offset keeps round numbers away from the edges of the bins.
    bins = np.floor(latents / _rounding(latents) + 0.381966)
    return latents[np.unique(bins, axis=0, return_index=True)[1]]


def _rounding(latents: np.ndarray) -> float:
    return 1e-6 * (float(np.abs(latents).max(initial=0)) or 1.0)


def clearest_plane(points: np.ndarray) -> np.ndarray:
    """Orthonormal axes (k, 2) on which the points (n, k) lie far apart; for k = 1 the second is zero.

    An irreducible block has the same variance in every direction, so principal axes alone would stack its points.
    """
    size = points.shape[1]
    if size <= 2 or len(points) < 2:
        return np.eye(size, 2)
    points = points[:100] - points[:100].mean(0)
    principal = np.linalg.svd(points)[2][:8].T
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=(48, principal.shape[1], 2))).Q
    pairs = [np.eye(size, 2, -first) for first in range(min(size - 1, 8))]
    planes = np.stack([*pairs, principal[:, :2], *(principal @ turns)])
    flat = (points @ planes) @ np.array([1, 1j])
    above = np.triu_indices(len(points), 1)
    crowding = (1 / (np.abs(flat[:, above[0]] - flat[:, above[1]]) + 0.02 * np.abs(points).max() + 1e-300)).sum(1)
    return planes[np.argmax(crowding <= 1.02 * crowding.min())]
