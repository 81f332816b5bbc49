"""The log as a walk through a model's states, and the loops in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symfactor.core.codecs.codec import encode_frames
from symfactor.core.judge.trial import Trial
from symfactor.core.statistics import affordable
from symfactor.core.walks import walk_numbers, walked_edges
from symfactor.data.frames import digests_of, distinct


@dataclass(frozen=True)
class Loops:
    """L stretches of rows that end in the state where they began. Those of one `kind` (L,) should be alike."""

    starts: np.ndarray
    lengths: np.ndarray
    kinds: np.ndarray

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(L, c) of the rows' values (N, c)."""
        totals = np.pad(values.cumsum(0), ((1, 0), (0, 0)))
        return (totals[self.starts + self.lengths] - totals[self.starts]).round(9)

    def swapped(self, rng: np.random.Generator) -> np.ndarray:
        """(L,) for each loop, a random one of its kind."""
        order = np.empty(len(self.kinds), int)
        order[np.argsort(self.kinds, kind="stable")] = np.lexsort([rng.random(len(order)), self.kinds])
        return order


@dataclass(frozen=True)
class Walk:
    """N rows in the order walked. Their F frames have `states` and `latents`, and something that the model ignores.

    Attributes:
        walks: (N,) which unbroken walk each row belongs to.
        features, left: (F, p) the numbers in which that shows, and what the model leaves of them.
        leftover: what it leaves of every value (·, size) of some frames (·,).
    """

    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray
    walks: np.ndarray
    states: np.ndarray
    latents: np.ndarray
    features: np.ndarray
    left: np.ndarray
    leftover: Callable[[np.ndarray], np.ndarray]

    @staticmethod
    def of(trial: Trial) -> "Walk":
        """For a model that draws only the controlled part."""
        most = affordable(trial.graph.shape, 5000, 40_000)
        kept, edges = np.unique(walked_edges(trial.graph)[:most], return_inverse=True)
        graph = trial.graph.subgraph(kept)
        rows = graph.sources[edges], graph.actions[edges], graph.targets[edges], walk_numbers(graph, edges)
        latents = encode_frames(trial.codec, graph).astype(float)
        projection = trial.data.compressed.projection
        first, states, _ = distinct(digests_of(latents, latents.dtype))
        features, axes = encode_frames(projection, graph), projection.axes
        drawn = np.vstack([trial.drawn(part) @ axes for part in np.array_split(latents[first], len(first) // 500 + 1)])

        def leftover(frames: np.ndarray) -> np.ndarray:
            return trial.standardised(graph.frames(frames)) - trial.drawn(latents[frames])

        return Walk(*rows, states, latents, features, features - drawn[states], leftover)

    @property
    def chosen(self) -> np.ndarray:
        """(N, m) the actions, one-hot."""
        return np.eye(self.actions.max() + 1)[self.actions]

    def loops(self, longest: int, *, apart: bool) -> Loops:
        """With `apart`, no two share a row."""
        walks, before, after, found = self.walks, self.states[self.sources], self.states[self.targets], []
        is_taken = np.zeros(len(walks), bool)
        for length in range(1, min(longest, len(walks)) + 1):
            ends = np.arange(length - 1, len(walks))
            starts = np.flatnonzero((after[ends] == before[: len(ends)]) & (walks[ends] == walks[: len(ends)]))
            for start in starts[:: 1 if apart else len(starts) // 200 + 1].tolist():
                if not (apart and is_taken[start : start + length].any()):
                    is_taken[start : start + length] = True
                    found.append((start, length))
        starts, lengths = np.array(found, int).reshape(-1, 2).T
        # With few states, only loops from the same one are compared: near a wall, other words close.
        places = before[starts] * (4 * len(np.unique(before)) <= len(starts))
        return Loops(starts, lengths, distinct(places * (longest + 1) + lengths)[1])

    def ends(self, loops: Loops) -> tuple[np.ndarray, np.ndarray]:
        return self.sources[loops.starts], self.targets[loops.starts + loops.lengths - 1]
