"""The paper's convolutional encoder and decoder, for images of any size, layout and range."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.data.frames import FrameGraph
from symfactor.data.images import MOST_CHANNELS, SMALLEST_SIDE, image_layout, is_image
from symfactor.errors import InputError
from symfactor.training.networks.network import Network

SHRINK = 16
"""The two convolutions divide each side by this."""


def value_range(graph: FrameGraph) -> tuple[float, float]:
    """The values that become 0 and 1: 0 and 255 for ordinary uint8 images, else the least and the greatest logged."""
    extremes = np.array([(frames.min(), frames.max()) for frames in graph.frame_chunks()], np.float64)
    low, high = float(extremes.min()), float(extremes.max())
    if graph.dtype == np.uint8 and high - low >= 128:
        return 0.0, 255.0
    return low, high if high > low else low + max(1.0, abs(low))


class Conv(Network, kind="conv"):
    """Images (N, *shape) with values from `low` to `high`, to (N, outputs) and back in the same units.

    Two convolutions (32 and 64 channels, kernel 8, stride 4, padding 2) and a hidden layer of 256. The decoder mirrors
    them and ends in a sigmoid. Sides are padded to a multiple of 16.
    """

    def __init__(self, shape: Sequence[int], outputs: int, low: float = 0.0, high: float = 255.0) -> None:
        super().__init__(shape=list(shape), outputs=outputs, low=low, high=high)
        if not is_image(shape):
            raise InputError(
                f"Convolutional networks need images with sides of at least {SMALLEST_SIDE} and at most "
                f"{MOST_CHANNELS} channels, not observations of shape {tuple(shape)}."
            )
        self.shape, self.layout, self.low, self.span = tuple(shape), image_layout(shape), low, high - low
        # Only float64 can hold a small range on a large offset.
        self.units = torch.float64 if abs(low) > 100 * self.span else torch.float32
        before, height, width, after = self.layout
        self.grid = (math.ceil(height / SHRINK), math.ceil(width / SHRINK), 64)
        channels, flat = before * after, math.prod(self.grid)
        self.down = nn.Sequential(nn.Conv2d(channels, 32, 8, 4, 2), nn.ReLU(), nn.Conv2d(32, 64, 8, 4, 2), nn.ReLU())
        self.encoder = nn.Sequential(nn.Linear(flat, 256), nn.ReLU(), nn.Linear(256, outputs))
        self.decoder = nn.Sequential(nn.Linear(outputs, 256), nn.ReLU(), nn.Linear(256, flat), nn.ReLU())
        self.up = nn.Sequential(
            nn.ConvTranspose2d(64, 32, 8, 4, 2), nn.ReLU(), nn.ConvTranspose2d(32, channels, 8, 4, 2)
        )

    @torch.no_grad()
    def standardised(self, images: Tensor) -> "Conv":
        """Start every layer at zero mean and unit spread on a sample of images, and the decoder at their mean.

        With torch's own first weights, small objects on a plain ground are not drawn for thousands of steps.
        """

        def rescale(layer: nn.Module, _: object, outputs: Tensor) -> Tensor:
            weight, bias, is_last = layer.get_parameter("weight"), layer.get_parameter("bias"), layer is self.up[-1]
            means = outputs.movedim(1, 0).flatten(1).mean(1)
            gain = (0.1 if is_last else 1) / outputs.var(0, correction=0).mean().sqrt().clamp_min(1e-4)
            weight.mul_(gain)
            bias.copy_(gain * (bias - means))
            return gain * (outputs - means.view(-1, *[1] * (outputs.ndim - 2)))

        layers = [layer for layer in self.modules() if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d)]
        hooks = [layer.register_forward_hook(rescale) for layer in layers]
        self.decode(self.encode(images))
        for hook in hooks:
            hook.remove()
        means = (images.reshape(-1, *self.layout).double().mean((0, 2, 3)).flatten() - self.low) / self.span
        self.up[-1].get_parameter("bias").add_(means.logit(0.02))
        return self

    def encode(self, inputs: Tensor) -> Tensor:
        before, height, width, after = self.layout
        pixels = inputs.reshape(-1, *self.layout).movedim(1, 3).reshape(-1, height, width, before * after)
        pixels = (pixels.to(self.units) - self.low).div_(self.span).float()
        if height % SHRINK or width % SHRINK:
            pixels = nn.functional.pad(pixels, (0, 0, 0, -width % SHRINK, 0, -height % SHRINK))
        # Channels stay last in memory throughout, where convolutions are quickest.
        return self.encoder(self.down(pixels.movedim(3, 1)).movedim(1, 3).flatten(1))

    def decode(self, outputs: Tensor) -> Tensor:
        before, height, width, after = self.layout
        grid = self.decoder(outputs.float()).unflatten(1, self.grid)
        pixels = self.up(grid.movedim(3, 1)).movedim(1, 3)[:, :height, :width].sigmoid().to(self.units) * self.span
        if self.low:
            pixels = pixels + self.low
        return pixels.unflatten(3, (before, after)).movedim(3, 1).reshape(-1, *self.shape)
