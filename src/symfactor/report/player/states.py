"""The blocks that the player moves, and the states that get a picture."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from symfactor.algebra.orbits import Orbit
from symfactor.report.orbits import exact_orbit
from symfactor.report.scene import ORBIT_BUDGET, Move, Scene, orbit_limit

State = tuple[int, ...]


@dataclass(frozen=True)
class Block:
    """Dimensions of the latent that move together. Row i of the orbit's table belongs to `moves[i]`."""

    dims: list[int]
    moves: list[Move]
    orbit: Orbit


def blocks_of(scene: Scene, offered: list[int]) -> list[Block]:
    """A block a factor if each action keeps to its own, or else the whole latent as one."""
    dims = [dim for block in scene.blocks for dim in block]
    if len(dims) == len(set(dims)) and scene.keeps_to(scene.strays + scene.identities, []):
        moves = [scene.moves(members) for members in scene.members]
        return [Block(scene.blocks[index], some, scene.orbit(index)) for index, some in enumerate(moves)]
    every = scene.moves(offered)
    matrices = np.stack([move.matrix for move in every])
    orbit = exact_orbit(matrices, scene.start, orbit_limit(matrices, ORBIT_BUDGET))
    return [Block(list(range(len(scene.start))), every, orbit)]


def pictured_states(blocks: list[Block], room: int) -> list[State]:
    """Each block's own orbit in up to half of the room, then the states fewest presses from the start."""
    start = (0,) * len(blocks)
    sizes = [len(block.orbit.points) for block in blocks]
    alone = (
        (*start[:index], point, *start[index + 1 :])
        for point in range(1, max(sizes, default=0))
        for index, size in enumerate(sizes)
        if point < size
    )
    states = dict.fromkeys([start, *islice(alone, room // 2)])
    for state in _nearest_first(blocks, start):
        if len(states) >= min(room, math.prod(sizes)):
            break
        states[state] = None
    return list(states)


def _nearest_first(blocks: list[Block], start: State) -> Iterator[State]:
    neighbours = [block.orbit.table.T.tolist() for block in blocks]
    queue, seen = [start], {start}
    for state in queue:
        for index, point in enumerate(state):
            for target in neighbours[index][point]:
                if target >= 0 and (reached := (*state[:index], target, *state[index + 1 :])) not in seen:
                    seen.add(reached)
                    queue.append(reached)
                    yield reached
