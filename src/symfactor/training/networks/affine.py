"""Affine stages beside the networks. They are set in closed form or from a latent's moments, never by descent."""

import torch
from torch import Tensor, nn

from symfactor.core.codecs.simple import Linear
from symfactor.training.networks.network import Network

MOMENTUM = 0.1


class Affine(Network, kind="linear"):
    """(N, inputs) to (N, outputs) and back. The last row of each map is its offset."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs=inputs, outputs=outputs)
        self.forward_map: Tensor = nn.Buffer(torch.zeros(inputs + 1, outputs))
        self.backward_map: Tensor = nn.Buffer(torch.zeros(outputs + 1, inputs))

    def encode(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.forward_map[-1], inputs.float(), self.forward_map[:-1])

    def decode(self, outputs: Tensor) -> Tensor:
        return torch.addmm(self.backward_map[-1], outputs.float(), self.backward_map[:-1])

    def as_codec(self, device: str = "cpu") -> Linear:
        return Linear(self.forward_map.cpu().numpy().copy(), self.backward_map.cpu().numpy().copy())


class Scale(Network, kind="scale"):
    """Divides an encoder's output by `unit`. The decoder reads the result, so the way back changes nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.unit = nn.Buffer(torch.ones(()))

    def normalise(self, outputs: Tensor) -> Tensor:
        """Make the root mean square of these outputs the unit, and divide them by it with gradients."""
        unit = (outputs.square().mean() + 1e-20).sqrt()
        self.unit.copy_(unit.detach())
        return outputs / unit

    def encode(self, inputs: Tensor) -> Tensor:
        return inputs / self.unit

    def decode(self, outputs: Tensor) -> Tensor:
        return outputs


class Standardise(Network, kind="standardise"):
    """As `Scale`, but each of the `width` outputs is centred and scaled on its own, by batch renormalisation.

    A batch's own moments give the gradients, and running ones the values, which a small batch would shake (Ioffe 2017).
    """

    def __init__(self, width: int) -> None:
        super().__init__(width=width)
        self.moments = nn.Buffer(torch.stack([torch.zeros(width), torch.ones(width)]))
        self.batches = nn.Buffer(torch.zeros(()))

    def normalise(self, outputs: Tensor) -> Tensor:
        """Outside training, these outputs (N, width) alone set the moments."""
        mean, spread = outputs.mean(0), outputs.std(0, correction=0) + 1e-6
        share = (1 / self.batches.add_(1)).clamp_min(MOMENTUM) if self.training else 1.0
        self.moments.lerp_(torch.stack([mean, spread]).detach(), share)
        return (outputs - mean) / spread * (spread.detach() / self.moments[1]) + self.encode(mean.detach())

    def encode(self, inputs: Tensor) -> Tensor:
        return (inputs - self.moments[0]) / self.moments[1]

    def decode(self, outputs: Tensor) -> Tensor:
        return outputs
