"""Step 1 where frames rarely repeat: the latents to try, from the cheapest to the most powerful."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from symfactor.methods.avae import LeastSquaresAVAE
from symfactor.methods.base import Setup
from symfactor.methods.inputs import Inputs, prepare
from symfactor.networks.codec import Chain, Codec, apply, as_tensor
from symfactor.networks.conv import Conv, is_image
from symfactor.networks.mlp import Mlp
from symfactor.networks.projection import Projection
from symfactor.recipes.task import MOST_LOST, Task
from symfactor.training import DivergedError, Schedule, train

CONVOLUTION_PIXELS = 64 * 64 * 3


@dataclass(frozen=True, eq=False)
class Trunk:
    """`codec` takes the networks' `inputs` to a latent. `route` says in words what it is."""

    inputs: Inputs
    codec: Codec
    route: str

    @property
    def reads_features(self) -> bool:
        return isinstance(self.inputs.front, Projection)

    @property
    def is_plain(self) -> bool:
        return not any(True for _ in self.codec.parameters())

    def latents(self, device: str) -> np.ndarray:
        """(F, d) for the frames of the inputs' graph."""
        return self.map(self.codec.to(device).eval().encode, device)

    def map(self, function: Callable[[Tensor], Tensor], device: str) -> np.ndarray:
        """The function of every frame, as the networks receive it."""
        frames = self.inputs.frames
        parts = self.inputs.graph.frame_chunks() if frames is None else [frames]
        return np.concatenate([apply(function, part, device=device) for part in parts])


def plain_trunk(task: Task) -> Trunk:
    """The principal components themselves: on many logs the actions are already linear in them."""
    return Trunk(_feature_inputs(task), Chain([]), "the principal components' nearly linear directions")


def given_trunk(task: Task) -> Trunk:
    """A fresh copy of the user's networks."""
    assert task.networks is not None
    inputs = prepare(task.graph, task.networks)
    return Trunk(inputs, inputs.networks(0), "your own networks")


def coding_trunk(task: Task, read_from: Trunk) -> Trunk:
    """The networks for step 3. A decoder straight from the points learns faster than one through step 1's latent."""
    if not read_from.reads_features:
        return read_from
    if not _needs_convolutions(task):
        return plain_trunk(task)
    inputs = _convolution_inputs(task)
    with task.context.seeded("convolutions for step 3"):
        return Trunk(inputs, inputs.networks(128), "convolutional networks")


def trained_trunks(task: Task) -> Iterator[Trunk]:
    """A-VAEs, each wider and trained for longer than the last. One that diverges is passed over."""
    shape, actions = task.graph.data.observation_shape, len(task.graph.data.labels)
    width = _first_width(task)
    if task.networks is not None:
        inputs, route, batch = prepare(task.graph, task.networks), "your own networks", 64
        width = apply(task.networks.eval().encode, task.graph.frames(slice(2))).shape[1]
        attempts = [(width, 1500, 3.0), (width, 4000, 10.0)]
    elif _needs_convolutions(task):
        inputs, route, batch = _convolution_inputs(task), "convolutional networks", 48
        steps = int(np.clip(1200 * CONVOLUTION_PIXELS / math.prod(shape), 600, 2000))
        attempts = [(24, steps, 1.0), (40, 3 * steps, 1.0)]
    else:
        inputs, route, batch = _feature_inputs(task), "perceptrons on the principal components", 256
        attempts = [(width, 1500, 10.0), (2 * width, 4000, 10.0)]
    for number, (dim, steps, weight) in enumerate(attempts, 1):
        stage = f"Step 1, A-VAE of {dim} dimensions, attempt {number}"
        # A small log is learnt by heart long before a large one is learnt at all.
        steps = min(steps, 300 * number + len(task.graph.rows))
        with task.context.seeded(f"{stage} weights"):
            avae = LeastSquaresAVAE(Setup(inputs.networks, dim, actions, inputs.variance), weight)
        batches = inputs.batches(max(batch, min(4 * actions, 4 * batch)), 1, task.context.device)
        try:
            train(avae, batches, Schedule(steps, 6e-3 if batch > 64 else 1.5e-3), task.context, stage)
        except DivergedError:
            continue
        yield Trunk(inputs, avae.codec, f"an A-VAE with {route}")


def _needs_convolutions(task: Task) -> bool:
    return is_image(task.graph.data.observation_shape) and task.compressed.lost > MOST_LOST


def _convolution_inputs(task: Task) -> Inputs:
    inputs = prepare(task.graph, "conv")
    images = as_tensor(task.graph.frames(slice(None, None, task.graph.frame_count // 128 + 1)))
    return replace(inputs, networks=lambda width: cast(Conv, inputs.networks(width)).standardised(images))


def _feature_inputs(task: Task) -> Inputs:
    features = task.compressed.features

    def networks(width: int) -> Codec:
        return Mlp(features.shape[1], width).half_whiten(torch.from_numpy(features))

    return Inputs(task.graph, task.compressed.projection, features, networks)


def _first_width(task: Task) -> int:
    """Room to spare: tight latents stick in bad minima. Each action may need a dimension or two of its own."""
    variances = task.compressed.features.var(0)
    components = int(np.searchsorted(np.cumsum(variances), 0.9 * variances.sum())) + 1
    return int(np.clip(min(2 * len(task.graph.data.labels), 3 * components // 2) + 4, 20, 96))
