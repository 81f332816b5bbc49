"""The paper's method as a learner: A-VAE, complete linkage on d_G, and GMA-VAE, with their published losses."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.algebra.nearest_representation import learnt_orbits
from symfactor.algebra.product import FactorTable, Product, share_points
from symfactor.core.candidate import BestEffort, Candidate
from symfactor.core.claims import Claims, identity_actions
from symfactor.core.clock import seconds_left, time_limit
from symfactor.core.codecs.codec import Chain, Codec, encode_frames
from symfactor.core.dynamics.labelled import FiniteDynamics
from symfactor.core.record import Evidence
from symfactor.core.training_data import TrainingData
from symfactor.discovery.clustering import cluster_actions, derived_thresholds
from symfactor.discovery.clustering import identity_actions as idle_actions
from symfactor.discovery.distance import action_distances
from symfactor.errors import InputError
from symfactor.kinds.finite.blocks import describe
from symfactor.kinds.finite.checks import ProductCandidate
from symfactor.methods.avae import AVAE
from symfactor.methods.base import Method, Setup, Told
from symfactor.methods.fitted import Fitted
from symfactor.methods.gmavae import GMAVAE
from symfactor.methods.pruning import PRUNED_SHARE, PrunedGMAVAE, prune
from symfactor.recipes.paper_settings import PaperSettings
from symfactor.structure import Factor, quoted
from symfactor.training import Batch, FitContext, Schedule, train
from symfactor.training.device import device_of, seeded
from symfactor.training.inputs import Inputs, prepare

PIXEL_VARIANCE = 0.03
"""The paper's weights suit pixels in [0, 1]. Other inputs' errors are scaled as if their variance were this."""
DISTANCE_FRAMES = 512


@dataclass(frozen=True)
class PaperMethod:
    settings: PaperSettings
    title = "the paper's A-VAE and GMA-VAE"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        graph, settings = data.train, self.settings
        if data.networks is None and not settings.convolves(graph.shape):
            inputs = Inputs.of_features(graph, data.compressed)
        else:
            inputs = prepare(graph, data.networks or "conv")
        yield _three_steps(inputs, settings, data, data.context)
        if settings.retry_scale:
            longer = settings.model_copy(update={"step_scale": settings.step_scale * settings.retry_scale})
            folder = data.context.checkpoints
            yield _three_steps(inputs, longer, data, replace(data.context, checkpoints=folder and folder / "retry"))


def _three_steps(inputs: Inputs, settings: PaperSettings, data: TrainingData, context: FitContext) -> Candidate:
    """Steps 1 and 2 unless groups are given, then step 3. The user's own networks fix the latent's width."""
    groups, evidence, width = data.groups, Evidence(), data.networks and data.networks.outputs
    if groups is None:
        # Under a time limit, step 3 needs its share.
        with time_limit(seconds_left() / 2):
            fitted = step_one(inputs, settings, context, width)
        groups, distances = step_two(fitted, settings)
        evidence = Evidence(distances=distances, entangled=fitted.matrices, entangled_basis="the A-VAE's latent")
    if groups:
        fitted = step_three(inputs, groups, settings, context, width)
    assert fitted.matrices is not None
    codec = Chain([inputs.front, fitted.method.codec.as_codec(device_of(context))])
    dims = fitted.method.dims() if isinstance(fitted.method, GMAVAE | PrunedGMAVAE) else []
    matrices = fitted.matrices if groups else np.tile(np.eye(fitted.matrices.shape[1]), (len(data.labels), 1, 1))
    return replace(_as_trained(codec, matrices, groups, dims, data), evidence=lambda: evidence)


def _as_trained(
    codec: Codec, matrices: np.ndarray, parts: Partition, dims: list[list[int]], data: TrainingData
) -> Candidate:
    """The networks and matrices (m, d, d) as they are, under the names that their own tables give."""
    data.context.announce("Step 2, finding the factors")
    labels, latents = data.labels, encode_frames(codec, data.train).astype(np.float64)
    dynamics, tables, points = FiniteDynamics(labels, matrices), [], []
    coordinates = np.zeros((len(latents), len(parts)), np.int64)
    unnamed = [Factor([labels[action] for action in part], own) for part, own in zip(parts, dims, strict=True)]
    claims = Claims(unnamed, identity_actions(labels, parts))
    for number, (part, factor) in enumerate(zip(parts, unnamed, strict=True)):
        if (orbits := learnt_orbits(dynamics.block(factor), latents[:, factor.dims])) is None:
            doubt = f"The matrices of {quoted(factor.actions)} permute no set of points, so they name no group."
            return BestEffort(codec, dynamics, claims, doubts=[f"{doubt} Train for longer."])
        coordinates[:, number] = orbits.nearest
        tables.append(FactorTable(list(part), orbits.table))
        points.append((factor.dims, orbits.points))
    product = Product(tables, coordinates, np.zeros(len(latents), np.int64))
    shared = zip(share_points(product, data.features).factors, dims, strict=True)
    claims = replace(claims, factors=[describe(table, labels, own) for table, own in shared], points=points)
    return ProductCandidate(codec, dynamics, claims, product, product.labels)


def step_one(inputs: Inputs, settings: PaperSettings, context: FitContext, width: int | None = None) -> Fitted:
    setup = _setup(inputs, settings, width or settings.avae_dim, Told())
    build = partial(AVAE, setup, settings.avae_action_weight, noise=settings.noise, eased=settings.eased)
    return _train(build, inputs, settings.scaled(settings.avae_steps), settings, context, "Step 1, A-VAE")


def step_two(avae: Fitted, settings: PaperSettings) -> tuple[list[list[int]], np.ndarray]:
    if avae.matrices is None:
        raise InputError("Clustering needs a model with a matrix for each action.")
    graph = avae.inputs.graph
    chosen = np.linspace(0, graph.frame_count - 1, min(graph.frame_count, DISTANCE_FRAMES)).astype(int)
    latents = avae.encode(graph.frames(chosen))
    distances = action_distances(avae.matrices, latents, settings.max_power)
    idle, threshold = derived_thresholds(avae.matrices, latents, settings.noise)
    identity = idle_actions(avae.matrices, latents, settings.threshold or idle)
    return cluster_actions(distances, settings.threshold or threshold, identity), distances


def step_three(
    inputs: Inputs, groups: list[list[int]], settings: PaperSettings, context: FitContext, width: int | None = None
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


def _setup(inputs: Inputs, settings: PaperSettings, width: int, told: Told) -> Setup:
    """As published, the reconstruction error is a mean over pixels in [0, 1]."""
    graph = inputs.graph
    if settings.eased:
        return Setup(inputs.standardised_networks, width, len(graph.labels), inputs.variance, told)
    divisor = math.prod(graph.shape) * inputs.span**2 if inputs.span else inputs.variance / PIXEL_VARIANCE
    return Setup(inputs.networks, width, len(graph.labels), divisor, told)


def _batches(inputs: Inputs, settings: PaperSettings, context: FitContext) -> Callable[[], Batch]:
    return inputs.batches(settings.walks, settings.walk_length, device_of(context), share_frames=settings.eased)


def _train(
    build: Callable[[], Method], inputs: Inputs, steps: int, settings: PaperSettings, context: FitContext, stage: str
) -> Fitted:
    with seeded(context, f"{stage} weights"):
        method = build()
    schedule = replace(method.schedule(steps), rate=settings.rate)
    if not settings.eased:
        schedule = Schedule(steps, settings.rate, one_cycle=False)
    return Fitted(method, inputs, train(method, _batches(inputs, settings, context), schedule, context, stage))
