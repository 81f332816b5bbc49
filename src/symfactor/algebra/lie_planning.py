"""Displacements that lead from one latent to another, solved factor by factor."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import expm
from scipy.optimize import least_squares

from symfactor.algebra.lie_blocks import as_pose, counted_turns
from symfactor.algebra.lie_coordinates import own_generators, read_blocks
from symfactor.algebra.lie_driving import drive
from symfactor.errors import UnreachableGoalError
from symfactor.structure import Factor, Structure, quoted

MOST_STEPS = 4
STARTS = 6
EXACT_MISS = 1e-4
LEARNT_MISS = 0.05
STATIC_GAP = 0.15
"""Static dimensions have unit variance over the log."""


def plan_displacements(
    structure: Structure, generators: np.ndarray, start: np.ndarray, goal: np.ndarray, moves: np.ndarray | None = None
) -> list[np.ndarray]:
    """The fewest displacements (n,) whose matrices, applied in order, take the latent `start` (d,) to `goal` (d,).

    Factors commute, so they move in the same steps. One step is enough unless a group has more dimensions than columns.
    A pose in the plane keeps to the `moves` (R, n) of its log, in steps no longer than those.
    """
    if np.abs(start - goal)[structure.static_dims].max(initial=0) > STATIC_GAP:
        raise UnreachableGoalError("The goal differs from the start in a way that no action changes.")
    legs = []
    for factor in structure.factors:
        columns, own = [int(action) for action in factor.actions], own_generators(factor, generators)
        ends = np.stack([start, goal])[:, factor.dims]
        blocks = read_blocks(own, ends)
        if moves is not None and (pose := as_pose(blocks)):
            turn = counted_turns(pose, blocks[1], ends[0])[1] if len(blocks) > 1 else None
            legs.append((columns, drive(pose, moves[moves[:, columns].any(1)][:, columns], turn)))
        else:
            legs.append((columns, _steps(factor, own, *ends)))
    plan = np.zeros((max((len(steps) for _, steps in legs), default=0), len(generators)))
    for columns, steps in legs:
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

    rng, is_exact = np.random.default_rng(0), factor.group or factor.parts
    for count in range(1, MOST_STEPS + 1):
        starts = rng.uniform(-2, 2, (STARTS, count * len(scaled))) * (np.arange(STARTS) > 0)[:, None]
        solved = [_shortest(miss, first) for first in starts]
        if reached := [x for x in solved if np.linalg.norm(miss(x)) < (EXACT_MISS if is_exact else LEARNT_MISS)]:
            steps = np.zeros((count, len(generators)))
            steps[:, moving] = min(reached, key=lambda x: x @ x).reshape(count, -1) / sizes[moving]
            return steps
    raise UnreachableGoalError(f"No {MOST_STEPS} displacements of the columns {quoted(factor.actions)} reach the goal.")


def _shortest(miss: Callable[[np.ndarray], np.ndarray], first: np.ndarray) -> np.ndarray:
    """A zero of `miss` near `first`. Where zeros form a family, a slight pull towards 0 picks its shortest member."""
    for pull in (1e-2, 1e-4):
        first = least_squares(lambda x, pull=pull: np.concatenate([miss(x), pull * x]), first, max_nfev=60).x
    return first
