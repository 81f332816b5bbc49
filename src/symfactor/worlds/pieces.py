"""Factors with coordinates, which may have ends: what worlds with exceptions and coupled actions are made of."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from symfactor.worlds.components import Component

OFF = -1
SQUARE = [(1, 0), (0, 1), (-1, 0), (0, -1)]
HEXAGON = [(1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)]


@dataclass(frozen=True)
class Piece:
    """n points with `coordinates` (n, r), each of the group named in `groups`. A move (n,) may lead OFF them."""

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


def permuted(group: str, component: Component) -> Piece:
    return Piece([group], np.arange(component.size)[:, None], component.moves)


def _numbers(points: np.ndarray, sizes: Sequence[int], wraps: Sequence[bool]) -> np.ndarray:
    is_on = (((points >= 0) & (points < sizes)) | np.array(wraps)).all(1)
    return np.where(is_on, np.ravel_multi_index(tuple(points.T), tuple(sizes), mode="wrap"), OFF)
