"""The directions of some features that the actions steer."""

import numpy as np

from symfactor.core.clock import check_time
from symfactor.core.statistics import whitening

STRETCHES = 60
LEAST_GAIN, LEAST_STEERED = 0.005, 0.03
"""Shares of a direction's variance that the action foretells: the least that is followed up, and that counts."""


def steered_directions(
    before: np.ndarray,
    after: np.ndarray,
    actions: np.ndarray,
    rng: np.random.Generator,
    floor: float = 0.0,
    caution: float = 1.3,
) -> tuple[np.ndarray, np.ndarray]:
    """The directions (p, k) of centred features (E, p) whose next value is better foretold if the action is known.

    Each has unit variance, and its gain (k,) is the share of that which the action adds. Only what two halves of the
    log agree on is a gain: they do not share their errors. It must be `caution` times what shuffled actions give.
    """
    white = whitening(np.vstack([before, after]), floor)
    causes, effects = np.column_stack([before @ white, np.ones(len(before))]), after @ white
    effects -= causes @ np.linalg.lstsq(causes, effects, rcond=None)[0]
    causes, effects = causes.astype(np.float32), effects.astype(np.float32)
    halves = np.arange(len(actions)) * STRETCHES // len(actions) % 2

    def gains(labels: np.ndarray) -> np.ndarray:
        agreed = np.zeros((white.shape[1],) * 2)
        for action in np.unique(labels):
            rows = [np.flatnonzero((labels == action) & (halves == half)) for half in (0, 1)]
            first, second = (effects[own].T @ causes[own] / max(1, len(own)) for own in rows)
            agreed += first @ second.T * sum(map(len, rows)) / len(labels)
        return (agreed + agreed.T) / 2

    def shuffled() -> np.ndarray:
        """The actions of random stretches of the rows, so that whatever lasts in them still does."""
        check_time()
        count = len(actions)
        rows = rng.integers(count, size=(STRETCHES, 1)) + np.arange(-(-count // STRETCHES))
        return actions[rows.ravel()[:count] % count]

    by_chance = max(np.linalg.eigvalsh(gains(shuffled())).max(initial=0) for _ in range(3))
    sizes, axes = np.linalg.eigh(gains(actions))
    least = max(caution * by_chance, LEAST_GAIN)
    return (white @ axes[:, sizes > least])[:, ::-1], sizes[sizes > least][::-1]
