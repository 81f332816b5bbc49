"""Channels that hold an angle, as points on a circle."""

from collections.abc import Sequence

import torch
from torch import Tensor

from symfactor.networks.codec import Codec


class Angles(Codec, kind="angles"):
    """(N, size) to (N, size + A): each of the `channels` gives way to a cosine, and its sine goes to the end.

    An angle lies within half its period (A,) of its middle (A,). The circle has the variance of an even spread there.
    """

    middles: Tensor
    periods: Tensor

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__(channels=list(channels))
        self.channels = list(channels)
        self.register_buffer("middles", torch.zeros(len(channels)))
        self.register_buffer("periods", torch.ones(len(channels)))

    def encode(self, inputs: Tensor) -> Tensor:
        phases, radii = (
            (inputs[:, self.channels] - self.middles) * (2 * torch.pi / self.periods),
            self.periods / 12**0.5,
        )
        outputs = torch.cat([inputs, radii * phases.sin()], 1)
        outputs[:, self.channels] = radii * phases.cos()
        return outputs

    def decode(self, outputs: Tensor) -> Tensor:
        inputs, sines = outputs[:, : -len(self.channels)].clone(), outputs[:, -len(self.channels) :]
        phases = torch.atan2(sines, inputs[:, self.channels])
        inputs[:, self.channels] = self.middles + phases * self.periods / (2 * torch.pi)
        return inputs


class Headings(Codec, kind="headings"):
    """(N, size) to (N, size + 2H): the `channels` stay, and the cosine and sine of each follow at the end.

    Such a channel holds a heading that was never wrapped. It turns by its rate (H,) in radians a unit.
    """

    rates: Tensor
    radii: Tensor

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__(channels=list(channels))
        self.channels = list(channels)
        self.register_buffer("rates", torch.ones(len(channels)))
        self.register_buffer("radii", torch.ones(len(channels)))

    def encode(self, inputs: Tensor) -> Tensor:
        phases = inputs[:, self.channels] * self.rates
        return torch.cat([inputs, self.radii * phases.cos(), self.radii * phases.sin()], 1)

    def decode(self, outputs: Tensor) -> Tensor:
        return outputs[:, : -2 * len(self.channels)]
