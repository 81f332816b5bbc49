"""The twin of a network that needs no other, and of a chain."""

from functools import singledispatch
from typing import Any

from torch import Tensor, nn

from symfactor.core.codecs.codec import Chain
from symfactor.training.networks.network import Learned, Network, Stack


class OwnEncode(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network.encode(inputs)


@singledispatch
def twin_of(codec: Any, sample: Tensor) -> nn.Module:
    """A module that agrees with `codec.encode` on inputs like the `sample` (F, …). It shares the codec's tensors."""
    return OwnEncode(codec)


@twin_of.register(Chain)
@twin_of.register(Stack)
def _chain_twin(codec: Chain, sample: Tensor) -> nn.Module:
    twins = nn.Sequential()
    for stage in codec.stages:
        twins.append(twin_of(stage, sample))
        sample = twins[-1](sample)
    return twins


twin_of.register(Learned, lambda codec, sample: twin_of(codec.network, sample))
