"""Are the true coordinates found behind exceptions and coupled actions, and never where there are none?"""

from collections.abc import Iterator

import numpy as np

from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.judging import fewest_steps, plan_lengths
from symfactor.experiments.learners import fit_recipe
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import OURS, settings_for
from symfactor.model import Model
from symfactor.structure import coordinate_groups
from symfactor.worlds import World
from symfactor.worlds.mazes import Maze

SEEDS = {
    "random-exceptions": 200,
    "random-coupled": 100,
    "random-structureless": 100,
    **dict.fromkeys(("maze-and-dial", "king-torus", "king-room", "hexagon-walker"), 5),
    "maze-large": 1,
}
PLANS = 20
MOST_IDLE_MOVES = 5
"""An action may be called idle if the log shows it move no more often than this."""


def jobs(choices: Choices) -> Iterator[Job]:
    for world in choices.worlds_among([*SEEDS], [*SEEDS][:3]):
        for seed in choices.seeds_or(SEEDS[world], quick=5):
            yield Job(f"{__name__}:run", world, OURS, seed, "random policy", settings=settings_for(choices))


def run(job: Job, world: World) -> Measures:
    model, title = fit_recipe(job, world)
    is_explained, found = model.structure.explained, []
    values: Values = {}
    if is_explained:
        found = mistakes(model, world) if isinstance(world, Maze) else ["there is no structure"]
    if isinstance(world, Maze):
        values["solved"] = is_explained and not found and not mistakes(model, world, with_guesses=True)
        values["plans_that_arrive"] = arriving_plans(model, world, job.seed) if values["solved"] else None
    values |= {"explained": is_explained, "explained_and_wrong": bool(found)}
    return Measures(values, "nothing", title, {"reasons": model.structure.reasons, "mistakes": found})


def mistakes(model: Model, world: Maze, *, with_guesses: bool = False) -> list[str]:
    """Where the partition, the groups or the logged states' coordinates are not the world's.

    States whose place the model calls a guess count only `with_guesses`.
    """
    factors, edges = model.structure.factors, world.edges
    idle = set(model.structure.identity_actions)
    if {frozenset(factor.actions) for factor in factors} != {frozenset(part) - idle for part in world.partition}:
        return [f"the partition is {[factor.actions for factor in factors]}, not {world.partition}"]
    is_move = world.table[edges.sources, edges.actions] != edges.sources
    moves = dict(zip(world.labels, np.bincount(edges.actions, is_move, len(world.labels)), strict=True))
    if busy := [label for label, count in moves.items() if label in idle and count > MOST_IDLE_MOVES]:
        return [f"{busy} do something"]
    groups = [str(name) for factor in factors for name in coordinate_groups(factor)]
    if len(groups) != len(world.groups):
        return [f"the groups are {groups}, not {world.groups}"]
    states, found = np.union1d(edges.sources, edges.targets), np.zeros_like(world.factors)
    found[states] = model.coordinates(world.frames[states])[:, : len(groups)]
    if (chart := getattr(model.dynamics, "chart", None)) and not with_guesses:
        states = states[~chart.is_guessed[chart.locate(model.encode(world.frames[states]))]]
    return [
        f"no column of {groups} is the coordinate {number}, of {group}"
        for number, (group, true) in enumerate(zip(world.groups, world.factors.T, strict=True))
        if not any(
            (name == group or (name == "Z" and _is_unrolled(column, true, group, world)))
            and is_same_coordinate(column[states], true[states], group)
            for name, column in zip(groups, found.T, strict=True)
        )
    ]


def _is_unrolled(found: np.ndarray, true: np.ndarray, group: str, world: Maze) -> bool:
    """Whether walls kept the log from ever going round a dial: an axis (S,) takes each logged step as it does."""
    if group[0] != "C":
        return False
    edges = world.edges[world.edges.targets == world.table[world.edges.sources, world.edges.actions]]
    changes = world.factors[edges.targets] - world.factors[edges.sources]
    is_step = np.isin((true[edges.targets] - true[edges.sources]) % int(group[1:]), [1, int(group[1:]) - 1])
    steps = edges[is_step & (np.count_nonzero(changes, axis=1) == 1)]
    return bool((np.abs(found[steps.targets] - found[steps.sources]) == 1).all())


def is_same_coordinate(found: np.ndarray, true: np.ndarray, group: str) -> bool:
    """Up to its origin and direction on an axis or a dial, and up to the numbering of another group's points."""
    if group[0] in "ZC":
        offsets = true + np.outer([1, -1], found)
        return bool((np.ptp(offsets if group == "Z" else offsets % int(group[1:]), axis=1) == 0).any())
    return len(np.unique([found, true], axis=1).T) == len(np.unique(found)) == len(np.unique(true))


def arriving_plans(model: Model, world: Maze, seed: int) -> float:
    """Among random logged states that the world joins, the share of plans that reach their goal when nothing slips."""
    starts, goals = np.random.default_rng(seed).choice(world.edges.sources, (2, PLANS))
    is_joined = np.isfinite(fewest_steps(world.table, starts, goals))
    return np.isfinite(plan_lengths(model, world, starts[is_joined], goals[is_joined])).sum() / max(1, is_joined.sum())


_COUNTS = ["explained", "solved", "explained_and_wrong"]
SUITE = Suite(jobs, [Table("Exceptions and coupled actions", ["plans_that_arrive", "job_cpu_seconds"], _COUNTS)])
