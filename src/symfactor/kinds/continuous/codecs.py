"""The codecs of continuous worlds that need no training: channels that hold an angle, and a latent put on its orbit."""

from dataclasses import dataclass

import numpy as np

from symfactor.core.codecs.codec import Codec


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
