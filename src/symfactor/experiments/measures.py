"""The task of every finite suite: train one method on one log, and measure all that applies.

One task serves them all, so that suites which train the same model share it.
"""

import math
from typing import Any

import numpy as np

from symfactor import metrics
from symfactor.discovery.clustering import cluster_actions, derived_thresholds, identity_actions
from symfactor.discovery.distance import action_distances
from symfactor.evaluation import world_d_lsbd, world_graph, world_scores
from symfactor.experiments import judging
from symfactor.experiments.jobs import Job, Measures
from symfactor.experiments.judging import Values
from symfactor.experiments.learners import fit_baseline, fit_recipe, told_words
from symfactor.experiments.suites.common import HORIZONS, OURS, PAPER_RECIPES
from symfactor.methods import Fitted
from symfactor.methods.avae import NOISE
from symfactor.metrics.rollouts import WorldModel, by_horizon, one_step
from symfactor.model import Model
from symfactor.structure import Label
from symfactor.worlds import FiniteWorld, World
from symfactor.worlds.variants import unseen_edges

PLANS = 200
_WALKS = 128
_ROUNDING = 1e-12
_BASELINE_TRANSITIONS = 500


def run(job: Job, world: World) -> Measures:
    settings, details = job.settings, dict[str, Any]()
    model: Model | Fitted
    if job.method in (OURS, *PAPER_RECIPES):
        model, title = fit_recipe(job, world)
        values, told = _of_ours(model, job, world, details), "groups" if settings.get("groups") else "nothing"
    else:
        model = fit_baseline(job, world)
        values, title = {"weight": model.method.weight}, model.method.title or job.method
        told = told_words(model.method.told) or ("images only" if model.matrices is None else "nothing")
    if isinstance(world, FiniteWorld) and world.flaw:
        return Measures(values, told, title, details)
    if isinstance(model, Fitted) and model.matrices is not None:
        values |= one_step(model, world_graph(model, world).thinned(_BASELINE_TRANSITIONS, job.seed))
        if told == "nothing":
            values |= _clustered(model, world, details)
    if isinstance(model, Model) or model.matrices is not None:
        values |= _rollouts(model, job, world)
    if settings.get("scored"):
        values |= world_scores(model, world, job.seed)
    return Measures(values, told, title, details)


def _of_ours(model: Model, job: Job, world: World, details: dict[str, Any]) -> Values:
    structure, evidence = model.structure, model.record.evidence
    details |= {"reasons": structure.reasons, "route": evidence.route}
    if isinstance(world, FiniteWorld) and world.flaw:
        return judging.verdicts(model, [world.flaw])
    mistakes = world.truth.differences(structure, sizes=job.method == OURS)
    values = judging.verdicts(model, mistakes) | _partition([factor.actions for factor in structure.factors], world)
    values |= {"latent_dim": structure.latent_dim} | one_step(model, world_graph(model, world))
    if isinstance(world, FiniteWorld) and values["right_partition"]:
        values |= judging.blocks(model, world)
        if values["verified"]:
            values["shortest_plans"] = judging.shortest_plans(model, world, PLANS, job.seed)
    details["mistakes"] = mistakes + judging.missed_targets(values, world)
    if evidence.distances is not None and job.settings.get("scored"):
        details |= {"labels": model.actions, "distances": evidence.distances.round(4).tolist()}
    return values | {"right": values["verified"] and not details["mistakes"]}


def _clustered(model: Fitted, world: World, details: dict[str, Any]) -> Values:
    """The paper's step 2 on the method's matrices: d_G with M = 3 on a latent with unit RMS entries, and η derived."""
    latents, labels = model.encode(world.sample(2_000)[0]), model.dynamics.labels
    latents /= np.sqrt((latents**2).mean()) or 1
    distances = action_distances(model.dynamics.matrices, latents)
    idle, threshold = derived_thresholds(model.dynamics.matrices, latents, NOISE)
    parts = cluster_actions(distances, threshold, identity_actions(model.dynamics.matrices, latents, idle))
    details |= {"labels": list(labels), "distances": distances.round(4).tolist()}
    return _partition([[labels[action] for action in part] for part in parts], world)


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
