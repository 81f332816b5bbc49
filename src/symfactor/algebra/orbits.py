"""From matrices back to a table: the orbit of a latent, closed under them."""

import numpy as np
from scipy.spatial.distance import cdist

from symfactor.algebra.permutations import UNKNOWN


def close_orbit(
    matrices: np.ndarray, start: np.ndarray, limit: int, tolerance: float | None = None
) -> tuple[np.ndarray, np.ndarray] | None:
    """The points (n, k) that the matrices (m, k, k) reach from `start` (k,), and their table (m, n).

    Points within `tolerance` of each other are one. The result is None when more than `limit` points turn up.
    """
    tolerance = orbit_tolerance(matrices, start) if tolerance is None else tolerance
    points = np.empty((limit, len(start)))
    points[0] = start
    table = np.full((len(matrices), limit), UNKNOWN)
    done, found = 0, 1
    while done < found:
        moved = matrices @ points[done]
        if not np.isfinite(moved).all():
            return None
        distances = cdist(moved, points[:found])
        table[:, done] = distances.argmin(1)
        fresh = found
        for action in np.flatnonzero(distances.min(1) > tolerance):
            twins = np.flatnonzero(np.linalg.norm(points[fresh:found] - moved[action], axis=1) <= tolerance)
            if len(twins):
                table[action, done] = fresh + twins[0]
                continue
            if found == limit:
                return None
            points[found], table[action, done] = moved[action], found
            found += 1
        done += 1
    return points[:found].copy(), table[:, :found].copy()


def orbit_tolerance(matrices: np.ndarray, start: np.ndarray) -> float:
    """Rounding error for exact orthogonal matrices; for learnt ones, a third of the shortest real step."""
    size = float(np.linalg.norm(start)) or 1.0
    if np.allclose(matrices @ matrices.swapaxes(1, 2), np.eye(len(start)), atol=1e-9):
        return 1e-6 * size
    steps = np.linalg.norm(matrices @ start - start, axis=1)
    return float(steps[steps > 0.05 * size].min(initial=size)) / 3
