"""Products of small groups, seen through a random nonlinear sensor."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from symfactor.worlds.base import WorldOptions
from symfactor.worlds.components import Component, alternating, cyclic, dihedral, quaternion, regular, symmetric
from symfactor.worlds.finite import FiniteWorld, product_world
from symfactor.worlds.sensor import sensor_for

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
