"""An affine map each way, set in closed form between networks that train on."""

import torch
from torch import Tensor

from symfactor.core.codecs.simple import Linear
from symfactor.training.networks.network import Network


class Affine(Network, kind="linear"):
    """(N, inputs) to (N, outputs) and back. The last row of each map is its offset."""

    forward_map: Tensor
    backward_map: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs=inputs, outputs=outputs)
        self.register_buffer("forward_map", torch.zeros(inputs + 1, outputs))
        self.register_buffer("backward_map", torch.zeros(outputs + 1, inputs))

    def encode(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.forward_map[-1], inputs.float(), self.forward_map[:-1])

    def decode(self, outputs: Tensor) -> Tensor:
        return torch.addmm(self.backward_map[-1], outputs.float(), self.backward_map[:-1])

    def as_codec(self, device: str = "cpu") -> Linear:
        return Linear(self.forward_map.cpu().numpy().copy(), self.backward_map.cpu().numpy().copy())
