"""Products of axes, dials and small groups, with walls, jumps, slips and other actions, logged by a random policy."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from symfactor.structure import Label
from symfactor.worlds.components import Component
from symfactor.worlds.finite import Edges, FiniteWorld, product_table
from symfactor.worlds.oracle import distances, orbits
from symfactor.worlds.synthetic import sensor_for

SQUARE = [(1, 0), (0, 1), (-1, 0), (0, -1)]
HEXAGON = [(1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)]
EPISODE = 400
VIEWS = ("coordinates", "number", "shuffled number", "sensor")


@dataclass(frozen=True)
class Piece:
    """n points with `coordinates` (n, r), each of the group named in `groups`. A move (n,) stops at an end."""

    groups: list[str]
    coordinates: np.ndarray
    moves: dict[str, np.ndarray]


def board(sizes: Sequence[int], wraps: Sequence[bool], steps: Mapping[str, Sequence[int]]) -> Piece:
    """Axes, and dials where it `wraps`, moved by the `steps` of each label."""
    points = np.indices(tuple(sizes)).reshape(len(sizes), -1).T
    moves = {label: _numbers(points + step, sizes, wraps) for label, step in steps.items()}
    return Piece([f"C{size}" if closes else "Z" for size, closes in zip(sizes, wraps, strict=True)], points, moves)


def line(name: str, size: int, shifts: Sequence[int] = (1, -1), *, wraps: bool = False) -> Piece:
    return board([size], [wraps], {f"{name}{shift:+d}": [shift] for shift in shifts})


def king(sizes: Sequence[int], *, wraps: bool = False) -> Piece:
    """A step to every neighbour, the diagonal ones too."""
    steps = [step for step in itertools.product((-1, 0, 1), repeat=len(sizes)) if any(step)]
    return board(sizes, [wraps] * len(sizes), {"k" + "".join("-0+"[s + 1] for s in step): step for step in steps})


def controls(sizes: Sequence[int], wraps: Sequence[bool]) -> Piece:
    """A control a coordinate, all set at once, as in a MultiDiscrete space: 0 is back, 1 still and 2 on."""
    rows = itertools.product(range(3), repeat=len(sizes))
    return board(sizes, wraps, {",".join(map(str, row)): [setting - 1 for setting in row] for row in rows})


def walker(width: int, height: int, directions: Sequence[tuple[int, int]] = SQUARE) -> Piece:
    """An agent that turns left and right through the `directions`, and goes forward."""
    sizes, wraps = (width, height, len(directions)), (False, False, True)
    turning = board(sizes, wraps, {"left": (0, 0, -1), "right": (0, 0, 1)})
    ahead = turning.coordinates + np.pad(directions, ((0, 0), (0, 1)))[turning.coordinates[:, 2]]
    return Piece(turning.groups, turning.coordinates, turning.moves | {"forward": _numbers(ahead, sizes, wraps)})


def _numbers(points: np.ndarray, sizes: Sequence[int], wraps: Sequence[bool]) -> np.ndarray:
    """The move (n,) that takes a board's points to these (n, r). One that would leave the board stays."""
    is_on = (((points >= 0) & (points < sizes)) | np.array(wraps)).all(1)
    return np.where(is_on, np.ravel_multi_index(tuple(points.T), tuple(sizes), mode="wrap"), np.arange(len(points)))


@dataclass(frozen=True, eq=False, repr=False)
class Maze(FiniteWorld):
    """Its `factors` are the true coordinates, of the `groups`. Its `table` gives each action's own move.

    `partition` holds each piece's labels. Any other label is an other action.
    """

    groups: list[str] = field(default_factory=list)
    partition: list[list[Label]] = field(default_factory=list)


@dataclass(frozen=True)
class Obstacles:
    """What departs from the group. Walls and holes stand in the plane of the first two coordinates.

    Attributes:
        solid, thin: the shares of its cells that are walls, and of the ways between cells that have one.
        holes: cells that end an episode.
        refusals, jumps: single pairs of a state and an action.
        portals: moves from a cell to a far one, whatever the other coordinates.
        slips: the chance that a random action takes the place of the one logged.
        other: an action that belongs to no group: "reset", or "shuffle", which moves a few states.
    """

    solid: float = 0.0
    thin: float = 0.0
    holes: int = 0
    refusals: int = 0
    jumps: int = 0
    portals: int = 0
    slips: float = 0.0
    other: str = ""


