"""A log as the views that were seen, in their order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.data.frames import FrameGraph

END = -1
LEAST_PERIOD = 5


@dataclass(frozen=True, eq=False)
class Walk:
    """N moments with their `views`, the `actions` that lead on from them, and the `rows` of those.

    The last moment of an episode has the action END. There are `count` actions.
    """

    views: np.ndarray
    actions: np.ndarray
    rows: np.ndarray
    count: int

    @staticmethod
    def of(log: FrameGraph, views: np.ndarray | None = None) -> "Walk":
        """Each frame is a view of its own, unless the `views` (F,) say otherwise."""
        edges = np.searchsorted(log.rows, log.sequence)
        sources, targets = log.sources[edges], log.targets[edges]
        lasts = np.flatnonzero(_with_timeouts(np.append(targets[:-1] != sources[1:], True)))
        frames, rows = np.insert(sources, lasts + 1, targets[lasts]), np.insert(np.arange(len(edges)), lasts + 1, lasts)
        actions = np.insert(log.actions[edges], lasts + 1, END)
        return Walk(frames if views is None else views[frames], actions, rows, len(log.labels))

    def __len__(self) -> int:
        return len(self.views)

    def part(self, moments: slice | np.ndarray) -> "Walk":
        actions = self.actions[moments].copy()
        actions[-1:] = END
        return Walk(self.views[moments], actions, self.rows[moments], self.count)

    @cached_property
    def changes(self) -> np.ndarray:
        """(N,) whether the step from each moment changes the view."""
        return (self.views != np.roll(self.views, -1)) & (self.actions != END)

    @cached_property
    def shares(self) -> np.ndarray:
        """(V,) of each view."""
        return np.bincount(self.views[self.views != UNKNOWN]) / len(self.views)

    @property
    def is_ordered(self) -> bool:
        """Whether most rows go on from the one before, far more often than look-alike views would by chance."""
        by_chance, ends = float(np.square(self.shares).sum()), np.count_nonzero(self.actions == END)
        return bool(ends / (len(self) - ends) < (1 - by_chance) / 2)


def _with_timeouts(is_last: np.ndarray) -> np.ndarray:
    """A new episode may start with the view that the last one ended in. A regular time limit still shows where."""
    gaps = np.diff(lasts := np.flatnonzero(is_last), prepend=-1)[:-1]
    period = int(np.bincount(gaps, minlength=1).argmax())
    # A short period divides half of any episodes' lengths by chance.
    if (
        len(gaps) >= 3
        and period >= LEAST_PERIOD
        and (gaps == period).sum() > 1
        and 2 * np.count_nonzero(gaps % period == 0) > len(gaps)
    ):
        for last, gap in zip(lasts.tolist(), np.diff(lasts, prepend=-1).tolist(), strict=True):
            is_last[last - gap + period : last : period] = True
    return is_last
