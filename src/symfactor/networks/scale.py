"""The unit of a latent that was normalised in training."""

import torch
from torch import Tensor

from symfactor.networks.codec import Codec


class Scale(Codec, kind="scale"):
    """Divides an encoder's output by `unit`. The decoder reads the result, so the way back changes nothing."""

    unit: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("unit", torch.ones(()))

    def encode(self, inputs: Tensor) -> Tensor:
        return inputs / self.unit

    def decode(self, outputs: Tensor) -> Tensor:
        return outputs
