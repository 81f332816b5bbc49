"""Which way round to draw a map. The log does not say, but its labels and its observations often do."""

import re

import numpy as np

from symfactor.kinds.lattice.chart import Kind
from symfactor.report.coordinates import Coordinate
from symfactor.report.scene import Scene, spread

# Directions on the page, as across + i · down.
COMPASS = {"right": 1, "east": 1, "left": -1, "west": -1, "down": 1j, "south": 1j, "up": -1j, "north": -1j}
COMPASS |= {"e": 1, "w": -1, "s": 1j, "n": -1j}
PICTURED_STATES = 60


def orient(
    scene: Scene, coordinates: list[Coordinate], steps: np.ndarray, chosen: list[int]
) -> tuple[list[int], list[int]]:
    """The `chosen` coordinates, that across first, and a sign for each: 1 if it grows rightwards or downwards.

    `steps` (m, n, K) is what each action adds to each coordinate.
    """
    directions = _by_labels(scene, steps[..., chosen])
    if not directions.any():
        directions = _by_looks(scene, chosen, steps[..., chosen])
    if not directions.any():
        directions = np.array([{"x": 1, "y": 1j}.get(coordinates[index].part, 0) for index in chosen])
    if len(chosen) == 1:
        return chosen, [-1 if directions[0].real + directions[0].imag < 0 else 1]
    leans = np.abs(directions.real) - np.abs(directions.imag)
    across, down = (0, 1) if leans[0] >= leans[1] else (1, 0)
    signs = [-1 if part < 0 else 1 for part in (directions[across].real, directions[down].imag)]
    return [chosen[across], chosen[down]], signs


def _by_labels(scene: Scene, steps: np.ndarray) -> np.ndarray:
    """(k,) the direction of each coordinate, by the words in the labels of the actions that always move it alike."""
    words = [re.findall("[a-z]+", str(label).lower()) for label in scene.names]
    named = np.array([sum(COMPASS.get(word, 0) for word in some) for some in words], complex)
    return named @ (steps[:, 0] * (steps == steps[:, :1]).all(1))


def _by_looks(scene: Scene, chosen: list[int], steps: np.ndarray) -> np.ndarray:
    """(k,) the direction of each coordinate, by where a picture changes, or by the reading order of state numbers."""
    assert scene.chart
    chart, directions = scene.chart, np.zeros(steps.shape[2], complex)
    # A move round a dial's end goes far the wrong way.
    is_plain = (chart.coordinates[chart.moves][..., chosen] - chart.coordinates[:, chosen] == steps).all(2)
    actions, states = np.nonzero((chart.kinds == Kind.GROUP) & steps.any(2) & is_plain)
    some = spread(len(states), scene.affordable(PICTURED_STATES, 8) // 2)
    actions, states = actions[some], states[some]
    if not len(states):
        return directions
    before, after = (scene.decode(chart.latents[ends]) for ends in (states, chart.moves[actions, states]))
    shifts = steps[actions, states]
    if scene.painter.numbered:
        rates = np.linalg.lstsq(shifts, scene.painter.numbers(after) - scene.painter.numbers(before))[0]
        return np.sign(rates) * np.where(np.abs(rates) == np.abs(rates).min(), 1, 1j)
    if scene.painter.bars or before.ndim < 3:
        return directions
    # What moves is what differs from the usual picture.
    pictures = scene.painter.paint(np.concatenate([before, after])).astype(np.float32)
    masses = np.square(pictures - np.median(pictures, axis=0)).sum(3)
    down, across = np.indices(masses.shape[1:])
    centres = (masses * (across + 1j * down)).sum((1, 2)) / (masses.sum((1, 2)) + 1e-9)
    moved = centres[len(states) :] - centres[: len(states)]
    return np.linalg.lstsq(shifts.astype(complex), moved)[0]
