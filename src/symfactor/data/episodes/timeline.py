"""A log's transitions in the order of time, as the searches for resets and lags see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.data.consistency import Moves, Sample
from symfactor.data.episodes.marks import Marks
from symfactor.data.rows import Rows, selected

CHAINED = 0.9
"""In a log that runs on through its resets, at least this share of rows start where the one before ended."""


@dataclass(frozen=True)
class Pairs:
    """For each transition (n,), the row of its observation, of its action and of its next observation."""

    before: np.ndarray
    action: np.ndarray
    after: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Pairs":
        return Pairs(self.before[which], self.action[which], self.after[which])


@dataclass(frozen=True)
class Timeline:
    """A log's N transitions in the order of time, as `rows` of the file's arrays.

    Attributes:
        last: (N,) whether the next row belongs to another environment or episode.
        flags: (N,) 0, or a number for the combination of flags that a row has.
        has_next: whether the next observations were logged, and so may be true final ones.
        flag_follows: (N,) whether a row leads to a step that has a flag, where the log has a row a step.
    """

    all_before: Rows
    all_actions: np.ndarray
    all_after: Rows
    rows: Pairs
    marks: Marks
    last: np.ndarray
    flags: np.ndarray
    has_next: bool
    flag_follows: np.ndarray | None = None

    @cached_property
    def before(self) -> Rows:
        return selected(self.all_before, self.rows.before)

    @cached_property
    def after(self) -> Rows:
        return selected(self.all_after, self.rows.after)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.before, self.after)

    @cached_property
    def moves(self) -> Moves:
        return Moves.of(self.all_actions[self.rows.action[: len(self.sample)]])

    @cached_property
    def sampled_actions(self) -> tuple[np.ndarray, Moves]:
        """The sorted rows of the file whose actions a step of the sample may have, and those actions."""
        rows = self.rows[np.arange(len(self.sample))]
        used = np.union1d(rows.action, rows.action if self.has_next else rows.after)
        return used, Moves.of(self.all_actions[used])

    def action_rows(self, lag: int, count: int) -> np.ndarray:
        """(count,) the file's row of each first step's action under a lag; −1 if that is outside the episode."""
        # A log of steps holds an action beside each episode's last observation too.
        rows, lag = (self.rows.after, lag + 1) if lag < 0 and not self.has_next else (self.rows.action, lag)
        episodes = np.cumsum(np.roll((self.last | (self.flags > 0))[:count], 1))
        places = np.arange(count) - lag
        nearest = places.clip(0, count - 1)
        return np.where((places == nearest) & (episodes[nearest] == episodes), rows[nearest], -1)

    @cached_property
    def beside_flags(self) -> np.ndarray:
        """(N,) the rows that may be resets, by where they stand."""
        flagged = self.flags > 0
        return flagged | self.shifted(flagged, 1) | self.shifted(flagged, -1)

    @cached_property
    def is_chained(self) -> bool:
        """Whether the rows are in the order of time: most start where the one before ended."""
        return bool(self.breaks[self.flags[: len(self.sample)] == 0].sum() <= (1 - CHAINED) * len(self.sample))

    @cached_property
    def strange(self) -> np.ndarray:
        return self.sample.strange(self.moves)

    @cached_property
    def breaks(self) -> np.ndarray:
        """(n,) whether the next row of the same environment starts elsewhere, so that this one's outcome is true."""
        if not self.has_next:
            return np.zeros(len(self.sample), bool)
        return self.gaps & ~self.last[: len(self.sample)]

    @cached_property
    def gaps(self) -> np.ndarray:
        """(n,) whether the next row starts elsewhere, whichever episode it belongs to."""
        frames = self.sample.frames
        return np.append(frames[1, :-1] != frames[0, 1:], False)

    def runs_on(self, rows: np.ndarray) -> bool:
        """Whether these `rows` (n,) end where the next begin: those within a lane, if there are any."""
        inside = rows & ~self.last[: len(rows)]
        return bool(self.gaps[inside if inside.any() else rows].mean() <= 1 - CHAINED)

    def shifted(self, rows: np.ndarray, offset: int) -> np.ndarray:
        """(N,) the rows after, or with -1 before, those marked in `rows` (N,), within their episodes."""
        if offset > 0:
            return np.append(False, (rows & ~self.last)[:-1])
        if offset < 0:
            return np.append(rows[1:], False) & ~self.last if self.flag_follows is None else self.flag_follows
        return rows

    def ages(self, ends: np.ndarray) -> np.ndarray:
        """(N,) the number of rows since the last of the `ends` (N,), counting from 1."""
        rows = np.arange(1, len(ends) + 1)
        return rows - np.append(0, np.maximum.accumulate(np.where(ends | self.last, rows, 0))[:-1])
