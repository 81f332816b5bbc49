"""Displacements that lead from one latent to another, solved factor by factor."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import expm
from scipy.optimize import least_squares

from symfactor.core.clock import check_time
from symfactor.errors import UnreachableGoalError
from symfactor.kinds.continuous.blocks import as_pose, counted_turns
from symfactor.kinds.continuous.coordinates import own_generators, read_blocks
from symfactor.kinds.continuous.driving import MOST_MOVES, drive
from symfactor.structure import Factor, Structure, quoted

MOST_STEPS = 4
STARTS = 8
EXACT_MISS = 1e-4
LEARNT_MISS = 0.05
STATIC_GAP = 0.15
"""Static dimensions have unit variance over the log."""


def plan_displacements(
    structure: Structure,
    generators: np.ndarray,
    start: np.ndarray,
    goal: np.ndarray,
    moves: np.ndarray | None = None,
    limits: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Displacements (n,) whose matrices, applied in order, take the latent `start` (d,) to `goal` (d,).

    Factors commute, so they move in the same steps. A factor needs one stroke, unless its group has more dimensions
    than columns, and each stroke is cut into as few steps as keep within the `limits` (2, n), which lie round 0.
    A pose in the plane keeps to the `moves` (R, n) of its log.
    """
    if np.abs(start - goal)[structure.static_dims].max(initial=0) > STATIC_GAP:
        raise UnreachableGoalError.impossible("it differs from the start in a way that no action changes")
    limits = np.outer([-np.inf, np.inf], np.ones(len(generators))) if limits is None else limits
    legs = []
    for factor in structure.factors:
        columns, own = [int(action) for action in factor.actions], own_generators(factor, generators)
        ends = np.stack([start, goal])[:, factor.dims]
        blocks = read_blocks(own, ends)
        if moves is not None and (pose := as_pose(blocks)):
            turn = counted_turns(pose, blocks[1], ends[0])[1] if len(blocks) > 1 else None
            strokes = drive(pose, moves[moves[:, columns].any(1)].clip(*limits)[:, columns], turn)
        else:
            strokes = _strokes(factor, own, ends[0], ends[1], limits[:, columns])
        counts = _step_counts(strokes, limits[:, columns])
        if counts.sum() > MOST_MOVES:
            raise UnreachableGoalError.unknown(f"it lies more than {MOST_MOVES:,} of the log's steps away")
        legs.append((columns, np.repeat(strokes / counts[:, None], counts.astype(int), 0)))
    plan = np.zeros((max((len(steps) for _, steps in legs), default=0), len(generators)))
    for columns, steps in legs:
        plan[: len(steps), columns] = steps
    return [step for step in plan.clip(*limits) if step.any()]


def _step_counts(strokes: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """(T,) the equal steps within the limits (2, c) that each of the strokes (T, c) takes."""
    shares = np.divide(strokes, np.where(strokes < 0, *limits), out=np.zeros_like(strokes), where=strokes != 0)
    return np.ceil(shares.max(1, initial=0) - 1e-9).clip(1)


def _strokes(
    factor: Factor, generators: np.ndarray, start: np.ndarray, goal: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """(T, columns), with T as small as it can be, and of the solutions found the one that takes the fewest steps.

    A column that the log moves only one way is moved only that way.
    """
    if np.linalg.norm(goal - start) < EXACT_MISS:
        return np.zeros((0, len(generators)))
    # In these units a displacement of 1 is about a radian, whatever the log's units are.
    sizes = np.linalg.norm(generators, 2, axis=(1, 2))
    moving = (sizes > 0) & limits.any(0)
    scaled = generators[moving] / sizes[moving, None, None]
    ways = np.where(limits[:, moving] == 0, 0, [[-np.inf], [np.inf]])

    def miss(flat: np.ndarray) -> np.ndarray:
        check_time()
        latent = start
        for step in flat.reshape(-1, len(scaled)):
            latent = expm(np.tensordot(step, scaled, 1)) @ latent
        return latent - goal

    def in_units(flat: np.ndarray) -> np.ndarray:
        strokes = np.zeros((len(flat) // len(scaled), len(generators)))
        strokes[:, moving] = flat.reshape(len(strokes), -1) / sizes[moving]
        return strokes

    rng, tolerance = np.random.default_rng(0), EXACT_MISS if factor.group or factor.parts else LEARNT_MISS
    for count in range(1, MOST_STEPS + 1):
        bounds = np.tile(ways, count)
        # The later starts lie further out, where the other way round a dial is found.
        low, high = bounds.clip(-1, 1)
        starts = rng.uniform(low, high, (STARTS, len(low))) * np.arange(STARTS)[:, None]
        solved = [_shortest(miss, first, bounds) for first in starts]
        if reached := [x for x in solved if np.linalg.norm(miss(x)) < tolerance]:
            return in_units(min(reached, key=lambda x: (_step_counts(in_units(x), limits).sum(), x @ x)))
    raise UnreachableGoalError.unknown(
        f"no {MOST_STEPS} displacements of the columns {quoted(factor.actions)}, in the directions that the log shows, "
        "get there"
    )


def _shortest(miss: Callable[[np.ndarray], np.ndarray], first: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """A zero of `miss` near `first`. Where zeros form a family, a slight pull towards 0 picks its shortest member."""
    for pull in (1e-2, 1e-4):
        first = least_squares(
            lambda x, pull=pull: np.concatenate([miss(x), pull * x]), first, bounds=tuple(bounds), max_nfev=60
        ).x
    return first
