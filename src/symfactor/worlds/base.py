"""What every world offers: a log for the learner, and the true decomposition, which no learner receives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from symfactor.data.transitions import Transitions
from symfactor.structure import Label, Structure
from symfactor.worlds.recording import Noise

SAMPLES = 15_000
"""The usual number of states for the metrics."""


@dataclass(frozen=True)
class TrueFactor:
    """One factor of the finest direct product.

    `group` is named as in a fitted structure. `order` and `states` are None for a continuous group. `dimension` is
    the size of the smallest block that separates the factor's states, and None where that is not known.
    """

    actions: list[Label]
    group: str | None
    order: int | None = None
    states: int | None = None
    dimension: int | None = None


@dataclass(frozen=True)
class Truth:
    """The finest direct-product partition of the actions. `orbits` counts the sets of states that no action joins."""

    factors: list[TrueFactor]
    identity_actions: list[Label] = field(default_factory=list)
    orbits: int = 1

    @property
    def groups(self) -> list[list[Label]]:
        """The partition, as `symfactor.fit` takes it."""
        return [list(factor.actions) for factor in self.factors]

    def differences(self, structure: Structure, *, sizes: bool = True) -> list[str]:
        """Where a fitted structure departs from the truth, in partition, names, orders or block `sizes`."""
        found = {frozenset(factor.actions): factor for factor in structure.factors}
        if set(found) != {frozenset(factor.actions) for factor in self.factors}:
            return [f"the partition is {[factor.actions for factor in structure.factors]}, not {self.groups}"]
        differences = []
        if set(structure.identity_actions) != set(self.identity_actions):
            differences.append(f"the identity actions are {structure.identity_actions}, not {self.identity_actions}")
        for true in self.factors:
            factor = found[frozenset(true.actions)]
            compared = {"group": (factor.group, true.group), "order": (factor.order, true.order)}
            if sizes and true.dimension is not None:
                # Dials that are parts have a block each, which together may be larger than the factor's smallest.
                smallest = sum(1 if part.states == 2 else 2 for part in factor.parts if part.states) or true.dimension
                compared["block size"] = (len(factor.dims), smallest)
            differences += [
                f"the {what} of {true.actions} is {value}, not {right}"
                for what, (value, right) in compared.items()
                if value != right
            ]
        return differences


@dataclass(frozen=True)
class WorldOptions:
    """What a registered builder receives. `count` is the number of transitions, for worlds that sample them."""

    coil_dir: Path | None = None
    data_file: Path | None = None
    seed: int = 0
    count: int | None = None
    name: str = ""


@dataclass(frozen=True)
class Log:
    """The transitions that a learner receives, and the true factors (N, K) before and after each."""

    transitions: Transitions
    factors: np.ndarray
    next_factors: np.ndarray


class World(ABC):
    """A source of transitions whose true structure is known.

    Attributes:
        noise: what the sensor adds to the logged observations.
        flaw: what makes this world no group action, if anything does. Such a world has no `truth`.
    """

    name: str
    noise: Noise | None = None
    flaw: str | None = None

    @property
    @abstractmethod
    def truth(self) -> Truth:
        """The finest direct-product partition of the actions."""

    @abstractmethod
    def log(self) -> Log:
        """The logged transitions with their true factors. Every call gives the same rows."""

    @abstractmethod
    def sample(self, count: int = SAMPLES, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """At most `count` states for the metrics: observations (n, …) without noise, and true factors (n, K).

        Independence needs states that differ from one another in one factor only, so the sample holds many.
        """

    def transitions(self) -> Transitions:
        """What a learner receives."""
        return self.log().transitions

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
