"""Codecs that land exactly on a state's latent: by its nearest known frame, or by a network's choice per factor."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from symfactor.core.codecs.codec import Codec, apply
from symfactor.core.neighbours import nearest, square_distances


@dataclass(frozen=True, eq=False)
class NearestState(Codec, kind="lookup"):
    """Observations to the `latents` (n, d) of the state whose `keys` (n, p) are nearest after the projection, and back.

    With `pictures` (n, …), a state decodes to its very frame, and otherwise through the projection. With a `fallback`
    from features to latents, whatever lies beyond `reach` (in the features, and in the latent) of every known state
    goes to that. A `reader` from observations to latents encodes in its place.
    """

    projection: Codec
    keys: np.ndarray
    latents: np.ndarray
    pictures: np.ndarray
    reach: np.ndarray = field(default_factory=lambda: np.zeros(2))
    fallback: Codec | None = None
    reader: Codec | None = None

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return self._look_up(inputs, self.projection.encode(inputs))[0]

    def encode_with_doubt(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The doubt is the distance to the nearest key, over that to the next. Beyond reach it is the fallback's."""
        if len(self.keys) < 2:
            return super().encode_with_doubt(inputs)
        features, keys = self.projection.encode(inputs), self.keys.astype(float)

        def two_nearest(part: np.ndarray) -> np.ndarray:
            return np.sqrt(np.partition(square_distances(part, keys), 1)[:, :2].clip(0))

        first, second = apply(two_nearest, features.astype(float), (len(keys),)).T
        latents, doubts = self._look_up(inputs, features)
        return latents, np.where(np.isnan(doubts), first / second.clip(1e-300), doubts)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        states, distances = nearest(outputs.astype(float), self.latents)
        frames = self.pictures[states] if len(self.pictures) else self.projection.decode(self.keys[states])
        if self.fallback is not None and (is_far := distances > self.reach[1]).any():
            drawn = self.projection.decode(self.fallback.decode(outputs[is_far]))
            frames = frames.astype(np.result_type(frames, drawn))
            frames[is_far] = drawn
        return frames

    def _look_up(self, inputs: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latents (N, d), and the fallback's doubts (N,), which are NaN where it was not asked."""
        states, distances = nearest(features.astype(float), self.keys)
        latents, doubts = self.latents[states], np.full(len(states), np.nan)
        if self.fallback is not None and (is_far := distances > self.reach[0]).any():
            codec, given = (self.reader, inputs) if self.reader else (self.fallback, features)
            latents[is_far], doubts[is_far] = codec.encode_with_doubt(given[is_far])
        return latents, doubts


@dataclass(frozen=True, eq=False)
class Codebook(Codec, kind="codebook"):
    """Scores (N, Σ sizes + free) to latents (N, Σ dims + free): each block takes its best-scored point.

    `points` (Σ sizes, max dims) holds the blocks' points one after another. Decoding gives a one-hot row for the point
    nearest each block. The `free` last columns pass through unchanged.
    """

    sizes: Sequence[int]
    dims: Sequence[int]
    free: int
    points: np.ndarray

    def blocks(self) -> list[np.ndarray]:
        """Each block's points (size, dim)."""
        parts = np.split(self.points, np.cumsum(self.sizes)[:-1])
        return [points[:, :dim] for points, dim in zip(parts, self.dims, strict=True)]

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        *scores, free = np.hsplit(inputs, np.cumsum(self.sizes))
        return np.hstack([*(points[own.argmax(1)] for points, own in zip(self.blocks(), scores, strict=True)), free])

    def encode_with_doubt(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The doubt is what the narrowest lead of a best score lacks of 1, the lead in a one-hot row."""
        leads = np.ones(len(inputs))
        for scores in np.hsplit(inputs, np.cumsum(self.sizes))[:-1]:
            if scores.shape[1] > 1:
                second, best = np.partition(scores, -2)[:, -2:].T
                leads = np.minimum(leads, best - second)
        return self.encode(inputs), 1 - leads

    def nearest_points(self, latents: np.ndarray) -> np.ndarray:
        """(N, K) the point that is nearest in each block."""
        pairs = zip(np.hsplit(latents.astype(float), np.cumsum(self.dims)), self.blocks(), strict=False)
        return np.column_stack([nearest(block, points)[0] for block, points in pairs])

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        ones = one_hot_rows(self.nearest_points(outputs), self.sizes)
        return np.hstack([ones, outputs[:, sum(self.dims) :]], dtype=np.float32)


def one_hot_rows(values: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """(N, Σ sizes) booleans for the values (N, K), each below its size."""
    rows = np.zeros((len(values), sum(sizes)), bool)
    np.put_along_axis(rows, values.astype(np.int64) + np.cumsum(sizes) - sizes, True, axis=1)
    return rows
