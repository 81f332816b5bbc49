"""The named worlds with exceptions or coupled actions, and random ones: with such a structure, and with none."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from symfactor.worlds.base import WorldOptions
from symfactor.worlds.components import Component, dihedral, quaternion, regular, symmetric
from symfactor.worlds.finite import FiniteWorld
from symfactor.worlds.mazes import HEXAGON, SQUARE, VIEWS, Maze, Obstacles, Piece, controls, king, line, maze, walker
from symfactor.worlds.variants import random_walk

LEAST_STATES, MOST_STATES = 20, 700
ROWS_A_PAIR = (6, 12, 25)
_STRUCTURELESS = ("table", "graph", "tree", "shuffled actions", "shuffled targets")
_FINITE: list[tuple[str, Callable[[str], Component]]] = [
    *((f"S{points}", partial(symmetric, points=points)) for points in (3, 4)),
    *((f"D{corners}", partial(dihedral, corners=corners)) for corners in (4, 5)),
    ("Q8", quaternion),
    ("S3", lambda name: regular(symmetric(name, 3))),
]
_NAMED = {
    "maze-and-dial": ([line("x", 11), line("y", 11), line("dial", 5, wraps=True)], Obstacles(solid=0.25), 40_000),
    "maze-large": ([line("x", 100), line("y", 100)], Obstacles(solid=0.3), 1_000_000),
    "king-torus": ([king([6, 5], wraps=True)], Obstacles(), 4000),
    "king-room": ([king([9, 7])], Obstacles(solid=0.2), 10_000),
    "hexagon-walker": ([walker(7, 6, HEXAGON)], Obstacles(solid=0.15), 30_000),
}


def named(options: WorldOptions) -> Maze:
    pieces, obstacles, rows = _NAMED[options.name]
    return maze(options.name, pieces, obstacles, options.count or rows, seed=options.seed)


def with_exceptions(options: WorldOptions) -> Maze:
    """Two or three axes, dials and small groups, with at least one kind of exception."""
    rng = np.random.default_rng([options.seed, 13])
    pieces = _drawn(lambda: [_piece(name, rng) for name in "abc"[: rng.integers(2, 4)]])
    pieces.sort(key=lambda piece: (piece.groups != ["Z"], piece.groups[0][0] != "C"))
    obstacles = _obstacles(pieces, rng)
    return _logged(options, pieces, Obstacles(refusals=2) if obstacles == Obstacles() else obstacles, rng)


def with_pillars(options: WorldOptions) -> Maze:
    """A torus with a few obstacles. A log that never runs into them fits a plain group."""
    rng = np.random.default_rng([options.seed, 16])
    pieces = [line(name, int(rng.integers(5, 15)), wraps=True) for name in "xy"]
    share = rng.uniform(0.03, 0.2)
    obstacles = (Obstacles(solid=share), Obstacles(thin=share), Obstacles(solid=share), Obstacles(holes=2))
    return _logged(options, pieces, obstacles[options.seed % len(obstacles)], rng)


def with_coupled_actions(options: WorldOptions) -> Maze:
    """King moves, controls that are set at once, or an agent that turns; half with exceptions, some beside a dial."""
    rng = np.random.default_rng([options.seed, 14])

    def pieces() -> list[Piece]:
        sizes, kind = rng.integers(4, 10, 3).tolist(), rng.integers(5)
        if kind == 0:
            count = rng.integers(2, 4)
            return [controls(sizes[:count], (rng.random(count) < 0.6).tolist())]
        walkers = [walker(sizes[0], sizes[1], directions) for directions in (SQUARE, HEXAGON)]
        coupled = [king(sizes[:2], wraps=True), king(sizes[:2]), *walkers]
        return [coupled[kind - 1], *[line("dial", sizes[2] // 2 + 1, wraps=True)] * (rng.random() < 0.3)]

    drawn = _drawn(pieces)
    return _logged(options, drawn, _obstacles(drawn, rng) if rng.random() < 0.5 else Obstacles(), rng)


def without_structure(options: WorldOptions) -> FiniteWorld:
    """A random table, a random graph with two-way links and walls, a tree, or a maze whose log was shuffled."""
    rng, kind = np.random.default_rng([options.seed, 15]), _STRUCTURELESS[options.seed % len(_STRUCTURELESS)]
    flaw = "no structure"
    if kind.startswith("shuffled"):
        sound, column = with_exceptions(options), kind.removeprefix("shuffled ")
        log = replace(sound.edges, **{column: getattr(sound.edges, column)[rng.permutation(len(sound.edges))]})
        return FiniteWorld(options.name, sound.labels, sound.factors, sound.table, sound.frames, log, flaw=flaw)
    size, count = int(np.exp(rng.uniform(np.log(12), np.log(400)))), int(rng.integers(2, 4))
    table = rng.integers(size, size=(size, 2 * count)) if kind == "table" else _two_way(size, count, kind, rng)
    numbers = np.arange(size)[:, None]
    world = FiniteWorld(options.name, [*range(2 * count)], numbers, table, numbers, flaw=flaw)
    return random_walk(world, options.count or 20 * table.size, options.seed) if rng.random() < 0.5 else world


def _two_way(size: int, count: int, kind: str, rng: np.random.Generator) -> np.ndarray:
    """(size, 2 count) in which the actions come in pairs that undo each other, and some are blocked."""
    table = np.tile(np.arange(size)[:, None], 2 * count)
    if kind == "tree":
        for state in range(1, size):
            parent, action = rng.choice(np.argwhere(table[:state] == np.arange(state)[:, None]))
            table[parent, action], table[state, action ^ 1] = state, parent
        return table
    for action in range(0, 2 * count, 2):
        sources = rng.permutation(size)[: int(size * rng.uniform(0.6, 0.95))]
        table[sources, action] = rng.permutation(size)[: len(sources)]
        table[table[sources, action], action + 1] = sources
    return table


def _drawn(draw: Callable[[], list[Piece]]) -> list[Piece]:
    while True:
        pieces = draw()
        if LEAST_STATES <= math.prod(len(piece.coordinates) for piece in pieces) <= MOST_STATES:
            return pieces


def _piece(name: str, rng: np.random.Generator) -> Piece:
    kind, size = rng.random(), int(rng.integers(3, 13))
    if kind < 0.45:
        return line(name, size, (1, -1, 2) if size > 5 and rng.random() < 0.15 else (1, -1))
    if kind < 0.8:
        return line(name, size, (1,) if rng.random() < 0.25 else (1, -1), wraps=True)
    group, build = _FINITE[rng.integers(len(_FINITE))]
    return Piece([group], np.arange(build(name).size)[:, None], build(name).moves)


def _obstacles(pieces: list[Piece], rng: np.random.Generator) -> Obstacles:
    """Walls and portals need a plane of some size, on which every move can be undone."""
    groups = [group for piece in pieces for group in piece.groups][:2]
    sizes = np.concatenate([piece.coordinates.max(0) + 1 for piece in pieces])[:2]
    has_ways_back = all(len(piece.moves) > 1 for piece in pieces[:2])
    is_plane = all(group[0] in "ZC" for group in groups) and sizes.min() > 3 and has_ways_back
    has_holes, has_refusals, has_jumps, has_portals, has_slips, has_other, _ = rng.random(7) < 0.3
    walls = ("none", "solid", "thin")[rng.integers(3) * is_plane]
    return Obstacles(
        solid=rng.uniform(0.05, 0.3) * (walls == "solid"),
        thin=rng.uniform(0.05, 0.3) * (walls == "thin"),
        holes=int(rng.integers(1, 3) * has_holes * is_plane),
        refusals=int(rng.integers(1, 6) * has_refusals),
        jumps=int(rng.integers(1, 4) * has_jumps),
        portals=int(has_portals * is_plane),
        slips=rng.uniform(0.02, 0.25) * has_slips,
        other=str(rng.choice(["reset", "shuffle"])) * bool(has_other),
    )


def _logged(options: WorldOptions, pieces: list[Piece], obstacles: Obstacles, rng: np.random.Generator) -> Maze:
    pairs = math.prod(len(piece.coordinates) for piece in pieces) * sum(len(piece.moves) for piece in pieces)
    rows = options.count or max(2000, int(rng.choice(ROWS_A_PAIR)) * pairs)
    return maze(options.name, pieces, obstacles, rows, str(rng.choice(VIEWS)), options.seed)
