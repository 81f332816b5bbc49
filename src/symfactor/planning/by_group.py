"""Plans by the matrices alone, for a group that says where every move leads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from symfactor.clock import TimeUpError, time_limit
from symfactor.dynamics import Dynamics, FiniteDynamics, LieDynamics
from symfactor.errors import UnreachableGoalError
from symfactor.networks.codec import as_tensor
from symfactor.networks.pieces import PieceCodec
from symfactor.planning.search import breadth_first, goals_near
from symfactor.reading import Predicate, Reader, Reading
from symfactor.structure import Structure

SOLVING_SECONDS, SEARCHING_SECONDS = 15.0, 4.0
"""The time that a group which passed may take to solve for a goal, and that any open-ended search may take."""


@dataclass(frozen=True)
class GroupPlanner:
    """Continuous steps keep within the `limits` (2, n)."""

    structure: Structure
    dynamics: Dynamics
    reader: Reader
    limits: np.ndarray

    def plan(self, start: Reading, goal: Reading | Predicate) -> list[Any]:
        if not isinstance(goal, Reading):
            return self._search(start.latents[0], goal)
        pieces = self.reader.codec.stage(PieceCodec)
        if pieces and not pieces.share_a_world(as_tensor(np.concatenate([start.frames, goal.frames]))):
            raise UnreachableGoalError.impossible(
                "it differs from the start in something that no action changes, or one of them shows a piece where "
                "the log has none like it"
            )
        return self._solve(start.latents[0], goal.latents[0])

    def route(self, start: Sequence[float], goal: Sequence[float | None]) -> list[Any]:
        with _within(SOLVING_SECONDS):
            first, last = self.dynamics.latents_at(self.structure, start, goal, self.reader.anchors)
        return self._solve(first, last)

    def _solve(self, start: np.ndarray, goal: np.ndarray) -> list[Any]:
        with _within(SOLVING_SECONDS if self.structure.explained else SEARCHING_SECONDS):
            if isinstance(self.dynamics, LieDynamics):
                return self.dynamics.plan(self.structure, start, goal, self.limits)
            return self.dynamics.plan(self.structure, start, goal)

    def _search(self, start: np.ndarray, is_goal: Predicate) -> list[Any]:
        def holds(latents: np.ndarray) -> np.ndarray:
            return is_goal(self.reader.decode(latents))

        if holds(start[None])[0]:
            return []
        if isinstance(self.dynamics, FiniteDynamics):
            with _within(SEARCHING_SECONDS):
                return breadth_first(self.structure, self.dynamics, start, holds)
        logged, static = self.reader.anchors.copy(), self.structure.static_dims
        logged[:, static] = start[static]
        plans, goals = [], goals_near(self.dynamics, start, logged, self.limits, holds)
        for goal in goals if self.structure.explained else goals[:1]:
            with suppress(UnreachableGoalError):
                plans.append(self._solve(start, goal))
        if not plans:
            raise UnreachableGoalError.unknown("it holds nowhere near the start or the logged observations")
        return min(plans, key=len)


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    try:
        with time_limit(seconds):
            yield
    except TimeUpError:
        raise UnreachableGoalError.unknown(f"the search gave up after {seconds:g} s") from None
