"""The unit of a latent that was normalised in training."""

import torch
from torch import Tensor

from symfactor.training.networks.network import Network


class Scale(Network, kind="scale"):
    """Divides an encoder's output by `unit`. The decoder reads the result, so the way back changes nothing."""

    unit: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("unit", torch.ones(()))

    def normalise(self, outputs: Tensor) -> Tensor:
        """Make the root mean square of these outputs the unit, and divide them by it with gradients."""
        unit = (outputs.square().mean() + 1e-20).sqrt()
        self.unit.copy_(unit.detach())
        return outputs / unit

    def encode(self, inputs: Tensor) -> Tensor:
        return inputs / self.unit

    def decode(self, outputs: Tensor) -> Tensor:
        return outputs
