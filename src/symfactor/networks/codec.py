"""A codec is an encoder with its decoder. Codecs chain, and are rebuilt from JSON and tensors without pickle."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.clock import check_time
from symfactor.data.frames import chunks

Stage = TypeVar("Stage", bound="Codec")
_KINDS: dict[str, type["Codec"]] = {}


class Codec(nn.Module, ABC):
    """Subclass as `class Name(Codec, kind="name")`, and hand the constructor's arguments to `super().__init__`.

    The arguments are JSON values or codecs, and fix the shape of every parameter and buffer. `kind` and the arguments'
    names are part of the stored format.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str) -> None:
        super().__init_subclass__()
        cls.kind = kind
        _KINDS[kind] = cls

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.arguments = arguments

    @abstractmethod
    def encode(self, inputs: Tensor) -> Tensor:
        """(N, …) to (N, …), one stage towards the latent."""

    @abstractmethod
    def decode(self, outputs: Tensor) -> Tensor:
        """The way back."""

    def encode_with_doubt(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """With the doubts (N,) of a codec that chooses among states: from 0 for a clear choice to 1 for a tie."""
        return self.encode(inputs), torch.zeros(len(inputs))

    def stage(self, kind: type[Stage]) -> Stage | None:
        """The first codec of that kind within this one."""
        return next((module for module in self.modules() if isinstance(module, kind)), None)

    def config(self) -> dict[str, Any]:
        return {"kind": self.kind} | {name: _to_json(value) for name, value in self.arguments.items()}


class Chain(Codec, kind="chain"):
    """Encodes through its stages in order, and decodes through them in reverse."""

    def __init__(self, stages: Sequence[Codec]) -> None:
        super().__init__(stages=list(stages))
        self.stages = nn.ModuleList(stages)

    def __getitem__(self, index: int) -> Codec:
        return self.arguments["stages"][index]

    def __iter__(self) -> Iterator[Codec]:
        return iter(self.arguments["stages"])

    def encode(self, inputs: Tensor) -> Tensor:
        for stage in self:
            inputs = stage.encode(inputs)
        return inputs

    def decode(self, outputs: Tensor) -> Tensor:
        for stage in reversed(list(self)):
            outputs = stage.decode(outputs)
        return outputs

    def encode_with_doubt(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        worst = torch.zeros(len(inputs))
        for stage in self:
            inputs, doubts = stage.encode_with_doubt(inputs)
            worst = worst.maximum(doubts)
        return inputs, worst


def build(config: Any) -> Any:
    """The codec that `Codec.config` described, with its tensors still to be loaded."""
    if isinstance(config, list):
        return [build(item) for item in config]
    if isinstance(config, dict):
        return _KINDS[config["kind"]](**{name: build(value) for name, value in config.items() if name != "kind"})
    return config


@contextmanager
def single_precision() -> Iterator[None]:
    """Build layers and buffers in float32, whatever the caller has made torch's default."""
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(default)


def as_tensor(array: np.ndarray) -> Tensor:
    """A tensor of any real array: uint8 and float32 stay as they are, and the rest becomes float64."""
    dtype = array.dtype if array.dtype in (np.uint8, np.float32) else np.dtype(np.float64)
    return torch.from_numpy(np.require(array, dtype, ["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"]))


def apply(
    function: Callable[[Tensor], Tensor],
    array: np.ndarray,
    widest: tuple[int, ...] | None = None,
    device: torch.device | str = "cpu",
) -> np.ndarray:
    """Map the rows of `array` in chunks, without gradients. `widest` is the largest shape that a row takes."""
    parts = list(chunks(len(array), widest or array.shape[1:])) or [slice(0, 0)]
    result = None
    with torch.no_grad(), single_precision():
        for part in parts:
            check_time()
            mapped = function(as_tensor(array[part]).to(device)).cpu().numpy()
            if result is None:
                result = np.empty((len(array), *mapped.shape[1:]), mapped.dtype)
            result[part] = mapped
    assert result is not None
    return result


def _to_json(value: Any) -> Any:
    if isinstance(value, Codec):
        return value.config()
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
