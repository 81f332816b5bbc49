"""The `paper` recipe: A-VAE, complete linkage on d_G, and GMA-VAE, as published. Each step can be called alone."""

import math
from collections.abc import Callable, Iterator, Sequence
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
from symfactor.data.groups import check_groups
from symfactor.data.transitions import Transitions
from symfactor.discovery.clustering import find_parts
from symfactor.discovery.distance import MOST_LATENTS
from symfactor.errors import InputError
from symfactor.kinds.finite.blocks import describe
from symfactor.kinds.finite.checks import ProductCandidate
from symfactor.kinds.registry import Chooser
from symfactor.methods.avae import AVAE
from symfactor.methods.base import Setup, Told
from symfactor.methods.fitted import Fitted
from symfactor.methods.gmavae import GMAVAE, PrunedGMAVAE, fit_pruned
from symfactor.recipes.paper_settings import PRESETS, PaperSettings, preset
from symfactor.structure import Factor, Label, quoted
from symfactor.training import FitContext, Schedule
from symfactor.training.device import device_of, seeded
from symfactor.training.inputs import Inputs, prepare

__all__ = ["PRESETS", "PaperSettings", "find_groups", "fit_avae", "fit_gmavae", "preset"]

_DEFAULTS, _CONTEXT = PaperSettings(), FitContext()
PIXEL_VARIANCE = 0.03
"""The paper's weights suit pixels in [0, 1]. Other inputs' errors are scaled as if their variance were this."""


def paper(settings: PaperSettings, log: Transitions) -> list[Chooser]:
    """The recipe for this log."""
    if not isinstance(settings, PaperSettings):
        raise InputError("Settings are a PaperSettings for the paper recipe. The fast recipe has none.")
    _check_labels(log)
    return [lambda data, history: [PaperMethod(settings)]]


def fit_avae(data: Transitions, settings: PaperSettings = _DEFAULTS, context: FitContext = _CONTEXT) -> Fitted:
    """Step 1: a latent on which every action is a matrix."""
    return _Steps.on(data, settings, context).avae()


def find_groups(avae: Fitted, settings: PaperSettings = _DEFAULTS) -> tuple[list[list[Label]], np.ndarray]:
    """Step 2: the action labels in groups, without the identities, and d_G (m, m)."""
    if avae.matrices is None:
        raise InputError("Clustering needs a model with a matrix for each action.")
    graph = avae.inputs.graph
    chosen = np.linspace(0, graph.frame_count - 1, min(graph.frame_count, MOST_LATENTS)).astype(int)
    latents = avae.encode(graph.frames(chosen))
    parts, distances = find_parts(avae.matrices, latents, settings.noise, settings.threshold, settings.max_power)
    return [[avae.labels[action] for action in part] for part in parts], distances


def fit_gmavae(
    data: Transitions,
    groups: Sequence[Sequence[Label]],
    settings: PaperSettings = _DEFAULTS,
    context: FitContext = _CONTEXT,
) -> Fitted:
    """Step 3: a latent with a block for each group of labels. `.method.dims()` lists the blocks."""
    return _Steps.on(data, settings, context).gmavae(check_groups(groups, data.labels))


def _check_labels(log: Transitions) -> None:
    if log.continuous:
        raise InputError("The paper recipe needs action labels, not continuous actions. Use the fast recipe.")


@dataclass(frozen=True)
class _Steps:
    """The two steps that train. `width` is the latent's, where the user's own networks fix it."""

    inputs: Inputs
    settings: PaperSettings
    context: FitContext
    width: int | None = None

    @staticmethod
    def on(log: Transitions, settings: PaperSettings, context: FitContext) -> "_Steps":
        _check_labels(log)
        networks = "conv" if settings.convolves(log.observation_shape) else "mlp"
        return _Steps(prepare(log, networks, context.seed), settings, context)

    def avae(self) -> Fitted:
        settings = self.settings
        build = partial(AVAE, weight=settings.avae_action_weight)
        return self._train(build, Told(self.width), settings.avae_steps, "Step 1, A-VAE", Fitted)

    def gmavae(self, groups: list[list[int]]) -> Fitted:
        settings = self.settings
        # Step 2 may find more groups than a preset expects, and each needs its pinned dimension.
        width = self.width or max(settings.gma_dim or settings.dims_a_group * len(groups), len(groups))
        anneal, fit = (settings.anneal_start, settings.anneal_end), fit_pruned if settings.prune else Fitted
        build = partial(
            GMAVAE, weight=settings.gma_action_weight, entropy_weight=settings.entropy_weight, anneal=anneal
        )
        return self._train(build, Told(width, groups), settings.gma_steps, "Step 3, GMA-VAE", fit)

    def _train(
        self, build: Callable[..., AVAE], told: Told, steps: int, stage: str, fit: Callable[..., Fitted]
    ) -> Fitted:
        inputs, settings, context = self.inputs, self.settings, self.context
        setup = Setup(inputs.standardised_networks, settings.avae_dim, len(inputs.graph.labels), inputs.variance, told)
        schedule = Schedule(settings.scaled(steps), settings.rate, one_cycle=settings.eased)
        if not settings.eased:
            # As published, the reconstruction error is a mean over pixels in [0, 1].
            pixels = math.prod(inputs.graph.shape)
            divisor = pixels * inputs.span**2 if inputs.span else inputs.variance / PIXEL_VARIANCE
            setup = replace(setup, networks=inputs.networks, variance=divisor)
        with seeded(context, f"{stage} weights"):
            method = build(setup, noise=settings.noise, eased=settings.eased)
        if settings.eased:
            schedule = replace(schedule, rates=method.schedule(steps).rates)
        batches = inputs.batches(settings.walks, settings.walk_length, device_of(context), share_frames=settings.eased)
        return fit(method, inputs, batches, schedule, context, stage)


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
        steps = _Steps(inputs, settings, data.context, data.networks and data.networks.outputs)
        yield _three_steps(steps, data)
        if settings.retry_scale:
            longer = settings.model_copy(update={"step_scale": settings.step_scale * settings.retry_scale})
            folder = data.context.checkpoints
            context = replace(data.context, checkpoints=folder and folder / "retry")
            yield _three_steps(replace(steps, settings=longer, context=context), data)


def _three_steps(steps: _Steps, data: TrainingData) -> Candidate:
    """Steps 1 and 2 unless groups are given, then step 3."""
    groups, evidence = data.groups, Evidence()
    if groups is None:
        # Under a time limit, step 3 needs its share.
        with time_limit(seconds_left() / 2):
            fitted = steps.avae()
        found, distances = find_groups(fitted, steps.settings)
        groups = [[data.labels.index(label) for label in part] for part in found]
        evidence = Evidence(distances=distances, entangled=fitted.matrices, entangled_basis="the A-VAE's latent")
    if groups:
        fitted = steps.gmavae(groups)
    assert fitted.matrices is not None
    codec = Chain([steps.inputs.front, fitted.method.codec.as_codec(device_of(data.context))])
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
