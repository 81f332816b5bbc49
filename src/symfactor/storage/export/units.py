"""Twins of the stages that read the log's own units, where a small signal may lie on a large offset.

They work in the precision of their inputs, as the codecs do, whatever the dtype of the module.
"""

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.core.codecs.simple import Mask, Projection
from symfactor.storage.export.plain import twin_of

DIGITS = 53
"""The binary digits of a float64."""


class ExactConstant(nn.Module):
    """Float64 values held as integers, which `.float()` does not round and a device without float64 accepts."""

    mantissas: Tensor
    exponents: Tensor

    def __init__(self, values: np.ndarray) -> None:
        super().__init__()
        fractions, exponents = torch.frexp(torch.tensor(values, dtype=torch.float64))
        self.register_buffer("mantissas", (fractions * 2.0**DIGITS).long())
        self.register_buffer("exponents", exponents)

    def forward(self, like: Tensor) -> Tensor:
        """The values, in the dtype of a float32 or float64 tensor."""
        return self.mantissas.type_as(like) * 2.0**-DIGITS * self.exponents.type_as(like).exp2()


class Standardise(nn.Module):
    """(inputs − origin) / unit. Only the result is rounded to the module's dtype."""

    def __init__(self, origin: np.ndarray, unit: np.ndarray) -> None:
        super().__init__()
        self.origin, self.unit = ExactConstant(origin), ExactConstant(unit)

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = widened(inputs)
        return ((inputs - self.origin(inputs)) / self.unit(inputs)).float()


@twin_of.register(Projection)
class ProjectionTwin(nn.Module):
    axes: Tensor | None

    def __init__(self, codec: Projection, sample: Tensor) -> None:
        super().__init__()
        self.standardise = Standardise(codec.mean, codec.scale)
        self.register_buffer("axes", torch.tensor(codec.axes) if codec.axes.size else None)

    def forward(self, inputs: Tensor) -> Tensor:
        flat = self.standardise(inputs.flatten(1))
        return flat if self.axes is None else flat @ self.axes


@twin_of.register(Mask)
class MaskTwin(nn.Module):
    ignored: Tensor

    def __init__(self, codec: Mask, sample: Tensor) -> None:
        super().__init__()
        self.values = ExactConstant(codec.values)
        self.register_buffer("ignored", torch.tensor(codec.ignored))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.where(self.ignored, self.values(inputs), inputs)


def widened(inputs: Tensor) -> Tensor:
    """As float32 where that holds every value of their dtype, and otherwise as float64."""
    needs_float64 = inputs.element_size() >= 4 and inputs.dtype != torch.float32
    # Apple's GPUs have no float64.
    return inputs.type(torch.float64 if needs_float64 and not inputs.is_mps else torch.float32)
