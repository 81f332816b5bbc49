"""A codec as it does on a log: what it reads, what it draws, and what it leaves over."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.core.codecs.codec import Codec, apply, encode_frames
from symfactor.core.statistics import affordable, evenly
from symfactor.core.training_data import TrainingData
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import FrameGraph, chunks, digests_of, distinct

EDGES_AT_ONCE, MOST_KEPT_VALUES = 100_000, 2**24


@dataclass(frozen=True, eq=False)
class CodecView:
    """Frames (N, …) are compared in the units of the training data, in which they have a total variance of 1."""

    codec: Codec
    data: TrainingData

    @cached_property
    def _kept(self) -> dict[int, tuple[FrameGraph, np.ndarray]]:
        """Latents (F, d) that `read_states` made. Reading a long log again would double the checks' time."""
        return {}

    def encode(self, frames: np.ndarray) -> np.ndarray:
        return apply(self.codec.encode, frames).astype(np.float64)

    def standardised(self, frames: np.ndarray) -> np.ndarray:
        """(N, size)."""
        return apply(self.data.compressed.projection.standardise, frames)

    def drawn(self, latents: np.ndarray) -> np.ndarray:
        """(N, size) the standardised frames that the decoder makes of the latents (N, d)."""
        projection = self.data.compressed.projection
        return apply(lambda part: projection.standardise(self.codec.decode(part)), latents, self.data.train.shape)

    def leftover(self, frames: np.ndarray) -> np.ndarray:
        """(N, size) what the model does not give back of the frames."""
        return self.standardised(frames) - self.drawn(self.encode(frames))

    def usual_leftovers(self) -> Iterator[np.ndarray]:
        """Those of a spread of the training frames, a few at a time."""
        train = self.data.train
        frames = np.arange(train.frame_count)[evenly(train.frame_count, affordable(train.shape, 500, 10_000))]
        return (self.leftover(train.frames(frames[part])) for part in chunks(len(frames), train.shape))

    def encoded_rows(self, graph: FrameGraph) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The graph's transitions in order, a part at a time: the latents (E, d) before, the actions, those after."""
        total, (_, kept) = len(graph.rows), self._kept.get(id(graph), (graph, None))
        size = total if kept is not None or graph.frame_count <= 2 * EDGES_AT_ONCE else EDGES_AT_ONCE
        for start in range(0, total, size):
            self.data.context.progress("Checking the model", start, total)
            part = graph.subgraph(np.arange(start, min(start + size, total)))
            latents = encode_frames(self.codec, part).astype(np.float64) if kept is None else kept
            actions = part.actions
            for edges in chunks(len(actions), latents.shape[1:]):
                yield latents[part.sources[edges]], actions[edges], latents[part.targets[edges]]

    def read_states(self, graph: FrameGraph, listed: np.ndarray | None) -> np.ndarray:
        """(F,) a number for each frame's latent: its place among the `listed` ones (n, d), if there are such."""
        self.data.context.progress("Checking the model", 0, 0)
        digests, parts = [], []
        for latents in map(self.encode, graph.frame_chunks()):
            digests.append(digests_of(latents, np.dtype(float)))
            if latents.shape[1] * graph.frame_count <= MOST_KEPT_VALUES:
                parts.append(latents)
        if parts:
            self._kept[id(graph)] = graph, np.concatenate(parts)
        if listed is None:
            return distinct(np.concatenate(digests))[1]
        return distinct(np.concatenate([digests_of(listed, np.dtype(float)), *digests]))[1][len(listed) :]

    def state_table(self, graph: FrameGraph, states: np.ndarray) -> TransitionTable:
        """The graph's transitions between the `states` (F,) of its frames."""
        table = TransitionTable.of(graph, states)
        # A frame that was not learnt from may show a new state, and was then put with the nearest known one.
        is_new = ~np.isin(graph.places, self.data.train.places)
        edges = np.searchsorted(graph.rows, table.rows)
        doubtful = np.flatnonzero(is_new[graph.sources[edges]] | is_new[graph.targets[edges]])
        if not len(doubtful) or not len(doubtful := doubtful[table.violating()[doubtful]]):
            return table
        axes, part = self.data.compressed.projection.axes, graph.subgraph(edges[doubtful])
        usual = max(np.square(left @ axes).sum(1).max() for left in self.usual_leftovers())
        errors = np.concatenate([np.square(self.leftover(frames) @ axes).sum(1) for frames in part.frame_chunks()])
        is_strange = np.maximum(errors[part.sources], errors[part.targets]) > 3 * usual + 1e-12
        return table.select(np.delete(np.arange(len(edges)), doubtful[is_strange]))