def maze(
    name: str, pieces: Sequence[Piece], obstacles: Obstacles, rows: int, view: str = "coordinates", seed: int = 0
) -> Maze:
    """The world, with a log of so many `rows`, seen as one of the VIEWS."""
    rng = np.random.default_rng([seed, 11])
    labels = [label for piece in pieces for label in piece.moves]
    moves = [(axis, move) for axis, piece in enumerate(pieces) for move in piece.moves.values()]
    points, free = product_table([len(piece.coordinates) for piece in pieces], moves)
    factors = np.hstack([piece.coordinates[own] for piece, own in zip(pieces, points.T, strict=True)])
    states = np.arange(len(factors))
    cells = np.unique(factors[:, :2], axis=0, return_inverse=True)[1].ravel()
    table, start = _walled(free, cells, obstacles, rng)
    reached = np.flatnonzero(np.isfinite(distances(table, np.array([start]))[0]))
    _add_faults(table, cells, reached, obstacles, rng)
    if obstacles.other:
        other = np.full(len(states), start) if obstacles.other == "reset" else states.copy()
        some = rng.choice(reached, 1 + len(reached) // 20)
        other[some] = other[rng.choice(reached, len(some))]
        table, labels = np.column_stack([table, other]), [*labels, obstacles.other]
    is_hole = np.isin(cells, rng.choice(cells[reached], obstacles.holes)) & (cells != cells[start])
    table[is_hole] = states[is_hole, None]
    groups, is_exact = [group for piece in pieces for group in piece.groups], np.array_equal(free, table)
    table = table[:, np.argsort(labels)]
    edges = _walks(table, reached[~is_hole[reached]], is_hole, obstacles.slips, rows, rng)
    flaw = None if is_exact and "Z" not in groups and not obstacles.slips else "exceptions"
    partition: list[list[Label]] = [[*piece.moves] for piece in pieces]
    frames = _frames(factors, groups, view, seed)
    return Maze(name, sorted(labels), factors, table, frames, edges, flaw=flaw, groups=groups, partition=partition)


def _walled(
    table: np.ndarray, cells: np.ndarray, obstacles: Obstacles, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """The table (S, m) with walls among the states' cells (S,), and a state of the largest room."""
    count, here, there = cells.max() + 1, cells[:, None], cells[table]
    is_solid = rng.random(count) < obstacles.solid
    way = np.unique(np.minimum(here, there) * count + np.maximum(here, there), return_inverse=True)[1]
    is_shut = (rng.random(way.max() + 1) < obstacles.thin)[way.reshape(table.shape)] & (here != there)
    table = np.where(is_shut | is_solid[here] | is_solid[there], np.arange(len(table))[:, None], table)
    rooms = orbits(table)
    return table, int(rng.choice(np.flatnonzero(rooms == np.bincount(rooms).argmax())))


def _add_faults(
    table: np.ndarray, cells: np.ndarray, reached: np.ndarray, obstacles: Obstacles, rng: np.random.Generator
) -> None:
    actions = table.shape[1]
    for state in rng.choice(reached, obstacles.refusals):
        table[state, rng.integers(actions)] = state
    for state in rng.choice(reached, obstacles.jumps):
        table[state, rng.integers(actions)] = rng.choice(reached)
    moving = np.flatnonzero((cells[table] != cells[:, None]).any(0))
    for entrance, exit_ in rng.choice(cells[reached], (obstacles.portals, 2)):
        table[cells == entrance, rng.choice(moving)] = np.flatnonzero(cells == exit_)


def _walks(
    table: np.ndarray, starts: np.ndarray, is_hole: np.ndarray, slips: float, rows: int, rng: np.random.Generator
) -> Edges:
    """Episodes of random actions from random `starts`."""
    logged = rng.integers(table.shape[1], size=rows)
    applied = np.where(rng.random(rows) < slips, rng.integers(table.shape[1], size=rows), logged)
    moves, ends, sources, state = table.tolist(), is_hole.tolist(), [], 0
    for row, (action, start) in enumerate(zip(applied.tolist(), rng.choice(starts, rows).tolist(), strict=True)):
        sources.append(start if row % EPISODE == 0 or ends[state] else state)
        state = moves[sources[-1]][action]
    return Edges(np.array(sources), logged, table[sources, applied])


def _frames(factors: np.ndarray, groups: list[str], view: str, seed: int) -> np.ndarray:
    """(S, …) each state's observation."""
    if view == "sensor":
        axes = zip(factors.max(0) + 1, groups, strict=True)
        turns = [np.arange(count) * np.pi / count * (1 if group == "Z" else 2) for count, group in axes]
        return sensor_for([Component({}, np.column_stack([np.cos(t), np.sin(t)])) for t in turns], seed)(factors)
    numbers = np.arange(len(factors))[:, None]
    return {"coordinates": factors, "number": numbers}.get(view, np.random.default_rng([seed, 12]).permutation(numbers))
