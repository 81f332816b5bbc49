"""The task of every finite suite: train one method on one log, and measure all that applies.

One task serves them all, so that suites which train the same model share it.
"""

import math
from typing import Any

import numpy as np

from symfactor import metrics
from symfactor.discovery.clustering import find_parts
from symfactor.evaluation import WorldModel, by_horizon, one_step, world_d_lsbd, world_graph, world_scores
from symfactor.experiments import judging
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.learners import inputs_for, judged, told_for, told_words
from symfactor.experiments.suites.common import HORIZONS, WHOLE_FITS
from symfactor.methods import Fitted, Told, find_method, fit_method
from symfactor.methods.avae import NOISE
from symfactor.model import Model
from symfactor.structure import Label
from symfactor.worlds import FiniteWorld, World
from symfactor.worlds.variants import unseen_edges

PLANS = 200
_WALKS = 128
_ROUNDING = 1e-12
BASELINE_TRANSITIONS = 500
"""A baseline's one-step error is taken on so many."""
_CLUSTERED_STATES = 2_000


def run(job: Job, world: World) -> Measures:
    model, measures = _of_whole_fit(job, world) if job.method in WHOLE_FITS else _of_baseline(job, world)
    if world.flaw:
        return measures
    if not isinstance(model, Fitted) or model.matrices is not None:
        measures.values.update(_rollouts(model, job, world))
    if job.settings.get("scored"):
        measures.values.update(world_scores(model, world, job.seed))
    return measures


def _of_whole_fit(job: Job, world: World) -> tuple[Model, Measures]:
    model, measures = judged(job, world)
    values, details, distances = measures.values, measures.details, model.record.evidence.distances
    if world.flaw:
        return model, measures
    values |= _partition([factor.actions for factor in model.structure.factors], world)
    values |= {"latent_dim": model.structure.latent_dim} | one_step(model, world_graph(model, world))
    if isinstance(world, FiniteWorld) and values["right_partition"]:
        values |= judging.blocks(model, world)
        if values["verified"]:
            values["shortest_plans"] = judging.shortest_plans(model, world, PLANS, job.seed)
    details["mistakes"] += judging.missed_targets(values, world)
    values["right"] = values["verified"] and not details["mistakes"]
    if job.settings.get("scored") and distances is not None:
        details |= _distance_map(model.actions, distances)
    return model, measures


def _of_baseline(job: Job, world: World) -> tuple[Fitted, Measures]:
    kind, inputs, settings = find_method(job.method), inputs_for(world), job.settings
    facts = told_for(world, inputs.graph.labels) if kind.told else Told()
    model = fit_method(kind, inputs, told=facts, seed=job.seed, steps=settings["steps"], device=settings["device"])
    values: Values = {"weight": model.method.weight}
    details: dict[str, Any] = {}
    if model.matrices is not None and not world.flaw:
        values |= one_step(model, world_graph(model, world).thinned(BASELINE_TRANSITIONS, job.seed))
        if not kind.told:
            found, distances = _clustered(model, world)
            values, details = values | _partition(found, world), _distance_map(model.labels, distances)
    told = told_words(kind.told) if kind.told or model.matrices is not None else "images only"
    return model, Measures(values, told, model.method.title or job.method, details)


def _clustered(model: Fitted, world: World) -> tuple[list[list[Label]], np.ndarray]:
    """The partition and the distances (m, m) of the paper's step 2: M = 3, a latent of unit RMS entries, η derived."""
    latents, matrices = model.encode(world.sample(_CLUSTERED_STATES)[0]), model.dynamics.matrices
    latents /= np.sqrt((latents**2).mean()) or 1
    parts, distances = find_parts(matrices, latents, NOISE)
    return [[model.labels[action] for action in part] for part in parts], distances


def _distance_map(labels: list[Label], distances: np.ndarray) -> dict[str, Any]:
    """What `plots.distance_maps` draws."""
    return {"labels": labels, "distances": distances.round(4).tolist()}


def _partition(found: list[list[Label]], world: World) -> Values:
    true = world.truth.groups
    return {
        "right_partition": set(map(frozenset, found)) == set(map(frozenset, true)),
        "adjusted_rand_index": metrics.adjusted_rand_index(found, true),
    }


def _rollouts(model: WorldModel, job: Job, world: World) -> Values:
    errors = by_horizon(model, world_graph(model, world), HORIZONS, _WALKS, job.seed)
    values: Values = {f"error_after_{steps}": math.inf if error is None else error for steps, error in errors.items()}
    values["error_growth"] = _ratio(values.get(f"error_after_{HORIZONS[-1]}"), values["error_after_1"])
    if not isinstance(world, FiniteWorld):
        return values
    if job.settings.get("scored"):
        values["d_lsbd"] = world_d_lsbd(model, world)
    if len(unseen := unseen_edges(world)):
        for name, edges in (("seen_error", world.edges), ("unseen_error", unseen)):
            values[name] = one_step(model, world_graph(model, world, edges))["prediction_error"]
        values["unseen_over_seen"] = _ratio(values["unseen_error"], values["seen_error"])
    return values


def _ratio(error: float | None, reference: float | None) -> float | None:
    """Errors that are only rounding count as equal."""
    return None if error is None or reference is None else max(error, _ROUNDING) / max(reference, _ROUNDING)
