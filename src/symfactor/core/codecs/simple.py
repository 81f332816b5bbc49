"""Codecs that are set in closed form: principal components, an affine map, and columns held still."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.core.codecs.codec import Codec


@dataclass(frozen=True, eq=False)
class Projection(Codec, kind="projection"):
    """(N, *shape) to float32 (N, p): less the `mean` (size,), over the `scale` (size,), then onto the `axes` (size, p).

    With no axes nothing is turned or dropped, and the result is (N, size).
    """

    shape: Sequence[int]
    mean: np.ndarray
    scale: np.ndarray
    axes: np.ndarray

    def standardise(self, observations: np.ndarray) -> np.ndarray:
        # Only float64 can hide a small signal under a large offset; the rest is spared the wider arithmetic.
        dtype = np.float32 if observations.dtype in (np.uint8, np.float32) else np.float64
        with np.errstate(all="ignore"):
            flat = np.subtract(observations.reshape(len(observations), len(self.mean)), self.mean.astype(dtype))
            flat /= self.scale.astype(dtype)
            return flat.astype(np.float32, copy=False)

    def without_axes(self) -> "Projection":
        return replace(self, axes=self.axes[:, :0])

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        flat = self.standardise(inputs)
        return flat @ self.axes if self.axes.size else flat

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        flat = outputs.astype(np.float32) @ self.axes.T if self.axes.size else outputs
        spread = self.scale.min() / len(self.scale) ** 0.5
        fits_float32 = np.abs(self.mean).max() < 100 * spread and spread > 1e-20 and self.scale.max() < 1e20
        dtype = np.float32 if fits_float32 else np.float64
        frames = np.multiply(flat, self.scale.astype(dtype), dtype=dtype)
        frames += self.mean.astype(dtype)
        return frames.reshape(len(frames), *self.shape)


@dataclass(frozen=True, eq=False)
class Linear(Codec, kind="linear"):
    """Float32 maps (inputs + 1, outputs) and (outputs + 1, inputs). The last row of each is its offset."""

    forward_map: np.ndarray
    backward_map: np.ndarray

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return inputs.astype(np.float32) @ self.forward_map[:-1] + self.forward_map[-1]

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.astype(np.float32) @ self.backward_map[:-1] + self.backward_map[-1]


@dataclass(frozen=True, eq=False)
class Mask(Codec, kind="mask"):
    """Observations (N, size) with the `ignored` columns set to their usual `values`. The way back changes nothing."""

    ignored: np.ndarray
    values: np.ndarray

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        dtype = np.float32 if inputs.dtype in (np.uint8, np.float32) else np.float64
        return np.where(self.ignored, self.values.astype(dtype), inputs)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return outputs
