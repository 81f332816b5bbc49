"""The blocks that the player moves, the states that get a picture, and where those lie on the map."""

from typing import Any, NamedTuple

import numpy as np

from symfactor.algebra.orbits import Orbit
from symfactor.algebra.permutations import UNKNOWN, spanning_tree
from symfactor.kinds.hidden.dynamics import HiddenDynamics
from symfactor.kinds.lattice.chart import Kind
from symfactor.report.figures.canvas import GAP, POINTS_AN_INCH
from symfactor.report.figures.map import GROUND, draw_map
from symfactor.report.lattice import Lattice
from symfactor.report.orbits import exact_orbit
from symfactor.report.scene import ORBIT_BUDGET, Move, Scene, orbit_limit

WALK_BUDGET = 400_000
"""The numbers that the page may hold for a table's latents, moves and places."""
CELLS_IN_VIEW = 15
CUT_SHORT = 9
"""A digit beside those of `Kind`: the move ends at a stop."""
ARROWS = "→↘↓↙←↖↑↗"


class Block(NamedTuple):
    """Dimensions of the latent that move together. Row i of the orbit's table belongs to `moves[i]`.

    The points of a table are its `states` (n,), and it `is_cut` if the buttons reach more. Moves end at a terminal one.
    """

    dims: list[int]
    moves: list[Move]
    orbit: Orbit
    states: np.ndarray | None = None
    is_cut: bool = False

    @property
    def is_whole(self) -> bool:
        return self.orbit.closed if self.states is None else not self.is_cut


def blocks_of(scene: Scene, offered: list[int]) -> list[Block]:
    """A block a factor if each action keeps to its own, or else the whole latent as one."""
    dims, everything = [dim for block in scene.blocks for dim in block], list(range(len(scene.start)))
    if chart := scene.table:
        table = np.where(chart.is_terminal, UNKNOWN, chart.moves[offered])
        reached = spanning_tree(table, int(np.argmax(chart.visits * ~chart.is_terminal)))[0]
        numbers = 2 * len(offered) + len(everything) + chart.coordinates.shape[1] + 3
        states = reached[: max(2, WALK_BUDGET // numbers)]
        places = np.full(len(chart.latents) + 1, UNKNOWN)  # the last stands for UNKNOWN
        places[states] = np.arange(len(states))
        orbit = Orbit(chart.latents[states], places[table[:, states]])
        return [Block(everything, scene.moves(offered), orbit, states, len(states) < len(reached))]
    if len(dims) == len(set(dims)) and scene.keeps_to(scene.strays + scene.identities, []):
        return [Block(scene.blocks[k], scene.moves(members), scene.orbit(k)) for k, members in enumerate(scene.members)]
    moves = scene.moves(offered)
    matrices = np.stack([move.matrix for move in moves])
    return [Block(everything, moves, exact_orbit(matrices, scene.start, orbit_limit(matrices, ORBIT_BUDGET)))]


def pictured_states(blocks: list[Block], room: int) -> list[tuple[int, ...]]:
    """Each block's own orbit in up to half of the room, then the states fewest presses from the start."""
    start, neighbours = (0,) * len(blocks), [block.orbit.table.T.tolist() for block in blocks]
    steps = sorted((point, index) for index, own in enumerate(neighbours) for point in range(1, len(own)))
    alone = [(*start[:index], point, *start[index + 1 :]) for point, index in steps[: room // 2]]
    nearest, seen = [start], {start}
    for state in nearest:
        for index, point in enumerate(state if len(nearest) < room else ()):
            for target in neighbours[index][point]:
                if target >= 0 and (reached := (*state[:index], target, *state[index + 1 :])) not in seen:
                    seen.add(reached)
                    nearest.append(reached)
    return list(dict.fromkeys([start, *alone, *nearest]))[:room]


def outcomes(scene: Scene, block: Block, move: Move, targets: np.ndarray) -> dict[str, str]:
    """A digit a point for the move's `Kind` there, and one for its `Source`; and an arrow if it has one way."""
    tables, arrow = {}, ""
    if scene.table:
        tables = {name: getattr(scene.table, name)[move.position, block.states] for name in ("kinds", "sources")}
    elif np.isfinite(bounds := scene.bounds[:, block.dims]).any():
        free = block.orbit.points @ move.matrix[np.ix_(block.dims, block.dims)].T
        is_cut = ~np.isclose(free, free.clip(*bounds)).all(1)
        tables = {"kinds": is_cut * np.where(targets == np.arange(len(targets)), Kind.BLOCKED, CUT_SHORT)}
    if scene.has_map:
        ways = np.sign(scene.once(Lattice).shifts[move.position] @ scene.once(Lattice).basis)
        arrow = ARROWS[round(np.angle(ways[0]) / (np.pi / 4)) % 8] if ways[0] and (ways == ways[0]).all() else ""
    return {name: "".join(map(str, digits.tolist())) for name, digits in tables.items()} | {"arrow": arrow}


def whereabouts(scene: Scene, states: np.ndarray) -> dict[str, Any]:
    """The coordinates and the cells of the chart's `states` (n,), and where cells lie in the SVG of the map."""
    lattice, dynamics = scene.once(Lattice), scene.model.dynamics
    chart, shifts, extent = lattice.chart, lattice.shifts[:, states], lattice.high - lattice.low
    columns = [(found.name, found.values) for found in lattice.coordinates]
    columns += [("layer", chart.layers)] if np.ptp(chart.layers) else []
    first = GAP * (1 + 1j) - complex(*scene.once(draw_map).panels[0].bounds.min)
    lengths = {"first": first, "across": lattice.basis[0], "down": lattice.basis[1], "corner": first + lattice.low}
    view = complex(*np.minimum([extent.real, extent.imag], CELLS_IN_VIEW * lattice.cell))
    lengths |= {"extent": extent, "view": view}
    return {
        "names": [name for name, _ in columns],
        "coordinates": [values[states].tolist() for _, values in columns],
        "cells": lattice.cells[states].T.tolist(),
        # The agent faces the way of an action that its heading steers.
        "facings": shifts[(shifts != shifts[:, :1]).any((1, 2)).argmax()].T.tolist() if lattice.has_heading else None,
        "terminal": np.flatnonzero(chart.is_terminal[states]).tolist(),
        "views": dynamics.views[states].tolist() if isinstance(dynamics, HiddenDynamics) else None,
        "ground": GROUND,
        "radius": 0.3 * POINTS_AN_INCH * lattice.cell,
        **{name: [POINTS_AN_INCH * point.real, POINTS_AN_INCH * point.imag] for name, point in lengths.items()},
    }
