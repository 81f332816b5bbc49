"""The encoder and decoder of a world whose states have all been seen: no training, and no error."""

import math

import numpy as np
import torch

from symfactor.data.frames import FrameGraph
from symfactor.discovery.survey import Survey
from symfactor.networks.codec import Codec, as_tensor
from symfactor.networks.lookup import Lookup
from symfactor.networks.projection import Compressed

MOST_PICTURE_BYTES = 2**28
MOST_STATES = 20_000
"""Every look-up compares with every state, so beyond this a network is cheaper."""


def keeps_pictures(graph: FrameGraph, found: Survey) -> bool:
    """Whether each state can decode to its own frame. Noisy frames decode to their mean in the features instead."""
    dtype = as_tensor(graph.frames(slice(1))).dtype
    size = found.log.size * math.prod(graph.data.observation_shape) * dtype.itemsize
    return not found.noisy and size <= MOST_PICTURE_BYTES


def lookup_codec(
    graph: FrameGraph, compressed: Compressed, found: Survey, latents: np.ndarray, fallback: Codec | None = None
) -> Lookup:
    """`latents` (n, d) are those of the survey's states. The fallback serves frames and latents of no logged state."""
    pictures = None
    if keeps_pictures(graph, found):
        pictures = as_tensor(graph.frames(np.unique(found.states, return_index=True)[1]))
    dtype = None if pictures is None else str(pictures.dtype).removeprefix("torch.")
    codec = Lookup(compressed.projection, len(latents), latents.shape[1], dtype, fallback)
    codec.keys, codec.latents = torch.tensor(found.looks, dtype=torch.float32), torch.tensor(latents)
    if pictures is not None:
        codec.pictures = pictures
    scatter = np.linalg.norm(compressed.features - found.looks[found.states], axis=1).max()
    codec.reach = torch.tensor([1.05 * scatter + 1e-4, 1e-3], dtype=torch.float64)
    return codec
