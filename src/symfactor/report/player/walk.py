"""The part of a chart that the player holds, so that it can walk the map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symfactor.algebra.orbits import Orbit
from symfactor.algebra.permutations import UNKNOWN, spanning_tree
from symfactor.kinds.hidden.dynamics import HiddenDynamics
from symfactor.kinds.lattice.chart import Chart
from symfactor.report.coordinates import coordinates_of
from symfactor.report.figures.canvas import POINTS_AN_INCH
from symfactor.report.figures.map import GROUND
from symfactor.report.lattice import Lattice, lattice_of
from symfactor.report.plane import CORNER, plane_of
from symfactor.report.scene import Scene

WALK_BUDGET = 400_000
"""The numbers that the page may hold for the states' latents, moves and places."""
CELLS_IN_VIEW = 15
ARROWS = "→↘↓↙←↖↑↗"


@dataclass(frozen=True)
class Walk:
    """The chart's `states` (n,) nearest the start. Their `orbit` ends at terminal states."""

    chart: Chart
    states: np.ndarray
    orbit: Orbit
    is_whole: bool


def walk_of(chart: Chart, actions: list[int]) -> Walk:
    moves = np.where(chart.is_terminal, UNKNOWN, chart.moves[actions])
    reached = spanning_tree(moves, int(np.argmax(chart.visits * ~chart.is_terminal)))[0]
    numbers = 2 * len(actions) + chart.latents.shape[1] + chart.coordinates.shape[1] + 3
    states = np.asarray(reached[: max(2, WALK_BUDGET // numbers)])
    places = np.full(len(chart.latents) + 1, UNKNOWN)  # the last stands for UNKNOWN
    places[states] = np.arange(len(states))
    orbit = Orbit(chart.latents[states], places[moves[:, states]])
    return Walk(chart, states, orbit, len(states) == len(reached))


def outcomes(scene: Scene, walk: Walk, action: int) -> dict[str, str]:
    """A digit a state for the action's `Kind` there, and one for its `Source`; and its arrow on the map."""
    tables = {"kinds": walk.chart.kinds, "sources": walk.chart.sources}
    digits = {name: "".join(map(str, table[action, walk.states].tolist())) for name, table in tables.items()}
    has_map = scene.chart and scene.structure.factors
    return digits | {"arrow": _arrow(scene.once(lattice_of), action) if has_map else ""}


def _arrow(lattice: Lattice, action: int) -> str:
    """Empty unless the action always goes one way."""
    shifts = lattice.shifts[action]
    if not shifts[0].any() or (shifts != shifts[0]).any():
        return ""
    across, down = shifts[0]
    return ARROWS[round(np.arctan2(down, across + lattice.slant * down) / (np.pi / 4)) % 8]


def whereabouts(scene: Scene, walk: Walk) -> dict[str, Any]:
    """Each state's coordinates and cell, and where cells lie in the SVG of the map."""
    chart, states, plane = walk.chart, walk.states, plane_of(scene.once(lattice_of))
    names, columns = [found.name for found in coordinates_of(scene.structure)], [*chart.coordinates[states].T]
    if np.ptp(chart.layers):
        names, columns = [*names, "layer"], [*columns, chart.layers[states]]
    view = complex(*np.minimum([plane.extent.real, plane.extent.imag], CELLS_IN_VIEW * plane.cell))
    lengths = {"first": plane.first, "across": plane.across, "down": plane.down, "corner": CORNER}
    lengths |= {"extent": plane.extent, "view": view}
    return {
        "names": names,
        "coordinates": [column.tolist() for column in columns],
        "cells": plane.lattice.cells[states].T.tolist(),
        "facings": _facings(plane.lattice.shifts[:, states]) if plane.lattice.has_heading else None,
        "terminal": np.flatnonzero(chart.is_terminal[states]).tolist(),
        "views": dynamics.views[states].tolist()
        if isinstance(dynamics := scene.model.dynamics, HiddenDynamics)
        else None,
        "ground": GROUND,
        "radius": 0.3 * POINTS_AN_INCH * plane.cell,
        **{name: [POINTS_AN_INCH * point.real, POINTS_AN_INCH * point.imag] for name, point in lengths.items()},
    }


def _facings(shifts: np.ndarray) -> list[list[int]]:
    """(2, n) the way that the agent faces: the shift (m, n, 2) of an action that its heading steers."""
    is_steered = (shifts != shifts[:, :1]).any((1, 2))
    return shifts[is_steered.argmax()].T.tolist()
