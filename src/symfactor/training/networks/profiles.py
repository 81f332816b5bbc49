"""A small convolutional encoder that does not depend on which things were seen together, or where."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from symfactor.data.images import image_layout
from symfactor.training.networks.network import Network

MOST_SIDE = 48
"""Larger pictures take longer strides, so that the first feature map has at most this many squared places."""


class Profiles(Network, kind="profiles"):
    """Images (N, *shape) to (N, outputs), linear in the strongest response of each filter by row and by column.

    So where a thing stands across is read alike at any height, and whatever it is. `parts` picks from the
    profiles those for anywhere, the rows, the columns and all. There is no way back.
    """

    def __init__(self, shape: Sequence[int], outputs: int, channels: Sequence[int] = (16, 32)) -> None:
        super().__init__(shape=list(shape), outputs=outputs, channels=list(channels))
        self.layout = before, height, width, after = image_layout(shape)
        stride = max(2, math.ceil((height * width) ** 0.5 / MOST_SIDE))
        self.filters = nn.Sequential(
            nn.Conv2d(before * after, channels[0], 2 * stride, stride, stride // 2),
            nn.ReLU(),
            nn.Conv2d(channels[0], channels[1], 3, 2, 1),
            nn.ReLU(),
        )
        sides = [((side + stride // 2 * 2) // stride - 2) // 2 + 1 for side in (height, width)]
        self.parts = slice(-1, None), slice(sides[0]), slice(sides[0], -1), slice(None)
        self.head = nn.Linear(channels[1] * (sum(sides) + 1), outputs)
        self.norm = nn.BatchNorm1d(self.head.in_features, affine=False)
        self.ground = nn.Buffer(torch.zeros(*shape))
        self.spread = nn.Buffer(torch.ones(()))
        self.eval()

    def standardised(self, images: Tensor) -> "Profiles":
        """Take the background and the pixels' unit from a sample of images."""
        self.ground.copy_(images.float().median(0).values)
        self.spread.copy_((images.float() - self.ground).std().clamp_min(1e-30))
        return self

    def profiles(self, inputs: Tensor) -> Tensor:
        """(N, channels, rows + columns + 1): the last is the strongest response anywhere."""
        before, height, width, after = self.layout
        pixels = ((inputs.float() - self.ground) / self.spread).reshape(-1, *self.layout)
        maps = self.filters(pixels.movedim(1, 3).reshape(-1, height, width, before * after).movedim(3, 1))
        rows, columns = maps.max(3).values, maps.max(2).values
        return torch.cat([rows, columns, rows.max(2, keepdim=True).values], 2)

    def features(self, inputs: Tensor) -> Tensor:
        return self.profiles(inputs).flatten(1)

    def encode(self, inputs: Tensor) -> Tensor:
        return self.head(self.norm(self.features(inputs)))

    def decode(self, outputs: Tensor) -> Tensor:
        raise NotImplementedError("Profiles only encode. The look-up that they serve draws the pictures.")
