"""The search over each method's main weight, on a seed that no comparison uses."""

from collections.abc import Iterator

import numpy as np

from symfactor import metrics
from symfactor.errors import InputError
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.learners import inputs_for, told_for, told_words
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import QUICK_WORLDS, WHOLE_FITS, methods_or
from symfactor.methods import METHODS, find_method, fit_method
from symfactor.worlds import FiniteWorld, World

SEARCH_SEED = 1000
_TRANSITIONS = 500


def jobs(choices: Choices) -> Iterator[Job]:
    methods = [name for name in methods_or(choices, list(METHODS)) if name not in WHOLE_FITS]
    for world in choices.worlds_or(QUICK_WORLDS, QUICK_WORLDS[:1]):
        for seed in choices.seeds or [SEARCH_SEED]:
            for method in methods:
                for weight in find_method(method).weight_grid:
                    settings = {"weight": weight, "steps": choices.training_steps, "device": choices.device}
                    yield Job(f"{__name__}:run", world, method, seed, f"weight {weight:g}", settings=settings)


def run(job: Job, world: World) -> Measures:
    """`merit` is independence less `unexplained`: the share of variance that one-step prediction misses.

    A method without matrices is judged on reconstruction instead.
    """
    if not isinstance(world, FiniteWorld):
        raise InputError(f"The search needs a listed world. {world.name} is sampled.")
    fitted = fit_method(job.method, inputs_for(world), told=told_for(world), seed=job.seed, **job.settings)
    edges = world.edges[np.random.default_rng(job.seed).permutation(len(world.edges))[:_TRANSITIONS]]
    after = world.frames[edges.targets].astype(np.float32)
    if fitted.matrices is None:
        made = fitted.decode(fitted.encode(after))
    else:
        made = fitted.predict(world.frames[edges.sources], np.array(world.labels)[edges.actions])
    unexplained = float(np.square(made - after).mean() / after.var(0).mean())
    observations, factors = world.sample(seed=job.seed)
    independence = metrics.independence(fitted.encode(observations), factors, job.seed) or 0.0
    values: Values = {"merit": independence - unexplained, "independence": independence, "unexplained": unexplained}
    return Measures(values, told_words(fitted.method.told), fitted.method.title)


SUITE = Suite(jobs, [Table("Each method at each weight of its grid", ["merit", "independence", "unexplained"])])
