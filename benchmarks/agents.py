"""How many steps in the world does a standard agent need to reach goals, from our latent and from other inputs?"""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks.goal_agent import learning_curve
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.learners import fit_recipe
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import FLC, FLP, OURS
from symfactor.methods import Fitted, fit_method
from symfactor.methods.vae import Autoencoder
from symfactor.worlds import FiniteWorld
from symfactor.worlds.variants import Variant

WORLDS = (FLC, FLP)
AUTOENCODER, PIXELS = "ae", "pixels"
TITLES = {OURS: "DQN on our latent", AUTOENCODER: "DQN on an autoencoder's latent", PIXELS: "DQN on pixels"}
LOG_STEPS, BUDGET, QUICK_BUDGET = 1000, 30_000, 500
TARGET = 0.9
"""An agent has learnt once it reaches this share of goals."""


class WideAutoencoder(Autoencoder):
    """The agent learns faster from this width than from 10 or 32 dimensions."""

    default_latent_dim = 64


def jobs(choices: Choices) -> Iterator[Job]:
    methods, variant = choices.methods_among([*TITLES]) or TITLES, Variant(walk=LOG_STEPS)
    own: dict[str, dict] = {
        OURS: {"recipe": choices.recipe},
        AUTOENCODER: {"steps": choices.training_steps},
        PIXELS: {},
    }
    shared = {"device": choices.device, "budget": QUICK_BUDGET if choices.quick else BUDGET}
    for world in choices.worlds_among(WORLDS) if choices.worlds else WORLDS[:1]:
        for seed in choices.seeds_or():
            for method in methods:
                yield Job(f"{__name__}:run", world, method, seed, "one walk", variant, settings=shared | own[method])


def run(job: Job, world: FiniteWorld) -> Measures:
    views, curve, needed = views_of(job, world), [], math.inf
    for steps, share in learning_curve(world.table, views, job.settings["budget"], job.seed, job.settings["device"]):
        curve.append((steps, share))
        if share >= TARGET:
            needed = steps
            break
    logged = 0 if job.method == PIXELS else len(world.edges)
    values: Values = {
        "learnt": needed < math.inf,
        "log_steps": logged,
        "agent_steps": needed,
        "all_steps": logged + needed,
        "best_share_of_goals": max(share for _, share in curve),
    }
    return Measures(values, "nothing", TITLES[job.method], {"curve": curve})


def views_of(job: Job, world: FiniteWorld) -> np.ndarray:
    """(S, …) what the agent sees of each state. Either latent is centred, and of unit size, on the log's frames."""
    if job.method == PIXELS:
        return world.frames
    encoder = fit_recipe(job, world)[0] if job.method == OURS else _autoencoder(job, world)
    latents = encoder.encode(world.frames)
    logged = latents[world.edges.sources]
    return (latents - logged.mean(0)) / np.sqrt(logged.var(0).mean())


def _autoencoder(job: Job, world: FiniteWorld) -> Fitted:
    steps, device = job.settings["steps"], job.settings["device"]
    return fit_method(WideAutoencoder, world.transitions(), seed=job.seed, steps=steps, device=device)


SUITE = Suite(
    jobs,
    [
        Table(
            f"Steps until {TARGET:.0%} of goals are reached",
            ["log_steps", "agent_steps", "all_steps", "best_share_of_goals", "job_cpu_seconds"],
            counts=["learnt"],
        )
    ],
)
