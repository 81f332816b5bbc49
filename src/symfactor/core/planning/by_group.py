"""Plans by the matrices alone, for a group that says where every move leads."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from symfactor.core.clock import TimeUpError, time_limit
from symfactor.core.dynamics.base import Dynamics
from symfactor.core.reading.reader import Predicate, Reader, Reading
from symfactor.errors import UnreachableGoalError
from symfactor.structure import Structure


@dataclass(frozen=True)
class GroupPlanner:
    structure: Structure
    dynamics: Dynamics
    reader: Reader

    def plan(self, start: Reading, goal: Reading | Predicate) -> list[Any]:
        if not isinstance(goal, Reading):
            return self.search(start.latents[0], goal)
        if self.reader.codec.tells_apart(np.concatenate([start.frames, goal.frames])):
            raise UnreachableGoalError.impossible(
                "it differs from the start in something that no action changes, or one of them shows a piece where "
                "the log has none like it"
            )
        return self._solve(start.latents[0], goal.latents[0])

    def route(self, start: Sequence[float], goal: Sequence[float | None]) -> list[Any]:
        with self._solving():
            return self.dynamics.route(self.structure, start, goal, self.reader.anchors)

    def _solve(self, start: np.ndarray, goal: np.ndarray) -> list[Any]:
        with self._solving():
            return self.dynamics.plan(self.structure, start, goal)

    def _solving(self) -> AbstractContextManager[None]:
        return _within(self.dynamics.solving_seconds if self.structure.explained else self.dynamics.searching_seconds)

    def search(self, start: np.ndarray, is_goal: Predicate) -> list[Any]:
        def holds(latents: np.ndarray) -> np.ndarray:
            return is_goal(self.reader.decode(latents))

        if holds(start[None])[0]:
            return []
        with _within(self.dynamics.searching_seconds):
            return self.dynamics.search(self.structure, start, holds, self.reader.anchors)


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    try:
        with time_limit(seconds):
            yield
    except TimeUpError:
        raise UnreachableGoalError.unknown(f"the search gave up after {seconds:g} s") from None
