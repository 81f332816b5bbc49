"""States or a latent of what the actions control, from an encoder that sees only that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, tee
from typing import NamedTuple

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.core.candidate import Candidate
from symfactor.core.neighbours import k_means
from symfactor.core.states.clustering import clusterings
from symfactor.core.states.states import States
from symfactor.core.training_data import TrainingData
from symfactor.kinds.controlled.encoders import ControllableEncoder, Regression
from symfactor.kinds.controlled.settling import misses_a_factor, settled, stand_apart
from symfactor.kinds.finite.learners import latent_candidates, table_candidates
from symfactor.kinds.finite.table import best_table
from symfactor.kinds.lattice.learner import GroupWithExceptions, departing_states

MOST_STATES, LEAST_FRAMES_A_STATE = 2500, 1.5


class Approach(NamedTuple):
    """A way to such an encoder, in words, and how to make it."""

    name: str
    make: Callable[[TrainingData], ControllableEncoder]


def _inverse_model(data: TrainingData, *, on_pixels: bool = False) -> ControllableEncoder:
    from symfactor.kinds.controlled.inverse import InverseEncoder

    return InverseEncoder(data, on_pixels)


BY_REGRESSION = Approach("regression", Regression)
BY_INVERSE_MODEL = Approach("an inverse model", _inverse_model)
BY_CONVOLUTIONS = Approach("a convolutional inverse model", partial(_inverse_model, on_pixels=True))


@dataclass(frozen=True)
class ControlledStates:
    """A table of the controlled part, for a log that comes back to that part's states."""

    approach: Approach

    @property
    def title(self) -> str:
        return f"a table of what the actions control, by {self.approach.name}"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        found, again = tee(self._clusterings(data))
        if reading := best_table(found, data):
            yield from table_candidates(reading, data, self.title)
        else:
            yield from GroupWithExceptions(departing_states(again, data)).propose(data)

    def _clusterings(self, data: TrainingData) -> Iterator[States]:
        encoder, graph, tried = data.shared(self.approach.make), data.train, set()
        features, most = encoder.view.features, min(MOST_STATES, graph.frame_count / LEAST_FRAMES_A_STATE)
        # Light stretches each state into a ray, which the directions alone put together again.
        centred, rng = features - features.mean(0), data.context.rng("controlled")
        directions = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
        for clusters, _, _ in chain(clusterings(features, rng, np.inf), clusterings(directions, rng, np.inf)):
            if clusters.max() >= most or (states := settled(clusters, features, graph)).tobytes() in tried:
                continue
            tried.add(states.tobytes())
            if not misses_a_factor(states, features, graph):
                sharp = encoder.refitted(states)
                states = settled(k_means(sharp.features, group_means(sharp.features, states), 1), sharp.features, graph)
                yield States(states, noisy=True, is_clear=stand_apart(states, sharp.features), view=sharp)


@dataclass(frozen=True)
class ControlledLatent:
    """A latent of the controlled part, for a log whose states rarely repeat."""

    approach: Approach

    @property
    def title(self) -> str:
        return f"a latent of what the actions control, by {self.approach.name}"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        features = data.shared(self.approach.make).view.features
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(features.T)))
        latents = features @ axes[:, variances > 1e-3 * variances.max()].astype(np.float32)
        return latent_candidates([latents], None, data, self.title, ignores_rest=True)
