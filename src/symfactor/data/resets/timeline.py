"""A log's transitions in the order of time, as the search for resets sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.data.consistency import Moves, Sample
from symfactor.data.rows import Rows

CHAINED = 0.9
"""In a log that runs on through its resets, at least this share of rows start where the one before ended."""


@dataclass(frozen=True)
class Timeline:
    """A log's N transitions in the order of time.

    Attributes:
        last: (N,) whether the next row belongs to another environment or episode.
        flags: (N,) 0, or a number for the combination of flags that a row has.
        has_next: whether the next observations were logged, and so may be true final ones.
        flag_follows: (N,) whether a row leads to a step that has a flag, where the log has a row a step.
    """

    before: Rows
    actions: np.ndarray
    after: Rows
    last: np.ndarray
    flags: np.ndarray
    has_next: bool
    flag_follows: np.ndarray | None = None
    has_starts: bool = False

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.before, self.after)

    @cached_property
    def moves(self) -> Moves:
        return Moves.of(self.actions[: len(self.sample)])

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
