"""Do plans arrive, whatever the policy that made the log, and is none refused where logged moves arrive?"""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symfactor.errors import UnfamiliarWarning, UnreachableGoalError
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.judging import fewest_steps
from symfactor.experiments.learners import fit_recipe
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import OURS, settings_for
from symfactor.model import Model
from symfactor.worlds import FiniteWorld
from symfactor.worlds.finite import Edges
from symfactor.worlds.oracle import distances

WORLDS = ("random", "random-pillars", "random-exceptions", "random-coupled", "random-structureless")
ROWS_A_PAIR = {"short": (0.5, 1, 2), "greedy": (1, 4, 10), "masked": (1, 4, 10), "random": (4, 10)}
"""For each policy, the lengths of its logs. The seed chooses among them."""
MOST_ROWS, EPISODE, EXPLORATION, PLANS = 30_000, 200, 0.2, 40
FIT_SECONDS = 20.0
TOTALS = ("plans", "missed", "refused", "refused_though_logged", "longer_than_logged", "wrongly_impossible", "shortest")


def jobs(choices: Choices) -> Iterator[Job]:
    for world in choices.worlds_among(WORLDS, WORLDS[1:3]):
        for policy in ROWS_A_PAIR:
            for seed in choices.seeds_or(30):
                settings = settings_for(choices) | {"time_limit": FIT_SECONDS}
                yield Job(f"{__name__}:run", world, OURS, seed, policy, settings=settings)


def run(job: Job, world: FiniteWorld) -> Measures:
    lengths = ROWS_A_PAIR[job.case]
    rows = min(MOST_ROWS, max(40, int(lengths[job.seed % len(lengths)] * world.table.size)))
    world = replace(world, logged=walks(world, job.case, rows, np.random.default_rng([job.seed, 21])), noise=None)
    model, title = fit_recipe(job, world)
    values = {"explained": model.structure.explained} | try_plans(model, world, job.seed)
    return Measures(values, "nothing", title, {"verdict": model.structure.verdict, "notes": model.structure.notes})


def walks(world: FiniteWorld, policy: str, rows: int, rng: np.random.Generator) -> Edges:
    """Episodes without slips. A masked policy takes only actions that move, and a greedy one heads for one state."""
    table, states = world.table, np.arange(len(world.table))
    moves, starts = table != states[:, None], np.unique(world.edges.sources)
    starts, goal = starts[moves[starts].any(1)], rng.choice(world.edges.targets)
    chances = moves.astype(float) if policy == "masked" else np.ones(table.shape)
    if policy == "greedy":
        best = distances(table, states)[table, goal].argmin(1)
        chances = EXPLORATION / table.shape[1] + (1 - EXPLORATION) * np.eye(table.shape[1])[best]
    is_end = ~moves.any(1) | ((states == goal) & (policy == "greedy"))
    sources, actions, bounds, state = [], [], chances.cumsum(1), 0
    for row, (draw, start) in enumerate(zip(rng.random(rows), rng.choice(starts, rows), strict=True)):
        state = start if row % EPISODE == 0 or is_end[state] else state
        sources.append(state)
        actions.append(np.searchsorted(bounds[state], draw * bounds[state, -1], side="right"))
        state = table[state, actions[-1]]
    return Edges(np.array(sources), np.array(actions), table[sources, actions])


def try_plans(model: Model, world: FiniteWorld, seed: int) -> Values:
    """Between random logged states, each plan carried out in the world."""
    edges, logged = world.edges, np.tile(np.arange(len(world.table))[:, None], len(world.labels))
    logged[edges.sources, edges.actions] = edges.targets
    starts, goals = np.random.default_rng(seed).choice(np.union1d(edges.sources, edges.targets), (2, PLANS))
    by_log, fewest = (fewest_steps(table, starts, goals) for table in (logged, world.table))
    totals, slowest = dict.fromkeys(TOTALS, 0), 0.0
    for start, goal, logged_steps, least_steps in zip(starts, goals, by_log, fewest, strict=True):
        began = time.process_time()
        try:
            with warnings.catch_warnings(action="ignore", category=UnfamiliarWarning):
                plan = model.plan(world.frames[start], world.frames[goal])
        except UnreachableGoalError as refusal:
            totals["refused"] += 1
            totals["refused_though_logged"] += int(np.isfinite(logged_steps))
            totals["wrongly_impossible"] += int(refusal.is_impossible and np.isfinite(least_steps))
        else:
            arrives = world.after(start, plan) == goal
            totals["plans"] += 1
            totals["missed"] += int(not arrives)
            totals["longer_than_logged"] += int(len(plan) > logged_steps)
            totals["shortest"] += int(arrives and len(plan) == least_steps)
        slowest = max(slowest, time.process_time() - began)
    return {**totals, "slowest_plan_cpu_seconds": slowest}


SUITE = Suite(jobs, [Table("Plans", ["slowest_plan_cpu_seconds"], counts=["explained"], totals=TOTALS)])
