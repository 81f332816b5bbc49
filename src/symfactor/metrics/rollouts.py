"""Measuring a model along a graph of transitions: each one by itself, and long walks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from symfactor.core.dynamics.base import Dynamics
from symfactor.data.frames import chunks
from symfactor.data.rows import Rows
from symfactor.metrics.samples import warn
from symfactor.metrics.unsupervised import equivariance_error, injectivity, prediction_error

_INJECTIVITY_VALUES = 2**27
_LARGEST_LATENT = 1e15


class WorldModel(Protocol):
    """What is measured: a fitted `Model`, or anything else with these members."""

    @property
    def dynamics(self) -> Dynamics: ...

    def encode(self, observations: np.ndarray, /) -> np.ndarray: ...

    def decode(self, latents: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Graph:
    """E transitions among `frames` (F, …). Squared errors are taken after dividing observations by `scale`.

    Attributes:
        sources, targets: (E,) positions in `frames`.
        actions: (E,) positions in the model's labels, or (E, n) displacements.
    """

    frames: Rows
    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray
    scale: float = 1.0

    def thinned(self, most: int, seed: int = 0) -> "Graph":
        """At most `most` of the transitions, drawn at random."""
        kept = np.sort(np.random.default_rng(seed).permutation(len(self.sources))[:most])
        return Graph(self.frames, self.sources[kept], self.actions[kept], self.targets[kept], self.scale)


def one_step(model: WorldModel, graph: Graph) -> dict[str, float | None]:
    """The equivariance and prediction errors over every transition. Only the second respects exceptions."""
    before, after = np.split(encode_rows(model, graph.frames, np.concatenate([graph.sources, graph.targets])), 2)
    moved, predicted = model.dynamics.step(before, graph.actions), model.dynamics.advance(before, graph.actions)
    return {
        "equivariance_error": equivariance_error(moved, after),
        "prediction_error": _decoding_error(model, graph, predicted, graph.targets),
    }


def frame_errors(model: WorldModel, graph: Graph, seed: int = 0) -> dict[str, float | None]:
    """The reconstruction error and the injectivity, over as many of the frames as fit in memory."""
    most = min(20_000, max(2, _INJECTIVITY_VALUES // int(np.prod(graph.frames.shape[1:]))))
    rows = np.sort(np.random.default_rng(seed).permutation(len(graph.frames))[:most])
    latents = encode_rows(model, graph.frames, rows)
    return {
        "reconstruction_error": _decoding_error(model, graph, latents, rows),
        "injectivity": injectivity(latents, graph.frames[rows]),
    }


def by_horizon(
    model: WorldModel, graph: Graph, horizons: Sequence[int], walks: int = 500, seed: int = 0
) -> dict[int, float | None]:
    """The prediction error after so many steps of random walks, encoding only each walk's first observation.

    A horizon that no walk reaches is left out, and one at which the rollout has diverged is None.
    """
    rng = np.random.default_rng(seed)
    order = np.argsort(graph.sources, kind="stable")
    ways = np.bincount(graph.sources, minlength=len(graph.frames))
    firsts = np.cumsum(ways) - ways
    places = rng.choice(graph.sources, walks)
    latents, errors = encode_rows(model, graph.frames, places), {}
    for step in range(1, max(horizons) + 1):
        going = ways[places] > 0
        if not going.any():
            break
        edges = order[firsts[places[going]] + rng.integers(ways[places[going]])]
        with np.errstate(over="ignore", invalid="ignore"):
            latents, places = model.dynamics.advance(latents[going], graph.actions[edges]), graph.targets[edges]
        if step in horizons:
            errors[step] = _decoding_error(model, graph, latents, places)
    return errors


def encode_rows(model: WorldModel, frames: Rows, rows: np.ndarray) -> np.ndarray:
    """The latents (len(rows), d) of some frames, each encoded once."""
    distinct, row_of = np.unique(rows, return_inverse=True)
    parts = chunks(len(distinct), frames.shape[1:])
    return np.concatenate([model.encode(frames[distinct[part]]) for part in parts])[row_of]


def _decoding_error(model: WorldModel, graph: Graph, latents: np.ndarray, rows: np.ndarray) -> float | None:
    if not (abs(latents) < _LARGEST_LATENT).all():
        warn("A prediction error is None: the rollout diverged.")
        return None
    total = 0.0
    for part in chunks(len(rows), graph.frames.shape[1:]):
        error = prediction_error(model.decode(latents[part]), graph.frames[rows[part]], graph.scale)
        if error is None:
            return None
        total += error * (part.stop - part.start)
    return total / len(rows)
