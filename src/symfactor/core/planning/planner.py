"""What a plan promises: it arrives, or it is refused, or it is a guess that was asked for."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from symfactor.algebra.coordinates import matching
from symfactor.algebra.permutations import UNKNOWN
from symfactor.algebra.planning import check_statics
from symfactor.core.clock import TimeUpError, time_limit
from symfactor.core.codes import Codes
from symfactor.core.dynamics.base import Dynamics
from symfactor.core.dynamics.labelled import LabelledDynamics
from symfactor.core.planning.tables import StateTable, moves_of_sample
from symfactor.core.reading.reader import Predicate, Reader, Reading
from symfactor.core.record import Record
from symfactor.errors import PlanWarning, UnreachableGoalError
from symfactor.structure import Structure

Goal = Reading | Predicate
Plan = list[Any]


@dataclass(frozen=True)
class GroupPlanner:
    """Plans by the matrices alone, for a group that says where every move leads."""

    structure: Structure
    dynamics: Dynamics
    reader: Reader

    def plan(self, start: Reading, goal: Goal) -> Plan:
        if not isinstance(goal, Reading):
            return self.search(start.latents[0], goal)
        if self.reader.codec.tells_apart(np.concatenate([start.frames, goal.frames])):
            raise UnreachableGoalError.impossible(
                "it differs from the start in something that no action changes, or one of them shows a piece where "
                "the log has none like it"
            )
        with _within(self._solving_seconds):
            return self.dynamics.plan(self.structure, start.latents[0], goal.latents[0])

    def route(self, start: Sequence[float], goal: Sequence[float | None]) -> Plan:
        with _within(self._solving_seconds):
            return self.dynamics.route(self.structure, start, goal, self.reader.anchors)

    def search(self, start: np.ndarray, is_goal: Predicate) -> Plan:
        def holds(latents: np.ndarray) -> np.ndarray:
            return is_goal(self.reader.decode(latents))

        if holds(start[None])[0]:
            return []
        with _within(self.dynamics.searching_seconds):
            return self.dynamics.search(self.structure, start, holds, self.reader.anchors)

    @property
    def _solving_seconds(self) -> float:
        return self.dynamics.solving_seconds if self.structure.explained else self.dynamics.searching_seconds


class Planner:
    """Plans by a table of states where there is one, and otherwise by the group."""

    def __init__(self, structure: Structure, dynamics: Dynamics, reader: Reader, record: Record) -> None:
        self.structure, self.dynamics, self.reader, self.record = structure, dynamics, reader, record
        self.labelled = dynamics if isinstance(dynamics, LabelledDynamics) else None
        self.group = GroupPlanner(structure, dynamics, reader)
        self.guessing = GroupPlanner(structure, dynamics.guessing(), reader)
        self.codes = Codes(**stored) if (stored := record.config.get("variables")) else None

    def coordinates(self, latents: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """(N, K) for the latents (N, d) of these frames (N, …). Some variables are read from their own columns."""
        found = self.dynamics.coordinates(self.structure, latents, self.reader.anchors)
        return np.hstack([found, self.codes.encode(frames)]) if self.codes else found

    def having(self, goal: Sequence[float | None]) -> Predicate:
        """Whether observations have these coordinates (K,)."""
        return lambda frames: matching(self.coordinates(self.reader.encode(frames), frames), goal)

    def plan(self, start: Reading, goal: Goal, *, guess: bool) -> Plan:
        """From one observation to another, or to where a function of the observation holds."""
        if isinstance(goal, Reading) and goal.is_familiar[0] and not self.dynamics.shows_state(goal.latents)[0]:
            goal = partial(_is_like, goal.frames)
        return _sure_or_guessed(partial(self._sure, start, goal), partial(self._guessed, start, goal), guess)

    def route(self, start: Sequence[float], goal: Sequence[float | None], *, guess: bool) -> Plan:
        """Between rows of coordinates (K,)."""
        sure, guessed = partial(self._sure_route, start, goal), partial(self._guessed_route, start, goal)
        return _sure_or_guessed(sure, guessed, guess)

    def logged_outcomes(self, starts: Reading, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """For a model that did not pass: the rows (k,) whose labels follow logged moves, and where those end (k, …)."""
        if self.structure.explained or not (
            self.labelled and self.table and self.table.is_sound and len(starts.frames)
        ):
            return np.zeros(0, np.int64), starts.frames[:0]
        ends = self.table.graph.follow(self.table.locate(starts), self.labelled.steps(actions))[0]
        return np.flatnonzero(ends != UNKNOWN), self.table.observations(ends[ends != UNKNOWN], self.reader)

    @cached_property
    def table(self) -> StateTable | None:
        """None where the group says where every move leads, and for continuous actions."""
        moves = self.record.moves
        if self.structure.explained and (listed := self.dynamics.listed_moves(infers=moves is None)):
            return StateTable(listed[0], latents=listed[1])
        if not self.labelled or (self.structure.explained and (moves is None or self.dynamics.holds_in_new_states)):
            return None
        return StateTable.of_log(self.labelled.labels, moves or moves_of_sample(self.record.sample))

    def _sure(self, start: Reading, goal: Goal) -> Plan:
        if not (self.structure.explained or (self.table and self.table.is_sound)):
            raise self._not_passed()
        is_blurred = self.structure.hidden_state and self.dynamics.continuous
        if start.is_familiar[0] and (is_blurred or not self.dynamics.shows_state(start.latents)[0]):
            raise UnreachableGoalError.ambiguous()
        any_action = self.labelled.labels[:1] if self.labelled else []
        # A frame that a table holds needs no other proof of being familiar.
        if self.table is None or self.table.frames is None:
            for name, reading in (("start", start), ("goal", goal)):
                if isinstance(reading, Reading) and not reading.is_familiar[0]:
                    raise UnreachableGoalError.unknown(f"the {name} is unlike the log", any_action)
        if self.table is None:
            return self._by_group_or_log(start, goal)
        table = self._on_orbit(self.table, start, goal) if self.structure.verdict == "verified" else self.table
        if (first := table.locate(start)[0]) == UNKNOWN:
            raise UnreachableGoalError.unknown("the log never shows the start", any_action)
        return table.graph.sure_route(first, table.goals(goal, self.reader))

    def _by_group_or_log(self, start: Reading, goal: Goal) -> Plan:
        """A rule that is in doubt in new states is in none where the log shows the very move."""
        try:
            return self.group.plan(start, goal)
        except UnreachableGoalError:
            if self.labelled and self.record.moves and self.dynamics.holds_in_new_states:
                table = StateTable.of_log(self.labelled.labels, self.record.moves)
                if (first := table.locate(start)[0]) != UNKNOWN:
                    with suppress(UnreachableGoalError):
                        return table.graph.sure_route(first, table.goals(goal, self.reader))
            raise

    def _guessed(self, start: Reading, goal: Goal) -> Plan:
        """A verified group guesses better than its log's table does, and a chart better than its group."""
        if self.table is None or self.structure.verdict == "verified":
            return self.guessing.plan(start, goal)
        table = replace(self.table, reads_strangers=True)
        first, is_goal = table.locate(start)[0], table.goals(goal, self.reader)
        try:
            return table.graph.likeliest_route(first, is_goal)
        except UnreachableGoalError:
            if self.structure.explained and self.structure.factors:
                raise
        return self.guessing.plan(start, goal)

    def _sure_route(self, start: Sequence[float], goal: Sequence[float | None]) -> Plan:
        if not (self.structure.explained or (self.codes and self.table and self.table.is_sound)):
            raise self._not_passed()
        if self.table is None:
            return self._route_by(self.group, start, goal)
        return self.table.graph.common_route(*self._states_at(self.table, start, goal))

    def _guessed_route(self, start: Sequence[float], goal: Sequence[float | None]) -> Plan:
        if self.table is None or self.structure.verdict == "verified" or not self.structure.explained:
            return self._route_by(self.guessing, start, goal)
        starts, is_goal = self._states_at(self.table, start, goal)
        return self.table.graph.likeliest_route(starts[0], is_goal)

    def _route_by(self, group: GroupPlanner, start: Sequence[float], goal: Sequence[float | None]) -> Plan:
        own = len(start) - len(self.codes.names if self.codes else ())
        if all(value is None for value in goal[own:]):
            return group.route(start[:own], goal[:own])
        first = self.dynamics.latents_at(self.structure, start[:own], start[:own], self.reader.anchors)[0]
        return group.search(first, self.having(goal))

    def _states_at(
        self, table: StateTable, start: Sequence[float], goal: Sequence[float | None]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The states (S,) with the start's coordinates, the best known first, and which (n,) have the goal's."""
        frames = table.observations(slice(None), self.reader) if self.codes or table.latents is None else np.zeros(0)
        coordinates = self.coordinates(self.reader.encode(frames) if table.latents is None else table.latents, frames)
        if not len(starts := np.flatnonzero(matching(coordinates, start))):
            raise UnreachableGoalError.unknown("the log shows no state with the start's coordinates")
        return table.graph.inhabited(starts), matching(coordinates, goal)

    def _on_orbit(self, table: StateTable, start: Reading, goal: Goal) -> StateTable:
        """A verified group's table, with the start's values in the static dimensions that vary freely."""
        assert self.labelled and table.latents is not None
        tolerance, static = self.labelled.static_tolerance, self.structure.static_dims
        if isinstance(goal, Reading):
            check_statics(self.structure, start.latents[0], goal.latents[0], tolerance)
        if not tolerance:
            return table
        latents = table.latents.copy()
        latents[:, static] = start.latents[0, static]
        return replace(table, latents=latents, reach=table.reach + tolerance)

    def _not_passed(self) -> UnreachableGoalError:
        why = f"this model did not pass its checks (its verdict is {self.structure.verdict})"
        if self.table is None or self.table.is_sound:
            return UnreachableGoalError.unknown(why)
        graph = self.table.graph
        torn = graph.labels[graph.actions[graph.doubts.argmax()]]
        return UnreachableGoalError.unknown(f"{why}, and in the log {torn!r} has two outcomes from one state", [torn])


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    try:
        with time_limit(seconds):
            yield
    except TimeUpError:
        raise UnreachableGoalError.unknown(f"the search gave up after {seconds:g} s") from None


def _is_like(view: np.ndarray, frames: np.ndarray) -> np.ndarray:
    return np.isclose(frames, view).reshape(len(frames), -1).all(1)


def _sure_or_guessed(sure: Callable[[], Plan], guessed: Callable[[], Plan], may_guess: bool) -> Plan:
    try:
        return sure()
    except UnreachableGoalError as error:
        if error.is_impossible or not may_guess:
            raise
        refusal = error
    try:
        plan = guessed()
    except UnreachableGoalError:
        # What a guess cannot reach is still only unknown.
        why = f"{refusal.why}, and no guess gets there either"
        raise UnreachableGoalError.unknown(why, refusal.to_try, has_guessed=True) from None
    warnings.warn(f"This plan is a guess, and may not arrive: {refusal.why}.", PlanWarning, stacklevel=4)
    return plan
