"""Exact blocks for a factor with coordinates: a circle for a dial, and a position beside a constant for an axis."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from symfactor.algebra.lattice import Grid, wrap
from symfactor.algebra.representation import Representation
from symfactor.structure import Factor, Label, Part

AXES = "xyz"


def grid_representation(grid: Grid) -> tuple[Representation, list[int]]:
    """Also each coordinate's number of dimensions. A heading moves alone, and drives the axes."""
    points, blocks = [], []
    for column, size in enumerate(grid.sizes.tolist()):
        values, steps = grid.points[:, column], grid.steps[:, 0, column]
        if size:
            harmonics = _harmonics(grid) if grid.has_heading and column == len(grid.sizes) - 1 else [1]
            points.append(dial_points(values, size, harmonics))
            blocks.append(
                [block_diag(*(dial_turn(step * k, size, 2 * k == size) for k in harmonics)) for step in steps]
            )
        else:
            points.append(np.column_stack([values - np.ptp(values) / 2, np.ones(len(values))]) / (values.std() or 1))
            blocks.append([np.array([[1.0, step], [0, 1]]) for step in grid.steps[:, :, column].mean(1)])
    matrices = np.array([block_diag(*own) for own in zip(*blocks, strict=True)])
    if grid.has_heading:
        waves = dial_points(np.arange(grid.sizes[-1]), grid.sizes[-1], _harmonics(grid))
        for axis, own in enumerate(points[:-1]):
            drive = np.linalg.lstsq(waves, grid.steps[:, :, axis].T)[0].T.round(15)
            matrices[:, 2 * axis, -waves.shape[1] :] = drive * own[0, 1]
    return Representation(matrices, np.hstack(points)), [own.shape[1] for own in points]


def grid_parts(grid: Grid, dims: list[int], widths: Sequence[int]) -> list[Part]:
    """The coordinates as the structure lists them, in a factor's `dims`."""
    parts, axes = [], int((grid.sizes == 0).sum())
    for column, own in enumerate(np.split(dims, np.cumsum(widths)[:-1])):
        size, steps = int(grid.sizes[column]), grid.steps[..., column].T
        if grid.has_heading and column == len(widths) - 1:
            name = "heading"
        else:
            name = f"dial {column - axes + 1}" if size else AXES[column] if axes <= len(AXES) else f"axis {column + 1}"
        states = size or int(grid.points[:, column].max()) + 1
        by_heading = steps.tolist() if np.ptp(steps, axis=0).any() else []
        parts.append(Part(name, _name(size), own.tolist(), states, steps[0].tolist(), by_heading))
    return parts if len(parts) > 1 and not grid.is_tied else []


def describe_infinite(grid: Grid, actions: list[Label], dims: list[int]) -> Factor:
    """A factor with an axis."""
    names = [_name(size) for size in grid.sizes.tolist()]
    group = "x".join(names[:-1]) + (":" if grid.has_heading else "x") * (len(names) > 1) + names[-1]
    states = len(grid.points) if len(names) > 1 else int(grid.points.max()) + 1
    undone = [np.flatnonzero(~wrap(steps + grid.steps, grid.sizes).any((1, 2)))[:1] for steps in grid.steps]
    return Factor(actions, dims, group, None, states, inverses=[[actions[a] for a in word] for word in undone])


def _name(size: int) -> str:
    return f"C{size}" if size else "Z"


def _harmonics(grid: Grid) -> list[int]:
    """The heading's waves of which the steps are sums. The first is enough on four or six headings."""
    is_used = np.abs(np.fft.rfft(grid.steps, axis=1)).max((0, 2)) > 1e-9
    return sorted({1, *np.flatnonzero(is_used).tolist()} - {0})


def dial_points(values: np.ndarray, size: int, harmonics: Sequence[int]) -> np.ndarray:
    """(n, k) the waves at these positions (n,) of a dial."""
    return np.hstack([dial_turn(values * k, size, 2 * k == size)[:, 0].T for k in harmonics])


def dial_turn(steps: np.ndarray, size: int, is_real: bool) -> np.ndarray:
    """(2, 2, …), or (1, 1, …) for a half turn."""
    cos, sin = (wave(2 * np.pi * (steps % size) / size) for wave in (np.cos, np.sin))
    return np.array([[cos]] if is_real else [[cos, -sin], [sin, cos]])
