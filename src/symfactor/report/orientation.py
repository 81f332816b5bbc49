"""Which way round to draw a map."""

import numpy as np

from symfactor.kinds.lattice.bearings import across_and_down, directions_of, shown_directions
from symfactor.kinds.lattice.chart import Kind
from symfactor.report.coordinates import Coordinate
from symfactor.report.scene import Scene, spread
from symfactor.report.symbols import SymbolPainter

PICTURED_STATES = 60


def orient(
    scene: Scene, coordinates: list[Coordinate], steps: np.ndarray, chosen: list[int]
) -> tuple[list[int], list[int]]:
    """The `chosen` coordinates, that across first, and a sign for each: 1 if it grows rightwards or downwards.

    `steps` (m, n, K) is what each action adds to each coordinate.
    """
    assert scene.chart
    heading = [index for index, found in enumerate(coordinates) if found.is_heading][:1]
    states = np.unique(scene.chart.coordinates[:, heading].sum(1), return_index=True)[1]
    shown = _by_looks(scene, chosen, steps[..., chosen], has_heading=bool(heading))
    if is_named := not shown.any():
        compass = {"x": 1, "y": 1j}
        names = [(coordinates[index].name.casefold(), coordinates[index].part) for index in chosen]
        shown = np.array([compass.get(name, compass.get(part, 0)) for name, part in names], complex)
    directions = directions_of(scene.names, steps[:, states][..., chosen], steps[:, 0, heading].sum(1), shown)
    if is_named and heading and np.array_equal(directions, 1j * shown.conj()):
        # A world whose y grows upwards is mirrored in the other line, which keeps x across.
        directions = shown.conj()
    if len(chosen) == 1:
        return chosen, [-1 if directions[0].real + directions[0].imag < 0 else 1]
    order, signs = across_and_down(directions)
    return [chosen[side] for side in order], signs.tolist()


def _by_looks(scene: Scene, chosen: list[int], steps: np.ndarray, *, has_heading: bool) -> np.ndarray:
    """(k,) the direction of each coordinate, by where a picture changes, or by the reading order of state numbers."""
    assert scene.chart
    chart = scene.chart
    # A move round a dial's end goes far the wrong way.
    is_plain = (chart.coordinates[chart.moves][..., chosen] - chart.coordinates[:, chosen] == steps).all(2)
    actions, states = np.nonzero((chart.kinds == Kind.GROUP) & steps.any(2) & is_plain)
    some = spread(len(states), scene.affordable(PICTURED_STATES, 8) // 2)
    actions, states = actions[some], states[some]
    if not len(states):
        return np.zeros(len(chosen), complex)
    before, after = (scene.decode(chart.latents[ends]) for ends in (states, chart.moves[actions, states]))
    shifts = steps[actions, states]
    if scene.painter.numbered:
        rates = np.linalg.lstsq(shifts, scene.painter.numbers(after) - scene.painter.numbers(before))[0]
        return np.sign(rates) * np.where(np.abs(rates) == np.abs(rates).min(), 1, 1j)
    if isinstance(scene.painter, SymbolPainter):
        before, after = scene.painter.paint(before), scene.painter.paint(after)
    return shown_directions(before, after, shifts, scene.model.forms.fields, has_heading=has_heading)
