"""How some rules do on each transition of a log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.kinds.rules.agent import turned
from symfactor.kinds.rules.board import GONE, POSE
from symfactor.kinds.rules.experience import Experience
from symfactor.kinds.rules.rules import Outcome, Rules


@dataclass(frozen=True, eq=False)
class Forecast:
    """The states are without what moves by itself, and every mask is (E,)."""

    rules: Rules
    experience: Experience

    @cached_property
    def before(self) -> np.ndarray:
        return self.experience.near.controlled(self.experience.before, self.rules.classes)

    @cached_property
    def after(self) -> np.ndarray:
        return self.experience.near.controlled(self.experience.after, self.rules.classes)

    @cached_property
    def outcome(self) -> Outcome:
        return self.rules.step(self.experience.near, self.before, self.experience.log.actions)

    @cached_property
    def is_change(self) -> np.ndarray:
        return (self.before != self.after).any(1)

    @cached_property
    def is_move(self) -> np.ndarray:
        return (self.before != self.after)[:, :POSE].any(1)

    @cached_property
    def is_obstructed(self) -> np.ndarray:
        """Whether the agent stayed because something that moves by itself got into the cell that it was to enter."""
        board = self.experience.near.board
        cells = board.agent_cells(self.outcome.states)
        is_taken = (self.experience.after != self.after)[np.arange(len(cells)), POSE + cells]
        return is_taken & (cells != board.agent_cells(self.before)) & ~self.is_change

    @cached_property
    def is_missed(self) -> np.ndarray:
        return (self.outcome.states != self.after).any(1) & ~self.is_obstructed

    @cached_property
    def is_misplaced(self) -> np.ndarray:
        """Whether the agent itself is elsewhere than predicted."""
        return (self.outcome.states != self.after)[:, :POSE].any(1) & ~self.is_obstructed

    @cached_property
    def is_far(self) -> np.ndarray:
        """Whether the agent leaps, or a cell beyond its reach changes."""
        near, changes = self.experience.near, self.before != self.after
        stances, rows = near.stances(self.before, self.before[:, 2]), np.arange(len(changes))
        for columns in near.columns:
            changes[rows, columns[stances].clip(0)] = False
        is_shown = (self.before[:, 0] != GONE) & ((self.after[:, 0] != GONE) | (not len(self.rules.blank)))
        return (changes[:, near.board.cell_columns].any(1) | self.experience.is_leap) & is_shown

    @cached_property
    def follows_group(self) -> np.ndarray:
        experience = self.experience
        steps, turns = experience.steps[experience.log.actions], self.after[:, 2].astype(int) - self.before[:, 2]
        is_shifted = (turned(steps[:, :2], self.before[:, 2]) == experience.shifts).all(1)
        return is_shifted & ((turns - steps[:, 2]) % 4 == 0)

    @cached_property
    def changes_things(self) -> np.ndarray:
        """Whether anything but the agent changes. A code that only repeats the heading is no thing."""
        changes, cells = self.before != self.after, self.experience.near.board.cell_columns
        return changes[:, cells].any(1) | (changes[:, cells.stop :].any(1) & ~changes[:, 2])
