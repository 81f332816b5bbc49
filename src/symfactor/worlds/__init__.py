"""Built-in worlds, and their ground truth. A learner receives `world.transitions()` and nothing else.

Each use of a seed draws from a stream of its own, `default_rng([seed, k])`. The numbers k mean nothing, but the logs
depend on them.
"""

from symfactor.worlds import components
from symfactor.worlds.base import Log, TrueFactor, Truth, World
from symfactor.worlds.finite import FiniteWorld, product_world
from symfactor.worlds.registry import is_world, make
from symfactor.worlds.synthetic import random_world, sensor_world
from symfactor.worlds.variants import (
    anonymous,
    entangled,
    flawed,
    limited_coverage,
    noisy,
    out_of_distribution,
    random_walk,
)

__all__ = [
    "FiniteWorld",
    "Log",
    "TrueFactor",
    "Truth",
    "World",
    "anonymous",
    "components",
    "entangled",
    "flawed",
    "is_world",
    "limited_coverage",
    "make",
    "noisy",
    "out_of_distribution",
    "product_world",
    "random_walk",
    "random_world",
    "sensor_world",
]
