"""States or a latent, from a view of what the actions control."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.discovery.embedding import Latent, States, View
from symfactor.embed.controlled.settling import settled
from symfactor.embed.noisy_states import clusterings
from symfactor.problem.backbones import on_components
from symfactor.problem.prepared import Problem

MOST_STATES, LEAST_FRAMES_A_STATE = 2500, 1.5
FAINT = 1e-3
"""A direction of a view with less than this share of the variance of its strongest holds nothing."""


@dataclass(frozen=True)
class Sight:
    """One way to a `View` of a problem, in words. It is made once, for both strategies."""

    name: str
    make: Callable[[Problem], View]
    problem: Problem

    @cached_property
    def view(self) -> View:
        return self.make(self.problem)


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
        for clusters, _, _ in clusterings(view.features, problem.context.rng("controlled"), np.inf):
            if clusters.max() < most and (states := settled(clusters, view.features, graph)).tobytes() not in tried:
                tried.add(states.tobytes())
                yield States(states, noisy=True, view=view)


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
