"""Products of small groups, seen through a random nonlinear sensor that mixes every factor into every channel."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from symfactor.worlds.base import WorldOptions
from symfactor.worlds.components import Component, alternating, cyclic, dihedral, quaternion, regular, symmetric
from symfactor.worlds.finite import FiniteWorld, product_world
from symfactor.worlds.recording import Render

_GROUPS: list[Callable[[str], Component]] = [
    *(partial(cyclic, order=order) for order in (2, 3, 4, 5, 6, 7, 8, 9, 12)),
    *(partial(dihedral, corners=corners) for corners in (4, 5, 6)),
    *(partial(symmetric, points=points) for points in (3, 4)),
    partial(alternating, points=4),
    quaternion,
    lambda name: regular(dihedral(name, 4)),
    lambda name: regular(symmetric(name, 3)),
    lambda name: regular(alternating(name, 4)),
]
COMPONENTS: dict[str, list[Component]] = {
    "s3-swaps": [regular(symmetric("row", 3)), cyclic("dial", 5)],
    "s4-swaps": [regular(symmetric("row", 4)), cyclic("dial", 3)],
    "s4-positions": [symmetric("item", 4), cyclic("dial", 5)],
    "s8-positions": [symmetric("item", 8), cyclic("dial", 3)],
    "a4-cycles": [regular(alternating("row", 4)), cyclic("dial", 5)],
    "dihedral": [regular(dihedral("tile", 5)), cyclic("dial", 4)],
    "quaternion": [quaternion("times"), cyclic("dial", 3)],
    "c72-shifts": [cyclic("table", 72, (1, 10)), cyclic("dial", 3)],
    "one-way": [cyclic("ratchet", 7, (1, 3)), cyclic("dial", 4, (1,))],
    "two-labels": [cyclic("wheel", 5, (1, -4, -1)), cyclic("dial", 4)],
    "torus-2x3": [cyclic("x", 2), cyclic("y", 3), cyclic("dial", 5)],
    "six-cycle": [cyclic("ring", 6), cyclic("dial", 5)],
}
"""The named worlds, whose action sets defeat clustering by distance. Each awkward group stands beside a dial."""


class Sensor:
    """A seeded network of two tanh layers, from features (N, inputs) of about unit variance to float32 readings."""

    def __init__(self, inputs: int, seed: int = 0) -> None:
        outputs = max(32, 2 * inputs)
        rng = np.random.default_rng([seed, 2])
        self.layers = [
            (gain * rng.standard_normal((before, after)) / np.sqrt(before), 0.3 * rng.standard_normal(after))
            for before, after, gain in ((inputs, 2 * outputs, 1.0), (2 * outputs, outputs, 1.5))
        ]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        # In float64, so that a state's reading rounds to the same float32 in whichever batch it stands.
        values = np.asarray(features, np.float64)
        for weights, biases in self.layers:
            values = np.tanh(values @ weights + biases)
        return values.astype(np.float32)


def sensor_for(components: Sequence[Component], seed: int = 0) -> Render:
    """Readings of the components' points. Each component weighs the same, however many features it has."""
    inputs = sum(component.features.shape[1] for component in components)
    centred = [component.features - component.features.mean(axis=0) for component in components]
    scaled = [part * np.sqrt(inputs / len(centred) / (part.var(axis=0).sum() or 1)) for part in centred]
    sensor = Sensor(inputs, seed)
    return lambda factors: sensor(np.hstack([part[points] for part, points in zip(scaled, factors.T, strict=True)]))


def sensor_world(components: Sequence[Component], seed: int = 0, name: str = "product") -> FiniteWorld:
    """The product of the components, observed as vectors. The seed draws the sensor."""
    return product_world(name, components, sensor_for(components, seed))


def random_world(seed: int, most_states: int = 600) -> FiniteWorld:
    """Two to four small groups, each by a random generating set.

    The truth may be finer than the components, as when C6 is drawn with the shifts +2 and +3.
    """
    rng = np.random.default_rng([seed, 3])
    count = min(int(rng.integers(2, 5)), max(2, int(math.log(most_states, 3))))
    while True:
        components = [_GROUPS[rng.integers(len(_GROUPS))](name) for name in "abcd"[:count]]
        if math.prod(component.size for component in components) <= max(most_states, 4):
            drawn = [_random_generators(name, part, rng) for name, part in zip("abcd", components, strict=False)]
            return sensor_world(drawn, seed, f"random-{seed}")


def random(options: WorldOptions) -> FiniteWorld:
    return random_world(options.seed)


def _random_generators(name: str, component: Component, rng: np.random.Generator) -> Component:
    # The features of the regular action are the group's elements, the identity first.
    elements = regular(component).features.astype(np.int64)
    while True:
        chosen = rng.choice(elements[1:], min(int(rng.integers(1, 4)), len(elements) - 1), replace=False)
        drawn = Component({f"{name}{k + 1}": move for k, move in enumerate(chosen)}, component.features)
        if regular(drawn).size == len(elements):
            return drawn


def named(options: WorldOptions) -> FiniteWorld:
    return sensor_world(COMPONENTS[options.name], options.seed, options.name)
