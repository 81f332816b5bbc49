"""Worlds too large to list. Their transitions are sampled, factor by factor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.data.transitions import Transitions
from symfactor.worlds.base import SAMPLES, Log, Truth, World, WorldOptions
from symfactor.worlds.coil import shelf
from symfactor.worlds.components import Component, cyclic, permutations, regular, symmetric
from symfactor.worlds.finite import moves_by_label
from symfactor.worlds.recording import MadeRows, Noise, Render, record
from symfactor.worlds.synthetic import sensor_for

TRANSITIONS, COIL_TRANSITIONS = 50_000, 20_000
CAMERA_NOISE = 0.03


@dataclass(frozen=True, eq=False, repr=False)
class SampledWorld(World):
    """`count` transitions, each from a uniformly random state of the components' product, by a random action."""

    name: str
    components: Sequence[Component]
    render: Render
    count: int
    seed: int = 0
    noise: Noise | None = None

    @cached_property
    def truth(self) -> Truth:
        from symfactor.worlds.oracle import decompose

        truths = [decompose(np.column_stack(list(part.moves.values())), list(part.moves)) for part in self.components]
        return Truth(
            [factor for truth in truths for factor in truth.factors],
            [label for truth in truths for label in truth.identity_actions],
            int(np.prod([truth.orbits for truth in truths])),
        )

    def log(self) -> Log:
        rng = np.random.default_rng([self.seed, 8])
        moves = moves_by_label(self.components)
        before, actions = self._states(self.count, rng), rng.integers(len(moves), size=self.count)
        after = before.copy()
        for action, (axis, move) in enumerate(moves.values()):
            rows = np.flatnonzero(actions == action)
            after[rows, axis] = move[before[rows, axis]]
        observations, next_observations = record(self.render, before, after, self.noise)
        return Log(Transitions(observations, np.array(list(moves))[actions], next_observations), before, after)

    def sample(self, count: int = SAMPLES, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """States in threes: a random one, and two that each differ from it in one factor."""
        rng = np.random.default_rng([seed, 9])
        factors = self._states(-(-count // 3), rng).repeat(3, axis=0)[:count]
        rows = np.flatnonzero(np.arange(count) % 3)
        axes = rng.integers(len(self.components), size=len(rows))
        sizes = np.array([component.size for component in self.components])[axes]
        factors[rows, axes] = (factors[rows, axes] + rng.integers(1, np.maximum(sizes, 2))) % sizes
        return MadeRows(count, lambda chosen: self.render(factors[chosen]))[:], factors

    def _states(self, count: int, rng: np.random.Generator) -> np.ndarray:
        sizes = [component.size for component in self.components]
        return rng.integers(sizes, size=(count, len(sizes)), dtype=np.int32)


def six_dials(options: WorldOptions) -> SampledWorld:
    """C8 × C9 × C10 × C11 × C12 × C13."""
    return _sensed(options, [cyclic(f"dial{order:02}", order) for order in range(8, 14)])


def switches(options: WorldOptions) -> SampledWorld:
    """C2⁶⁴, with each switch's position as a column."""
    positions = np.array([[-1.0], [1.0]])
    parts = [permutations({f"switch{k:02}": [1, 0]}, positions) for k in range(64)]
    count = options.count or TRANSITIONS
    return SampledWorld(options.name, parts, lambda bits: bits.astype(np.float32), count, options.seed)


def sensed_switches(options: WorldOptions) -> SampledWorld:
    """The same switches through a nonlinear sensor."""
    return _sensed(options, list(switches(options).components))


def s5_dial(options: WorldOptions) -> SampledWorld:
    """S5 on the 120 orders of five items, by every permutation, beside a dial."""
    return _sensed(options, [regular(symmetric("row", 5, every=True)), cyclic("dial", 7)])


def coil_large(options: WorldOptions) -> SampledWorld:
    """Three objects of 12 views in any order, through a noisy camera."""
    noise = Noise(CAMERA_NOISE, options.seed, rounded=True)
    components, render = shelf(options, (12, 12, 12))
    return SampledWorld(options.name, components, render, options.count or COIL_TRANSITIONS, options.seed, noise)


def _sensed(options: WorldOptions, components: list[Component]) -> SampledWorld:
    render = sensor_for(components, options.seed)
    return SampledWorld(options.name, components, render, options.count or TRANSITIONS, options.seed)
