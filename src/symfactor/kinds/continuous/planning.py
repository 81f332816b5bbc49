"""Displacements that lead from one latent to another, solved factor by factor."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from scipy.linalg import expm
from scipy.optimize import least_squares

from symfactor.core.clock import check_time
from symfactor.errors import UnreachableGoalError
from symfactor.kinds.continuous.blocks import Block, Pose, as_pose
from symfactor.kinds.continuous.coordinates import counted_turns, own_generators, read_blocks
from symfactor.kinds.continuous.estimators import SLIGHT
from symfactor.structure import Factor, Structure, quoted

MOST_STEPS, MOST_MOVES, STARTS = 4, 10**6, 8
EXACT_MISS, LEARNT_MISS, STATIC_GAP = 1e-4, 0.05, 0.15
"""How far a plan may end from its goal: in an exact block, in a learnt one, and in static dimensions of unit spread."""
NEGLIGIBLE = 0.02
"""The share of a robot's moves that may be dropped frames, and of a full move by which it may miss its goal. Without
that, a rounding error could cost a whole loop."""

Route = list[tuple[int, float]]
"""Legs, each a move's number and how much of it."""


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
            strokes = _drive(pose, blocks[1:], moves[moves[:, columns].any(1)].clip(*limits)[:, columns])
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


def repertoire(pose: Pose, steps: np.ndarray) -> np.ndarray:
    """(R, n): the sharpest turns and the straightest runs among the log's steps (E, n), in the pose's columns."""
    steps = steps * pose.rates.any(1)
    sizes, rates = np.linalg.norm(steps, axis=1), pose.rates[:, 2]
    steps = steps[(sizes > 0) & (sizes <= np.quantile(sizes, 1 - NEGLIGIBLE / 2))]
    turns, velocities = steps @ rates, steps @ pose.velocities

    def brisk(speeds: np.ndarray, whole: np.ndarray) -> np.ndarray:
        full = np.quantile(speeds, 1 - NEGLIGIBLE)
        return np.flatnonzero((speeds >= 0.7 * full) & (speeds > SLIGHT * np.abs(whole).mean()))

    moves = []
    for side in (1, -1):
        if len(rows := brisk(side * turns, turns)):
            moves.append(steps[rows[np.argmin(np.abs(velocities[rows] / turns[rows]))]])
    for direction in (1, -1, 1j, -1j):
        if len(rows := brisk((velocities / direction).real, velocities)):
            # A run may be straightened, if that changes little of it.
            excess = np.outer(turns[rows], rates / (rates @ rates))
            shares = np.linalg.norm(excess, axis=1) / np.linalg.norm(steps[rows], axis=1)
            if shares.min() < SLIGHT:
                moves.append((steps[rows] - excess)[shares.argmin()])
    return np.reshape(moves, (-1, len(rates)))


def _drive(ends: Pose, counter: list[Block], moves: np.ndarray) -> np.ndarray:
    """(T, n): the fewest steps from the first of the two latents to the second, each a share of one of the `moves`.

    They turn, go straight and turn again. With the sharpest turns either way, these are Dubins's paths, which need no
    reverse gear and no turn on the spot. Where a line counts whole turns, the steps make as many as it asks.
    """
    start, goal = np.exp(1j * ends.heading.angles)
    place, heading = (ends.places[1] - ends.places[0]) / start, goal / start
    turns, velocities = moves @ ends.rates[:, 2], moves @ ends.velocities
    near_place, near_heading = (NEGLIGIBLE * np.abs(speeds).max(initial=0) for speeds in (velocities, turns))
    has_arrived = abs(place) <= near_place and abs(np.angle(heading)) <= near_heading
    routes: list[Route] = [[]] if has_arrived else list(_routes(turns, velocities, place, heading))
    for line in counter:
        turn = counted_turns(ends, line)[1]
        routes = [longer for route in routes for longer in _with_loops(route, turns, turn)]
    route = min(routes, key=lambda legs: sum(amount for _, amount in legs), default=None)
    if route is None or sum(amount for _, amount in route) > MOST_MOVES:
        raise UnreachableGoalError.unknown("no turn, straight run and turn of the kinds that the log shows gets there")
    counts = [int(np.ceil(amount)) for _, amount in route]
    shares = [moves[move] * amount / max(count, 1) for (move, amount), count in zip(route, counts, strict=True)]
    return np.repeat(np.reshape(shares, (-1, moves.shape[1])), counts, 0)


def _with_loops(route: Route, turns: np.ndarray, turn: float) -> Iterator[Route]:
    """The route, and then the full circles that bring the sum of its moves' `turns` (R,) to `turn`."""
    if not (loops := round((turn - sum(turns[move] * amount for move, amount in route)) / (2 * np.pi))):
        yield route
    elif turns[sharpest := int(np.argmax(loops * turns))] * loops > 1e-9 * np.abs(turns).max():
        yield [*route, (sharpest, 2 * np.pi * loops / turns[sharpest])]


def _routes(turns: np.ndarray, velocities: np.ndarray, place: complex, heading: complex) -> Iterator[Route]:
    """Ways of three legs from the origin to a place and a heading."""
    is_straight = np.abs(turns) <= 1e-9 * np.abs(turns).max(initial=0)
    turning, straight = np.flatnonzero(~is_straight).tolist(), np.flatnonzero(is_straight).tolist()

    def amount(move: int, rotation: complex) -> float:
        share = np.angle(rotation) / turns[move]
        return float(max(share, 0) if share > -NEGLIGIBLE / 10 else share + 2 * np.pi / abs(turns[move]))

    for first, run, last in product(turning, straight, turning):
        # A turn keeps its centre still. The run must carry the last turn's centre to where the goal has it.
        centres = 1j * velocities[[first, last]] / turns[[first, last]]
        apart, offset = place + heading * centres[1] - centres[0], (centres[1] - centres[0]) / velocities[run]
        if (square := abs(apart / velocities[run]) ** 2 - offset.imag**2) >= 0:
            for length in -offset.real + np.sqrt(square) * np.array([1, -1]):
                if length >= 0:
                    course = np.exp(1j * (np.angle(apart) - np.angle((offset + length) * velocities[run])))
                    yield [(first, amount(first, course)), (run, length), (last, amount(last, heading / course))]
