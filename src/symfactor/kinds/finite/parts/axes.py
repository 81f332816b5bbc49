"""The best axes of a lattice: the shortest steps, then the tightest box round the states, then the observations."""

from itertools import combinations, islice, permutations, product

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.kinds.finite.parts.steps import FOLLOWING, followed_control, step_costs

MOST_MIXED = 4
"""Up to so many axes, every sum and difference of the short ones is tried."""
MOST_BASES = 2000
TIGHTER, CLEARER = 1.15, 0.1


def best_axes(
    steps: np.ndarray, points: np.ndarray, looks: np.ndarray, controls: np.ndarray | None
) -> tuple[np.ndarray, bool]:
    """A basis (f, f) for the steps (k, f) and points (n, f), whose looks are (n, p); and whether another is as good."""
    count, short = steps.shape[1], short_axes(steps)
    if not 1 < count <= MOST_MIXED:
        return _oriented(short, points, looks), False
    candidates = np.array([mix for mix in product((-1, 0, 1), repeat=count) if mix > (0,) * count]) @ short.T
    along = candidates @ steps.T
    costs = step_costs(along) * np.where(followed_control(along, controls) < 0, 1, FOLLOWING)
    bases = np.array([*islice(combinations(np.argsort(costs, kind="stable")[: 3 * count], count), MOST_BASES)])
    bases = bases[np.abs(np.linalg.det(candidates[bases])).round() == 1]
    bases = bases[np.isclose(costs[bases].sum(1), costs[bases].sum(1).min())]
    volumes = (np.ptp(points @ candidates.T, axis=0) + 1.0)[bases].prod(1)
    bases = bases[volumes < TIGHTER * volumes.min()]
    shown = np.array([_shown(points @ candidate, looks) for candidate in candidates])[bases].max(1).mean(1)
    is_tied = (shown > shown.max() - CLEARER * min(1, count / looks.shape[1])).sum() > 1
    return _oriented(candidates[bases[shown.argmax()]].T, points, looks), bool(is_tied)


def short_axes(steps: np.ndarray) -> np.ndarray:
    """A basis (f, f) in which no axis has shorter steps (k, f) once a multiple of another is taken from it."""
    basis, is_shorter = np.eye(steps.shape[1], dtype=np.int64), True
    while is_shorter:
        is_shorter = False
        for one, other in permutations(range(len(basis)), 2):
            first, second = (steps @ basis[:, [one, other]]).T.astype(float)
            if abs(ratio := first @ second / max(second @ second, 1)) > 0.5 + 1e-9:
                basis[:, one] -= round(ratio) * basis[:, other]
                is_shorter = True
    return basis


def _shown(values: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """(p,) the share of each column of the looks (n, p) that a coordinate (n,) accounts for."""
    values = np.unique(values, return_inverse=True)[1]
    return group_means(looks, values)[values].var(0) / looks.var(0).clip(1e-12)


def _oriented(basis: np.ndarray, points: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """Each axis rising with the column that follows it best, and in the order of those columns."""
    design = np.column_stack([points @ basis, np.ones(len(points))])
    slopes = np.linalg.lstsq(design, looks / looks.std(0).clip(1e-12))[0][:-1]
    columns = np.abs(slopes).argmax(1)
    slopes = slopes[np.arange(len(columns)), columns]
    return (basis * np.where(slopes < 0, -1, 1))[:, np.lexsort((np.abs(slopes), columns))]
