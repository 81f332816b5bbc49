"""The log that every learner receives: observations, actions and next observations."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

import numpy as np

from symfactor.errors import InputError
from symfactor.structure import Label

ActionKind = Literal["auto", "discrete", "continuous"]


class Rows(Protocol):
    """An array (N, …) that may live on disk. A slice or an array of row numbers, in any order, gives an ndarray."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any) -> np.ndarray: ...


class Transitions:
    """N rows of (observation, action, next observation).

    Attributes:
        observations, next_observations: (N, …), in the dtype and units given.
        actions: (N,) labels, or (N, n) float64 displacements when `continuous`.
        labels: the distinct labels, sorted; the column numbers when `continuous`.
        action_index: (N,) each row's position in `labels`; zeros when `continuous`.
        notes: what a reader chose or left out, in sentences.
    """

    def __init__(
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        *,
        action_kind: ActionKind = "auto",
        notes: Sequence[str] = (),
    ) -> None:
        self.observations: Rows = np.asarray(observations)
        self.next_observations: Rows = np.asarray(next_observations)
        self.actions: np.ndarray = np.asarray(actions)
        self.notes = list(notes)
        if not len(self.observations) == len(self.actions) == len(self.next_observations):
            raise InputError("observations, actions and next_observations must have the same number of rows.")
        self.continuous: bool = action_kind == "continuous" or (action_kind == "auto" and self.actions.ndim == 2)
        if self.continuous:
            self.actions = self.actions.astype(np.float64).reshape(len(self.actions), -1)
            labels, index = np.arange(self.actions.shape[1]), np.zeros(len(self.actions), np.int64)
        else:
            labels, index = np.unique(self.actions, return_inverse=True)
        self.labels: list[Label] = labels.tolist()
        self.action_index: np.ndarray = index

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return tuple(self.observations.shape[1:])
