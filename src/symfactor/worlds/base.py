"""What every world offers: a log for the learner, and the ground truth to judge the result by."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from symfactor.data.transitions import Transitions
from symfactor.worlds.recording import Noise
from symfactor.worlds.truth import Truth

SAMPLES = 15_000
"""The usual number of states for the metrics."""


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
