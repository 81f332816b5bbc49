"""Lines with end stops: u(x') = clip(u(x) + rates·θ, low, high), by least squares and new guesses in turn."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import null_space
from scipy.stats import linregress

from symfactor.core.clock import check_time
from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.search.lines import Line, by_columns
from symfactor.kinds.continuous.search.space import FunctionSpace

ROUNDS, DIRECTIONS, EDGE = 25, 300, 0.002
LEAST_ROWS, CLEARLY, LEAST_EVIDENCE = 3, 2.0, 50.0
"""A stop must cut so many rows by so many typical errors, and all its rows by so many squared errors together."""
LEAST_SHORTFALL = 0.75
"""The share of the cuts that a function must show which was not fitted to those rows. Any tail can be flattened."""
ARCS, EMPTY = 60, 0.2
MOST_FOLLOWED = 0.3
"""The share of the cuts that a function may follow which was fitted as if there were no stop. At one, it cannot."""
SIDES = np.array([-1.0, 1.0])


def find_stopped(space: FunctionSpace, lines: list[Line], moves: Moves) -> list[Line]:
    """The joints with stops, among the mixtures of some rough lines. A joint may come more than once."""
    found = (_settled(space, *start, moves) for start in _starts(space.fitted, lines))
    return [line for line in found if line]


def without(
    stopped: list[Line], rates: np.ndarray, values: np.ndarray, missed: np.ndarray, moves: Moves
) -> tuple[np.ndarray, np.ndarray]:
    """A function's rates (n,) and values (F,), less its share of the stopped lines. Its rates `missed` (E,) so much.

    In the open, a joint plus a multiple of another moves as simply as the joint itself. Only the stops tell.
    """
    causes = np.column_stack([*(line.cuts(moves) for line in stopped), moves.steps])
    shares, corrections = np.split(np.linalg.lstsq(causes, missed)[0], [len(stopped)])
    rates = rates + corrections - shares @ [line.rates for line in stopped]
    return rates, values - shares @ [line.positions for line in stopped]


def cut_at_a_gap(angles: np.ndarray) -> Iterator[np.ndarray]:
    """The angles (F,) as positions (F, 1), if the frames avoid some arc.

    A hinge of nearly a full turn looks much the same at both stops, so no smooth function runs from one to the other.
    """
    counts, edges = np.histogram(angles, ARCS, (-np.pi, np.pi))
    around = counts + (np.roll(counts, 1) + np.roll(counts, -1)) / 4
    if counts[around.argmin()] < EMPTY * np.median(counts):
        yield (angles[:, None].astype(np.float32) - np.float32(edges[around.argmin()] + np.pi / ARCS)) % (2 * np.pi)


def _starts(moves: Moves, lines: list[Line]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rates (n,) and positions (F,): a column's own line, and then the mixtures that clipping helps most."""
    if not lines:
        return
    _, rates, positions = by_columns(lines)
    yield from zip(rates, positions, strict=True)
    if len(lines) > 1:
        mixes = np.random.default_rng(0).standard_normal((DIRECTIONS, len(lines)))
        mixes /= np.linalg.norm(mixes, axis=1, keepdims=True)
        some = moves[:3000]
        after, ends = mixes @ positions[:, some.targets], mixes @ (positions[:, some.sources] + rates @ some.steps.T)
        low, high = np.quantile(after, [EDGE, 1 - EDGE], axis=1, keepdims=True)
        left = np.square(after - ends.clip(low, high)).sum(1) / (np.square(after - ends).sum(1) + 1e-30)
        for _ in lines:
            if left.min() < 1:
                best = mixes[left.argmin()]
                left[np.abs(mixes @ best) > 0.9] = np.inf
                yield best @ rates, best @ positions


def _settled(space: FunctionSpace, rates: np.ndarray, positions: np.ndarray, moves: Moves) -> Line | None:
    """The line with stops near this one, if the log bears out at least one of them."""
    fitted, sides = space.fitted, np.zeros(len(space.fitted))
    limits = np.quantile(positions[fitted.targets], [EDGE, 1 - EDGE])
    ends = positions[fitted.sources] + fitted.steps @ rates
    for _ in range(2):
        for _ in range(ROUNDS):
            previous, sides = sides, (ends > limits[1]) * 1.0 - (ends < limits[0])
            if not sides.any() or sides.all():
                return None
            weights, rates, limits = _solve(space, rates, sides, pinned=True)
            ends = space.before @ weights + fitted.steps @ rates
            if (sides != previous).sum() <= 0.01 * np.count_nonzero(sides):
                break
        holds = _borne_out(space, rates, sides, ends.clip(*limits) - ends)
        if (holds == np.isfinite(limits)).all():
            return Line.scored(rates, space.values @ weights, moves, space.held, (limits[0], limits[1]))
        limits = np.where(holds, limits, SIDES * np.inf)
    return None


def _solve(
    space: FunctionSpace, rates: np.ndarray, sides: np.ndarray, *, pinned: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The function's weights (p,), the rates (n,) and the limits (2,), given the stop (−1, 0, 1) that each row meets.

    If `pinned`, those rows must end at their stops. Otherwise they are left out.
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
        ends = space.after[blocked].astype(float)
        for side in set(sides[blocked]):
            ends[sides[blocked] == side] -= ends[sides[blocked] == side].mean(0)
        own += ends.T @ ends / len(steps)
    gram = np.block([[own, cross], [cross.T, mixes.T @ mixes / len(steps)]])
    solution = np.linalg.solve(gram[:-1, :-1] + 1e-9 * np.eye(len(gram) - 1), gram[:-1, -1])
    weights, rates = solution[:size], rates + turns @ solution[size:]
    limits = [(space.after[sides == side] @ weights).mean() if side in sides else side * np.inf for side in SIDES]
    return weights, rates, np.array(limits)


def _borne_out(space: FunctionSpace, rates: np.ndarray, sides: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """(2,) whether the rows at each stop fall short by their `cuts` (E,), for a function that was fitted elsewhere."""
    weights, rates, _ = _solve(space, rates, sides, pinned=False)
    missed = space.after @ weights - space.before @ weights - space.fitted.steps @ rates
    error = np.sqrt(np.square(missed[sides == 0]).mean())
    endless = space.after @ _solve(space, rates, 0 * sides, pinned=False)[0]

    def holds(rows: np.ndarray) -> bool:
        own = cuts[rows]
        if (np.abs(own) > CLEARLY * error).sum() < LEAST_ROWS or own @ own < LEAST_EVIDENCE * error**2:
            return False
        trend = linregress(-own, endless[rows]) if np.ptp(own) else None
        followed = trend.slope + trend.stderr if trend else 0.0
        return bool(abs(own @ missed[rows] / (own @ own) - 1) < 1 - LEAST_SHORTFALL and followed < MOST_FOLLOWED)

    return np.array([holds(sides == side) for side in SIDES])
