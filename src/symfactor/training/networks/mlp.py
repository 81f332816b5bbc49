"""A perceptron each way, for vectors and for compressed frames."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from symfactor.training.networks.network import Network


class Mlp(Network, kind="mlp"):
    """(N, inputs) to (N, outputs) and back: hidden SiLU layers beside a linear short cut.

    A decoder that `saturates` has wider layers of tanh instead, which draw a sensor's curves far better. It
    learns those only from standardised codes.
    """

    def __init__(self, inputs: int, outputs: int, width: int = 256, depth: int = 2, saturates: bool = False) -> None:
        super().__init__(inputs=inputs, outputs=outputs, width=width, depth=depth, saturates=saturates)
        self.encoder = Perceptron(inputs, outputs, width, depth)
        self.decoder = Perceptron(outputs, inputs, width, depth, saturates)
        self.code_mean: Tensor = nn.Buffer(torch.zeros(outputs), persistent=saturates)
        self.code_gain: Tensor = nn.Buffer(torch.ones(outputs), persistent=saturates)
        self.input_gain: Tensor = nn.Buffer(torch.ones(inputs))
        self.output_gain: Tensor = nn.Buffer(torch.ones(inputs))

    def half_whiten(self, features: Tensor) -> "Mlp":
        """Divide features (F, inputs) by the root of their spread, so that weak ones are heard but noise is not."""
        root = features.std(0, correction=0).clamp_min(1e-6).sqrt()
        self.input_gain.copy_(1 / root / root.square().mean().sqrt())
        self.output_gain.copy_(1 / self.input_gain)
        return self

    def encode(self, inputs: Tensor) -> Tensor:
        return self.encoder(inputs.float() * self.input_gain)

    def decode(self, outputs: Tensor) -> Tensor:
        return self.decoder((outputs.float() - self.code_mean) * self.code_gain) * self.output_gain


class Perceptron(nn.Module):
    def __init__(self, inputs: int, outputs: int, width: int, depth: int, saturates: bool = False) -> None:
        super().__init__()
        sizes, bend = [inputs, width * (2 + saturates) // 2] + [width] * (depth - 1), nn.Tanh if saturates else nn.SiLU
        hidden = [layer for size in pairwise(sizes) for layer in (nn.Linear(*size), bend())]
        self.layers = nn.Sequential(*hidden, nn.Linear(sizes[-1], outputs))
        self.short_cut = nn.Linear(inputs, outputs, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs) + self.short_cut(inputs)

    @torch.no_grad()
    def start_linear(self, weight: Tensor, bias: Tensor, sample: Tensor) -> None:
        """Become the affine map with this weight (outputs, inputs) and bias, which training then bends.

        The hidden layers are scaled to unit spread on a sample of inputs. With smaller weights they would be linear
        too, and training would sit on a plateau for hundreds of steps.
        """
        *hidden, last = (layer for layer in self.layers if isinstance(layer, nn.Linear))
        for layer in hidden:
            layer.weight /= (sample @ layer.weight.T).std(0, correction=0).mean().clamp_min(1e-6)
            layer.bias.copy_(0.5 * torch.randn_like(layer.bias) - layer.weight @ sample.mean(0))
            sample = self.layers[1](layer(sample))
        last.weight.zero_()
        last.bias.copy_(bias)
        self.short_cut.weight.copy_(weight)
