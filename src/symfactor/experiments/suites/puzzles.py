"""Is a puzzle's group found from one walk, and do the model's plans solve scrambles that it has never seen?"""

import time
import warnings
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import pdist

from symfactor.errors import PlanWarning
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.learners import judged
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import OURS, settings_for
from symfactor.model import Model
from symfactor.worlds.puzzles import STICKERS, PuzzleWorld
from symfactor.worlds.registry import WORLDS

PUZZLES = [entry.name for entry in WORLDS if entry.builder.startswith("puzzles:")]
SCRAMBLES, SCRAMBLE_STEPS = 8, 1000
ROUNDING, HALF_A_COLOUR = 1e-6, pdist(STICKERS, "chebyshev").min() / 2
"""By how much a prediction may miss any value. The looks of noisy stickers are learnt as means."""


def jobs(choices: Choices) -> Iterator[Job]:
    for world in choices.worlds_among(PUZZLES, ["cube-2x2", "lights-out"]):
        for seed in choices.seeds_or(3):
            yield Job(f"{__name__}:run", world, OURS, seed, "one walk", settings=settings_for(choices))


def run(job: Job, world: PuzzleWorld) -> Measures:
    start = time.process_time()
    model, measures = judged(job, world)
    measures.values["fit_cpu_seconds"] = time.process_time() - start
    if measures.values["verified"]:
        measures.values.update(on_scrambles(model, world, job.seed))
    return measures


def on_scrambles(model: Model, world: PuzzleWorld, seed: int) -> Values:
    """Each scramble is predicted from the solved state, and then its plan is carried out in the world."""
    lengths, seconds, is_exact, is_solved = [], [], True, True
    solved, tolerance = world.render(world.solved[None]), HALF_A_COLOUR if world.noise else ROUNDING
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", PlanWarning)
        for number in range(SCRAMBLES):
            # Both parities of length, and seeds other than the log's.
            actions, states = world.walk(SCRAMBLE_STEPS + number % 2, (seed + 1) * SCRAMBLE_STEPS + number)
            scrambled = world.render(states[-1:])
            is_exact &= bool(np.abs(model.predict(solved, [actions]) - scrambled).max() < tolerance)
            start = time.process_time()
            plan = model.plan(scrambled, solved)
            seconds.append(time.process_time() - start)
            lengths.append(len(plan))
            is_solved &= np.array_equal(world.after(states[-1], plan), world.solved)
    return {
        "predictions_exact": is_exact,
        "all_solved": is_solved,
        "all_known_shortest": not any(doubt.category is PlanWarning for doubt in doubts),
        "mean_plan": float(np.mean(lengths)),
        "longest_plan": max(lengths),
        "slowest_plan_cpu_seconds": max(seconds),
    }


_COSTS = ["fit_cpu_seconds", "mean_plan", "longest_plan", "slowest_plan_cpu_seconds"]
_COUNTS = ["verified", "verified_and_wrong", "predictions_exact", "all_solved", "all_known_shortest"]
SUITE = Suite(jobs, [Table("Puzzles from one random walk", _COSTS, _COUNTS)])
