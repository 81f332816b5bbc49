"""Other ways to log a world, other action sets for it, and flaws that make its log no group action."""

import math
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from symfactor.data.frames import digests_of
from symfactor.errors import InputError
from symfactor.worlds.base import World
from symfactor.worlds.coil import OBJECTS
from symfactor.worlds.components import arrangements
from symfactor.worlds.finite import Edges, FiniteWorld
from symfactor.worlds.large import SampledWorld
from symfactor.worlds.puzzles import PuzzleWorld
from symfactor.worlds.recording import Noise

AnyWorld = TypeVar("AnyWorld", bound=World)

_MOST_TRIES = 1000


def limited_coverage(world: FiniteWorld, actions_per_state: int, seed: int = 0) -> FiniteWorld:
    """Each state offers only some random actions, fixed once: the paper's n_a."""
    states, actions = world.table.shape
    if not 1 <= actions_per_state <= actions:
        raise InputError(f"{world.name} has {actions} actions, so a state can offer 1 to {actions} of them.")
    ranks = np.random.default_rng([seed, 5]).permuted(np.tile(np.arange(actions), (states, 1)), axis=1)
    return replace(world, logged=world.every_edge[ranks.ravel() < actions_per_state])


def out_of_distribution(world: FiniteWorld) -> FiniteWorld:
    """Only the right-most object may turn. For `coil2` and `coil3`, whose objects can all stand there."""
    if world.name not in ("coil2", "coil3"):
        raise InputError(f"Only coil2 and coil3 have an out-of-distribution variant, and {world.name} has not.")
    edges = world.every_edge
    rightmost = arrangements(world.factors.shape[1] - 1)[world.factors[edges.sources, -1], -1]
    turns = np.array([[str(label).startswith(f"obj{number}") for number in OBJECTS] for label in world.labels])
    return replace(world, logged=edges[turns[edges.actions, rightmost] | ~turns[edges.actions].any(axis=1)])


def without_combinations(world: FiniteWorld, share: float, seed: int = 0) -> FiniteWorld:
    """The log never visits this share of the states, which are random."""
    states, edges = len(world.table), world.edges
    is_unseen = np.random.default_rng([seed, 13]).permutation(states) < share * states
    return replace(world, logged=edges[~is_unseen[edges.sources] & ~is_unseen[edges.targets]])


def unseen_edges(world: FiniteWorld) -> Edges:
    """The transitions of the table that the log lacks."""
    unseen = np.ones(world.table.shape, bool)
    unseen[world.edges.sources, world.edges.actions] = False
    return world.every_edge[unseen.ravel()]


def random_walk(world: FiniteWorld, steps: int, seed: int = 0, weights: list[float] | None = None) -> FiniteWorld:
    """One long walk. `weights`, one for each label, make some actions rare."""
    if steps < 1:
        raise InputError("A walk has at least one step.")
    rng = np.random.default_rng([seed, 6])
    actions = rng.choice(len(world.labels), steps, p=None if weights is None else np.divide(weights, sum(weights)))
    table, states = world.table.tolist(), [int(rng.integers(len(world.table)))]
    for action in actions.tolist():
        states.append(table[states[-1]][action])
    return replace(world, logged=Edges(np.array(states[:-1]), actions, np.array(states[1:])))


def entangled(world: FiniteWorld, seed: int = 0) -> FiniteWorld:
    """As many actions, each doing two or three from different factors at once. The same states stay reachable."""
    from symfactor.worlds.oracle import orbits

    parts = [[world.labels.index(label) for label in part] for part in world.truth.groups]
    if len(parts) < 2:
        raise InputError(f"{world.name} has no two factors to entangle.")
    rng = np.random.default_rng([seed, 7])
    for _ in range(_MOST_TRIES):
        moves = {}
        for _ in world.labels:
            chosen = rng.choice(len(parts), min(int(rng.integers(2, 4)), len(parts)), replace=False)
            columns = sorted(int(rng.choice(parts[part])) for part in chosen)
            move = np.arange(len(world.table))
            for column in columns:
                move = world.table[move, column]
            moves["&".join(str(world.labels[column]) for column in columns)] = move
        labels = sorted(moves)
        table = np.column_stack([moves[label] for label in labels])
        if orbits(table).max() + 1 == world.truth.orbits:
            return replace(world, name=f"{world.name} entangled", labels=[*labels], table=table, logged=None)
    raise InputError(f"No entangled actions were found that reach every state of {world.name}.")


