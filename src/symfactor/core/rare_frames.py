"""A state that a noisy log shows only a few times has too little variance for a principal component.

Its frames still stand out, by a few values that the components miss by more than noise. Each such look gets an axis.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from symfactor.core.codecs.codec import apply, encode_frames
from symfactor.core.codecs.simple import Projection
from symfactor.core.compression import Compressed
from symfactor.core.statistics import SAMPLE_VALUES, outlier_limit
from symfactor.data.frames import FrameGraph

ABOVE_NOISE = 3.5
"""Only values that stand out by so many deviations count. The rest would set a frame apart from its twins."""
MOST_SHARE, MOST_AXES = 0.1, 96


def at_rare_frames(compressed: Compressed, graph: FrameGraph) -> np.ndarray:
    """(E,) the transitions with such a frame. None counts as rare if many would."""
    strangeness, limit = _strangeness(compressed, graph)
    is_rare = np.maximum(strangeness[graph.sources], strangeness[graph.targets]) > limit
    return is_rare & (is_rare.mean() <= MOST_SHARE)


def with_rare_axes(compressed: Compressed, graph: FrameGraph) -> Compressed:
    """For the graph's own frames."""
    projection, (strangeness, limit) = compressed.projection, _strangeness(compressed, graph)
    (size, count), rare = projection.axes.shape, np.argsort(-strangeness)[: (strangeness > limit).sum()]
    if not 0 < len(rare) <= min(MOST_SHARE * graph.frame_count, SAMPLE_VALUES / size):
        return compressed
    axes, left = projection.axes, apply(partial(_missed, projection), graph.frames(rare))
    for number in range(len(left)):
        axis = _above_noise(left[number], compressed)
        if axis @ axis > limit and axes.shape[1] < count + MOST_AXES:
            axis -= axes @ (axis @ axes)
            axis /= np.linalg.norm(axis)
            axes = np.column_stack([axes, axis])
            left -= np.outer(left @ axis, axis)
    wider = replace(projection, axes=axes)
    return replace(compressed, projection=wider, features=encode_frames(wider, graph), rare=axes.shape[1] - count)


def _strangeness(compressed: Compressed, graph: FrameGraph) -> tuple[np.ndarray, float]:
    """(F,) the squared length of what stands out in each frame, and the most that noise accounts for."""

    def square_length(frames: np.ndarray) -> np.ndarray:
        standing_out = _above_noise(_missed(compressed.projection, frames), compressed)
        return np.einsum("ij,ij->i", standing_out, standing_out)

    squares = np.concatenate([apply(square_length, frames) for frames in graph.frame_chunks()])
    # In a small frame, mostly no value stands out at all.
    return squares, float(outlier_limit(squares, least_spread=_least_value(compressed) ** 2))


def _missed(projection: Projection, frames: np.ndarray) -> np.ndarray:
    flat = projection.standardise(frames)
    flat -= flat @ projection.axes @ projection.axes.T
    return flat


def _above_noise(missed: np.ndarray, compressed: Compressed) -> np.ndarray:
    return missed * (np.abs(missed) > _least_value(compressed))


def _least_value(compressed: Compressed) -> float:
    return ABOVE_NOISE * (compressed.dropped / len(compressed.projection.axes)) ** 0.5
