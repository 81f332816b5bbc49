"""Observations to latents and back, and which observations the model can read at all."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symfactor.core.codecs.codec import Codec, apply
from symfactor.core.codecs.lookup import Codebook, NearestState
from symfactor.core.codecs.simple import Mask
from symfactor.core.reading.familiarity import Familiarity, spread_of
from symfactor.core.reading.recombination import Readings, Recombination
from symfactor.data.frames import chunks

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
        return apply(lambda part: self.codec.decode(part).astype(self.drawn_dtype), latents, self.logged.shape[1:])

    def read(self, observations: np.ndarray) -> Reading:
        latents, doubts = self._encode_with_doubt(observations)
        frames = mask.encode(observations) if (mask := self.codec.stage(Mask)) else observations
        is_familiar = np.zeros(len(latents), bool)
        for part in chunks(len(latents), frames.shape[1:]):
            if any(codec.is_exact for codec in self.codec.walk()):
                is_familiar[part] = self.codec.draws(latents[part], frames[part])
                continue
            drawn = self.decode(np.nan_to_num(latents[part]))
            is_familiar[part] = self._familiarity.accepts(frames[part], drawn, doubts[part])
            strange = part.start + np.flatnonzero(~is_familiar[part])
            if len(strange) and self._recombination:
                states, features = self._states(latents[strange]), self._features(frames[strange])
                is_familiar[strange] = self._recombination.accepts(states, features, doubts[strange])
        return Reading(frames, latents, is_familiar)

    @cached_property
    def anchors(self) -> np.ndarray:
        """The latents (F, d) of the logged frames, that of the least first: state 0, where states are numbers."""
        frames = self.logged
        return self.encode(frames[np.lexsort(frames.reshape(len(frames), -1)[:, :64].T[::-1])])

    def _encode_with_doubt(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = apply(lambda part: np.column_stack(self.codec.encode_with_doubt(part)), observations)
        return both[:, :-1], both[:, -1]

    @cached_property
    def _familiarity(self) -> Familiarity:
        frames = spread_of(self.logged)
        latents, doubts = self._encode_with_doubt(frames)
        return Familiarity.of(frames, self.decode(np.nan_to_num(latents)), doubts, self.has_states)

    @cached_property
    def _recombination(self) -> Recombination | None:
        """Only a model that reads each factor by itself can read a combination that the log lacks."""
        if not self.codec.stage(Codebook):
            return None
        frames = spread_of(self.logged)
        return Recombination.of(self._states(self.encode(frames)), self._features(frames))

    def _states(self, latents: np.ndarray) -> Readings:
        codebook, latents = self.codec.stage(Codebook), np.nan_to_num(latents)
        assert codebook is not None
        return Readings(latents, apply(codebook.nearest_points, latents))

    def _features(self, frames: np.ndarray) -> np.ndarray:
        """(N, p) what the factors of a new combination are read from."""
        lookup = self.codec.stage(NearestState)
        if lookup and lookup.reader:
            return apply(lookup.reader.features, frames, (16, *frames.shape[1:])).astype(float)
        return frames.reshape(len(frames), -1) / self._familiarity.units
