"""A codec is an encoder with its decoder. Codecs chain, and are rebuilt from JSON and arrays without pickle."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, TypeVar

import numpy as np

from symfactor.core.clock import check_time
from symfactor.data.frames import FrameGraph, chunks

Stage = TypeVar("Stage", bound="Codec")

STORED_CODECS: dict[str, type["Codec"]] = {}


@dataclass(frozen=True, eq=False)
class Codec(ABC):
    """Subclass as a dataclass, `class Name(Codec, kind="name")`, whose fields are arrays, codecs or JSON values.

    `kind` and the fields' names are part of the stored format.
    """

    kind: ClassVar[str]
    is_exact: ClassVar[bool] = False
    """Whether it draws every observation that it can read just as it was."""

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind = kind
        STORED_CODECS[kind] = cls

    @abstractmethod
    def encode(self, inputs: np.ndarray) -> np.ndarray:
        """(N, …) to (N, …), one stage towards the latent."""

    @abstractmethod
    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """The way back."""

    def encode_with_doubt(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the doubts (N,) of a codec that chooses among states: from 0 for a clear choice to 1 for a tie."""
        return self.encode(inputs), np.zeros(len(inputs))

    def draws(self, outputs: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """(N,) whether the outputs decode to these very inputs, in single precision."""
        is_same = self.decode(outputs).astype(np.float32, copy=False) == inputs.astype(np.float32, copy=False)
        return is_same.all(tuple(range(1, is_same.ndim)))

    def tells_apart(self, pair: np.ndarray) -> bool:
        """Whether two observations (2, …) differ in something that the latent does not hold, and no action changes."""
        return False

    def features(self, inputs: np.ndarray) -> np.ndarray:
        """(N, p) what `encode` reads its outputs from."""
        return inputs.reshape(len(inputs), -1)

    def parts(self) -> dict[str, "Codec"]:
        """The codecs directly within this one, by their stored names."""
        return {name: value for name, value in self._fields().items() if isinstance(value, Codec)}

    def walk(self) -> Iterator["Codec"]:
        """This codec and all within it."""
        yield self
        for part in self.parts().values():
            yield from part.walk()

    def stage(self, kind: type[Stage]) -> Stage | None:
        """The first codec of that kind within this one."""
        return next((codec for codec in self.walk() if isinstance(codec, kind)), None)

    def to_cpu(self) -> bool:
        """Take any network within off its GPU, and say whether there was one."""
        moved = [part.to_cpu() for part in self.parts().values()]
        return any(moved)

    def config(self) -> dict[str, Any]:
        values = {name: as_json(value) for name, value in self._fields().items() if not isinstance(value, np.ndarray)}
        return {"kind": self.kind} | values

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: value for name, value in self._fields().items() if isinstance(value, np.ndarray)}
        for prefix, part in self.parts().items():
            arrays |= {f"{prefix}.{name}": array for name, array in part.arrays().items()}
        return arrays

    def _fields(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


@dataclass(frozen=True, eq=False)
class Chain(Codec, kind="chain"):
    """Encodes through its stages in order, and decodes through them in reverse."""

    stages: Sequence[Codec]

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        for stage in self.stages:
            inputs = stage.encode(inputs)
        return inputs

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        for stage in reversed(self.stages):
            outputs = stage.decode(outputs)
        return outputs

    def encode_with_doubt(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        worst = np.zeros(len(inputs))
        for stage in self.stages:
            inputs, doubts = stage.encode_with_doubt(inputs)
            worst = np.maximum(worst, doubts)
        return inputs, worst

    def tells_apart(self, pair: np.ndarray) -> bool:
        for stage in self.stages:
            if stage.tells_apart(pair):
                return True
            pair = stage.encode(pair)
        return False

    def features(self, inputs: np.ndarray) -> np.ndarray:
        return self.stages[0].features(inputs)

    def parts(self) -> dict[str, Codec]:
        return {f"stages.{number}": stage for number, stage in enumerate(self.stages)}


def apply(
    function: Callable[[np.ndarray], np.ndarray], array: np.ndarray, widest: tuple[int, ...] | None = None
) -> np.ndarray:
    """Map the rows of `array` in chunks. `widest` is the largest shape that a row takes."""
    result = None
    for part in list(chunks(len(array), widest or array.shape[1:])) or [slice(0, 0)]:
        check_time()
        mapped = function(as_real(array[part]))
        if result is None:
            result = np.empty((len(array), *mapped.shape[1:]), mapped.dtype)
        result[part] = mapped
    assert result is not None
    return result


def encode_frames(codec: Codec, graph: FrameGraph) -> np.ndarray:
    """(F, …): every frame of the graph, encoded."""
    return np.concatenate([apply(codec.encode, frames) for frames in graph.frame_chunks()])


def as_real(array: np.ndarray) -> np.ndarray:
    """uint8 and float32 stay as they are, and any other real array becomes float64."""
    return np.asarray(array, array.dtype if array.dtype in (np.uint8, np.float32) else np.float64)


def as_json(value: Any) -> Any:
    if hasattr(value, "config"):
        return value.config()
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
