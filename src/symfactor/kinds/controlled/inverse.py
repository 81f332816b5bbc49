"""An inverse model: a network learns to tell the action from the frames before and after it.

Nothing that moves by itself helps with that, and the cost of every unforeseen change makes the network drop it.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.algebra.product import group_means
from symfactor.algebra.representation import smallest_gap
from symfactor.core.codecs.codec import Chain
from symfactor.core.states.states import View
from symfactor.core.statistics import evenly
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.kinds.controlled.settling import agreeing_frames, stand_apart
from symfactor.training import Batch
from symfactor.training.backbones import Backbone
from symfactor.training.device import device_of, seeded
from symfactor.training.inputs import Inputs, prepare
from symfactor.training.loop import train
from symfactor.training.networks.mlp import Mlp
from symfactor.training.networks.network import Learned, Network, as_tensor
from symfactor.training.networks.profiles import Profiles
from symfactor.training.schedule import Schedule

UNFORESEEN, FIRST_CHANGE = 0.1, 0.05
LEAST_DIM, MOST_DIM, WIDTH, INPUT_SIZE = 32, 96, 128, 4.0
WORTH_REFITTING = 0.9
"""The share of frames that must agree with their neighbours before a network is trained on their states."""
ON_COMPONENTS, ON_PIXELS = Schedule(2000, 8e-3), Schedule(1200, 1e-2, rates={"encoder.head": 1e-3})
MARGIN = 5.0
"""Nats between the closest two states."""


class InverseModel(nn.Module):
    """Names the action whose matrix best takes the `encoder`'s latent (·, dim) of one frame to that of the next.

    If it `contrasts`, it also picks the next frame from among the batch's at first. That finds a faint thing in clutter
    before the network has learnt the actions by heart.
    """

    def __init__(self, encoder: Network, dim: int, actions: int, *, contrasts: bool = False) -> None:
        super().__init__()
        self.contrasts = contrasts
        self.encoder, self.changes = encoder, nn.Parameter(FIRST_CHANGE * torch.randn(actions, dim + 1, dim))

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        latents = self.encoder.encode(batch.frames)
        before, after = latents[batch.sources], latents[batch.targets]
        foreseen = before + nn.functional.pad(before, (0, 1), value=1.0) @ self.changes
        missed = (foreseen - after).square().sum(2).T
        # Charged from the start, the cost would shrink the latent to nothing before it had found anything faint.
        cost = UNFORESEEN * (4 * progress - 0.5 if self.contrasts else 20 * progress).clamp(0, 1)
        terms = {
            "action": nn.functional.cross_entropy(-missed, batch.actions),
            "unforeseen": cost * missed.gather(1, batch.actions[:, None]).mean(),
        }
        if self.contrasts:
            rows = torch.arange(len(after), device=after.device)
            others = (foreseen[batch.actions, rows, None] - after).square().sum(2)
            terms["contrast"] = (1 - 2 * progress).clamp_min(0) * nn.functional.cross_entropy(-others, rows)
        return terms


class StateModel(nn.Module):
    """Goes on training the `encoder` once the states are known, to put each frame at the centre (n, dim) of its own."""

    centres: Tensor

    def __init__(self, encoder: Network, centres: np.ndarray) -> None:
        super().__init__()
        self.encoder, self.gap = encoder, smallest_gap(centres)
        self.register_buffer("centres", torch.tensor(centres))

    def losses(self, batch: tuple[Tensor, Tensor], progress: Tensor) -> dict[str, Tensor]:
        frames, states = batch
        distances = torch.cdist(self.encoder.encode(frames), self.centres).square() / self.gap**2
        return {
            "state": nn.functional.cross_entropy(-MARGIN * distances, states),
            "distance": distances.gather(1, states[:, None]).mean(),
        }


class InverseEncoder:
    """An inverse model's encoder: a perceptron on the principal components, or convolutions on the pixels."""

    def __init__(self, data: TrainingData, on_pixels: bool) -> None:
        self.data, self.stage = data, f"Step 1, {'a convolutional' if on_pixels else 'an'} inverse model"
        self.inputs = prepare(data.train, "conv") if on_pixels else Inputs.of_features(data.train, data.compressed)
        self.rows = 48 if on_pixels else 256
        self.schedule = ON_PIXELS if on_pixels else ON_COMPONENTS
        dim = int(np.clip(2 * len(data.labels), LEAST_DIM, MOST_DIM))
        with seeded(data.context, f"{self.stage} weights"):
            self.network = _convolutions(data.train, dim) if on_pixels else _perceptron(data.features, dim)
            model = InverseModel(self.network, dim, len(data.labels), contrasts=on_pixels)
        batches = self.inputs.batches(self.rows, 1, device_of(data.context))
        self.view = self._trained(model, batches, self.schedule, self.stage)

    def refitted(self, states: np.ndarray) -> View:
        graph, features = self.data.train, self.view.features
        is_sure = agreeing_frames(states, graph)
        if is_sure.mean() < WORTH_REFITTING or (is_sure.all() and stand_apart(states, features)):
            return self.view
        sure, device = np.flatnonzero(is_sure), device_of(self.data.context)

        def batches() -> tuple[Tensor, Tensor]:
            chosen = sure[torch.randint(len(sure), (2 * self.rows,)).numpy()]
            frames = graph.frames(chosen) if self.inputs.frames is None else self.inputs.frames[chosen]
            return as_tensor(frames).to(device), torch.from_numpy(states[chosen]).to(device)

        model = StateModel(copy.deepcopy(self.network), group_means(features, states))
        stage = f"{self.stage}, refitted to {states.max() + 1} states of {len(sure):,} frames"
        return self._trained(model, batches, replace(self.schedule, steps=self.schedule.steps // 2), stage)

    def _trained(
        self, model: InverseModel | StateModel, batches: Callable[[], Any], schedule: Schedule, stage: str
    ) -> View:
        context = self.data.context
        train(model, batches, schedule, context, stage)
        encoder = Chain([self.inputs.front, Learned.of(model.encoder, device_of(context))])
        return View(encoder, Backbone(self.inputs, model.encoder).latents(context), is_trained=True)


def _perceptron(features: np.ndarray, dim: int) -> Network:
    network = Mlp(features.shape[1], dim, WIDTH).half_whiten(torch.from_numpy(features))
    network.input_gain *= INPUT_SIZE / float(np.linalg.norm(features.std(0) * network.input_gain.numpy()))
    return network


def _convolutions(graph: FrameGraph, dim: int) -> Network:
    return Profiles(graph.shape, dim).standardised(as_tensor(graph.frames(evenly(graph.frame_count, 128))))
