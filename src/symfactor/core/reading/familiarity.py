"""Whether an observation is like the log's: the model must draw it as well, and read it as surely."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from symfactor.core.statistics import outlier_limit

MOST_VALUES, LEAST_FRAMES, MOST_FRAMES = 4 * 10**6, 24, 500
MOST_AXES = 64
TAILS = (1.5, 4.0)
"""A limit passes nearly all logged errors by as much as those pass most, a factor within these bounds."""
NEAR = 0.25
"""Any frame is familiar within this share of the distance between two states."""
NEGLIGIBLE = 0.005
"""Or, where there are no separate states, within this share of the observations' variance."""
CLEAR, DOUBT_TAILS = 0.6, (0.1, 0.2)
"""A doubt that any frame may have, and the bounds on how far one may pass nearly all logged ones."""


def spread_of(frames: np.ndarray) -> np.ndarray:
    """As many of a run's stored frames (F, …) as it takes to set the limits."""
    count = int(np.clip(MOST_VALUES // math.prod(frames.shape[1:]), LEAST_FRAMES, MOST_FRAMES))
    return frames[:: (len(frames) - 1) // count + 1]


@dataclass(frozen=True)
class Familiarity:
    """`limits` (2,) on the squared error in these `units` (size,): in all, and along the states' `axes` (size, k).

    Among many noisy pixels a missing sprite hardly adds to the first, but it stands out in the second. Where
    light or a background hides either, the encoder's doubt still shows that no state fits: `most_doubt` bounds that.
    """

    units: np.ndarray
    axes: np.ndarray
    limits: np.ndarray
    most_doubt: float = 1.0

    @staticmethod
    def of(frames: np.ndarray, drawn: np.ndarray, doubts: np.ndarray, has_states: bool) -> "Familiarity":
        """From logged frames (F, …), what the model draws of them, and its doubts (F,)."""
        flat, drawn = (part.reshape(len(part), -1).astype(np.float64) for part in (frames, drawn))
        spreads = np.ptp(flat, axis=0)
        # The columns of a vector may each have their own unit.
        units = np.where((spreads > 0) & (frames.ndim == 2), spreads, spreads.max() or 1.0)
        states = np.unique(drawn, axis=0) / units
        _, sizes, axes = np.linalg.svd(states - states.mean(0), full_matrices=False)
        axes = axes[sizes > 1e-6 * sizes[0]][:MOST_AXES].T
        errors = Familiarity(units, axes, np.zeros(2)).errors(flat, drawn)
        high, worst = np.quantile(errors, [0.84, 0.995], axis=0)
        least = NEGLIGIBLE * (flat / units).var(0).sum()
        if has_states and (gaps := pdist(states, "sqeuclidean")[pdist(states, "chebyshev") > 1e-4]).size:
            least = NEAR**2 * gaps.min()
        # The sample is too small to hold the rarest frames of the log, so its tail is drawn on.
        tails = (worst / high.clip(1e-300)).clip(*TAILS)
        limits = np.maximum(outlier_limit(errors), tails * worst).clip(least + 1e-12)
        high_doubt, worst_doubt = np.quantile(doubts, [0.84, 0.995])
        most_doubt = worst_doubt + np.clip(1.25 * (worst_doubt - high_doubt), *DOUBT_TAILS)
        return Familiarity(units, axes, limits, max(CLEAR, float(most_doubt)))

    def errors(self, frames: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        """(N, 2) for frames (N, …)."""
        missed = np.subtract(frames, drawn, dtype=np.float64).reshape(len(frames), -1) / self.units
        return np.column_stack([np.einsum("ij,ij->i", part, part) for part in (missed, missed @ self.axes)])

    def accepts(self, frames: np.ndarray, drawn: np.ndarray, doubts: np.ndarray) -> np.ndarray:
        return np.asarray((self.errors(frames, drawn) <= self.limits).all(1) & (doubts <= self.most_doubt))
