"""Every metric for one fitted model, on a world, on a log, or on the transitions that its run kept."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from symfactor import metrics, worlds
from symfactor.core.dynamics.base import Dynamics
from symfactor.core.dynamics.labelled import LabelledDynamics
from symfactor.data.frames import chunks, frame_graph
from symfactor.data.read import read, read_factors
from symfactor.data.rows import Rows
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError, SymfactorError
from symfactor.metrics.samples import warn
from symfactor.model import Model
from symfactor.worlds import FiniteWorld, World
from symfactor.worlds.base import SAMPLES
from symfactor.worlds.finite import Edges
from symfactor.worlds.recording import MadeRows, full_scale

_INJECTIVITY_VALUES = 2**27
_LARGEST_LATENT = 1e15
__all__ = ["evaluate"]

HORIZONS = (1, 2, 5, 10, 100, 1_000)
_MOST_TRANSITIONS = 10_000

Known = World | tuple[Rows, np.ndarray] | None
"""The ground truth that a source has: a world, or observations with their factors."""


class WorldModel(Protocol):
    """What is measured: a fitted `Model`, or anything else with these members."""

    @property
    def dynamics(self) -> Dynamics: ...

    def encode(self, observations: np.ndarray, /) -> np.ndarray: ...

    def decode(self, latents: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Graph:
    """E transitions among `frames` (F, …).

    Attributes:
        sources, targets: (E,) positions in `frames`.
        actions: (E,) positions in the model's labels, or (E, n) displacements.
    """

    frames: Rows
    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray

    def thinned(self, most: int, seed: int = 0) -> "Graph":
        """At most `most` of the transitions, drawn at random."""
        kept = np.sort(np.random.default_rng(seed).permutation(len(self.sources))[:most])
        return Graph(self.frames, self.sources[kept], self.actions[kept], self.targets[kept])


def evaluate(model: Model, source: World | Transitions | dict[str, Any] | None = None, seed: int = 0) -> dict[str, Any]:
    """The metrics by name, as JSON values. What could not be measured is None or absent, and `notes` says why.

    `source` is a world, transitions, or `{"path" or "world": …, "options": {…}}`. Without it, the model is measured on
    what the command line fitted it on, or else on the transitions that its run kept.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", metrics.MetricWarning)
        graph, known = _recorded(model) if source is None else _open(model, source)
        measured = graph.thinned(_MOST_TRANSITIONS, seed)
        # Each step of a continuous rollout costs a matrix exponential.
        horizons = by_horizon(model, graph, HORIZONS[:-1] if model.continuous else HORIZONS, seed=seed)
        result = {
            "transitions": len(measured.sources),
            "observation_scale": full_scale(graph.frames),
            **one_step(model, measured),
            **frame_errors(model, graph, seed),
            "prediction_error_by_horizon": {str(steps): error for steps, error in horizons.items()},
            **_against_truth(model, known, seed),
        }
    notes = [str(item.message) for item in caught if item.category is metrics.MetricWarning]
    return result | {"notes": list(dict.fromkeys(notes))}


def one_step(model: WorldModel, graph: Graph) -> dict[str, float | None]:
    """The equivariance and prediction errors over every transition. Only the second respects exceptions."""
    before, after = np.split(encode_rows(model, graph.frames, np.concatenate([graph.sources, graph.targets])), 2)
    moved, predicted = model.dynamics.step(before, graph.actions), model.dynamics.advance(before, graph.actions)
    return {
        "equivariance_error": metrics.equivariance_error(moved, after),
        "prediction_error": _decoding_error(model, graph, predicted, graph.targets),
    }


