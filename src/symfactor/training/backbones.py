"""The networks that a learner trains, and what they read: principal components, pixels, or whatever the user's do."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from symfactor.core.codecs.simple import Projection
from symfactor.core.compression import Compressed
from symfactor.core.context import FitContext
from symfactor.core.training_data import TrainingData, reads_components
from symfactor.training.device import device_of
from symfactor.training.inputs import Inputs, prepare
from symfactor.training.networks.network import Network, Stack, infer

HIDDEN_WIDTH = 256


@dataclass(frozen=True, eq=False)
class Backbone:
    """The `network` takes the `inputs` to a latent. It starts empty, and `inputs.networks` makes one."""

    inputs: Inputs
    network: Network = field(default_factory=lambda: Stack([]))

    @property
    def reads_features(self) -> bool:
        return isinstance(self.inputs.front, Projection)

    def latents(self, context: FitContext) -> np.ndarray:
        """(F, d) for the training frames."""
        return self.map(self.network.to(device_of(context)).eval().encode, context)

    def map(self, function: Callable[[Tensor], Tensor], context: FitContext) -> np.ndarray:
        """The function of every training frame, as the networks receive it."""
        frames = self.inputs.frames
        parts = self.inputs.graph.frame_chunks() if frames is None else [frames]
        return np.concatenate([infer(function, part, device=device_of(context)) for part in parts])


def backbone_for(data: TrainingData, compressed: Compressed) -> Backbone:
    """The user's networks, or convolutions where the components lose too much, or else the components themselves."""
    if reads_components(data, compressed):
        return on_features(data, compressed)
    if data.networks is not None:
        return Backbone(prepare(data.train, data.networks))
    plain = prepare(data.train, "conv")
    return Backbone(replace(plain, networks=plain.standardised_networks))


def on_features(data: TrainingData, compressed: Compressed) -> Backbone:
    return Backbone(Inputs.of_features(data.train, compressed, HIDDEN_WIDTH))
