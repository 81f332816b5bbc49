"""States that can be listed, with the moves between them: a chart's, or a log's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.algebra.lattice import find
from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.neighbours import nearest
from symfactor.core.planning.graph import GUESS, MoveGraph
from symfactor.core.reading.reader import Predicate, Reader, Reading
from symfactor.core.record import LoggedMoves, Sample
from symfactor.data.frames import chunks, digests_of
from symfactor.structure import Label

FINEST = 2.0**-30
"""Frames that differ by less than this share of a value's range differ by arithmetic alone."""


@dataclass(frozen=True, eq=False)
class StateTable:
    """A graph whose n states are known by their very `frames` (n, …), or else by `latents` (n, d) within a `reach`.

    One that `reads_strangers` takes any observation for the state whose latent is nearest.
    """

    graph: MoveGraph
    frames: np.ndarray | None = None
    latents: np.ndarray | None = None
    reach: float = np.inf
    reads_strangers: bool = False

    @staticmethod
    def of_log(labels: Sequence[Label], moves: LoggedMoves) -> "StateTable":
        """If any action has two outcomes from one state, states may look alike, and then every move is a guess."""
        doubts = np.zeros(len(moves.sources))
        if not moves.is_deterministic:
            slots = np.unique(moves.sources.astype(np.int64) * len(labels) + moves.actions, return_inverse=True)[1]
            doubts = 1 - GUESS * moves.counts / np.bincount(slots, moves.counts)[slots]
        graph = MoveGraph(labels, moves.size, moves.sources, moves.actions, moves.targets, doubts)
        return StateTable(graph, moves.frames, moves.latents, np.inf if moves.reach is None else moves.reach.item())

    @property
    def is_sound(self) -> bool:
        return not self.graph.doubts.any()

    def locate(self, reading: Reading) -> np.ndarray:
        """(N,) the state of each observation, or UNKNOWN."""
        states = np.full(len(reading.frames), UNKNOWN)
        if self.frames is not None:
            states = find(self._digests(reading.frames), self._own_digests)
        if self.latents is None:
            return states
        closest, distances = nearest(reading.latents, self.latents)
        is_read = self.reads_strangers | (reading.is_familiar & (distances <= self.reach))
        return np.where((states == UNKNOWN) & is_read, closest, states)

    def observations(self, states: np.ndarray | slice, reader: Reader) -> np.ndarray:
        """(N, …) as `predict` gives them."""
        if self.frames is not None:
            return self.frames[states].astype(reader.drawn_dtype)
        assert self.latents is not None
        return reader.decode(self.latents[states])

    def goals(self, goal: Reading | Predicate, reader: Reader) -> np.ndarray:
        """(n,) the state of one observation, or those at which a function of the observation holds."""
        if isinstance(goal, Reading):
            return np.arange(self.graph.size) == self.locate(goal)[0]
        parts = chunks(self.graph.size, reader.logged.shape[1:])
        return np.concatenate([goal(self.observations(part, reader)) for part in parts])

    def _digests(self, frames: np.ndarray) -> np.ndarray:
        """(N, 1)."""
        assert self.frames is not None
        low, unit = self._grid
        frames = frames.astype(self.frames.dtype) if self.frames.dtype.kind == "f" else frames
        parts = (np.rint((frames[part] - low) / unit) for part in chunks(len(frames), low.shape))
        return np.concatenate([digests_of(part, np.dtype(float)) for part in parts]).view(np.int64)[:, None]

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.frames is not None
        low, high = self.frames.min(0).astype(float), self.frames.max(0).astype(float)
        return low, FINEST * np.where(high > low, high - low, np.abs(high) + 1)

    @cached_property
    def _own_digests(self) -> np.ndarray:
        assert self.frames is not None
        return self._digests(self.frames)


def moves_of_sample(sample: Sample) -> LoggedMoves:
    """The few moves that every run keeps. They hold the rows that contradict one another, if any do."""
    return LoggedMoves(sample.sources, sample.actions, sample.targets, np.ones(len(sample.rows)), frames=sample.frames)
