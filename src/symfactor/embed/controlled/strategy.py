"""States or a latent, from a view of what the actions control."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.discovery.embedding import Latent, States
from symfactor.embed.controlled.settling import misses_a_factor, settled, stand_apart
from symfactor.embed.controlled.views import Sight
from symfactor.embed.noisy_states import clusterings
from symfactor.neighbours import k_means
from symfactor.problem.backbones import on_components
from symfactor.problem.prepared import Problem

MOST_STATES, LEAST_FRAMES_A_STATE = 2500, 1.5
FAINT = 1e-3
"""A direction of a view with less than this share of the variance of its strongest holds nothing."""


@dataclass(frozen=True)
class ControlledStates:
    """For a log that comes back to the states of its controlled part."""

    sight: Sight

    @property
    def title(self) -> str:
        return f"a table of what the actions control, by {self.sight.name}"

    def embed(self, problem: Problem) -> Iterator[States]:
        view, graph, tried = self.sight.view, problem.train, set()
        most = min(MOST_STATES, graph.frame_count / LEAST_FRAMES_A_STATE)
        # Light stretches each state into a ray, which the directions alone put together again.
        centred, rng = view.features - view.features.mean(0), problem.context.rng("controlled")
        directions = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
        for clusters, _, _ in chain(clusterings(view.features, rng, np.inf), clusterings(directions, rng, np.inf)):
            if clusters.max() >= most or (states := settled(clusters, view.features, graph)).tobytes() in tried:
                continue
            tried.add(states.tobytes())
            if not misses_a_factor(states, view.features, graph):
                sharp = self.sight.refitted(states)
                states = settled(k_means(sharp.features, group_means(sharp.features, states), 1), sharp.features, graph)
                yield States(states, noisy=True, is_clear=stand_apart(states, sharp.features), view=sharp)


@dataclass(frozen=True)
class ControlledLatent:
    """For one that does not."""

    sight: Sight

    @property
    def title(self) -> str:
        return f"a latent of what the actions control, by {self.sight.name}"

    def embed(self, problem: Problem) -> Iterator[Latent]:
        features = self.sight.view.features
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(features.T)))
        latents = features @ axes[:, variances > FAINT * variances.max()].astype(np.float32)
        yield Latent(latents, on_components(problem, problem.compressed), is_partial=True)
