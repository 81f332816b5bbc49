"""The strategies for a log that rarely comes back to a state: a latent on which the actions are nearly linear."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from symfactor.discovery.embedding import Latent
from symfactor.embed.sharpening import sharpened
from symfactor.methods.avae import LeastSquaresAVAE
from symfactor.methods.base import Setup
from symfactor.problem.backbones import backbone_for, on_components
from symfactor.problem.prepared import Problem
from symfactor.training import Schedule, train

CONVOLUTION_PIXELS = 64 * 64 * 3


@dataclass(frozen=True)
class LinearDirections:
    """The principal components themselves: on many logs the actions are already linear in some of them."""

    may_train: bool
    title = "the principal components' nearly linear directions"

    def embed(self, problem: Problem) -> Iterator[Latent]:
        backbone, features = on_components(problem, problem.compressed), problem.features
        yield Latent(features, backbone)
        if self.may_train:
            for latents in sharpened(features, features, problem.train, problem.context, "the components", raw=True):
                yield Latent(latents, backbone)


@dataclass(frozen=True)
class TrainedAVAE:
    """An A-VAE whose matrices are solved by least squares at each step. A `longer` one is wider, too."""

    longer: bool = False

    @property
    def title(self) -> str:
        return "an A-VAE, trained for longer" if self.longer else "an A-VAE"

    def embed(self, problem: Problem) -> Iterator[Latent]:
        graph, context, backbone = problem.train, problem.context, backbone_for(problem, problem.compressed)
        inputs, actions = backbone.inputs, len(graph.data.labels)
        dim, steps, weight, batch, rate = self._settings(problem, backbone.reads_features)
        # A small log is learnt by heart long before a large one is learnt at all.
        steps, stage = min(steps, 300 * (1 + self.longer) + len(graph.rows)), f"Step 1, {self.title}"
        with context.seeded(f"{stage} weights"):
            avae = LeastSquaresAVAE(Setup(inputs.networks, dim, actions, inputs.variance), weight)
        batches = inputs.batches(max(batch, min(4 * actions, 4 * batch)), 1, context.device)
        train(avae, batches, Schedule(steps, rate), context, stage)
        backbone = replace(backbone, codec=avae.codec)
        first = backbone.latents(context.device)
        yield Latent(first, backbone)
        inputs_of_frames = problem.features if backbone.reads_features else first
        for latents in sharpened(first, inputs_of_frames, graph, context, self.title, raw=False):
            yield Latent(latents, backbone)

    def _settings(self, problem: Problem, reads_features: bool) -> tuple[int, int, float, int, float]:
        """The latent's width, the steps, λ_act, the batch and the rate."""
        if problem.networks is not None:
            width = problem.networks.outputs
            return (width, 4000, 10.0, 64, 1.5e-3) if self.longer else (width, 1500, 3.0, 64, 1.5e-3)
        if not reads_features:
            steps = int(np.clip(1200 * CONVOLUTION_PIXELS / math.prod(problem.log.data.observation_shape), 600, 2000))
            return (40, 3 * steps, 1.0, 48, 1.5e-3) if self.longer else (24, steps, 1.0, 48, 1.5e-3)
        # Room to spare: tight latents stick in bad minima. Each action may need a dimension or two of its own.
        variances = problem.features.var(0)
        components = int(np.searchsorted(np.cumsum(variances), 0.9 * variances.sum())) + 1
        width = int(np.clip(min(2 * len(problem.log.data.labels), 3 * components // 2) + 4, 20, 96))
        return (2 * width, 4000, 10.0, 256, 6e-3) if self.longer else (width, 1500, 10.0, 256, 6e-3)
