"""The encoder and decoder of a world whose states have all been seen: no training, and no error."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from symfactor.algebra.product import group_means
from symfactor.data.frames import chunks
from symfactor.discovery.embedding import States
from symfactor.networks.codec import Codec, as_tensor
from symfactor.networks.lookup import NearestState
from symfactor.problem.prepared import MOST_LOST, Problem

MOST_PICTURE_BYTES = 2**28
MOST_STATES = 20_000
"""A look-up compares with every state, so beyond this a network is cheaper."""


def nearest_state(
    problem: Problem,
    states: States,
    looks: np.ndarray,
    latents: np.ndarray,
    fallback: Codec | None = None,
    reader: Codec | None = None,
) -> NearestState:
    """For states with mean features `looks` (n, p) and `latents` (n, d). The fallback serves what is near to none.

    The last states may be ones that no frame shows.
    """
    logged = int(states.states.max()) + 1
    if (pictures := _pictures(problem, states, logged)) is not None and logged < len(looks):
        drawn = problem.compressed.projection.decode(torch.from_numpy(looks[logged:]))
        drawn = drawn if problem.log.data.observations.dtype.kind == "f" else drawn.round()
        pictures = torch.cat([pictures, (drawn.clip(0, 255) if pictures.dtype == torch.uint8 else drawn).to(pictures)])
    dtype = None if pictures is None else str(pictures.dtype).removeprefix("torch.")
    codec = NearestState(problem.compressed.projection, len(latents), latents.shape[1], dtype, fallback, reader=reader)
    codec.keys, codec.latents = torch.tensor(looks, dtype=torch.float32), torch.tensor(latents)
    if pictures is not None:
        codec.pictures = pictures
    scatter = np.linalg.norm(problem.features - looks[states.states], axis=1).max()
    codec.reach = torch.tensor([1.05 * scatter + 1e-4, 1e-3], dtype=torch.float64)
    return codec


def nearest_in_view(problem: Problem, states: States, latents: np.ndarray) -> NearestState:
    """For states of the controlled part, with `latents` (n, d). Each decodes to the mean of its frames."""
    assert states.view is not None
    keys, pictures = group_means(states.view.features, states.states), _mean_pictures(problem, states, len(latents))
    dtype, sizes = str(pictures.dtype).removeprefix("torch."), (keys.shape[1], *pictures.shape[1:])
    codec = NearestState(states.view.encoder, len(latents), latents.shape[1], dtype, None, sizes)
    codec.keys, codec.latents, codec.pictures = torch.tensor(keys), torch.tensor(latents), pictures
    return codec


def sorts_frames(states: States) -> bool:
    """Whether the states gather different frames, and do so clearly."""
    return states.is_clear and int(states.states.max()) + 1 < len(states.states)


def _pictures(problem: Problem, states: States, count: int) -> Tensor | None:
    """(n, …) each state's frame, or the mean of its noisy ones; None where its mean features serve better."""
    graph, shape = problem.train, problem.log.data.observation_shape
    dtype = as_tensor(graph.frames(slice(1))).dtype
    if count * math.prod(shape) * dtype.itemsize > MOST_PICTURE_BYTES:
        return None
    if not states.noisy:
        firsts = replace(graph, places=graph.places[np.unique(states.states, return_index=True)[1]])
        return as_tensor(firsts.frames(slice(None)))
    return None if problem.compressed.lost < MOST_LOST else _mean_pictures(problem, states, count)


def _mean_pictures(problem: Problem, states: States, count: int) -> Tensor:
    graph, shape = problem.train, problem.log.data.observation_shape
    dtype = as_tensor(graph.frames(slice(1))).dtype
    means = torch.zeros(count, *shape, dtype=torch.promote_types(dtype, torch.float32))
    members = torch.from_numpy(states.states)
    for part in chunks(graph.frame_count, shape):
        means.index_add_(0, members[part], as_tensor(graph.frames(part)).to(means.dtype))
    means /= members.bincount().view(-1, *[1] * len(shape))
    return (means if dtype.is_floating_point else means.round_()).to(dtype)
