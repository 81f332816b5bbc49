"""The user's own networks in the place of principal components."""

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.core.context import FitContext
from symfactor.data.frames import FrameGraph
from symfactor.training import train
from symfactor.training.device import device_of
from symfactor.training.networks.network import Learned, Network, as_tensor
from symfactor.training.schedule import Schedule


class _Autoencoding(nn.Module):
    def __init__(self, networks: Network, variance: float) -> None:
        super().__init__()
        self.networks, self.variance = networks, variance

    def losses(self, frames: Tensor, progress: Tensor) -> dict[str, Tensor]:
        missed = self.networks.decode(self.networks.encode(frames)) - frames
        return {"reconstruction": missed.square().sum() / (len(frames) * self.variance)}


def autoencoded(graph: FrameGraph, networks: Network, context: FitContext) -> Learned:
    """The user's networks, trained to give the frames back."""

    def some_frames() -> Tensor:
        return as_tensor(graph.frames(torch.randint(graph.frame_count, (64,)).numpy())).to(device_of(context))

    sample = graph.frames(np.linspace(0, graph.frame_count - 1, 256).astype(int))
    loss = _Autoencoding(networks, float(sample.var(0, dtype=float).sum()) or 1.0)
    train(loss, some_frames, Schedule(3_000), context, "Training your networks")
    return Learned.of(networks)
