"""The search over each method's main weight, on a seed that no comparison uses."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from symfactor import metrics
from symfactor.errors import InputError
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.learners import inputs_for, told_for, told_words
from symfactor.experiments.measures import BASELINE_TRANSITIONS
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites import continuous
from symfactor.experiments.suites.common import QUICK_WORLDS, WHOLE_FITS, methods_or
from symfactor.methods import METHODS, Method, find_method, fit_method
from symfactor.methods.lie_baselines import CONTINUOUS_METHODS
from symfactor.worlds import FiniteWorld, World

SEARCH_SEED = 1000


def jobs(choices: Choices) -> Iterator[Job]:
    for world in choices.worlds_or([*QUICK_WORLDS, *continuous.COMPARED[:2]], QUICK_WORLDS[:1]):
        module = continuous.__name__ if world in continuous.COMPARED else __name__
        for seed, (name, method) in product(choices.seeds or [SEARCH_SEED], _methods(choices, world).items()):
            for weight in method.weight_grid:
                settings = {"weight": weight, "steps": choices.training_steps, "device": choices.device}
                yield Job(f"{module}:run", world, name, seed, f"weight {weight:g}", settings=settings)


def _methods(choices: Choices, world: str) -> dict[str, type[Method]]:
    if world in continuous.COMPARED:
        chosen = {name.casefold() for name in choices.methods} or CONTINUOUS_METHODS
        return {name: method for name, method in CONTINUOUS_METHODS.items() if name in chosen}
    return {name: find_method(name) for name in methods_or(choices, list(METHODS)) if name not in WHOLE_FITS}


def run(job: Job, world: World) -> Measures:
    """`merit` is independence less `unexplained`: the share of variance that one-step prediction misses.

    A method without matrices is judged on reconstruction instead.
    """
    if not isinstance(world, FiniteWorld):
        raise InputError(f"The search needs a listed world. {world.name} is sampled.")
    fitted = fit_method(job.method, inputs_for(world), told=told_for(world), seed=job.seed, **job.settings)
    edges = world.edges[np.random.default_rng(job.seed).permutation(len(world.edges))[:BASELINE_TRANSITIONS]]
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
