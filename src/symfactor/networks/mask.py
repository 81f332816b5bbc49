"""The first stage of a model that ignores some columns."""

import numpy as np
import torch
from torch import Tensor

from symfactor.networks.codec import Codec


class Mask(Codec, kind="mask"):
    """Observations (N, size) with the `ignored` columns set to their usual `values`. The way back changes nothing."""

    ignored: Tensor
    values: Tensor

    def __init__(self, size: int) -> None:
        super().__init__(size=size)
        self.register_buffer("ignored", torch.zeros(size, dtype=torch.bool))
        self.register_buffer("values", torch.zeros(size, dtype=torch.float64))

    @staticmethod
    def of(ignored: np.ndarray, values: np.ndarray) -> "Mask":
        mask = Mask(len(ignored))
        mask.ignored, mask.values = torch.tensor(ignored), torch.tensor(values.astype(np.float64))
        return mask

    def applied(self, observations: np.ndarray) -> np.ndarray:
        return np.where(self.ignored.numpy(), self.values.numpy(), observations)

    def encode(self, inputs: Tensor) -> Tensor:
        inputs = inputs if inputs.is_floating_point() else inputs.float()
        return torch.where(self.ignored, self.values.to(inputs.dtype), inputs)

    def decode(self, outputs: Tensor) -> Tensor:
        return outputs
