"""From matrices back to a table: where they take a latent, whether or not they are exact or form a group."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.clock import check_time

DIVERGED = 1e3


@dataclass(frozen=True)
class Orbit:
    """The n points reached from the first, nearest first.

    Attributes:
        points: (n, k).
        table: (m, n) where each matrix takes each point; UNKNOWN for a point that was not kept.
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
        return Orbit(self.points[:count], np.where(table < count, table, UNKNOWN), self.rounded)


def explore(matrices: np.ndarray, start: np.ndarray, limit: int, tolerance: float) -> Orbit:
    """Search breadth first from `start` (k,) under `matrices` (m, k, k), and keep at most `limit` points.

    Points within `tolerance` of each other are one.
    """
    near, far = tolerance**2, DIVERGED**2 * (float(start @ start) or 1.0)
    points, squares = np.empty((limit, len(start))), np.empty(limit)
    table = np.full((len(matrices), limit), UNKNOWN)
    points[0], squares[0] = start, start @ start
    done, count = 0, 1
    while done < count:
        check_time()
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
    return Orbit(points[:count], table[:, :count])


def close_orbit(
    matrices: np.ndarray, start: np.ndarray, limit: int, tolerance: float | None = None
) -> tuple[np.ndarray, np.ndarray] | None:
    """The points (n, k) that the matrices (m, k, k) reach from `start` (k,), and their table (m, n).

    Points within `tolerance` of each other are one. The result is None when more than `limit` points turn up.
    """
    if not np.isfinite(start).all():
        return None
    if tolerance is None and is_orthogonal(matrices) and limit > 20 * len(start):
        return _close_by_doubling(matrices, start, limit, orbit_tolerance(matrices, start))
    orbit = explore(matrices, start, limit, orbit_tolerance(matrices, start) if tolerance is None else tolerance)
    return (orbit.points, orbit.table) if orbit.closed else None


def orbit_tolerance(matrices: np.ndarray, start: np.ndarray) -> float:
    """Rounding error for exact orthogonal matrices; for learnt ones, a third of the shortest real step."""
    size = float(np.linalg.norm(start)) or 1.0
    if is_orthogonal(matrices):
        return 1e-6 * size
    steps = np.linalg.norm(matrices @ start - start, axis=1)
    return float(steps[steps > 0.05 * size].min(initial=size)) / 3


def is_orthogonal(matrices: np.ndarray) -> bool:
    return np.allclose(matrices @ matrices.mT, np.eye(matrices.shape[1]), atol=1e-9)


def _close_by_doubling(
    matrices: np.ndarray, start: np.ndarray, limit: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Move all the points found by a matrix, then by its square, and so on: a dial closes in log2(n) rounds."""
    tree, rows, action = KDTree(start[None]), dict[int, np.ndarray](), 0
    while len(rows) < len(matrices):
        power, before = matrices[action], tree.n
        while True:
            check_time()
            images = tree.data @ power.T
            row = tree.query(images, distance_upper_bound=tolerance)[1]
            if not (fresh := row == tree.n).any():
                break
            if tree.n + fresh.sum() > limit:
                return None
            tree, power = KDTree(np.vstack([tree.data, images[fresh]]), balanced_tree=False), power @ power
        if tree.n == before:
            rows[action], action = row, (action + 1) % len(matrices)
        else:
            rows.clear()
    return tree.data, np.array([rows[action] for action in range(len(matrices))])
