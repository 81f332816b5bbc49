"""A model's reading of a whole log, a few rows at a time. One that needs the past follows each walk from its start."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from symfactor.core.dynamics.base import Tracker
from symfactor.core.reading.reader import Reading
from symfactor.data.frames import chunks
from symfactor.data.transitions import Transitions
from symfactor.errors import UnfamiliarWarning
from symfactor.model import Model


def readings(model: Model, log: Transitions, rows: range) -> Iterator[tuple[Model, Reading, Reading]]:
    """The model at the size of the log's observations, and what it reads before and after each of some rows."""
    model, follower = model.sized_for(log.observations[:1]), _Follower(model)
    for part in chunks(len(rows), (4, *log.observation_shape)):
        some = slice(rows.start + part.start, rows.start + part.stop)
        before, actions, after = log.observations[some], log.actions[some], log.next_observations[some]
        with warnings.catch_warnings(action="ignore", category=UnfamiliarWarning):
            if type(follower.tracker) is Tracker:
                ends = [model.followed(Tracker(), frames, actions[:0]) for frames in (before, after)]
            else:
                breaks = np.flatnonzero((before[1:] != after[:-1]).any(tuple(range(1, before.ndim)))) + 1
                walks = zip(*(np.split(values, breaks) for values in (before, actions, after)), strict=True)
                ends = [_joined(side) for side in zip(*(follower.read(*walk) for walk in walks), strict=True)]
        yield model, ends[0], ends[1]


class _Follower:
    """It goes on with a walk that starts at the frame at which the last one ended."""

    def __init__(self, model: Model) -> None:
        self.model, self.tracker = model, model.dynamics.tracker()
        self.end: tuple[np.ndarray, Reading] | None = None

    def read(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> tuple[Reading, Reading]:
        if self.end is None or (self.end[0] != before[0]).any():
            self.tracker = self.model.dynamics.tracker()
            self.end = before[0], self.model.followed(self.tracker, before[:1], actions[:0])
        later = self.model.followed(self.tracker, after, actions)
        earlier = _joined([self.end[1], Reading(*(values[:-1] for values in later))])
        self.end = after[-1], Reading(*(values[-1:] for values in later))
        return earlier, later


def _joined(parts: Sequence[Reading]) -> Reading:
    return Reading(*map(np.concatenate, zip(*parts, strict=True)))
