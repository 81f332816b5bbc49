"""Judging a fit against the oracle, on every transition of the world."""

import numpy as np

from symfactor import metrics
from symfactor.core.statistics import within
from symfactor.errors import UnreachableGoalError
from symfactor.experiments.jobs import Values
from symfactor.model import Model
from symfactor.worlds import FiniteWorld, World
from symfactor.worlds.oracle import coordinates, distances

TARGETS = {"equivariance_error": 1e-3, "leakage": 1e-3, "prediction_error": 2e-4}
IMPERFECT_TARGETS = {"equivariance_error": 1e-2, "leakage": 1e-2, "prediction_error": 1e-3}
"""For logs that are sparse or noisy."""
LEAST_INDEPENDENCE = 0.99


def verdicts(model: Model, mistakes: list[str]) -> Values:
    verdict = model.structure.verdict
    return {
        "verified": verdict == "verified",
        "not_a_group": verdict == "not-a-group",
        "inconclusive": verdict == "inconclusive",
        "verified_and_wrong": verdict == "verified" and bool(mistakes),
    }


def blocks(model: Model, world: FiniteWorld) -> Values:
    """The largest share of a block's variance that its own factor leaves unexplained, and the blocks' independence."""
    latents = model.encode(world.frames)
    values, shares = [], []
    for factor in model.structure.factors:
        value_of, block = coordinates(world.table, world.labels, factor.actions), latents[:, factor.dims]
        values.append(value_of)
        shares.append(within(block, value_of).var(axis=0).sum() / block.var(axis=0).sum())
    # A collapsed block's share is NaN, which `max` would pass over.
    measured: Values = {"leakage": np.max(shares, initial=0.0)}
    if len(values) > 1:
        measured["block_independence"] = metrics.independence(latents, np.column_stack(values))
    return measured


def missed_targets(values: Values, world: World) -> list[str]:
    """The error targets that the measured values miss."""
    sparse = isinstance(world, FiniteWorld) and len(world.edges) < world.table.size
    targets = IMPERFECT_TARGETS if sparse or world.noise else TARGETS
    measured = {name: values[name] for name in targets if name in values}
    missed = [name for name, value in measured.items() if value is None or not value < targets[name]]
    if (values.get("block_independence", 1.0) or 0.0) < LEAST_INDEPENDENCE:
        missed.append("block_independence")
    return [f"{name} is {values[name]}" for name in missed]


def shortest_plans(model: Model, world: FiniteWorld, pairs: int, seed: int) -> float:
    """The share of random pairs of states whose plan reaches the goal in as few steps as breadth-first search.

    For a goal in another orbit, the right answer is that there is no plan.
    """
    starts, goals = np.random.default_rng(seed).integers(len(world.table), size=(2, pairs))
    fewest, right = distances(world.table, starts)[np.arange(pairs), goals], 0
    for state, goal, length in zip(starts, goals, fewest, strict=True):
        try:
            plan = model.plan(world.frames[state], world.frames[goal])
        except UnreachableGoalError:
            right += np.isinf(length)
            continue
        right += world.after(state, plan) == goal and len(plan) == length
    return right / pairs
