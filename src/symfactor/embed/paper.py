"""The paper's method as a strategy: A-VAE, complete linkage on d_G, and GMA-VAE, with their published losses."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from symfactor.clock import seconds_left, time_limit
from symfactor.discovery.clustering import cluster_actions, derived_thresholds, identity_actions
from symfactor.discovery.distance import action_distances
from symfactor.discovery.embedding import MaskedLatent
from symfactor.errors import InputError
from symfactor.methods.avae import AVAE
from symfactor.methods.base import Method, Setup, Told
from symfactor.methods.fitted import Fitted
from symfactor.methods.gmavae import GMAVAE
from symfactor.methods.inputs import Inputs, prepare
from symfactor.methods.pruning import PRUNED_SHARE, PrunedGMAVAE, prune
from symfactor.networks.codec import Chain, Codec, apply
from symfactor.problem.prepared import Problem
from symfactor.training import Batch, FitContext, Schedule, train

if TYPE_CHECKING:
    from symfactor.recipes.paper_settings import PaperSettings

PIXEL_VARIANCE = 0.03
"""The paper's weights suit pixels in [0, 1]. Other inputs' errors are scaled as if their variance were this."""
DISTANCE_FRAMES = 512


@dataclass(frozen=True)
class PaperMethod:
    settings: "PaperSettings"
    title = "the paper's A-VAE and GMA-VAE"

    def embed(self, problem: Problem) -> Iterator[MaskedLatent]:
        graph, networks = problem.train, problem.networks
        if networks is None and not self.settings.convolves(graph.data.observation_shape):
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
    assert isinstance(third.method, GMAVAE | PrunedGMAVAE) and third.matrices is not None
    codec = Chain([inputs.front, third.method.codec])
    return MaskedLatent(codec, third.matrices, groups, third.method.dims(), distances, entangled)


def step_one(inputs: Inputs, settings: "PaperSettings", context: FitContext, width: int | None = None) -> Fitted:
    setup = _setup(inputs, settings, width or settings.avae_dim, Told())
    build = partial(AVAE, setup, settings.avae_action_weight, noise=settings.noise, eased=settings.eased)
    return _train(build, inputs, settings.scaled(settings.avae_steps), settings, context, "Step 1, A-VAE")


def step_two(avae: Fitted, settings: "PaperSettings") -> tuple[list[list[int]], np.ndarray]:
    if avae.matrices is None:
        raise InputError("Clustering needs a model with a matrix for each action.")
    graph = avae.inputs.graph
    chosen = np.linspace(0, graph.frame_count - 1, min(graph.frame_count, DISTANCE_FRAMES)).astype(int)
    latents = avae.encode(graph.frames(chosen))
    distances = action_distances(avae.matrices, latents, settings.max_power)
    idle, threshold = derived_thresholds(avae.matrices, latents, settings.noise)
    identity = identity_actions(avae.matrices, latents, settings.threshold or idle)
    return cluster_actions(distances, settings.threshold or threshold, identity), distances


def step_three(
    inputs: Inputs, groups: list[list[int]], settings: "PaperSettings", context: FitContext, width: int | None = None
) -> Fitted:
    # Step 2 may find more groups than a preset expects, and each needs its pinned dimension.
    width = width or max(settings.gma_dim or settings.dims_a_group * len(groups), len(groups))
    build = partial(
        GMAVAE,
        _setup(inputs, settings, width, Told(groups=groups)),
        settings.gma_action_weight,
        noise=settings.noise,
        entropy_weight=settings.entropy_weight,
        anneal=(settings.anneal_start, settings.anneal_end),
        eased=settings.eased,
    )
    steps = settings.scaled(settings.gma_steps)
    later = int(PRUNED_SHARE * steps) * settings.prune
    wide = _train(build, inputs, steps - later, settings, context, "Step 3, GMA-VAE")
    return prune(wide, _batches(inputs, settings, context), later, context) if later else wide


def _setup(inputs: Inputs, settings: "PaperSettings", width: int, told: Told) -> Setup:
    """As published, the reconstruction error is a mean over pixels in [0, 1]."""
    data = inputs.graph.data
    if settings.eased:
        return Setup(inputs.standardised_networks, width, len(data.labels), inputs.variance, told)
    divisor = math.prod(data.observation_shape) * inputs.span**2 if inputs.span else inputs.variance / PIXEL_VARIANCE
    return Setup(inputs.networks, width, len(data.labels), divisor, told)


def _batches(inputs: Inputs, settings: "PaperSettings", context: FitContext) -> Callable[[], Batch]:
    return inputs.batches(settings.walks, settings.walk_length, context.device, share_frames=settings.eased)


def _train(
    build: Callable[[], Method], inputs: Inputs, steps: int, settings: "PaperSettings", context: FitContext, stage: str
) -> Fitted:
    with context.seeded(f"{stage} weights"):
        method = build()
    schedule = replace(method.schedule(steps), rate=settings.rate)
    if not settings.eased:
        schedule = Schedule(steps, settings.rate, one_cycle=False)
    return Fitted(method, inputs, train(method, _batches(inputs, settings, context), schedule, context, stage))
