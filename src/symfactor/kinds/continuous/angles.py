"""Finding the channels that hold an angle: a wrapped one, such as between −π and π, or a heading that counts on."""

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar

from symfactor.kinds.continuous.codecs import Angles, Headings
from symfactor.kinds.continuous.estimators import LEAST_SHARE

LEAST_STEERED, FASTEST_TURN = 0.4, 1.5
"""A heading explains this share of two other channels' changes, and turns by at most so many radians a typical step."""
BINS, FINER = 2048, 8


def find_angles(before: np.ndarray, after: np.ndarray, steps: np.ndarray) -> Angles | None:
    """The channels (E, size) that follow the steps (E, n), except for jumps by their whole range."""
    found = {}
    for channel, (first, second) in enumerate(zip(before.T, after.T, strict=True)):
        low, high, changes = min(first.min(), second.min()), max(first.max(), second.max()), second - first
        wraps = np.abs(changes) > (high - low) / 2
        if not 1 < wraps.sum() < len(wraps) / 2:
            continue
        missed = changes - steps @ np.linalg.lstsq(steps[~wraps], changes[~wraps])[0]
        period = max(float(np.median(np.abs(missed[wraps]))), float(high - low))
        laps = missed / period - np.sign(changes) * wraps
        # Nearly all of the jumps must be of nearly one size.
        is_near = np.abs(laps) < LEAST_SHARE
        if min(is_near[wraps].mean(), is_near[~wraps].mean()) > 1 - LEAST_SHARE:
            found[channel] = ((low + high) / 2, period)
    return Angles(list(found), *np.array([*found.values()], np.float32).T) if found else None


def find_headings(before: np.ndarray, after: np.ndarray, steps: np.ndarray) -> Headings | None:
    """The channels (E, size) that add up the steps (E, n), and whose cosine and sine steer two of the others."""
    changes, found = (after - before).astype(float), {}
    rates = np.linalg.lstsq(steps, changes)[0]
    adds_up = np.square(changes - steps @ rates).sum(0) < LEAST_SHARE * np.square(changes).sum(0)
    for channel in np.flatnonzero(adds_up).tolist() if steps.shape[1] > 1 and (~adds_up).sum() > 1 else []:
        # Whatever is a function of the channel changes with its own steps. Only a place is driven by the other ones.
        turns, middles = changes[:, channel], (before[:, channel] + after[:, channel]).astype(float) / 2
        drives = steps @ null_space(rates[None, :, channel])
        if rate := _steering_rate(middles, turns, drives, changes[:, ~adds_up]):
            found[channel] = (rate, before[:, channel].std() * 2**0.5)
    return Headings(list(found), *np.array([*found.values()], np.float32).T) if found else None


def _steering_rate(headings: np.ndarray, turns: np.ndarray, drives: np.ndarray, changes: np.ndarray) -> float | None:
    """The radians in a unit of the headings (E,) at which drives (E, k) along them best give the changes (E, c)."""
    changes = changes / (np.linalg.norm(changes, axis=0) + 1e-30)

    def shares(rate: float) -> np.ndarray:
        """(c,) of each channel's changes, in rising order."""
        along = (np.exp(1j * rate * headings) * np.sinc(rate * turns / (2 * np.pi)))[:, None]
        along = along * np.column_stack([drives, turns])
        causes = np.concatenate([along.real, along.imag], 1)
        return np.sort(np.square(causes @ np.linalg.lstsq(causes, changes)[0]).sum(0))

    # All rates at once, the slowest being one full turn over the whole range.
    span = np.ptp(headings)
    bins = ((headings - headings.min()) / span * (BINS - 1)).round().astype(int)
    products = drives[:, :, None] / np.linalg.norm(drives, axis=0)[:, None].clip(1e-30) * changes[:, None]
    sums = np.zeros((BINS, *products.shape[1:]))
    np.add.at(sums, bins, products)
    powers = np.square(np.abs(np.fft.rfft(sums, FINER * BINS, 0))).sum((1, 2))
    grid = 2 * np.pi * np.fft.rfftfreq(FINER * BINS, span / (BINS - 1))
    powers[(grid * span < 2 * np.pi) | (grid * np.sqrt(np.square(turns).mean()) > FASTEST_TURN)] = 0
    if not powers.any():
        return None
    near = grid[powers.argmax()] + grid[FINER // 2] * np.array([-1, 1])
    rate = minimize_scalar(lambda one: -shares(one).sum(), bounds=near, options={"xatol": 1e-5 * grid[1]}).x
    return float(rate) if shares(rate)[-2] > LEAST_STEERED else None
