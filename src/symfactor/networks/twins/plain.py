"""The twin of a codec that needs no other, and of a chain."""

from functools import singledispatch

from torch import Tensor, nn

from symfactor.networks.codec import Chain, Codec


class OwnEncode(nn.Module):
    def __init__(self, codec: Codec) -> None:
        super().__init__()
        self.codec = codec

    def forward(self, inputs: Tensor) -> Tensor:
        return self.codec.encode(inputs)


@singledispatch
def twin_of(codec: Codec, sample: Tensor) -> nn.Module:
    """A module that agrees with `codec.encode` on inputs like the `sample` (F, …). It shares the codec's tensors."""
    return OwnEncode(codec)


@twin_of.register
def _chain_twin(codec: Chain, sample: Tensor) -> nn.Module:
    twins = nn.Sequential()
    for stage in codec:
        twins.append(twin_of(stage, sample))
        sample = twins[-1](sample)
    return twins
