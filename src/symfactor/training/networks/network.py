"""A network is an encoder with its decoder in torch. Once trained, it serves a model as the codec `Learned`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.core.codecs.codec import Chain, Codec, apply, as_json, as_real

_STORED_NETWORKS: dict[str, type["Network"]] = {}


class Network(nn.Module, ABC):
    """Subclass as `class Name(Network, kind="name")`, and hand the constructor's arguments to `super().__init__`.

    The arguments are JSON values or networks, and fix the shape of every parameter and buffer. `kind` and the
    arguments' names are part of the stored format.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str) -> None:
        super().__init_subclass__()
        cls.kind = kind
        _STORED_NETWORKS[kind] = cls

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
        """As `Codec.encode_with_doubt`."""
        return self.encode(inputs), torch.zeros(len(inputs))

    def features(self, inputs: Tensor) -> Tensor:
        """As `Codec.features`."""
        return inputs.flatten(1)

    def config(self) -> dict[str, Any]:
        return {"kind": self.kind} | {name: as_json(value) for name, value in self.arguments.items()}

    def as_codec(self, device: str = "cpu") -> Codec:
        """A copy in the form that `load` gives it, so that a model rounds alike before and after it is saved."""
        return Learned.of(self, device)


class Stack(Network, kind="chain"):
    """Encodes through its stages in order, and decodes through them in reverse."""

    def __init__(self, stages: Sequence[Network]) -> None:
        super().__init__(stages=list(stages))
        self.stages = nn.ModuleList(stages)

    def __getitem__(self, index: int) -> Network:
        return self.arguments["stages"][index]

    def encode(self, inputs: Tensor) -> Tensor:
        for stage in self.arguments["stages"]:
            inputs = stage.encode(inputs)
        return inputs

    def decode(self, outputs: Tensor) -> Tensor:
        for stage in reversed(self.arguments["stages"]):
            outputs = stage.decode(outputs)
        return outputs

    def as_codec(self, device: str = "cpu") -> Codec:
        return Chain([stage.as_codec(device) for stage in self.arguments["stages"]])


@dataclass(frozen=True, eq=False)
class Learned(Codec, kind="learned"):
    """A network on NumPy arrays, on whichever device it lies. It is stored as the network itself."""

    network: Network

    @staticmethod
    def of(network: Network, device: str = "cpu") -> "Learned":
        """With a copy of the network, which further training leaves alone."""
        return Learned(copy.deepcopy(network).to(device).eval())

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return self._run(self.network.encode, inputs).cpu().numpy()

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return self._run(self.network.decode, outputs).cpu().numpy()

    def encode_with_doubt(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        latents, doubts = self._run(self.network.encode_with_doubt, inputs)
        return latents.cpu().numpy(), doubts.cpu().numpy()

    def features(self, inputs: np.ndarray) -> np.ndarray:
        return self._run(self.network.features, inputs).cpu().numpy()

    def to_cpu(self) -> bool:
        was_on_gpu = any(parameter.is_cuda for parameter in self.network.parameters())
        self.network.cpu()
        return was_on_gpu

    def config(self) -> dict[str, Any]:
        return self.network.config()

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}

    def _run(self, function: Callable[[Tensor], Any], array: np.ndarray) -> Any:
        device = next((parameter.device for parameter in self.network.parameters()), "cpu")
        with torch.no_grad(), single_precision():
            return function(as_tensor(array).to(device))


def build(config: Any) -> Any:
    """The network that `Network.config` described, with its tensors still to be loaded."""
    if isinstance(config, list):
        return [build(item) for item in config]
    if isinstance(config, dict):
        arguments = {name: build(value) for name, value in config.items() if name != "kind"}
        return _STORED_NETWORKS[config["kind"]](**arguments)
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
    """A tensor of any real array, in the dtype that `as_real` gives."""
    return torch.from_numpy(np.require(as_real(array), requirements=["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"]))


def infer(
    function: Callable[[Tensor], Tensor], array: np.ndarray, widest: tuple[int, ...] | None = None, device: str = "cpu"
) -> np.ndarray:
    """As `apply`, for a function of tensors, without gradients."""
    with torch.no_grad(), single_precision():
        return apply(lambda part: function(as_tensor(part).to(device)).cpu().numpy(), array, widest)
