"""Lines: real functions with u(x') = u(x) + rates·θ, or with end stops, u(x') = clip(u(x) + rates·θ, low, high)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import null_space
from scipy.stats import linregress

from symfactor.core.clock import check_time
from symfactor.core.statistics import within
from symfactor.kinds.continuous.blocks import Block, Circle, Shift, Stopped, lines_apart, mixture, stacked
from symfactor.kinds.continuous.estimators import EDGE, LEAST_STOPPED, SAMPLE, canonical_pairs, with_constant
from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.search.space import GOOD, ROUGH, FunctionSpace

ROUNDS, DIRECTIONS = 25, 300
CLEARLY, LEAST_EVIDENCE = 2.0, 50.0
"""A stop must cut some rows by so many typical errors, and all its rows by so many squared errors together."""
MOST_ASTRAY = 0.3
"""Any tail can be flattened. So, to within this share, the cuts must show in a function that was not fitted to those
rows, and one that was fitted as if there were no stop must fail to follow them."""


def find_lines(space: FunctionSpace, *, stops: bool) -> list[Block]:
    """By canonical correlation of the functions' changes with the steps. On a closed circle there is none."""
    pairs = canonical_pairs(space.after - space.before, space.fitted.steps)
    lines: list[Block] = [Shift.at(rates, space.values @ weights).standardised() for weights, rates in pairs]
    rough = [line for line in lines if stops and space.error(line) < 1 - GOOD]
    found = (_with_stops(space, start) for start in _starts(space.fitted[:SAMPLE], lines_apart(rough)))
    stopped = space.independent([joint for joint in found if joint and space.error(joint) < ROUGH], [])
    return [*stopped, *space.independent([without(stopped, line, space.fitted) for line in lines], stopped)]


def without(stopped: list[Block], joint: Block, moves: Moves) -> Block:
    """A line or a circle, less its share of the lines with stops.

    In the open, a joint plus a multiple of another moves as simply as the joint itself. Only the stops tell.
    """
    if not stopped:
        return joint
    rates, values = stacked([joint])
    missed = (values[moves.targets] - values[moves.sources] - moves.steps @ rates)[:, 0]
    cuts = [(moves.missed(Shift(line.rates, line.latents)) - moves.missed(line))[:, 0] for line in stopped]
    effects = np.sin(missed) if isinstance(joint, Circle) else missed
    shares, corrections = np.split(np.linalg.lstsq(np.column_stack([*cuts, moves.steps]), effects)[0], [len(stopped)])
    return mixture([replace(joint, rates=rates + corrections[:, None]), *stopped], np.append(1, -shares))


def _starts(moves: Moves, lines: list[Block]) -> Iterator[Block]:
    """Each of the lines, and then the mixtures that clipping helps most."""
    yield from lines
    if len(lines) > 1:
        (rates, positions), mixes = stacked(lines), np.random.default_rng(0).standard_normal((len(lines), DIRECTIONS))
        mixes /= np.linalg.norm(mixes, axis=0)
        after, ends = positions[moves.targets] @ mixes, (positions[moves.sources] + moves.steps @ rates) @ mixes
        clipped = ends.clip(*np.quantile(after, [EDGE, 1 - EDGE], axis=0))
        left = np.square(after - clipped).sum(0) / (np.square(after - ends).sum(0) + 1e-30)
        for _ in lines:
            if left.min() < 1:
                best = mixes[:, left.argmin()]
                left[np.abs(best @ mixes) > 0.9] = np.inf
                yield mixture(lines, best)


def _with_stops(space: FunctionSpace, line: Block) -> Stopped | None:
    """The line with stops near this one, if the log bears out at least one: by least squares and guesses in turn."""
    fitted, sides, rates = space.fitted, np.zeros(len(space.fitted)), line.rates[:, 0]
    limits = np.quantile(line.latents[fitted.targets, 0], [EDGE, 1 - EDGE])
    ends = line.latents[fitted.sources, 0] + fitted.steps @ rates
    for _ in range(2):
        for _ in range(ROUNDS):
            previous, sides = sides, (ends > limits[1]) * 1.0 - (ends < limits[0])
            if not sides.any() or sides.all():
                return None
            weights, rates = _solve(space, rates, sides, pinned=True)
            after, ends = space.after @ weights, space.before @ weights + fitted.steps @ rates
            limits = np.array([after[sides == side].mean() if side in sides else side * np.inf for side in (-1, 1)])
            if (sides != previous).sum() <= 0.01 * np.count_nonzero(sides):
                break
        holds = _stops_hold(space, rates, sides, ends.clip(*limits) - ends)
        if (holds == np.isfinite(limits)).all():
            return Stopped(rates[:, None], with_constant(space.values @ weights), limits).standardised()
        limits = np.where(holds, limits, [-np.inf, np.inf])
    return None


def _solve(
    space: FunctionSpace, rates: np.ndarray, sides: np.ndarray, *, pinned: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The function's weights (p,) and the rates (n,), given the stop (−1, 0, 1) that each row meets.

    If `pinned`, the rows at each stop must all end alike. Otherwise they are left out.
    """
    check_time()
    steps, blocked, size = space.fitted.steps, sides != 0, space.values.shape[1]
    # The rates may turn, but keep their length along the old ones, which sets the unit.
    turns = null_space(rates[None])
    mixes = np.column_stack([-steps @ turns, steps @ rates]) * ~blocked[:, None]
    changes = (space.after[blocked] - space.before[blocked]).astype(float)
    cross = (space.after.T @ mixes - space.before.T @ mixes) / len(steps)
    # Over all rows the functions' changes are orthonormal, with the ridge.
    own = np.eye(size) - changes.T @ changes / len(steps)
    if pinned:
        ends = within(space.after[blocked].astype(float), np.unique(sides[blocked], return_inverse=True)[1])
        own += ends.T @ ends / len(steps)
    gram = np.block([[own, cross], [cross.T, mixes.T @ mixes / len(steps)]])
    solution = np.linalg.solve(gram[:-1, :-1] + 1e-9 * np.eye(len(gram) - 1), gram[:-1, -1])
    return solution[:size], rates + turns @ solution[size:]


def _stops_hold(space: FunctionSpace, rates: np.ndarray, sides: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """(2,) whether the rows at each stop fall short by their `cuts` (E,), for a function that was fitted elsewhere."""
    weights, rates = _solve(space, rates, sides)
    missed = space.after @ weights - space.before @ weights - space.fitted.steps @ rates
    error = np.sqrt(np.square(missed[sides == 0]).mean())
    endless = space.after @ _solve(space, rates, 0 * sides)[0]

    def holds(rows: np.ndarray) -> bool:
        own = cuts[rows]
        if (np.abs(own) > CLEARLY * error).sum() < LEAST_STOPPED or own @ own < LEAST_EVIDENCE * error**2:
            return False
        trend = linregress(-own, endless[rows]) if np.ptp(own) else None
        followed = trend.slope + trend.stderr if trend else 0.0
        return bool(max(abs(own @ missed[rows] / (own @ own) - 1), followed) < MOST_ASTRAY)

    return np.array([holds(sides == side) for side in (-1, 1)])
