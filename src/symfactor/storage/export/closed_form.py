"""Twins of the stages that are a formula."""

import torch
from torch import Tensor, nn

from symfactor.core.codecs.simple import Linear
from symfactor.kinds.continuous.codecs import Angles, Headings, Roots, Tuning, UnitCircles
from symfactor.storage.export.plain import OwnEncode, twin_of
from symfactor.training.networks.affine import Affine


@twin_of.register
def _linear_twin(codec: Linear, sample: Tensor) -> nn.Module:
    twin = Affine(*codec.forward_map[:-1].shape)
    twin.forward_map = torch.tensor(codec.forward_map)
    return OwnEncode(twin)


@twin_of.register
def _tuning_twin(codec: Tuning, sample: Tensor) -> nn.Module:
    return _linear_twin(Linear(codec.weights.astype("float32"), codec.curves), sample)


@twin_of.register(Angles)
class AnglesTwin(nn.Module):
    middles: Tensor
    periods: Tensor

    def __init__(self, codec: Angles, sample: Tensor) -> None:
        super().__init__()
        self.channels = codec.channels
        self.register_buffer("middles", torch.tensor(codec.middles))
        self.register_buffer("periods", torch.tensor(codec.periods))

    def forward(self, inputs: Tensor) -> Tensor:
        phases = (inputs[:, self.channels] - self.middles) * (2 * torch.pi / self.periods)
        outputs = torch.cat([inputs, self.periods / 12**0.5 * phases.sin()], 1)
        outputs[:, self.channels] = self.periods / 12**0.5 * phases.cos()
        return outputs


@twin_of.register(Headings)
class HeadingsTwin(nn.Module):
    rates: Tensor
    radii: Tensor

    def __init__(self, codec: Headings, sample: Tensor) -> None:
        super().__init__()
        self.channels = codec.channels
        self.register_buffer("rates", torch.tensor(codec.rates))
        self.register_buffer("radii", torch.tensor(codec.radii))

    def forward(self, inputs: Tensor) -> Tensor:
        phases = inputs[:, self.channels] * self.rates
        return torch.cat([inputs, self.radii * phases.cos(), self.radii * phases.sin()], 1)


@twin_of.register(Roots)
class RootsTwin(nn.Module):
    def __init__(self, codec: Roots, sample: Tensor) -> None:
        super().__init__()

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([inputs, inputs.clamp(min=1e-12).sqrt()], 1)


@twin_of.register(UnitCircles)
class UnitCirclesTwin(nn.Module):
    def __init__(self, codec: UnitCircles, sample: Tensor) -> None:
        super().__init__()
        self.pairs = codec.pairs

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = inputs.clone()
        for pair in self.pairs:
            outputs[:, pair] = nn.functional.normalize(inputs[:, pair])
        return outputs
