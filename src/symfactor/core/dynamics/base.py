"""What every kind's dynamics must do, so that the judge, the planner and a saved run need not know the kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from symfactor.core.codecs.codec import Codec
from symfactor.core.planning.graph import MoveGraph
from symfactor.structure import Label, Structure

Test = Callable[[np.ndarray], np.ndarray]
"""From latents (N, d) to (N,) booleans."""

STORED_DYNAMICS: dict[str, type["Dynamics"]] = {}


class Tracker:
    """Follows one walk. Where each observation shows its state, it needs no memory."""

    def follow(
        self, latents: np.ndarray, is_familiar: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The latents (N, d) of the next frames, from the frames' own and the past, and whether each is known (N,).

        An action leads to each frame but the walk's first.
        """
        return latents, is_familiar


@dataclass(frozen=True)
class Dynamics(ABC):
    """`matrices` (m, d, d) holds a matrix for each of the m labels, or a generator for each column of displacements.

    `matrix`, `step` and `plan` are the group alone. `advance`, `roll` and `allowed` respect its exceptions. `step`,
    `step_back` and `advance` take actions (N,) as positions in the labels, or displacements (N, n); the rest take them
    as the user writes them. `anchors` (A, d) are logged latents, and the first is the origin of the coordinates.
    """

    kind: ClassVar[str]
    """Its name in a saved run."""
    continuous: ClassVar[bool]
    solving_seconds: ClassVar[float] = 15.0
    searching_seconds: ClassVar[float] = 4.0
    """The time that a model which passed may take to solve for a goal, and that any open-ended search may take."""

    labels: Sequence[Label]
    matrices: np.ndarray

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            STORED_DYNAMICS[cls.kind] = cls

    @property
    def latent_dim(self) -> int:
        return self.matrices.shape[1]

    @property
    def ignores_part(self) -> bool:
        """Whether the latent holds something that moves by itself."""
        return False

    @property
    def holds_in_new_states(self) -> bool:
        """Whether its exceptions are rules, so that plans need not keep to the states of the log."""
        return False

    def shows_state(self, latents: np.ndarray) -> np.ndarray:
        """(N,) whether the frames with these latents (N, d) can each be only one state."""
        return np.ones(len(latents), bool)

    def tracker(self) -> Tracker:
        return Tracker()

    def controlled(self, latents: np.ndarray) -> np.ndarray:
        """Latents (N, d) without that."""
        return latents

    @abstractmethod
    def matrix(self, action: Any) -> np.ndarray:
        """(d, d)."""

    @abstractmethod
    def step(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Latents (N, d) after an action each."""

    @abstractmethod
    def step_back(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Latents (N, d) before an action each."""

    def advance(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return self.step(latents, actions)

    @abstractmethod
    def roll(self, latents: np.ndarray, actions: Any) -> np.ndarray:
        """Latents (N, d) after an action each, or after T of them."""

    def allowed(self, latents: np.ndarray) -> np.ndarray:
        """(N, m) for latents (N, d): False where an action is known to be blocked."""
        return np.ones((len(latents), len(self.labels)), bool)

    @abstractmethod
    def coordinates(self, structure: Structure, latents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """(N, K) for latents (N, d)."""

    @abstractmethod
    def latents_at(
        self, structure: Structure, start: Sequence[float], goal: Sequence[float | None], anchors: np.ndarray
    ) -> np.ndarray:
        """(2, d) the latent with the start's coordinates (K,), and the nearest one that has the goal's."""

    @abstractmethod
    def plan(self, structure: Structure, start: np.ndarray, goal: np.ndarray) -> list[Any]:
        """A shortest list of actions from one latent (d,) to another."""

    @abstractmethod
    def search(self, structure: Structure, start: np.ndarray, holds: Test, anchors: np.ndarray) -> list[Any]:
        """A short list of actions from a latent (d,) to another at which the goal holds."""

    def route(
        self, structure: Structure, start: Sequence[float], goal: Sequence[float | None], anchors: np.ndarray
    ) -> list[Any]:
        """A shortest list of actions between two rows of coordinates (K,)."""
        return self.plan(structure, *self.latents_at(structure, start, goal, anchors))

    def guessing(self) -> Self:
        """With plans that may take steps which are in doubt."""
        return self

    def resized(self, codec: Codec, array: Sequence[int], shape: Sequence[int]) -> tuple[Codec, Self] | None:
        """For observations of another `shape`, whose widest `array` has this one; None unless the model reads such."""
        return None

    def listed_moves(self, *, infers: bool) -> tuple[MoveGraph, np.ndarray] | None:
        """The moves among n states and their latents (n, d), if plans must follow those and not the group.

        Unless it `infers`, every move that was not logged is a guess.
        """
        return None

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """What is stored beside the matrices."""

    @classmethod
    @abstractmethod
    def restore(cls, labels: Sequence[Label], matrices: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Self:
        """From what `arrays` gave."""
