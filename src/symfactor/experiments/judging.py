"""Judging a fit against the oracle, on every transition of the world."""

from contextlib import suppress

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
    return float(np.mean(plan_lengths(model, world, starts, goals) == fewest_steps(world.table, starts, goals)))


def fewest_steps(table: np.ndarray, starts: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """(N,) from each start to its goal; infinite where there is no way."""
    return distances(table, starts)[np.arange(len(starts)), goals]


def plan_lengths(model: Model, world: FiniteWorld, starts: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """(N,) the steps of each plan, carried out in the world: infinite if it was refused, and NaN if it missed."""
    lengths = np.full(len(starts), np.inf)
    for number, (start, goal) in enumerate(zip(starts, goals, strict=True)):
        with suppress(UnreachableGoalError):
            plan = model.plan(world.frames[start], world.frames[goal])
            lengths[number] = len(plan) if world.after(start, plan) == goal else np.nan
    return lengths
