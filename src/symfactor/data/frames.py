"""The log as a graph: each distinct frame once, and each distinct transition once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import xxhash

from symfactor.data.fields import Field, fields_of
from symfactor.data.rows import Rows
from symfactor.data.transitions import Transitions
from symfactor.structure import Label

CHUNK_VALUES = 2**22


def chunks(rows: int, shape: tuple[int, ...]) -> Iterator[slice]:
    """Slices over `rows` rows of the given shape, each small enough to hold as floats."""
    size = max(1, min(CHUNK_VALUES // max(1, math.prod(shape)), 16_384))
    for start in range(0, rows, size):
        yield slice(start, min(start + size, rows))


@dataclass(frozen=True)
class FrameGraph:
    """F distinct frames joined by E distinct transitions, both in the order in which the log first shows them.

    A subgraph gives its own frames and transitions alone, so whoever holds one cannot read the rest of the log.

    Attributes:
        places: (F,) where each frame first stands: 2 · row, plus 1 for a next observation.
        sources, targets: (E,) frame numbers.
        rows: (E,) the first row of the log that holds each transition.
        counts: (E,) how many rows hold it.
        sequence: (N,) for the whole log, the first row that holds the same transition as each row.
        fingerprint: a digest of the whole log, which tells it from any other.
    """

    _data: Transitions
    places: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    sequence: np.ndarray
    fingerprint: str = ""

    @property
    def labels(self) -> list[Label]:
        return self._data.labels

    @property
    def continuous(self) -> bool:
        return self._data.continuous

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one frame."""
        return self._data.observation_shape

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(self._data.observations.dtype, self._data.next_observations.dtype)

    @property
    def column_names(self) -> list[str] | None:
        return self._data.column_names

    @property
    def fields(self) -> list[Field]:
        """The parts of an observation, as far as its source or its columns' names tell."""
        return fields_of(self._data.column_names, self._data.source_fields)

    @property
    def action_names(self) -> list[str]:
        return self._data.action_names

    @property
    def allowed(self) -> np.ndarray | None:
        """(N, m) the action mask of each of the log's rows, if it has one."""
        return self._data.allowed

    @property
    def from_grid(self) -> bool:
        return self._data.from_grid

    @property
    def frame_count(self) -> int:
        return len(self.places)

    @property
    def actions(self) -> np.ndarray:
        """(E,) positions in the labels, or (E, n) displacements."""
        return (self._data.actions if self._data.continuous else self._data.action_index)[self.rows]

    def frames(self, which: np.ndarray | slice) -> np.ndarray:
        """Read some frames, as (len(which), …) in the log's dtype."""
        rows, is_next = np.divmod(self.places[which], 2)
        before, after = self._data.observations, self._data.next_observations
        frames = np.empty((len(rows), *self.shape), self.dtype)
        for array, chosen in ((before, is_next == 0), (after, is_next == 1)):
            if chosen.any():
                frames[chosen] = array[rows[chosen]]
        return frames

    def frame_chunks(self) -> Iterator[np.ndarray]:
        """Every frame in order, a chunk at a time."""
        return (self.frames(chunk) for chunk in chunks(self.frame_count, self.shape))

    def by_action(self) -> list[np.ndarray]:
        """The transitions of each label."""
        actions = self.actions
        counts = np.bincount(actions, minlength=len(self._data.labels))
        return np.split(np.argsort(actions, kind="stable"), np.cumsum(counts)[:-1])

    def until(self, row: int) -> "FrameGraph":
        """The log as it was before this row."""
        return replace(self.subgraph(np.flatnonzero(self.rows < row)), sequence=self.sequence[:row])

    def subgraph(self, edges: np.ndarray) -> "FrameGraph":
        """Only the given transitions, and the frames that they touch."""
        if len(edges) == len(self.rows) and (edges == np.arange(len(edges))).all():
            return self
        used, ends = np.unique(np.stack([self.sources[edges], self.targets[edges]]), return_inverse=True)
        sources, targets = ends.reshape(2, -1)
        rows, counts = self.rows[edges], self.counts[edges]
        return replace(self, places=self.places[used], sources=sources, targets=targets, rows=rows, counts=counts)


def frame_graph(data: Transitions) -> FrameGraph:
    """Merge the frames and rows that repeat exactly, in one pass over the log."""
    dtype = np.result_type(data.observations.dtype, data.next_observations.dtype)
    digests = np.stack([digests_of(data.observations, dtype), digests_of(data.next_observations, dtype)], axis=1)
    places, frame_of, _ = distinct(digests.ravel())
    sources, targets = frame_of.reshape(-1, 2).T
    actions = distinct(digests_of(data.actions, data.actions.dtype))[1] if data.continuous else data.action_index
    rows, edges, counts = distinct(distinct(sources * len(places) + targets)[1] * (actions.max() + 1) + actions)
    whole = xxhash.xxh3_128(ascii((data.labels, data.observation_shape)).encode())
    whole.update(digests.tobytes())
    whole.update(np.ascontiguousarray(data.actions if data.continuous else data.action_index).tobytes())
    return FrameGraph(data, places, sources[rows], targets[rows], rows, counts, rows[edges], whole.hexdigest())


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Like `np.unique` along the first axis, but in order of appearance: first positions, inverse and counts."""
    axis = 0 if keys.ndim > 1 else None
    _, first, inverse, counts = np.unique(keys, axis=axis, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse.ravel()], counts[order]


def digests_of(rows: Rows, dtype: np.dtype) -> np.ndarray:
    """(N,) a hash of each row's values."""
    digests = np.empty(len(rows), np.uint64)
    for chunk in chunks(len(rows), rows.shape[1:]):
        block = np.asarray(rows[chunk], dtype)
        if dtype.kind == "f":
            block = block + dtype.type(0)  # -0.0 becomes 0.0
        flat = np.ascontiguousarray(block).reshape(len(block), -1).view(np.uint8)
        digests[chunk] = [xxhash.xxh3_64_intdigest(row.data) for row in flat]
    return digests
