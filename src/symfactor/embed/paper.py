"""The paper's method as a strategy: A-VAE, complete linkage on d_G, and GMA-VAE, with their published losses."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from symfactor.clock import seconds_left, time_limit
from symfactor.discovery.clustering import cluster_actions, identity_actions
from symfactor.discovery.distance import action_distances
from symfactor.discovery.embedding import MaskedLatent
from symfactor.errors import InputError
from symfactor.methods.avae import AVAE
from symfactor.methods.base import Method, Setup, Told
from symfactor.methods.fitted import Fitted
from symfactor.methods.gmavae import GMAVAE
from symfactor.methods.inputs import Inputs, prepare
from symfactor.networks.codec import Chain, Codec, apply
from symfactor.networks.conv import is_image
from symfactor.problem.prepared import Problem
from symfactor.training import FitContext, Schedule, train

if TYPE_CHECKING:
    from symfactor.recipes.paper_settings import PaperSettings

PIXEL_VARIANCE = 0.03
"""The paper's weights suit pixels in [0, 1]. Other inputs' errors are scaled as if their variance were this."""
DIMS_A_GROUP = 3
DISTANCE_FRAMES = 512


@dataclass(frozen=True)
class PaperMethod:
    settings: "PaperSettings"
    title = "the paper's A-VAE and GMA-VAE"

    def embed(self, problem: Problem) -> Iterator[MaskedLatent]:
        graph, networks = problem.train, problem.networks
        if networks is None and not is_image(graph.data.observation_shape):
            inputs = Inputs.of_features(graph, problem.compressed)
        else:
            inputs = prepare(graph, networks or "conv")
        yield all_steps(inputs, problem.groups, self.settings, problem.context, networks)


def all_steps(
    inputs: Inputs, groups: list[list[int]] | None, settings: "PaperSettings", context: FitContext, own: Codec | None
) -> MaskedLatent:
    """Steps 1 and 2 unless `groups` are given, then step 3. The user's `own` networks fix the latent's width."""
    width = None if own is None else apply(own.eval().encode, inputs.graph.frames(slice(2))).shape[1]
    distances = entangled = None
    if groups is None:
        # Under a time limit, step 3 needs its share.
        with time_limit(seconds_left() / 2):
            first = step_one(inputs, settings, context, width)
        groups, distances = step_two(first, settings)
        entangled = first.matrices
        assert entangled is not None
        if not groups:
            still = np.tile(np.eye(entangled.shape[1]), (len(entangled), 1, 1))
            return MaskedLatent(Chain([inputs.front, first.method.codec]), still, [], [], distances, entangled)
    third = step_three(inputs, groups, settings, context, width)
    assert isinstance(third.method, GMAVAE) and third.matrices is not None
    codec = Chain([inputs.front, third.method.codec])
    return MaskedLatent(codec, third.matrices, groups, third.method.dims(), distances, entangled)


def step_one(inputs: Inputs, settings: "PaperSettings", context: FitContext, width: int | None = None) -> Fitted:
    setup = _setup(inputs, width or settings.avae_dim, Told())
    return _train(
        lambda: AVAE(setup, settings.avae_action_weight, noise=settings.noise),
        inputs,
        settings.scaled(settings.avae_steps),
        settings,
        context,
        "Step 1, A-VAE",
    )


def step_two(avae: Fitted, settings: "PaperSettings") -> tuple[list[list[int]], np.ndarray]:
    if avae.matrices is None:
        raise InputError("Clustering needs a model with a matrix for each action.")
    graph = avae.inputs.graph
    chosen = np.linspace(0, graph.frame_count - 1, min(graph.frame_count, DISTANCE_FRAMES)).astype(int)
    latents = avae.encode(graph.frames(chosen))
    distances = action_distances(avae.matrices, latents, settings.max_power)
    identity = identity_actions(avae.matrices, latents, settings.threshold)
    return cluster_actions(distances, settings.threshold, identity), distances


def step_three(
    inputs: Inputs, groups: list[list[int]], settings: "PaperSettings", context: FitContext, width: int | None = None
) -> Fitted:
    # Step 2 may find more groups than a preset expects, and each needs its pinned dimension.
    width = width or max(settings.gma_dim or DIMS_A_GROUP * len(groups), len(groups))
    setup = _setup(inputs, width, Told(groups=groups))
    return _train(
        lambda: GMAVAE(
            setup,
            settings.gma_action_weight,
            noise=settings.noise,
            entropy_weight=settings.entropy_weight,
            anneal=(settings.anneal_start, settings.anneal_end),
        ),
        inputs,
        settings.scaled(settings.gma_steps),
        settings,
        context,
        "Step 3, GMA-VAE",
    )


def _setup(inputs: Inputs, width: int, told: Told) -> Setup:
    """The reconstruction error becomes a mean over pixels in [0, 1]."""
    data = inputs.graph.data
    divisor = math.prod(data.observation_shape) * inputs.span**2 if inputs.span else inputs.variance / PIXEL_VARIANCE
    return Setup(inputs.networks, width, len(data.labels), divisor, told)


def _train(
    build: Callable[[], Method], inputs: Inputs, steps: int, settings: "PaperSettings", context: FitContext, stage: str
) -> Fitted:
    with context.seeded(f"{stage} weights"):
        method = build()
    batches = inputs.batches(settings.walks, settings.walk_length, context.device, share_frames=False)
    trained = train(method, batches, Schedule(steps, settings.rate, one_cycle=False), context, stage)
    return Fitted(method, inputs, trained)
