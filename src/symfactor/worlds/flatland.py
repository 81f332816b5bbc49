"""Flatland: a coloured disc on a 5×5 wrapping grid, in 64×64 pictures."""

from functools import partial

import numpy as np

from symfactor.worlds.base import WorldOptions
from symfactor.worlds.components import Component, arrangements, permutations, regular
from symfactor.worlds.finite import FiniteWorld, product_world

_SIDE, _RADIUS, _CELLS = 64, 8.5, 5
_CENTRES = np.rint(np.linspace(8, _SIDE - 9, _CELLS))
_BLACK = np.zeros((1, 3), np.uint8)
_BACKGROUNDS = np.array([[0, 0, 0], [90, 90, 90], [110, 70, 20]], np.uint8)
_PRIMARIES = 255 * np.eye(3, dtype=np.uint8)


def flatland_cyclic(options: WorldOptions) -> FiniteWorld:
    """C5 × C5 × C3: the disc is red, green or blue."""
    components = [*_grid(), _cycle("next-colour", "previous-colour", 3)]
    return product_world("flatland-cyclic", components, partial(_draw, _PRIMARIES, _BLACK))


def flatland_permutation(options: WorldOptions) -> FiniteWorld:
    """C5 × C5 × S3: the disc's channels are a permutation of (1/3, 2/3, 1)."""
    orders = arrangements(3)
    mixes = regular(permutations({"mix-" + "".join("rgb"[c] for c in order): order for order in orders[1:]}))
    colours = np.array([85, 170, 255], np.uint8)[orders]
    return product_world("flatland-permutation", [*_grid(), mixes], partial(_draw, colours, _BLACK))


def flatland_backgrounds(options: WorldOptions) -> FiniteWorld:
    """The cyclic world on three backgrounds that no action changes. The background is the last true factor."""
    plain, copies = flatland_cyclic(options), len(_BACKGROUNDS)
    states = len(plain.table)
    factors = np.column_stack([np.tile(plain.factors, (copies, 1)), np.arange(copies).repeat(states)])
    table = np.concatenate([plain.table + copy * states for copy in range(copies)])
    return FiniteWorld("flatland-backgrounds", plain.labels, factors, table, _draw(_PRIMARIES, _BACKGROUNDS, factors))


def _grid() -> list[Component]:
    return [_cycle("right", "left", _CELLS), _cycle("down", "up", _CELLS)]


def _cycle(forward: str, back: str, order: int) -> Component:
    points = np.arange(order)
    return permutations({forward: (points + 1) % order, back: (points - 1) % order})


def _draw(colours: np.ndarray, backgrounds: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Factors (N, 3 or 4), the column, row, colour and background, to pictures (N, 64, 64, 3)."""
    squares = (np.arange(_SIDE) - _CENTRES[:, None]) ** 2
    inside = squares[factors[:, 1], :, None] + squares[factors[:, 0], None, :] <= _RADIUS**2
    behind = backgrounds[factors[:, 3]] if len(backgrounds) > 1 else backgrounds
    return np.where(inside[..., None], colours[factors[:, 2], None, None], behind[:, None, None])
