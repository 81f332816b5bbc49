"""The codecs of continuous worlds that need no training: angles, a latent put on its orbit, and tuning curves."""

from dataclasses import dataclass

import numpy as np

from symfactor.core.codecs.codec import Codec
from symfactor.kinds.continuous.blocks import Circle, Pose, Shift, SO3Block


@dataclass(frozen=True, eq=False)
class Angles(Codec, kind="angles"):
    """(N, size) to (N, size + A): each of the `channels` gives way to a cosine, and its sine goes to the end.

    An angle lies within half its period (A,) of its middle (A,). The circle has the variance of an even spread there.
    """

    channels: list[int]
    middles: np.ndarray
    periods: np.ndarray

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        phases, radii = (inputs[:, self.channels] - self.middles) * (2 * np.pi / self.periods), self.periods / 12**0.5
        outputs = np.hstack([inputs, radii * np.sin(phases)])
        outputs[:, self.channels] = radii * np.cos(phases)
        return outputs

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        inputs, sines = np.hsplit(outputs.copy(), [-len(self.channels)])
        phases = np.arctan2(sines, inputs[:, self.channels])
        inputs[:, self.channels] = self.middles + phases * self.periods / (2 * np.pi)
        return inputs


@dataclass(frozen=True, eq=False)
class Headings(Codec, kind="headings"):
    """(N, size) to (N, size + 2H): the `channels` stay, and the cosine and sine of each follow at the end.

    Such a channel holds a heading that was never wrapped. It turns by its rate (H,) in radians a unit.
    """

    channels: list[int]
    rates: np.ndarray
    radii: np.ndarray

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        phases = inputs[:, self.channels] * self.rates
        return np.hstack([inputs, self.radii * np.cos(phases), self.radii * np.sin(phases)])

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, : -2 * len(self.channels)]


@dataclass(frozen=True, eq=False)
class Roots(Codec, kind="roots"):
    """Counts (N, size) to (N, 2 · size), with their square roots after them: the noise of those is about constant."""

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return np.hstack([inputs, np.sqrt(inputs.clip(0), dtype=float)])

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, : outputs.shape[1] // 2]


@dataclass(frozen=True, eq=False)
class UnitCircles(Codec, kind="unit-circles"):
    """Latents (N, d), with each of the `pairs` of dimensions scaled to unit length. The way back changes nothing."""

    pairs: list[list[int]]

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs.copy()
        for pair in self.pairs:
            outputs[:, pair] /= np.linalg.norm(inputs[:, pair], axis=1, keepdims=True).clip(1e-12)
        return outputs

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return outputs


@dataclass(frozen=True, eq=False)
class Tuning(Codec, kind="tuning"):
    """Noisy features (N, p) to a linear reading (N, d) of the latent, and from a latent to the features expected there.

    The reading is right on average, so it does not lie on the orbit: a frame that says little gives a short vector. The
    way back puts each of the blocks, of these `kinds` and `sizes`, on its orbit. Its `curves` (d + 1 + K, p) weigh the
    latent, a constant, and Gaussian bumps with `centres` and `precisions` (K, d).
    """

    weights: np.ndarray
    kinds: list[str]
    sizes: list[int]
    centres: np.ndarray
    precisions: np.ndarray
    curves: np.ndarray

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights[:-1] + self.weights[-1]

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return self.basis(outputs) @ self.curves

    def basis(self, latents: np.ndarray) -> np.ndarray:
        """(N, d + 1 + K)."""
        blocks = {block.kind: block for block in (Circle, Shift, SO3Block, Pose)}
        parts = zip(self.kinds, np.split(latents, np.cumsum(self.sizes)[:-1], 1), strict=True)
        latents = np.hstack([blocks[kind](np.zeros(0), part).on_orbit(part) for kind, part in parts])
        squares = latents**2 @ self.precisions.T - 2 * latents @ (self.precisions * self.centres).T
        bumps = np.exp(-(squares + (self.precisions * self.centres**2).sum(1)).clip(0) / 2)
        return np.column_stack([latents, np.ones(len(latents)), bumps])
