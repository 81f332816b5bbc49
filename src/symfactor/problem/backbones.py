"""The networks that a strategy trains, and what they read: principal components, pixels, or whatever the user's do."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from symfactor.methods.inputs import Inputs, prepare
from symfactor.networks.codec import Chain, Codec, apply
from symfactor.networks.conv import is_image
from symfactor.networks.projection import Compressed, Projection
from symfactor.problem.prepared import MOST_LOST, Problem

HIDDEN_WIDTH = 256


@dataclass(frozen=True, eq=False)
class Backbone:
    """`codec` takes the networks' `inputs` to a latent. `name` says in words what those networks are."""

    inputs: Inputs
    codec: Codec
    name: str

    @property
    def reads_features(self) -> bool:
        return isinstance(self.inputs.front, Projection)

    def latents(self, device: str) -> np.ndarray:
        """(F, d) for the training frames."""
        return self.map(self.codec.to(device).eval().encode, device)

    def map(self, function: Callable[[Tensor], Tensor], device: str) -> np.ndarray:
        """The function of every training frame, as the networks receive it."""
        frames = self.inputs.frames
        parts = self.inputs.graph.frame_chunks() if frames is None else [frames]
        return np.concatenate([apply(function, part, device=device) for part in parts])


def backbone_for(problem: Problem, compressed: Compressed) -> Backbone:
    """The user's networks, or convolutions where the components lose too much, or else the components themselves.

    Its codec is still empty: `inputs.networks` makes one.
    """
    graph = problem.train
    if reads_components(problem, compressed):
        return on_components(problem, compressed)
    if problem.networks is not None:
        return Backbone(prepare(graph, problem.networks), Chain([]), "your own networks")
    plain = prepare(graph, "conv")
    return Backbone(replace(plain, networks=plain.standardised_networks), Chain([]), "convolutional networks")


def reads_components(problem: Problem, compressed: Compressed) -> bool:
    loses_pictures = is_image(problem.log.data.observation_shape) and compressed.lost > MOST_LOST
    return problem.networks is None and not loses_pictures


def on_components(problem: Problem, compressed: Compressed) -> Backbone:
    inputs = Inputs.of_features(problem.train, compressed, HIDDEN_WIDTH)
    return Backbone(inputs, Chain([]), "perceptrons on the principal components")
