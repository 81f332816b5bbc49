"""Which way each coordinate of a map runs. The moves do not say, but the labels and the observations often do.

A direction is across + i · down, and 0 where nothing shows it.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symfactor.algebra.lattice import Grid, shortest, wrap
from symfactor.algebra.product import Product
from symfactor.core.statistics import affordable, evenly
from symfactor.data.fields import Field
from symfactor.data.frames import FrameGraph
from symfactor.data.images import image_layout

COMPASS = {"right": 1, "east": 1, "left": -1, "west": -1, "down": 1j, "south": 1j, "up": -1j, "north": -1j}
COMPASS |= {"e": 1, "w": -1, "s": 1j, "n": -1j}


def upright(product: Product, log: FrameGraph, states: np.ndarray) -> Product:
    """With the x and y of each factor of two axes as the log has them. `states` (F,) are those of its frames."""
    factors, names = list(product.factors), log.action_names or log.labels
    columns = [str(name).casefold() for name in log.column_names or []]
    own = np.flatnonzero(product.orbits == np.bincount(product.orbits).argmax())
    own = own[evenly(len(own), affordable(log.shape, 8, 200))]
    for index, factor in enumerate(factors):
        if not (grid := factor.grid) or np.count_nonzero(grid.sizes == 0) != 2:
            continue
        frames = log.frames(np.unique(states, return_index=True)[1][own]).astype(np.float32)
        shifts = np.diff(grid.points[product.coordinates[own, index], :2], axis=0)
        if {"x", "y"} <= {*columns}:
            places = frames[:, [columns.index("x"), columns.index("y")]] @ [1, 1j]
            directions = shown = np.linalg.lstsq(shifts, np.diff(places))[0]
        else:
            shown = shown_directions(frames[:-1], frames[1:], shifts, log.fields, has_heading=grid.has_heading)
            turns = shortest(grid.steps[:, 0], grid.sizes)[:, -1] * grid.has_heading
            directions = directions_of([names[a] for a in factor.actions], grid.steps[..., :2], turns, shown)
        order, signs = across_and_down(directions)
        basis = np.eye(len(grid.sizes), dtype=np.int64)
        # Without a picture, each axis goes on rising with the column that follows it.
        basis[:, :2] = basis[:, order] * (signs if shown.any() else 1)
        points = grid.points @ basis
        points[:, :2] -= points[:, :2].min(0)
        grid = replace(grid, points=points, steps=grid.steps @ basis)
        factors[index] = replace(factor, grid=_clockwise(grid) if grid.has_heading and shown.any() else grid)
    return replace(product, factors=factors)


def _clockwise(grid: Grid) -> Grid:
    """With the headings counted from that of x towards that of y, as the rules and MiniGrid count them."""
    facings, sense = _facings(grid.steps[..., :2], np.array([1, 1j]))
    first, sign, count = int(facings.real.argmax()), -1 if sense < 0 else 1, len(facings)
    points, steps = grid.points.copy(), grid.steps[:, (first + sign * np.arange(count)) % count]
    points[:, -1], steps[..., -1] = sign * (points[:, -1] - first), sign * steps[..., -1] % count
    return replace(grid, points=wrap(points, grid.sizes), steps=steps)


def _facings(steps: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, float]:
    """(H,) where the first steered action of the `steps` (m, H, k) goes, and a number above 0 if that is clockwise."""
    facings = steps[(steps != steps[:, :1]).any((1, 2)).argmax()] @ directions
    return facings, float((facings[1:] * facings[:-1].conj()).imag.sum())


def directions_of(names: Sequence[object], steps: np.ndarray, turns: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """(k,) by the actions' `names`, or else as `shown` (k,), but mirrored if a right turn would turn left.

    Each of m actions adds its `turns` (m,) to the heading, and its `steps` (m, H, k) at each of H headings.
    """
    words = [re.findall("[a-z]+", str(name).lower()) for name in names]
    named = np.array([sum(COMPASS.get(word, 0) for word in some) for some in words], complex)
    if (directions := (named * (steps == steps[:, :1]).all((1, 2))) @ steps[:, 0]).any():
        return directions
    return 1j * shown.conj() if _facings(steps, shown)[1] * (named.real @ turns) < 0 else shown


def shown_directions(
    before: np.ndarray, after: np.ndarray, shifts: np.ndarray, fields: Sequence[Field], *, has_heading: bool
) -> np.ndarray:
    """(k,) by how the agent moves in a picture or a grid, between frames (n, …) that lie `shifts` (n, k) apart."""
    frames = np.concatenate([before, after]).astype(np.float32)
    if frames.ndim == 2 and fields:
        widths = [field.width for field in fields]
        widest = int(np.argmax(widths))
        frames, shape = np.split(frames, np.cumsum(widths), axis=1)[widest], fields[widest].shape
        frames = frames.reshape(len(frames), *shape) if frames.shape[1] == math.prod(shape) else frames
    if frames.ndim < 3 or not len(shifts):
        return np.zeros(shifts.shape[1], complex)
    frames = frames.reshape(len(frames), *image_layout(frames.shape[1:]))
    # The agent is what differs most from the usual picture. What differs less, as its field of view, moves otherwise.
    masses = np.square(frames - np.median(frames, axis=0)).sum((1, 4))
    is_agent = masses >= masses.max((1, 2), keepdims=True) / 2
    down, across = np.indices(masses.shape[1:])
    centres = (is_agent * (across + 1j * down)).sum((1, 2)) / is_agent.sum((1, 2)).clip(1)
    directions = np.linalg.lstsq(shifts, centres[len(shifts) :] - centres[: len(shifts)])[0]
    # A grid of one value a cell is usually indexed by x and then y where there is a heading, as the rules assume too.
    return 1j * directions.conj() if has_heading and np.abs(directions).max() < 1.5 else directions


def across_and_down(directions: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Of two coordinates, that across and that down, and a sign for each: 1 if it grows rightwards or downwards."""
    leans = np.abs(directions.real) - np.abs(directions.imag)
    across, down = (0, 1) if leans[0] >= leans[1] else (1, 0)
    return [across, down], np.where([directions[across].real < 0, directions[down].imag < 0], -1, 1)
