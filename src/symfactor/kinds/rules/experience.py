"""A log's transitions between the states of a board."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symfactor.core.independence import cell_surprise, lagged_surprise
from symfactor.core.judge.history import Steps
from symfactor.core.judge.limits import LEAST_PUSH
from symfactor.data.frames import FrameGraph
from symfactor.kinds.rules.agent import REACH, turned
from symfactor.kinds.rules.board import GONE
from symfactor.kinds.rules.rules import CELLS, OFFSETS, Neighbourhoods

MOSTLY = 0.6


@dataclass(frozen=True, eq=False)
class Experience:
    """The transitions of a `log` between the `states` (F, ·) of its frames. `steps` (m, 3) are the group's moves."""

    log: FrameGraph
    states: np.ndarray
    near: Neighbourhoods
    steps: np.ndarray

    def only(self, edges: np.ndarray) -> "Experience":
        part = self.log.subgraph(edges)
        return replace(self, log=part, states=self.states[np.searchsorted(self.log.places, part.places)])

    @cached_property
    def before(self) -> np.ndarray:
        return self.states[self.log.sources]

    @cached_property
    def after(self) -> np.ndarray:
        return self.states[self.log.targets]

    @cached_property
    def shifts(self) -> np.ndarray:
        """(E, 2) of the agent, the short way round an axis that wraps."""
        board, shifts = self.near.board, self.after[:, :2].astype(np.int64) - self.before[:, :2]
        sides = np.array(board.sides)
        shifts = np.where(board.wraps, (shifts + sides // 2) % sides - sides // 2, shifts)
        return shifts * (self.after[:, :1] != GONE) * (self.before[:, :1] != GONE)

    @property
    def is_leap(self) -> np.ndarray:
        """(E,) whether the agent goes further than a rule reaches."""
        return np.abs(self.shifts).sum(1) > REACH

    @cached_property
    def stops(self) -> np.ndarray:
        """(2, E) how many rows of each transition are known to be followed by none of the same walk, and how many not.

        Where the rows are out of order, a walk stops at a frame that no row leaves.
        """
        log, steps = self.log, Steps.of(self.log, np.arange(self.log.frame_count))
        if not steps.has_history:
            is_left = np.isin(log.targets, log.sources)
            return np.stack([~is_left, is_left]) * log.counts
        is_known, is_last = np.diff(steps.rows) == 1, np.diff(steps.walks) > 0
        return np.array(
            [np.bincount(steps.edges[:-1][is_known & own], None, len(log.rows)) for own in (is_last, ~is_last)]
        )

    @property
    def shows_ends(self) -> bool:
        """Whether most moves are followed by another. Single transitions cannot show what ends an episode."""
        stopped, continued = self.stops[:, self.log.sources != self.log.targets].sum(1)
        return bool(continued > stopped)

    @property
    def goes_on(self) -> np.ndarray:
        """(E,) False for a transition that always ended its walk."""
        return (self.stops[1] > 0) | (not self.shows_ends)

    @property
    def is_a_walk_among_things(self) -> bool:
        """A piece of a puzzle goes to and fro under one action, and an empty torus is a plain group."""
        steps = self.steps[:, :2]
        follows = (self.shifts == turned(steps[self.log.actions], self.before[:, 2])).all(1)
        is_plain = (np.array(self.near.board.wraps) | ~steps.any(0)).all() and follows.all()
        is_move = self.shifts.any(1)
        return bool(not is_plain and self.log.counts[follows & is_move].sum() > MOSTLY * self.log.counts[is_move].sum())

    def beside(self, states: np.ndarray) -> np.ndarray:
        """(E, 5) the agent's cell and those next to it, in these states (E, ·)."""
        stances = self.near.stances(states, states[:, 2])
        features = (CELLS + np.flatnonzero(np.abs(OFFSETS).sum(1) <= 1)).tolist()
        return np.column_stack([self.near.read(own, states, np.arange(len(states)), stances) for own in features])

    def surprise_of_influence(self, classes: np.ndarray) -> float:
        """That the agent's actions or its own cell bear on whether symbols of one class (S,) turn into each other."""
        log, board = self.log, self.near.board
        before, after = self.before[:, board.cell_columns], self.after[:, board.cell_columns]
        is_stirred = (before != after) & (classes[before] == classes[after])
        # What the agent covers and uncovers is no change of the thing itself.
        for states in (self.before, self.after):
            is_stirred[np.arange(len(states)), board.agent_cells(states)] = False
        edges = Steps.of(log, np.arange(log.frame_count)).edges
        # A leap, as back to the start, may set anything anew, and is refused by itself.
        edges = edges[~self.is_leap[edges]]
        stirs = is_stirred.any(1)[edges]
        actions, beside = log.actions[edges], self.beside(self.before)[edges].T
        questions = [*((actions, cell) for cell in beside), (classes.take(beside[0], mode="clip"), 0 * edges)]
        at_once = [cell_surprise(cause, stirs, given, len(questions), may_last=True) for cause, given in questions]
        later = lagged_surprise(np.eye(len(log.labels))[actions], stirs[:, None] * 1.0, least=LEAST_PUSH)
        return max(*at_once, float(later.max()))
