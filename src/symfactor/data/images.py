"""Which observations are pictures, and how their axes lie."""

import math
from collections.abc import Sequence

SMALLEST_SIDE, MOST_CHANNELS = 8, 32


def is_image(shape: Sequence[int]) -> bool:
    """Whether two neighbouring axes can be height and width, with few enough channels in the others."""
    if len(shape) < 2:
        return False
    before, height, width, after = image_layout(shape)
    return min(height, width) >= SMALLEST_SIDE and before * after <= MOST_CHANNELS


def image_layout(shape: Sequence[int]) -> tuple[int, int, int, int]:
    """Channels before, height, width and channels after: the image is the largest pair of neighbouring axes."""
    at = max(range(len(shape) - 1), key=lambda axis: shape[axis] * shape[axis + 1])
    return math.prod(shape[:at]), shape[at], shape[at + 1], math.prod(shape[at + 2 :])
