"""The encoder and decoder of a world whose states have all been seen: no training, and no error."""

import math

import numpy as np
import torch
from torch import Tensor

from symfactor.data.frames import FrameGraph, chunks
from symfactor.discovery.survey import Survey
from symfactor.networks.codec import Codec, as_tensor
from symfactor.networks.lookup import Lookup
from symfactor.networks.projection import Compressed
from symfactor.recipes.task import MOST_LOST

MOST_PICTURE_BYTES = 2**28
MOST_STATES = 20_000
"""Every look-up compares with every state, so beyond this a network is cheaper."""


def lookup_codec(
    graph: FrameGraph, compressed: Compressed, found: Survey, latents: np.ndarray, fallback: Codec | None = None
) -> Lookup:
    """`latents` (n, d) are those of the survey's states. The fallback serves frames and latents of no logged state."""
    pictures = _pictures(graph, compressed, found)
    dtype = None if pictures is None else str(pictures.dtype).removeprefix("torch.")
    codec = Lookup(compressed.projection, len(latents), latents.shape[1], dtype, fallback)
    codec.keys, codec.latents = torch.tensor(found.looks, dtype=torch.float32), torch.tensor(latents)
    if pictures is not None:
        codec.pictures = pictures
    scatter = np.linalg.norm(compressed.features - found.looks[found.states], axis=1).max()
    codec.reach = torch.tensor([1.05 * scatter + 1e-4, 1e-3], dtype=torch.float64)
    return codec


def _pictures(graph: FrameGraph, compressed: Compressed, found: Survey) -> Tensor | None:
    """(n, …) each state's frame, or the mean of its noisy ones; None where its mean features serve better."""
    shape, dtype = graph.data.observation_shape, as_tensor(graph.frames(slice(1))).dtype
    if found.log.size * math.prod(shape) * dtype.itemsize > MOST_PICTURE_BYTES:
        return None
    if not found.noisy:
        return as_tensor(found.examples(graph).frames(slice(None)))
    if compressed.lost < MOST_LOST:
        return None
    means = torch.zeros(found.log.size, *shape, dtype=torch.promote_types(dtype, torch.float32))
    states = torch.from_numpy(found.states)
    for part in chunks(graph.frame_count, shape):
        means.index_add_(0, states[part], as_tensor(graph.frames(part)).to(means.dtype))
    means /= states.bincount().view(-1, *[1] * len(shape))
    return (means if dtype.is_floating_point else means.round_()).to(dtype)
