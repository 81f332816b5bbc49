"""Every metric for one fitted model, on a world, on a log, or on the transitions that its run kept."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from symfactor import metrics, worlds
from symfactor.core.dynamics.labelled import LabelledDynamics
from symfactor.data.frames import frame_graph
from symfactor.data.read import read, read_factors
from symfactor.data.rows import Rows
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError, SymfactorError
from symfactor.metrics.rollouts import Graph, WorldModel, by_horizon, encode_rows, frame_errors, one_step
from symfactor.model import Model
from symfactor.worlds import FiniteWorld, World
from symfactor.worlds.base import SAMPLES
from symfactor.worlds.finite import Edges
from symfactor.worlds.recording import MadeRows, full_scale

__all__ = ["evaluate"]

HORIZONS = (1, 2, 5, 10, 100, 1_000)
_MOST_TRANSITIONS = 10_000


def evaluate(model: Model, source: World | Transitions | dict[str, Any] | None = None, seed: int = 0) -> dict[str, Any]:
    """The metrics by name, as JSON values. What could not be measured is None or absent, and `notes` says why.

    `source` is a world, transitions, or `{"path" or "world": …, "options": {…}}`. Without it, the model is measured on
    what the command line fitted it on, or else on the transitions that its run kept.
    """
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", metrics.MetricWarning)
        graph, known = _recorded(model, notes) if source is None else _open(model, source)
        measured = graph.thinned(_MOST_TRANSITIONS, seed)
        # Each step of a continuous rollout costs a matrix exponential.
        horizons = by_horizon(model, graph, HORIZONS[:-1] if model.continuous else HORIZONS, seed=seed)
        result = {
            "transitions": len(measured.sources),
            "observation_scale": graph.scale,
            **one_step(model, measured),
            **frame_errors(model, graph, seed),
            "prediction_error_by_horizon": {str(steps): error for steps, error in horizons.items()},
            **_against_truth(model, known, seed, notes),
        }
    notes += [str(item.message) for item in caught if item.category is metrics.MetricWarning]
    return result | {"notes": list(dict.fromkeys(notes))}


def world_graph(model: WorldModel, world: World, edges: Edges | None = None) -> Graph:
    """Every transition of a finite world without noise, or the given ones; the log of any other world."""
    if not isinstance(world, FiniteWorld):
        return _log_graph(model, world.transitions())
    edges = world.every_edge if edges is None else edges
    actions = _positions(model, world.labels)[edges.actions]
    return Graph(world.frames, edges.sources, actions, edges.targets, full_scale(world.frames))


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


Known = World | tuple[Rows, np.ndarray] | None
"""The ground truth that a source has: a world, or observations with their factors."""


def _recorded(model: Model, notes: list[str]) -> tuple[Graph, Known]:
    reason = "The run does not name its source."
    if model.record.source:
        try:
            return _open(model, model.record.source)
        except (SymfactorError, OSError, TypeError) as error:
            reason = f"The run's source cannot be used: {str(error).rstrip('.')}."
    kept = model.record.sample
    notes.append(
        f"{reason} Measured on the {len(kept.sources):,} transitions that the run kept; --source gives others."
    )
    return Graph(kept.frames, kept.sources, kept.actions, kept.targets, full_scale(kept.frames)), None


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
    if data.continuous != model.dynamics.continuous or (
        data.continuous and len(data.labels) != len(model.dynamics.labels)
    ):
        raise InputError("The source's actions are not of the kind that the model was fitted on.")
    positions = None if data.continuous else _positions(model, data.labels)
    merged = frame_graph(data)
    frames = MadeRows(merged.frame_count, merged.frames)
    graph = Graph(frames, merged.sources, merged.actions, merged.targets, full_scale(frames))
    return graph if positions is None else replace(graph, actions=positions[graph.actions])


def _positions(model: WorldModel, labels: list[Any]) -> np.ndarray:
    if not isinstance(model.dynamics, LabelledDynamics):
        raise InputError("The source's actions are labels, and the model was fitted on continuous ones.")
    return model.dynamics.positions(labels)


def _against_truth(model: Model, known: Known, seed: int, notes: list[str]) -> dict[str, float | None]:
    if known is None:
        notes.append("There are no true factors here, so the metrics that need them are left out.")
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
