"""Observations to latents and back, and which observations the model can read at all."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from symfactor.data.frames import chunks
from symfactor.familiarity import Familiarity, spread_of
from symfactor.networks.codec import Codec, apply
from symfactor.networks.mask import Mask

Predicate = Callable[[np.ndarray], np.ndarray]
"""From observations (N, …) to (N,) booleans."""


class Reading(NamedTuple):
    """Observations (N, …) with the ignored columns held still, their `latents` (N, d), and which (N,) are familiar."""

    frames: np.ndarray
    latents: np.ndarray
    is_familiar: np.ndarray


class Reader:
    """A codec on NumPy arrays. The `logged` frames (F, …) show what a familiar observation is like."""

    def __init__(self, codec: Codec, logged: np.ndarray, *, has_states: bool) -> None:
        self.codec, self.logged, self.has_states = codec, logged, has_states
        self.drawn_dtype = np.float32 if logged.itemsize <= 2 or logged.dtype == np.float32 else np.float64

    def encode(self, observations: np.ndarray) -> np.ndarray:
        return apply(self.codec.encode, observations).astype(np.float64)

    def decode(self, latents: np.ndarray) -> np.ndarray:
        dtype = torch.float32 if self.drawn_dtype == np.float32 else torch.float64
        return apply(lambda part: self.codec.decode(part).to(dtype), latents, self.logged.shape[1:])

    def read(self, observations: np.ndarray) -> Reading:
        latents, doubts = self._encode_with_doubt(observations)
        frames = mask.applied(observations) if (mask := self.codec.stage(Mask)) else observations
        is_familiar = np.zeros(len(latents), bool)
        for part in chunks(len(latents), frames.shape[1:]):
            drawn = self.decode(np.nan_to_num(latents[part]))
            is_familiar[part] = self._familiarity.accepts(frames[part], drawn, doubts[part])
        return Reading(frames, latents, is_familiar)

    @cached_property
    def anchors(self) -> np.ndarray:
        """The latents (F, d) of the logged frames, that of the least first: state 0, where states are numbers."""
        frames = self.logged
        return self.encode(frames[np.lexsort(frames.reshape(len(frames), -1)[:, :64].T[::-1])])

    def _encode_with_doubt(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = apply(lambda part: torch.column_stack(self.codec.encode_with_doubt(part)).double(), observations)
        return both[:, :-1], both[:, -1]

    @cached_property
    def _familiarity(self) -> Familiarity:
        frames = spread_of(self.logged)
        latents, doubts = self._encode_with_doubt(frames)
        return Familiarity.of(frames, self.decode(np.nan_to_num(latents)), doubts, self.has_states)
