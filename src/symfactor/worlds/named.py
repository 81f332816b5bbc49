"""Small worlds whose action sets defeat clustering by distance. Each awkward group stands beside a dial."""

from symfactor.worlds.base import WorldOptions
from symfactor.worlds.components import Component, alternating, cyclic, dihedral, quaternion, regular, symmetric
from symfactor.worlds.finite import FiniteWorld
from symfactor.worlds.synthetic import sensor_world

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


def named(options: WorldOptions) -> FiniteWorld:
    return sensor_world(COMPONENTS[options.name], options.seed, options.name)
