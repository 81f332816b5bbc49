"""A log made ready for training: the frames that the networks see, and which networks those are."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from symfactor.core.codecs.codec import Chain, Codec
from symfactor.core.compression import Compressed, compress
from symfactor.core.statistics import SAMPLE_VALUES
from symfactor.data.frames import FrameGraph, frame_graph
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.training.batches import Batch, Batches, whole_graph
from symfactor.training.networks.conv import Conv, value_range
from symfactor.training.networks.mlp import Mlp
from symfactor.training.networks.network import Network, as_tensor

COMPONENTS = 96
HIDDEN_WIDTH = 128
CONTINUOUS_COMPONENTS, CONTINUOUS_WIDTH, CONTINUOUS_DEPTH = 256, 192, 4
"""A continuum of pictures has far more components than a few states have, and bends more between them."""
RESIDENT_BYTES = 2**30


@dataclass(frozen=True)
class Inputs:
    """Made by `prepare`, once for any number of methods.

    Attributes:
        front: maps observations to the networks' inputs and back; a chain of no stages where they are the same.
        frames: (F, …) the networks' inputs, or None where the frames are too many to hold and are read as needed.
        networks: makes a fresh encoder and decoder for a latent of the given width.
        variance: the inputs' total variance.
        span: the range of values that a convolutional network maps to [0, 1]; None for other networks.
    """

    graph: FrameGraph
    front: Codec
    frames: np.ndarray | None
    networks: Callable[[int], Network]
    variance: float = 1.0
    span: float | None = None

    @staticmethod
    def of_features(graph: FrameGraph, compressed: Compressed, hidden: int = HIDDEN_WIDTH, depth: int = 2) -> "Inputs":
        """Perceptrons with `depth` hidden layers of this width, on the principal components."""
        features = torch.from_numpy(compressed.features)
        return Inputs(
            graph,
            compressed.projection,
            compressed.features,
            lambda width: Mlp(features.shape[1], width, hidden, depth).half_whiten(features),
        )

    def standardised_networks(self, width: int) -> Network:
        """As `networks`, with first weights from which convolutions learn quickly."""
        codec = self.networks(width)
        if isinstance(codec, Conv):
            codec.standardised(as_tensor(self.graph.frames(slice(None, None, self.graph.frame_count // 128 + 1))))
        return codec

    def batches(self, size: int, length: int, device: str, *, share_frames: bool = True) -> Callable[[], Batch]:
        """A source of `size` walks of `length` steps."""
        if self.frames is not None:
            return Batches(whole_graph(self.graph, self.frames, device), size, length, share_frames=share_frames)
        numbered = Batches(whole_graph(self.graph, np.arange(self.graph.frame_count), device), size, length)

        def read() -> Batch:
            batch = numbered()
            return replace(batch, frames=as_tensor(self.graph.frames(batch.frames.long().cpu().numpy())).to(device))

        return read

    def sample(self, device: str) -> Batch:
        """Every transition, or an even spread of them where the frames are not held."""
        if self.frames is not None:
            return whole_graph(self.graph, self.frames, device)
        part = _spread(self.graph)
        return whole_graph(part, part.frames(slice(None)), device)


def prepare(data: Transitions | FrameGraph, networks: str | Network = "mlp", seed: int = 0) -> Inputs:
    """`networks` is "mlp" (on principal components), "conv" (the paper's), or a network, copied for each method."""
    graph = data if isinstance(data, FrameGraph) else frame_graph(data)
    if networks == "mlp" and graph.continuous:
        compressed = compress(graph, seed, CONTINUOUS_COMPONENTS)
        return Inputs.of_features(graph, compressed, CONTINUOUS_WIDTH, CONTINUOUS_DEPTH)
    if networks == "mlp":
        return Inputs.of_features(graph, compress(graph, seed, COMPONENTS))
    if networks != "conv" and not isinstance(networks, Network):
        raise InputError(f"Unknown networks {networks!r}. Choose mlp or conv.")
    shape = graph.shape
    fits = graph.frame_count * math.prod(shape) * graph.dtype.itemsize <= RESIDENT_BYTES
    frames = graph.frames(slice(None)) if fits else None
    variance = float(_spread(graph).frames(slice(1000)).var(0, dtype=np.float64).sum()) or 1.0
    if isinstance(networks, Network):
        return Inputs(graph, Chain([]), frames, lambda width: copy.deepcopy(networks), variance)
    low, high = value_range(graph)
    return Inputs(graph, Chain([]), frames, lambda width: Conv(shape, width, low, high), variance, high - low)


def _spread(graph: FrameGraph) -> FrameGraph:
    """As many transitions, from all through the log, as are cheap to hold with their frames."""
    count = min(len(graph.rows), max(16, SAMPLE_VALUES // math.prod(graph.shape)))
    return graph.subgraph(np.linspace(0, len(graph.rows) - 1, count).astype(int))