def frame_errors(model: WorldModel, graph: Graph, seed: int = 0) -> dict[str, float | None]:
    """The reconstruction error and the injectivity, over as many of the frames as fit in memory."""
    most = min(20_000, max(2, _INJECTIVITY_VALUES // int(np.prod(graph.frames.shape[1:]))))
    rows = np.sort(np.random.default_rng(seed).permutation(len(graph.frames))[:most])
    latents = encode_rows(model, graph.frames, rows)
    return {
        "reconstruction_error": _decoding_error(model, graph, latents, rows),
        "injectivity": metrics.injectivity(latents, graph.frames[rows]),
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
        error = metrics.prediction_error(
            model.decode(latents[part]), graph.frames[rows[part]], full_scale(graph.frames)
        )
        if error is None:
            return None
        total += error * (part.stop - part.start)
    return total / len(rows)


def world_graph(model: WorldModel, world: World, edges: Edges | None = None) -> Graph:
    """Every transition of a finite world without noise, or the given ones; the log of any other world."""
    if not isinstance(world, FiniteWorld):
        return _log_graph(model, world.transitions())
    edges = world.every_edge if edges is None else edges
    actions = _positions(model, world.labels)[edges.actions]
    return Graph(world.frames, edges.sources, actions, edges.targets)


def world_scores(model: WorldModel, world: World, seed: int = 0) -> dict[str, float | None]:
    """The true-factor metrics on the usual 15,000 samples, which repeat the states of a smaller world."""
    observations, factors = world.sample(SAMPLES, seed)
    rows = np.arange(SAMPLES) % len(factors)
    return metrics.score(encode_rows(model, observations, rows), factors[rows], seed)


def world_d_lsbd(model: WorldModel, world: FiniteWorld) -> float | None:
    """D_LSBD under the model's own matrices, multiplied along a shortest path from one state of each orbit."""
    moves = model.dynamics.matrices[_positions(model, world.labels)]
    states = len(world.table)
    matrices, orbits = np.tile(np.eye(moves.shape[1]), (states, 1, 1)), np.full(states, -1)
    while (orbits < 0).any():
        frontier = np.flatnonzero(orbits < 0)[:1]
        orbits[frontier] = base = frontier[0]
        while len(frontier):
            reached, first = np.unique(world.table[frontier], return_index=True)
            new = orbits[reached] < 0
            parents, actions = np.divmod(first[new], len(moves))
            matrices[reached[new]], orbits[reached[new]] = moves[actions] @ matrices[frontier[parents]], base
            frontier = reached[new]
    return metrics.d_lsbd(encode_rows(model, world.frames, np.arange(states)), matrices, orbits)


def _recorded(model: Model) -> tuple[Graph, Known]:
    reason = "The run does not name its source."
    if model.record.source:
        try:
            return _open(model, model.record.source)
        except (SymfactorError, OSError, TypeError) as error:
            reason = f"The run's source cannot be used: {str(error).rstrip('.')}."
    kept = model.record.sample
    warn(f"{reason} Measured on the {len(kept.sources):,} transitions that the run kept; --source gives others.")
    return Graph(kept.frames, kept.sources, kept.actions, kept.targets), None


def _open(model: Model, source: World | Transitions | dict[str, Any]) -> tuple[Graph, Known]:
    known: Known
    if isinstance(source, dict):
        options = source.get("options", {})
        if "world" in source:
            return _open(model, worlds.make(str(source["world"]), **options))
        path = str(source.get("path"))
        graph, known = _log_graph(model, read(path, **options)), read_factors(path, **options)
    elif isinstance(source, World):
        graph, known = world_graph(model, source), source
    else:
        graph, known = _log_graph(model, source), None
    shape, fitted = tuple(graph.frames.shape[1:]), model.forms.shape
    if shape != fitted:
        raise InputError(f"The source's observations have shape {shape}, and the model was fitted on {fitted}.")
    return graph, known


def _log_graph(model: WorldModel, data: Transitions) -> Graph:
    dynamics = model.dynamics
    if data.continuous != dynamics.continuous or (data.continuous and len(data.labels) != len(dynamics.labels)):
        raise InputError("The source's actions are not of the kind that the model was fitted on.")
    merged = frame_graph(data)
    actions = merged.actions if data.continuous else _positions(model, data.labels)[merged.actions]
    return Graph(MadeRows(merged.frame_count, merged.frames), merged.sources, actions, merged.targets)


def _positions(model: WorldModel, labels: list[Any]) -> np.ndarray:
    if not isinstance(model.dynamics, LabelledDynamics):
        raise InputError("The source's actions are labels, and the model was fitted on continuous ones.")
    return model.dynamics.positions(labels)


def _against_truth(model: Model, known: Known, seed: int) -> dict[str, float | None]:
    if known is None:
        warn("There are no true factors here, so the metrics that need them are left out.")
        return {}
    if not isinstance(known, World):
        observations, factors = known
        rows = np.random.default_rng(seed).permutation(len(factors))[:SAMPLES]
        return metrics.score(encode_rows(model, observations, rows), factors[rows], seed)
    scores = world_scores(model, known, seed)
    if known.flaw:
        return scores
    if isinstance(known, FiniteWorld):
        scores["d_lsbd"] = world_d_lsbd(model, known)
    found = [factor.actions for factor in model.structure.factors]
    return scores | {"adjusted_rand_index": metrics.adjusted_rand_index(found, known.truth.groups)}
