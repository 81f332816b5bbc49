"""Plans for a pose in the plane from the moves that its log shows: turn, go straight, and turn again.

With the sharpest turns either way, these are Dubins's paths. They need no reverse gear and no turn on the spot, and use
either where the log has it.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from symfactor.errors import UnreachableGoalError
from symfactor.kinds.continuous.blocks import Pose

USUAL = 0.98
"""The quantile of the log's moves that counts as full speed. What lies beyond may be a dropped frame."""
NEARLY_STRAIGHT = 0.1
"""The share of a logged move that may be changed to take its turn out."""
ARRIVED = 0.02
"""The share of a full move by which a goal may be missed. Without it, a rounding error could cost a whole loop."""
MOST_MOVES = 10**6

Route = list[tuple[int, float]]
"""Legs, each a move's number and how much of it."""


def repertoire(pose: Pose, steps: np.ndarray) -> np.ndarray:
    """(R, n): the sharpest turns and the straightest runs among the log's steps (E, n), in the pose's columns."""
    steps = steps * pose.rates.any(1)
    sizes, rates = np.linalg.norm(steps, axis=1), pose.rates[:, 2]
    steps = steps[(sizes > 0) & (sizes <= np.quantile(sizes, (1 + USUAL) / 2))]
    turns, velocities = steps @ rates, steps @ pose.velocities

    def brisk(speeds: np.ndarray, whole: np.ndarray) -> np.ndarray:
        full = np.quantile(speeds, USUAL)
        return np.flatnonzero((speeds >= 0.7 * full) & (speeds > NEARLY_STRAIGHT * np.abs(whole).mean()))

    moves = []
    for side in (1, -1):
        if len(rows := brisk(side * turns, turns)):
            moves.append(steps[rows[np.argmin(np.abs(velocities[rows] / turns[rows]))]])
    for direction in (1, -1, 1j, -1j):
        if len(rows := brisk((velocities / direction).real, velocities)):
            excess = np.outer(turns[rows], rates / (rates @ rates))
            shares = np.linalg.norm(excess, axis=1) / np.linalg.norm(steps[rows], axis=1)
            if shares.min() < NEARLY_STRAIGHT:
                moves.append((steps[rows] - excess)[shares.argmin()])
    return np.reshape(moves, (-1, len(rates)))


def drive(ends: Pose, moves: np.ndarray, turn: float | None = None) -> np.ndarray:
    """(T, n): the fewest steps from the first of the two latents to the second, each a share of one of the `moves`.

    Where whole turns count, the steps must `turn` by so many radians in all.
    """
    start, goal = np.exp(1j * ends.heading.angles)
    place, heading = (ends.places[1] - ends.places[0]) / start, goal / start
    turns, velocities = moves @ ends.rates[:, 2], moves @ ends.velocities
    near_place, near_heading = (ARRIVED * np.abs(speeds).max(initial=0) for speeds in (velocities, turns))
    has_arrived = abs(place) <= near_place and abs(np.angle(heading)) <= near_heading
    routes: list[Route] = [[]] if has_arrived else list(_routes(turns, velocities, place, heading))
    if turn is not None:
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
        return float(max(share, 0) if share > -ARRIVED / 10 else share + 2 * np.pi / abs(turns[move]))

    for first, run, last in product(turning, straight, turning):
        # A turn keeps its centre still. The run must carry the last turn's centre to where the goal has it.
        centres = 1j * velocities[[first, last]] / turns[[first, last]]
        apart, offset = place + heading * centres[1] - centres[0], (centres[1] - centres[0]) / velocities[run]
        if (square := abs(apart / velocities[run]) ** 2 - offset.imag**2) >= 0:
            for length in -offset.real + np.sqrt(square) * np.array([1, -1]):
                if length >= 0:
                    course = np.exp(1j * (np.angle(apart) - np.angle((offset + length) * velocities[run])))
                    yield [(first, amount(first, course)), (run, length), (last, amount(last, heading / course))]
