"""A state that a noisy log shows only a few times has too little variance for a principal component.

Its frames still stand out, by a few values that the components miss by more than noise. Each such look gets an axis.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from symfactor.data.frames import FrameGraph
from symfactor.networks.codec import apply
from symfactor.networks.projection import Compressed, Projection, encode_frames

ABOVE_NOISE = 3.5
"""Only values that stand out by so many deviations count. The rest would set a frame apart from its twins."""
UNUSUAL = 8.0
"""Standard deviations by which a rare frame stands out more than the others."""
MOST_SHARE, MOST_AXES, MOST_VALUES = 0.1, 96, 5 * 10**7


def at_rare_frames(compressed: Compressed, graph: FrameGraph) -> np.ndarray:
    """(E,) the transitions with such a frame. None counts as rare if many would."""
    strangeness, limit = _strangeness(compressed, graph)
    is_rare = np.maximum(strangeness[graph.sources], strangeness[graph.targets]) > limit
    return is_rare & (is_rare.mean() <= MOST_SHARE)


def with_rare_axes(compressed: Compressed, graph: FrameGraph) -> Compressed:
    """For the graph's own frames."""
    projection, (strangeness, limit) = compressed.projection, _strangeness(compressed, graph)
    (size, count), rare = projection.axes.shape, np.argsort(-strangeness)[: (strangeness > limit).sum()]
    if not 0 < len(rare) <= min(MOST_SHARE * graph.frame_count, MOST_VALUES / size):
        return compressed
    axes, left = projection.axes, torch.from_numpy(apply(lambda some: _missed(projection, some), graph.frames(rare)))
    for number in range(len(left)):
        axis = _above_noise(left[number], compressed)
        if axis @ axis > limit and axes.shape[1] < count + MOST_AXES:
            axis = torch.nn.functional.normalize(axis - axes @ (axis @ axes), dim=0)
            axes, left = torch.column_stack([axes, axis]), left.addr_(left @ axis, axis, alpha=-1)
    wider = Projection(projection.shape, axes.shape[1])
    wider.load_state_dict(projection.state_dict() | {"axes": axes})
    return replace(compressed, projection=wider, features=encode_frames(wider, graph), rare=axes.shape[1] - count)


def _strangeness(compressed: Compressed, graph: FrameGraph) -> tuple[np.ndarray, float]:
    """(F,) the squared length of what stands out in each frame, and the most that noise accounts for."""

    def length(frames: Tensor) -> Tensor:
        return torch.linalg.vector_norm(_above_noise(_missed(compressed.projection, frames), compressed), dim=1)

    squares = np.square(np.concatenate([apply(length, frames) for frames in graph.frame_chunks()]))
    middle, high = np.quantile(squares, [0.5, 0.84])
    # In a small frame, mostly no value stands out at all.
    return squares, float(middle + UNUSUAL * max(high - middle, _least_value(compressed) ** 2))


def _missed(projection: Projection, frames: Tensor) -> Tensor:
    flat = projection.standardise(frames)
    return flat.addmm_(flat @ projection.axes, projection.axes.T, alpha=-1)


def _above_noise(missed: Tensor, compressed: Compressed) -> Tensor:
    return torch.nn.functional.hardshrink(missed, _least_value(compressed))


def _least_value(compressed: Compressed) -> float:
    return ABOVE_NOISE * (compressed.dropped / len(compressed.projection.axes)) ** 0.5
