"""Built-in worlds, and their ground truth. A learner receives `world.transitions()` and nothing else."""

from symfactor.worlds.base import Log, World
from symfactor.worlds.finite import FiniteWorld
from symfactor.worlds.registry import is_world, make
from symfactor.worlds.truth import TrueFactor, Truth

__all__ = ["FiniteWorld", "Log", "TrueFactor", "Truth", "World", "is_world", "make"]
