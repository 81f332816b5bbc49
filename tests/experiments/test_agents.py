"""The suite `agents`, and the agent in it."""

import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import agents
from benchmarks.goal_agent import learning_curve, success
from symfactor.experiments.jobs import Files, execute
from symfactor.experiments.suite import Choices

RING = (np.arange(15)[:, None] + [1, -1]) % 15


def test_success_is_the_share_of_goals_reached_within_an_episode():
    assert success(RING, lambda states, goals: ((goals - states) % 15 > 7).astype(int)) == 1
    # Going one way round reaches 10 of the 14 other states.
    assert success(RING, lambda states, goals: np.zeros_like(states), 5000) == pytest.approx(10 / 14, abs=0.03)


def test_the_agent_learns_from_views_that_show_the_state_and_not_from_blank_ones():
    angles = 2 * np.pi * np.arange(15) / 15
    seen = np.column_stack([np.cos(angles), np.sin(angles)])
    (steps, share), (_, blind) = (list(learning_curve(RING, views, 500, 0, "cpu"))[-1] for views in (seen, 0 * seen))
    assert steps == 500 and share > 0.9 > blind


def test_every_input_has_five_seeds_the_same_log_and_the_same_budget():
    jobs = list(agents.jobs(Choices()))
    assert {(job.method, job.seed) for job in jobs} == {(name, seed) for name in agents.TITLES for seed in range(5)}
    assert len({(job.world, job.variant, job.settings["budget"]) for job in jobs}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("job", list(agents.jobs(Choices(quick=True, steps=50))), ids=lambda job: job.method)
def test_the_log_counts_for_the_inputs_that_need_one(job, monkeypatch):
    job = replace(job, settings=job.settings | {"budget": 120})
    values = execute(job, Files()).measures.values
    assert not values["learnt"] and values["all_steps"] == math.inf
    monkeypatch.setattr(agents, "TARGET", 0.0)
    assert execute(job, Files()).measures.values["all_steps"] == 120 + agents.LOG_STEPS * (job.method != "pixels")
