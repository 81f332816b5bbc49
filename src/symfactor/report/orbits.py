"""Where a model's matrices take a latent, whether or not they are exact or form a group."""

from dataclasses import dataclass

import numpy as np

EXACT = 1e-4
DIVERGED = 1e3


@dataclass(frozen=True)
class Orbit:
    """The n points reached from the first, nearest first.

    Attributes:
        points: (n, k).
        table: (m, n) where each matrix takes each point; -1 for a point that was not kept.
        rounded: whether approximate matrices came back near a point, not onto it.
    """

    points: np.ndarray
    table: np.ndarray
    rounded: bool = False

    @property
    def closed(self) -> bool:
        return bool((self.table >= 0).all())

    @property
    def permuted(self) -> bool:
        return bool((np.sort(self.table, axis=1) == np.arange(len(self.points))).all())

    def first(self, count: int) -> "Orbit":
        table = self.table[:, :count]
        return Orbit(self.points[:count], np.where(table < count, table, -1), self.rounded)


def explore(matrices: np.ndarray, start: np.ndarray, limit: int, tolerance: float = EXACT) -> Orbit:
    """Search breadth first from `start` (k,) under `matrices` (m, k, k), and keep at most `limit` points.

    Points within `tolerance` of each other, as a share of the start's length, are one.
    """
    scale = float(start @ start) or 1.0
    near, far = tolerance**2 * scale, DIVERGED**2 * scale
    points, squares = np.empty((limit, len(start))), np.empty(limit)
    table = np.full((len(matrices), limit), -1)
    points[0], squares[0] = start, start @ start
    done, count = 0, 1
    while done < count:
        images = matrices @ points[done]
        lengths = np.einsum("ij,ij->i", images, images)
        gaps = squares[:count] - 2 * images @ points[:count].T
        known = gaps.min(1) + lengths <= near
        table[known, done] = gaps.argmin(1)[known]
        fresh = np.flatnonzero(~known & (lengths < far))
        while len(fresh) and count < limit:
            points[count], squares[count] = images[fresh[0]], lengths[fresh[0]]
            same = np.square(images[fresh] - points[count]).sum(1) <= near
            table[fresh[same], done] = count
            fresh, count = fresh[~same], count + 1
        done += 1
    return Orbit(points[:count], table[:, :count], tolerance > EXACT)


def group_orbit(matrices: np.ndarray, start: np.ndarray, limit: int, states: int | None) -> Orbit:
    """The orbit under matrices that should permute at most `states` points, rounded if only that closes it."""
    if states and states > limit:
        return explore(matrices, start, limit)
    exact = explore(matrices, start, states or limit)
    if exact.closed:
        return exact
    steps = np.linalg.norm(matrices @ start - start, axis=1) / (np.linalg.norm(start) or 1.0)
    shortest = min(steps[steps > 0.05 * steps.max()], default=0.0)
    for share in (0.1, 0.25, 0.45):
        rounded = explore(matrices, start, states or min(limit, 200), share * shortest)
        if rounded.permuted:
            return rounded
    return explore(matrices, start, min(limit, max(states, 500))) if states else exact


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
