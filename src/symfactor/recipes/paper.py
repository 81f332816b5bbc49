"""The `paper` recipe: the three steps as published. Each can be called alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from symfactor.data.frames import FrameGraph
from symfactor.data.groups import check_groups
from symfactor.data.transitions import Transitions
from symfactor.discovery.clustering import cluster_actions, identity_actions
from symfactor.discovery.distance import action_distances
from symfactor.errors import InputError
from symfactor.methods.avae import AVAE
from symfactor.methods.base import Method, Setup, Told
from symfactor.methods.fitted import Fitted
from symfactor.methods.gmavae import GMAVAE
from symfactor.methods.inputs import Inputs, prepare
from symfactor.networks.codec import Chain, Codec, apply
from symfactor.networks.conv import is_image
from symfactor.recipes.paper_settings import PRESETS, PaperSettings, preset
from symfactor.structure import Label
from symfactor.training import FitContext, Schedule, train

__all__ = ["PRESETS", "Learnt", "PaperSettings", "find_groups", "fit_avae", "fit_gmavae", "preset", "train_paper"]

PIXEL_VARIANCE = 0.03
"""The paper's weights suit pixels in [0, 1]. Other inputs' errors are scaled as if their variance were this."""
DIMS_A_GROUP = 3
DISTANCE_FRAMES = 512

_DEFAULTS, _CONTEXT = PaperSettings(), FitContext()


@dataclass(frozen=True)
class Learnt:
    """The recipe's result, not yet checked. Actions are positions in the labels; one in no part is the identity.

    Attributes:
        codec: observations in the user's units to the latent and back.
        matrices: (m, d, d), with the masks rounded.
        parts, dims: each subgroup's actions, and its latent dimensions.
        distances, entangled: d_G (m, m) and step 1's matrices (m, d₁, d₁); None where the groups were given.
    """

    codec: Codec
    matrices: np.ndarray
    parts: list[list[int]]
    dims: list[list[int]]
    distances: np.ndarray | None = None
    entangled: np.ndarray | None = None


def train_paper(
    graph: FrameGraph,
    groups: list[list[int]] | None,
    settings: PaperSettings,
    context: FitContext,
    networks: Codec | None = None,
) -> Learnt:
    """Steps 1 and 2 unless `groups` are given, then step 3. Raises `DivergedError` if a loss becomes NaN."""
    inputs = _inputs(graph, context, networks)
    # Given networks fix the latent's width in both steps.
    width = None if networks is None else apply(networks.eval().encode, graph.frames(slice(2))).shape[1]
    distances = entangled = None
    if groups is None:
        first = _step_one(inputs, settings, context, width)
        groups, distances = _step_two(first, settings)
        entangled = first.matrices
        assert entangled is not None
        if not groups:
            still = np.tile(np.eye(entangled.shape[1]), (len(entangled), 1, 1))
            return Learnt(_whole_codec(first), still, [], [], distances, entangled)
    third = _step_three(inputs, groups, settings, context, width)
    assert isinstance(third.method, GMAVAE) and third.matrices is not None
    return Learnt(_whole_codec(third), third.matrices, groups, third.method.dims(), distances, entangled)


def fit_avae(data: Transitions, settings: PaperSettings = _DEFAULTS, context: FitContext = _CONTEXT) -> Fitted:
    """Step 1: a latent on which every action is a matrix."""
    return _step_one(_inputs(data, context), settings, context)


def find_groups(avae: Fitted, settings: PaperSettings = _DEFAULTS) -> tuple[list[list[Label]], np.ndarray]:
    """Step 2: the action labels in groups, without the identities, and d_G (m, m)."""
    parts, distances = _step_two(avae, settings)
    return [[avae.labels[action] for action in part] for part in parts], distances


def fit_gmavae(
    data: Transitions,
    groups: Sequence[Sequence[Label]],
    settings: PaperSettings = _DEFAULTS,
    context: FitContext = _CONTEXT,
) -> Fitted:
    """Step 3: a latent with a block for each group of labels. `.method.dims()` lists the blocks."""
    return _step_three(_inputs(data, context), check_groups(groups, data.labels), settings, context)


def _inputs(data: Transitions | FrameGraph, context: FitContext, networks: Codec | None = None) -> Inputs:
    log = data.data if isinstance(data, FrameGraph) else data
    if log.continuous:
        raise InputError("The paper recipe needs action labels, not continuous actions. Use the fast recipe.")
    if networks is None:
        return prepare(data, "conv" if is_image(log.observation_shape) else "mlp", context.seed)
    return prepare(data, networks)


def _step_one(inputs: Inputs, settings: PaperSettings, context: FitContext, width: int | None = None) -> Fitted:
    setup = _setup(inputs, width or settings.avae_dim, Told())
    return _train(
        lambda: AVAE(setup, settings.avae_action_weight, noise=settings.noise),
        inputs,
        settings.scaled(settings.avae_steps),
        settings,
        context,
        "Step 1, A-VAE",
    )


def _step_two(avae: Fitted, settings: PaperSettings) -> tuple[list[list[int]], np.ndarray]:
    if avae.matrices is None:
        raise InputError("Clustering needs a model with a matrix for each action.")
    graph = avae.inputs.graph
    chosen = np.linspace(0, graph.frame_count - 1, min(graph.frame_count, DISTANCE_FRAMES)).astype(int)
    latents = avae.encode(graph.frames(chosen))
    distances = action_distances(avae.matrices, latents, settings.max_power)
    identity = identity_actions(avae.matrices, latents, settings.threshold)
    return cluster_actions(distances, settings.threshold, identity), distances


def _step_three(
    inputs: Inputs, groups: list[list[int]], settings: PaperSettings, context: FitContext, width: int | None = None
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
    build: Callable[[], Method], inputs: Inputs, steps: int, settings: PaperSettings, context: FitContext, stage: str
) -> Fitted:
    with context.seeded(f"{stage} weights"):
        method = build()
    batches = inputs.batches(settings.walks, settings.walk_length, context.device, share_frames=False)
    trained = train(method, batches, Schedule(steps, settings.rate, one_cycle=False), context, stage)
    return Fitted(method, inputs, trained)


def _whole_codec(fitted: Fitted) -> Codec:
    return Chain([fitted.inputs.front, fitted.method.codec])
