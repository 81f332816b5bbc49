"""How noisy a log's steps are, and how long a window must be for the motion to stand out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from symfactor.core.codecs.codec import Chain, Codec
from symfactor.core.codecs.simple import Projection
from symfactor.core.statistics import evenly, explained_variance
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.kinds.continuous.codecs import Roots
from symfactor.kinds.continuous.moves import motion_of
from symfactor.kinds.continuous.windows.walks import MOST_FRAMES, Walks

LEAST_LAG, MOST_LAG, MOST_LENGTH = 2, 64, 128
LEAST_WINDOWS, MOST_FEATURES, MOST_COUNTS = 8, 48, 512
MOST_FORETOLD = 0.5
"""A step is mostly noise if the action foretells less than this share of its change."""


@dataclass(frozen=True)
class Recording:
    """The training walks, in features that the `front` makes and with steps in the log's units.

    Attributes:
        slow: (p, q) from those features to uncorrelated ones of unit variance, the slowest first.
        lag: the steps in which the features go half of the way that they ever go.
        units: (n,) the spread of each column of the steps.
    """

    front: Codec
    walks: Walks
    slow: np.ndarray
    lag: int
    length: int
    units: np.ndarray

    @cached_property
    def channels(self) -> np.ndarray | None:
        """(3, q) what a unit of each channel adds to the slow features, if the observation is three plain numbers."""
        if self.slow.shape != (3, 3) or (seen := self.front.decode(np.zeros((1, 3)))).shape != (1, 3):
            return None
        steps = self.front.decode(np.eye(3)) - seen
        return np.linalg.pinv(steps) @ self.slow

    @cached_property
    def scaled(self) -> Walks:
        """With the slow features and a constant, and steps in their units."""
        features = np.pad(self.walks.features @ self.slow, ((0, 0), (0, 1)), constant_values=1)
        return replace(self.walks, features=features, steps=self.walks.steps / self.units)

    @cached_property
    def windows(self) -> Walks:
        return self.scaled.windows(self.length)

    @property
    def is_one_way(self) -> bool:
        """Whether some column mostly keeps its sign, as one with an offset does, or a robot's on its laps."""
        return bool((np.abs(self.walks.steps.mean(0)) > self.units).any())

    @cached_property
    def is_noisy(self) -> bool:
        ends, features = self.walks.ends(1, 5000), self.walks.features[:, :32]
        places = np.pad(features[ends] + features[ends - 1], ((0, 0), (0, 1)), constant_values=1)
        causes = (self.walks.steps[ends, :, None] / self.units[:, None] * places[:, None]).reshape(len(ends), -1)
        changes = features[ends] - features[ends - 1]
        return bool(explained_variance(causes, changes)[0] < MOST_FORETOLD * np.square(changes).sum(1).mean())


def recording_of(data: TrainingData) -> Recording | None:
    """None unless the log has long walks in small steps."""
    front = _for_counts(data.train) or data.shared(motion_of).front
    walks = Walks.of(data.train, front)
    lengths = 2 ** np.arange(3, 9)
    counts = np.array([np.count_nonzero(walks.ages % length == length - 1) for length in lengths])
    lengths = lengths[(counts >= LEAST_WINDOWS) & (counts * lengths > len(walks.ages) / 3)]
    if not len(lengths) or not walks.features.any() or not walks.steps.any():
        return None

    def changes(lag: int) -> np.ndarray:
        return walks.features[(ends := walks.ends(lag, MOST_FRAMES))] - walks.features[ends - lag]

    gone = np.array([np.square(changes(2**power)).sum(1).mean() for power in range(int(np.log2(lengths[-1])))])
    lag = min(2 ** int(np.argmax(gone > (gone[0] + gone.max()) / 2)), MOST_LAG)
    if lag < LEAST_LAG:
        return None
    spread, step = np.atleast_2d(np.cov(walks.features.T)), changes(1)
    slow = eigh(step.T @ step / len(step) + 1e-6 * np.eye(len(spread)), spread + 1e-5 * np.eye(len(spread)))[1]
    units = np.where(walks.steps.std(0) > 0, walks.steps.std(0), 1.0)
    return Recording(front, walks, slow[:, :MOST_FEATURES], lag, min(8 * lag, lengths[-1], MOST_LENGTH), units)


def _for_counts(log: FrameGraph) -> Codec | None:
    """Features for a vector of counts, such as spikes, most of which are 0 at times."""
    if len(log.shape) != 1 or log.shape[0] > MOST_COUNTS:
        return None
    counts = log.frames(evenly(log.frame_count, MOST_FRAMES)).astype(float)
    if (counts % 1).any() or counts.min() < 0 or (counts.min(0) == 0).mean() < 0.5:
        return None
    both = Roots().encode(counts)
    scale = np.where(both.std(0) > 0, both.std(0), 1.0) * np.sqrt(both.shape[1])
    axes = np.linalg.eigh(np.cov((both / scale).T))[1][:, ::-1]
    return Chain([Roots(), Projection(both.shape[1:], both.mean(0), scale, np.ascontiguousarray(axes, np.float32))])
