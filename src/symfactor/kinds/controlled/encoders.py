"""Encoders that see only what the actions control. The cheapest is a regression, and needs no training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.core.codecs.codec import Chain
from symfactor.core.codecs.simple import Linear
from symfactor.core.states.states import View
from symfactor.core.statistics import whitening
from symfactor.core.steering import steered_directions
from symfactor.core.training_data import TrainingData
from symfactor.core.walks import walked_edges

MOST_STEERING_ROWS = 30_000
FAINT = 0.05


class ControllableEncoder(Protocol):
    @property
    def view(self) -> View: ...

    def refitted(self, states: np.ndarray) -> View:
        """A view that puts each frame nearer to the centre of its state (F,), and so lets less of the rest through."""


def steered(data: TrainingData) -> tuple[np.ndarray, np.ndarray]:
    """The directions (p, k) of the features that the actions bear on, and by how much (k,)."""
    train, edges = data.train, walked_edges(data.train)[:MOST_STEERING_ROWS]
    before, after = (data.features[ends[edges]] - data.features.mean(0) for ends in (train.sources, train.targets))
    return steered_directions(before, after, train.actions[edges], data.context.rng("steered"))


@dataclass(frozen=True)
class Regression:
    """The principal components' steered directions, each weighted by its gain."""

    data: TrainingData

    @cached_property
    def view(self) -> View:
        directions, gains = self.data.shared(steered)
        return self._mapped(directions * gains)

    def refitted(self, states: np.ndarray) -> View:
        """The canonical directions of the states, each weighted by the share of its variance that they explain."""
        features = self.data.features - self.data.features.mean(0, dtype=np.float64)
        white = whitening(features)
        means = (group_means(features, states) @ white) * np.sqrt(np.bincount(states) / len(states))[:, None]
        shares, axes = np.linalg.eigh(means.T @ means)
        return self._mapped((white @ axes * shares)[:, shares > FAINT * shares.max()])

    def _mapped(self, weights: np.ndarray) -> View:
        forward = np.pad(weights, ((0, 1), (0, 0))).astype(np.float32)
        linear = Linear(forward, np.zeros((weights.shape[1] + 1, len(weights)), np.float32))
        return View(Chain([self.data.compressed.projection, linear]), linear.encode(self.data.features))
