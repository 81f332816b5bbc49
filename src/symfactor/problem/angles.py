"""Finding the channels that hold a wrapped angle, such as a heading between −π and π."""

import numpy as np
import torch

from symfactor.networks.angles import Angles

LEAST_WRAPS, MOST_MISSED, LEAST_AGREEING = 2, 0.05, 0.95
"""Nearly all of a channel's jumps must be of one size, to within this share of it."""


def find_angles(before: np.ndarray, after: np.ndarray, steps: np.ndarray) -> Angles | None:
    """The channels (E, size) that follow the steps (E, n), except for jumps by their whole range."""
    found = {}
    for channel, (first, second) in enumerate(zip(before.T, after.T, strict=True)):
        low, high, changes = min(first.min(), second.min()), max(first.max(), second.max()), second - first
        wraps = np.abs(changes) > (high - low) / 2
        if not LEAST_WRAPS <= wraps.sum() < len(wraps) / 2:
            continue
        missed = changes - steps @ np.linalg.lstsq(steps[~wraps], changes[~wraps])[0]
        period = max(float(np.median(np.abs(missed[wraps]))), float(high - low))
        laps = missed / period - np.sign(changes) * wraps
        is_near = np.abs(laps) < MOST_MISSED
        if min(is_near[wraps].mean(), is_near[~wraps].mean()) > LEAST_AGREEING:
            found[channel] = ((low + high) / 2, period)
    if not found:
        return None
    angles = Angles(list(found))
    angles.middles, angles.periods = torch.tensor(list(zip(*found.values(), strict=True)), dtype=torch.float32).unbind()
    return angles
