"""Displacements that lead from one latent to another, solved factor by factor."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import expm
from scipy.optimize import least_squares

from symfactor.errors import UnreachableGoalError
from symfactor.structure import Factor, Structure, quoted

MOST_STEPS = 4
STARTS = 6
EXACT_MISS = 1e-4
LEARNT_MISS = 0.05
STATIC_GAP = 0.15
"""Static dimensions have unit variance over the log."""


def plan_displacements(
    structure: Structure, generators: np.ndarray, start: np.ndarray, goal: np.ndarray
) -> list[np.ndarray]:
    """The fewest displacements (n,) whose matrices, applied in order, take the latent `start` (d,) to `goal` (d,).

    Factors commute, so they move in the same steps. One step is enough unless a group has more dimensions than columns.
    """
    if np.abs(start - goal)[structure.static_dims].max(initial=0) > STATIC_GAP:
        raise UnreachableGoalError("The goal differs from the start in a way that no action changes.")
    plan = np.zeros((MOST_STEPS, len(generators)))
    for factor in structure.factors:
        columns, dims = [int(action) for action in factor.actions], factor.dims
        steps = _steps(factor, generators[np.ix_(columns, dims, dims)], start[dims], goal[dims])
        plan[: len(steps), columns] = steps
    return [step for step in plan if step.any()]


def _steps(factor: Factor, generators: np.ndarray, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """(T, columns), with T as small as it can be, and the shortest of the solutions found."""
    if np.linalg.norm(goal - start) < EXACT_MISS:
        return np.zeros((0, len(generators)))
    # In these units a displacement of 1 is about a radian, whatever the log's units are.
    sizes = np.linalg.norm(generators, 2, axis=(1, 2))
    moving = sizes > 0
    scaled = generators[moving] / sizes[moving, None, None]

    def miss(flat: np.ndarray) -> np.ndarray:
        latent = start
        for step in flat.reshape(-1, len(scaled)):
            latent = expm(np.tensordot(step, scaled, 1)) @ latent
        return latent - goal

    rng = np.random.default_rng(0)
    for count in range(1, MOST_STEPS + 1):
        starts = rng.uniform(-2, 2, (STARTS, count * len(scaled))) * (np.arange(STARTS) > 0)[:, None]
        solved = [_shortest(miss, first) for first in starts]
        if reached := [x for x in solved if np.linalg.norm(miss(x)) < (EXACT_MISS if factor.group else LEARNT_MISS)]:
            steps = np.zeros((count, len(generators)))
            steps[:, moving] = min(reached, key=lambda x: x @ x).reshape(count, -1) / sizes[moving]
            return steps
    raise UnreachableGoalError(f"No {MOST_STEPS} displacements of the columns {quoted(factor.actions)} reach the goal.")


def _shortest(miss: Callable[[np.ndarray], np.ndarray], first: np.ndarray) -> np.ndarray:
    """A zero of `miss` near `first`. Where zeros form a family, a slight pull towards 0 picks its shortest member."""
    for pull in (1e-2, 1e-4):
        first = least_squares(lambda x, pull=pull: np.concatenate([miss(x), pull * x]), first, max_nfev=60).x
    return first
