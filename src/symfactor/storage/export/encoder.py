"""The module that `Model.module` gives."""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from symfactor.core.codecs.codec import Codec
from symfactor.core.newest_frame import NewestFrame
from symfactor.errors import InputError
from symfactor.storage.export.plain import twin_of
from symfactor.storage.export.units import widened
from symfactor.training.networks.network import as_tensor, single_precision


class Encoder(nn.Module):
    """Observations (N, *shape) in the log's units to latents (N, dims), in the dtype of its parameters.

    `weight` and `bias` are a last linear layer that starts as the identity, so every model has something to fine-tune.
    """

    def __init__(self, twin: nn.Module, shape: Sequence[int], dims: int) -> None:
        super().__init__()
        self.twin, self.shape = twin, tuple(shape)
        self.weight, self.bias = nn.Parameter(torch.eye(dims)), nn.Parameter(torch.zeros(dims))

    def forward(self, observations: Tensor) -> Tensor:
        if observations.ndim == 1 and self.shape == (1,):
            observations = observations[:, None]
        if observations.shape[1:] != self.shape:
            wanted, found = ", ".join(["N", *map(str, self.shape)]), tuple(observations.shape)
            raise InputError(f"observations must have shape ({wanted}), not {found}. For a single one, pass x[None].")
        # Rounding them to the module's dtype must wait until their offset is gone.
        observations, dtype = widened(observations), self.weight.dtype
        with nullcontext() if dtype == torch.float32 else _InPlaceOfFloat32(dtype):
            latents = self.twin(observations)
        return nn.functional.linear(latents.to(dtype), self.weight, self.bias)


class _KeptValues(nn.Module):
    places: Tensor

    def __init__(self, places: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("places", torch.tensor(places))

    def forward(self, observations: Tensor) -> Tensor:
        return observations.flatten(1)[:, self.places]


def encoder_of(codec: Codec, frames: np.ndarray, dims: int, newest: NewestFrame | None = None) -> Encoder:
    """An encoder on the CPU that shares nothing with the codec, and agrees with it on frames like these (F, …)."""
    with torch.inference_mode(False), single_precision():
        with torch.no_grad():
            twin = twin_of(copy.deepcopy(codec), widened(as_tensor(frames)))
        if newest:
            twin, frames = nn.Sequential(_KeptValues(newest.kept), twin), newest.restored(frames[:2])
        encoder = Encoder(twin, frames.shape[1:], dims).float().eval()
        # Some savers refuse other layouts.
        for tensor in (*encoder.parameters(), *encoder.buffers()):
            tensor.data = tensor.data.contiguous()
        _keep_only_useful_parameters(encoder, as_tensor(frames[:2]))
    return encoder


def _keep_only_useful_parameters(encoder: Encoder, frames: Tensor) -> None:
    """Frozen weights and a decoder's become buffers: distributed training refuses a parameter without a gradient."""
    parameters = [parameter for parameter in encoder.parameters() if parameter.requires_grad]
    with torch.enable_grad():
        gradients = torch.autograd.grad(encoder(frames).sum(), parameters, allow_unused=True)
    unused = {parameter for parameter, gradient in zip(parameters, gradients, strict=True) if gradient is None}
    for module in encoder.modules():
        for name, parameter in list(module.named_parameters(recurse=False)):
            if parameter in unused or not parameter.requires_grad:
                delattr(module, name)
                module.register_buffer(name, parameter.detach())


class _InPlaceOfFloat32(TorchFunctionMode):
    """Codecs cast their inputs to float32. After `.double()` or `.half()`, their weights need that other dtype."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is Tensor.float or (func is Tensor.to and args[-1] is torch.float32):
            return args[0].to(self.dtype)
        return func(*args, **(kwargs or {}))