def anonymous(world: FiniteWorld, seed: int = 0) -> FiniteWorld:
    """The same log with its rows shuffled, and with shuffled numbers for labels."""
    rng = np.random.default_rng([seed, 10])
    columns, edges = rng.permutation(len(world.labels)), world.edges[rng.permutation(len(world.edges))]
    logged = replace(edges, actions=np.argsort(columns)[edges.actions])
    return replace(world, labels=list(range(len(columns))), table=world.table[:, columns], logged=logged)


def noisy(world: AnyWorld, sigma: float, seed: int = 0, *, rounded: bool = False) -> AnyWorld:
    """Gaussian sensor noise: `sigma` on [0, 1] for pixels. Images keep their 0…255 units, as unclipped floats."""
    if not isinstance(world, FiniteWorld | SampledWorld | PuzzleWorld):
        raise InputError(f"{world.name} has no variant with sensor noise.")
    if not (math.isfinite(sigma) and sigma >= 0):
        raise InputError(f"The noise must be a number from 0 up, not {sigma}.")
    return replace(world, noise=Noise(sigma, seed, rounded))


def flawed(world: FiniteWorld, flaw: str, seed: int = 0) -> FiniteWorld:
    """The world with one of the `FLAWS`, at a place where its log is sure to show it."""
    if flaw not in FLAWS:
        raise InputError(f"There is no flaw {flaw!r}. The flaws are {', '.join(FLAWS)}.")
    rng = np.random.default_rng([seed, 4])
    for _ in range(_MOST_TRIES):
        broken = FLAWS[flaw](world, rng)
        if _contradicts(broken):
            return replace(broken, name=f"{world.name} with {flaw}", flaw=flaw)
    raise InputError(f"{world.name} is too small for the flaw {flaw!r} to show.")


def _contradicts(world: FiniteWorld) -> bool:
    """Whether the logged pictures, without noise, show an action that is not one-to-one."""
    picture = digests_of(world.frames, world.frames.dtype).view(np.int64)
    edges = world.edges
    rows = np.unique(np.column_stack([picture[edges.sources], edges.actions, picture[edges.targets]]), axis=0)
    return any(len(np.unique(ends, axis=0)) < len(rows) for ends in (rows[:, :2], rows[:, 1:]))


def _wall(world: FiniteWorld, rng: np.random.Generator) -> FiniteWorld:
    """One action is blocked in one state."""
    return _stuck(world, rng.integers(len(world.table)), rng.integers(len(world.labels)))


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


FLAWS = {"wall": _wall, "trap": _trap, "slips": _slips, "shuffled": _shuffled, "look-alike": _look_alike}


@dataclass(frozen=True)
class Variant:
    """Several variants at once, as plain values that a command line or a job can carry."""

    entangled: bool = False
    coverage: int | None = None
    ood: bool = False
    walk: int | None = None
    flaw: str | None = None
    noise: float | None = None
    anonymous: bool = False

    def apply(self, world: World, seed: int = 0) -> World:
        if (self.coverage is not None) + self.ood + (self.walk is not None) > 1:
            raise InputError("Limited coverage, out of distribution and a walk each choose the rows. Give only one.")
        if replace(self, noise=None) != Variant():
            world = self._relogged(world, seed)
        return world if self.noise is None else noisy(world, self.noise, seed)

    def _relogged(self, world: World, seed: int) -> FiniteWorld:
        if not isinstance(world, FiniteWorld):
            raise InputError(f"This variant needs a world whose states are listed, and {world.name} is sampled.")
        if self.entangled:
            world = entangled(world, seed)
        if self.coverage is not None:
            world = limited_coverage(world, self.coverage, seed)
        if self.ood:
            world = out_of_distribution(world)
        if self.walk is not None:
            world = random_walk(world, self.walk, seed)
        if self.anonymous:
            world = anonymous(world, seed)
        return flawed(world, self.flaw, seed) if self.flaw else world
