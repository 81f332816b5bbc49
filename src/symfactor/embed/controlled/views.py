"""Three ways to see only what the actions control, from the cheapest to the most able."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symfactor.algebra.product import group_means
from symfactor.discovery.embedding import View
from symfactor.embed.controlled.inverse import InverseModel, StateModel
from symfactor.embed.controlled.settling import agreeing_frames, stand_apart
from symfactor.methods.inputs import Inputs, prepare
from symfactor.networks.codec import Chain, Codec, apply, as_tensor
from symfactor.networks.linear import Linear
from symfactor.networks.mlp import Mlp
from symfactor.networks.profiles import Profiles
from symfactor.problem.backbones import Backbone
from symfactor.problem.influence import whitening
from symfactor.problem.prepared import Problem
from symfactor.training import Schedule, train

LEAST_DIM, MOST_DIM, WIDTH = 32, 96, 128
INPUT_SIZE, FAINT = 4.0, 0.05
WORTH_REFITTING = 0.9
"""The share of frames that must agree with their neighbours before a network is trained on their states."""


@dataclass(frozen=True)
class Sight(ABC):
    """One way to a view of a problem. The view is made once, for every strategy that uses it."""

    problem: Problem
    name = ""

    @cached_property
    def view(self) -> View:
        return self._first_view()

    @abstractmethod
    def _first_view(self) -> View: ...

    @abstractmethod
    def refitted(self, states: np.ndarray) -> View:
        """A view that puts each frame nearer to the centre of its state (F,), and so lets less of the rest through."""


class Regression(Sight):
    """The principal components' steered directions, each weighted by its gain."""

    name = "regression"

    def _first_view(self) -> View:
        directions, gains = self.problem.steered
        return self._mapped(directions * gains)

    def refitted(self, states: np.ndarray) -> View:
        """The canonical directions of the states, each weighted by the share of its variance that they explain."""
        features = self.problem.features - self.problem.features.mean(0, dtype=np.float64)
        white = whitening(features)
        means = (group_means(features, states) @ white) * np.sqrt(np.bincount(states) / len(states))[:, None]
        shares, axes = np.linalg.eigh(means.T @ means)
        return self._mapped((white @ axes * shares)[:, shares > FAINT * shares.max()])

    def _mapped(self, weights: np.ndarray) -> View:
        linear = Linear(*weights.shape)
        linear.forward_map[:-1] = torch.tensor(weights)
        return View(Chain([self.problem.compressed.projection, linear]), apply(linear.encode, self.problem.features))


class Inverse(Sight):
    """An inverse model on the principal components."""

    name, contrasts = "an inverse model", False
    rows, steps, rates = 256, 2000, (8e-3, dict[str, float]())

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs.of_features(self.problem.train, self.problem.compressed)

    def _network(self, dim: int) -> Codec:
        features = self.problem.features
        network = Mlp(features.shape[1], dim, WIDTH).half_whiten(torch.from_numpy(features))
        network.input_gain *= INPUT_SIZE / float(np.linalg.norm(features.std(0) * network.input_gain.numpy()))
        return network

    def _first_view(self) -> View:
        actions, stage = len(self.problem.log.data.labels), f"Step 1, {self.name}"
        dim = int(np.clip(2 * actions, LEAST_DIM, MOST_DIM))
        with self.problem.context.seeded(f"{stage} weights"):
            model = InverseModel(self._network(dim), dim, actions, contrasts=self.contrasts)
        return self._trained(model, self._inputs.batches(self.rows, 1, self.problem.context.device), self.steps, stage)

    def refitted(self, states: np.ndarray) -> View:
        graph, features = self.problem.train, self.view.features
        is_sure = agreeing_frames(states, graph)
        if is_sure.mean() < WORTH_REFITTING or (is_sure.all() and stand_apart(states, features)):
            return self.view
        assert self.view.network is not None
        network = copy.deepcopy(self.view.network)
        sure, device = np.flatnonzero(is_sure), self.problem.context.device

        def batches() -> tuple[Tensor, Tensor]:
            chosen = sure[torch.randint(len(sure), (2 * self.rows,)).numpy()]
            frames = graph.frames(chosen) if self._inputs.frames is None else self._inputs.frames[chosen]
            return as_tensor(frames).to(device), torch.from_numpy(states[chosen]).to(device)

        stage = f"Step 1, {self.name}, refitted to {states.max() + 1} states of {len(sure):,} frames"
        return self._trained(StateModel(network, group_means(features, states)), batches, self.steps // 2, stage)

    def _trained(self, model: InverseModel | StateModel, batches: Callable[[], Any], steps: int, stage: str) -> View:
        context, inputs, (rate, rates) = self.problem.context, self._inputs, self.rates
        train(model, batches, Schedule(steps, rate, rates=rates), context, stage)
        features = Backbone(inputs, model.encoder, stage).latents(context.device)
        return View(Chain([inputs.front, model.encoder.cpu()]), features, model.encoder)


class ConvolutionalInverse(Inverse):
    """An inverse model on the pixels."""

    name, contrasts = "a convolutional inverse model", True
    rows, steps, rates = 48, 1200, (1e-2, {"encoder.head": 1e-3})

    @cached_property
    def _inputs(self) -> Inputs:
        return prepare(self.problem.train, "conv")

    def _network(self, dim: int) -> Codec:
        graph = self.problem.train
        sample = as_tensor(graph.frames(slice(None, None, graph.frame_count // 128 + 1)))
        return Profiles(graph.data.observation_shape, dim).standardised(sample)
