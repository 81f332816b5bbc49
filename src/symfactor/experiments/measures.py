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
from symfactor.experiments.learners import fit_baseline, fit_recipe, told_words
from symfactor.experiments.suites.common import HORIZONS, OURS, WHOLE_FITS
from symfactor.methods import Fitted
from symfactor.methods.avae import NOISE
from symfactor.structure import Label
from symfactor.worlds import FiniteWorld, World
from symfactor.worlds.variants import unseen_edges

PLANS = 200
_WALKS = 128
_ROUNDING = 1e-12
_BASELINE_TRANSITIONS = 500
_CLUSTERED_STATES = 2_000


def run(job: Job, world: World) -> Measures:
    return _of_whole_fit(job, world) if job.method in WHOLE_FITS else _of_baseline(job, world)


def _of_whole_fit(job: Job, world: World) -> Measures:
    model, title = fit_recipe(job, world)
    structure, evidence = model.structure, model.record.evidence
    told = "groups" if job.settings.get("groups") else "nothing"
    details: dict[str, Any] = {"reasons": structure.reasons, "route": evidence.route}
    if world.flaw:
        return Measures(judging.verdicts(model, [world.flaw]), told, title, details)
    mistakes = world.truth.differences(structure, sizes=job.method == OURS)
    values = judging.verdicts(model, mistakes) | _partition([factor.actions for factor in structure.factors], world)
    values |= {"latent_dim": structure.latent_dim} | one_step(model, world_graph(model, world))
    if isinstance(world, FiniteWorld) and values["right_partition"]:
        values |= judging.blocks(model, world)
        if values["verified"]:
            values["shortest_plans"] = judging.shortest_plans(model, world, PLANS, job.seed)
    details["mistakes"] = mistakes + judging.missed_targets(values, world)
    values["right"] = values["verified"] and not details["mistakes"]
    values |= _rollouts(model, job, world)
    if job.settings.get("scored"):
        values |= world_scores(model, world, job.seed)
        if evidence.distances is not None:
            details |= _distance_map(model.actions, evidence.distances)
    return Measures(values, told, title, details)


def _of_baseline(job: Job, world: World) -> Measures:
    model = fit_baseline(job, world)
    method, has_actions = model.method, model.matrices is not None
    told = told_words(method.told) if method.told or has_actions else "images only"
    values: Values = {"weight": method.weight}
    details: dict[str, Any] = {}
    if has_actions and not world.flaw:
        values |= one_step(model, world_graph(model, world).thinned(_BASELINE_TRANSITIONS, job.seed))
        if not method.told:
            found, distances = _clustered(model, world)
            values, details = values | _partition(found, world), _distance_map(model.labels, distances)
        values |= _rollouts(model, job, world)
    if job.settings.get("scored") and not world.flaw:
        values |= world_scores(model, world, job.seed)
    return Measures(values, told, method.title or job.method, details)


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
