"""Worlds that are no group action: in the log, an action has two outcomes or sends two states to one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symfactor.errors import InputError
from symfactor.worlds.finite import Edges, FiniteWorld

_MOST_TRIES = 100


def flawed(world: FiniteWorld, flaw: str, seed: int = 0) -> FiniteWorld:
    """The world with one of the `FLAWS`, at a place where its log is sure to show it."""
    if flaw not in FLAWS:
        raise InputError(f"There is no flaw {flaw!r}. The flaws are {', '.join(FLAWS)}.")
    rng = np.random.default_rng([seed, 4])
    for _ in range(_MOST_TRIES):
        broken = FLAWS[flaw](world, rng)
        if contradicts(broken):
            return replace(broken, name=f"{world.name} with {flaw}", flaw=flaw)
    raise InputError(f"{world.name} is too small for the flaw {flaw!r} to show.")


def contradicts(world: FiniteWorld) -> bool:
    """Whether the logged pictures, without noise, show an action that is not one-to-one."""
    numbers: dict[bytes, int] = {}
    picture = np.array([numbers.setdefault(frame.tobytes(), len(numbers)) for frame in world.frames])
    edges = world.edges
    rows = np.unique(np.column_stack([picture[edges.sources], edges.actions, picture[edges.targets]]), axis=0)
    return any(len(np.unique(ends, axis=0)) < len(rows) for ends in (rows[:, :2], rows[:, 1:]))


def _wall(world: FiniteWorld, rng: np.random.Generator) -> FiniteWorld:
    """One action is blocked in one state."""
    state = rng.integers(len(world.table))
    return _stuck(world, state, rng.integers(len(world.labels)))


def _trap(world: FiniteWorld, rng: np.random.Generator) -> FiniteWorld:
    """No action leaves one state."""
    return _stuck(world, rng.integers(len(world.table)), slice(None))


def _slips(world: FiniteWorld, rng: np.random.Generator) -> FiniteWorld:
    """Every transition is logged three times, and one time in twenty a random action takes its place."""
    edges = _repeated(world.edges, 3)
    applied = np.where(rng.random(len(edges)) < 0.05, rng.integers(len(world.labels), size=len(edges)), edges.actions)
    return replace(world, logged=replace(edges, targets=world.table[edges.sources, applied]))


def _shuffled(world: FiniteWorld, rng: np.random.Generator) -> FiniteWorld:
    """One action's outcomes are shuffled among its rows. Each is logged twice, as one shuffle is still a bijection."""
    edges = _repeated(world.edges, 2)
    rows = edges.actions == rng.integers(len(world.labels))
    edges.targets[rows] = rng.permutation(edges.targets[rows])
    return replace(world, logged=edges)


def _look_alike(world: FiniteWorld, rng: np.random.Generator) -> FiniteWorld:
    """Two states show the same observation."""
    first, second = rng.integers(len(world.table), size=2)
    frames = world.frames.copy()
    frames[second] = frames[first]
    return replace(world, frames=frames)


def _stuck(world: FiniteWorld, state: int | np.integer, actions: int | np.integer | slice) -> FiniteWorld:
    table = world.table.copy()
    table[state, actions] = state
    edges = world.edges
    return replace(world, table=table, logged=replace(edges, targets=table[edges.sources, edges.actions]))


def _repeated(edges: Edges, times: int) -> Edges:
    return edges[np.tile(np.arange(len(edges)), times)]


FLAWS: dict[str, Callable[[FiniteWorld, np.random.Generator], FiniteWorld]] = {
    "wall": _wall,
    "trap": _trap,
    "slips": _slips,
    "shuffled": _shuffled,
    "look-alike": _look_alike,
}
