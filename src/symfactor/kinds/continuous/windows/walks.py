"""A log as unbroken walks, and the windows that are cut from them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from symfactor.core.codecs.codec import Codec, encode_frames
from symfactor.core.walks import walk_numbers, walked_edges
from symfactor.data.frames import FrameGraph

MOST_ROWS, MOST_FRAMES, STRETCH, WARM_UP = 50_000, 12_000, 2_500, 100


@dataclass(frozen=True)
class Walks:
    """N frames in the order in which they were seen.

    Attributes:
        features: (N, p).
        steps: (N, n) the displacement that led to each frame.
        rows: (N,) the row of the log that holds that step.
        ages: (N,) the steps since the walk began. Where it is 0, no step led to the frame.
    """

    features: np.ndarray
    steps: np.ndarray
    rows: np.ndarray
    ages: np.ndarray

    @staticmethod
    def of(graph: FrameGraph, codec: Codec, near: np.ndarray | None = None) -> "Walks":
        """Stretches from all through a graph, as a codec reads them; or those that lead up to the rows `near`."""
        edges = walked_edges(graph)
        if near is not None:
            is_near = np.isin(graph.rows[edges], near)
            edges = edges[maximum_filter1d(is_near, 2 * WARM_UP + 1, origin=-WARM_UP, mode="constant")]
        edges = edges[np.arange(len(edges)) // STRETCH % (len(edges) // MOST_ROWS + 1) == 0]
        used, edges = np.unique(edges, return_inverse=True)
        graph = graph.subgraph(used)
        firsts = np.flatnonzero(np.diff(walk_numbers(graph, edges), prepend=-1))
        frames = np.insert(graph.targets[edges], firsts, graph.sources[edges[firsts]])
        edges, firsts = np.insert(edges, firsts, edges[firsts]), firsts + np.arange(len(firsts))
        ages = np.arange(len(edges)) - np.repeat(firsts, np.diff(firsts, append=len(edges)))
        return Walks(encode_frames(codec, graph)[frames].astype(float), graph.actions[edges], graph.rows[edges], ages)

    @property
    def overlap(self) -> float:
        """How many of the windows a frame is in."""
        return self.rows.size / len(np.unique(self.rows))

    def ends(self, lag: int, most: int) -> np.ndarray:
        """Up to about `most` frames, from all through the log, that have so many steps behind them."""
        ends = np.flatnonzero(self.ages >= lag)
        return ends[:: len(ends) // most + 1]

    def sums(self, values: np.ndarray, ends: np.ndarray, lag: int) -> np.ndarray:
        """Of the values (N, …) over the `lag` steps that lead to each of the `ends`."""
        totals = np.cumsum(values, 0)
        return totals[ends] - totals[ends - lag]

    def windows(self, length: int) -> "Walks":
        """W windows from all through the walks, so that each array is (W, length, …). In a short log they overlap."""
        stride = int(np.clip(length * len(self.ages) / MOST_FRAMES, length / 4, None))
        is_last = np.append(self.ages[1:] == 0, True)
        ends = np.flatnonzero(
            (self.ages >= length - 1) & (((self.ages - length + 1) % min(stride, length) == 0) | is_last)
        )
        frames = ends[:: max(1, round(len(ends) * length / MOST_FRAMES)), None] + np.arange(1 - length, 1)
        return replace(self, **{name: values[frames] for name, values in vars(self).items()})
