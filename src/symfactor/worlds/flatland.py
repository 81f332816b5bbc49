"""Flatland: a coloured disc on a 5×5 wrapping grid, in 64×64 pictures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symfactor.worlds.base import WorldOptions
from symfactor.worlds.components import Component, arrangements, permutations, regular
from symfactor.worlds.finite import FiniteWorld, product_world
from symfactor.worlds.recording import SIDE

_RADIUS, _CELLS = 8.5, 5
_BACKGROUNDS = np.array([[0, 0, 0], [90, 90, 90], [110, 70, 20]], np.uint8)


def flatland_cyclic(options: WorldOptions) -> FiniteWorld:
    """C5 × C5 × C3: the disc is red, green or blue."""
    return _world(options.name, _cycle("next-colour", "previous-colour", 3))


def permuted(options: WorldOptions) -> FiniteWorld:
    """C5 × C5 × S3: the disc's channels are a permutation of (1/3, 2/3, 1)."""
    mixes = regular(permutations({"mix-" + "".join("rgb"[c] for c in order): order for order in arrangements(3)[1:]}))
    return _world(options.name, replace(mixes, features=(mixes.features + 1) / 3))


def on_backgrounds(options: WorldOptions) -> FiniteWorld:
    """The cyclic world on three backgrounds that no action changes. The background is the last true factor."""
    world = _world(options.name, _cycle("next-colour", "previous-colour", 3), [Component({}, _BACKGROUNDS)])
    return replace(world, factors=np.roll(world.factors, -1, axis=1))


def _world(name: str, colours: Component, scenery: Sequence[Component] = ()) -> FiniteWorld:
    """The features of the `colours` are the disc's channels, on [0, 1]."""
    squares = (np.arange(SIDE) - np.rint(np.linspace(8, SIDE - 9, _CELLS))[:, None]) ** 2
    palette = np.rint(255 * colours.features).astype(np.uint8)

    def draw(factors: np.ndarray) -> np.ndarray:
        *background, column, row, colour = factors.T
        inside = squares[row, :, None] + squares[column, None, :] <= _RADIUS**2
        behind = _BACKGROUNDS[background[0] if scenery else [0]]
        return np.where(inside[..., None], palette[colour, None, None], behind[:, None, None])

    return product_world(name, [*scenery, _cycle("right", "left", _CELLS), _cycle("down", "up", _CELLS), colours], draw)


def _cycle(forward: str, back: str, order: int) -> Component:
    points = np.arange(order)
    return permutations({forward: (points + 1) % order, back: (points - 1) % order})
