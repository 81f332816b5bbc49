"""The encoder and decoder of a world whose states have all been seen: no training, and no error."""

import math

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.core.codecs.codec import Codec, as_real
from symfactor.core.codecs.lookup import NearestState
from symfactor.core.states.states import States
from symfactor.core.training_data import MOST_LOST, TrainingData
from symfactor.data.frames import FrameGraph, chunks

MOST_PICTURE_BYTES = 2**28
MOST_LOOKED_UP = 20_000
"""A look-up compares with every state, so beyond this a network is cheaper."""


def nearest_state(
    data: TrainingData,
    states: States,
    looks: np.ndarray,
    latents: np.ndarray,
    fallback: Codec | None = None,
    reader: Codec | None = None,
) -> NearestState:
    """For states with mean features `looks` (n, p) and `latents` (n, d). The fallback serves what is near to none.

    The last states may be ones that no frame shows.
    """
    pictures, projection = _pictures(data, states, int(states.states.max()) + 1), data.compressed.projection
    if 0 < len(pictures) < len(looks):
        drawn = projection.decode(looks[len(pictures) :])
        drawn = drawn if data.train.dtype.kind == "f" else drawn.round()
        pictures = np.vstack(
            [pictures, (drawn.clip(0, 255) if pictures.dtype == np.uint8 else drawn).astype(pictures.dtype)]
        )
    scatter = np.linalg.norm(data.features - looks[states.states], axis=1).max()
    reach = np.array([1.05 * scatter + 1e-4, 1e-3], float)
    return NearestState(projection, looks.astype(np.float32), latents, pictures, reach, fallback, reader)


def nearest_in_view(data: TrainingData, states: States, latents: np.ndarray) -> NearestState:
    """For states of the controlled part, with `latents` (n, d). Each decodes to the mean of its frames."""
    assert states.view is not None
    keys = group_means(states.view.features, states.states)
    return NearestState(states.view.encoder, keys, latents, _mean_pictures(data.train, states.states))


def _pictures(data: TrainingData, states: States, count: int) -> np.ndarray:
    """(n, …) each state's frame, or the mean of its noisy ones; none where its mean features serve better."""
    graph = data.train
    none = as_real(graph.frames(slice(0)))
    if count * math.prod(graph.shape) * none.itemsize > MOST_PICTURE_BYTES:
        return none
    if not states.noisy:
        return as_real(graph.frames(np.unique(states.states, return_index=True)[1]))
    return none if data.compressed.lost < MOST_LOST else _mean_pictures(graph, states.states)


def _mean_pictures(graph: FrameGraph, states: np.ndarray) -> np.ndarray:
    dtype, counts = as_real(graph.frames(slice(0))).dtype, np.bincount(states)
    sums = np.zeros((len(counts), math.prod(graph.shape)), np.result_type(dtype, np.float32))
    for part in chunks(graph.frame_count, graph.shape):
        present, members = np.unique(states[part], return_inverse=True)
        frames = graph.frames(part).reshape(len(members), -1).astype(sums.dtype)
        sums[present] += group_means(frames, members) * np.bincount(members)[:, None]
    sums /= counts[:, None]
    return (sums if dtype.kind == "f" else sums.round()).astype(dtype).reshape(len(counts), *graph.shape)
