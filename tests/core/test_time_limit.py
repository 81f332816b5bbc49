"""The time limit and the news of each attempt. The clock is a counter, so that nothing here depends on the machine."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from continuous.mechanisms import world_of
from core.small import TORUS, fitted, numbers, saved
from learnt.logs import bits

import symfactor
from symfactor import InputError, Transitions, worlds
from symfactor.worlds.joints import Dial

LOGS = {
    "table": lambda: worlds.noisy(worlds.random_walk(TORUS, 300), 0.01).transitions(),
    "learnt": lambda: Transitions(*bits(12, 1000)),
    "continuous": lambda: world_of([Dial()], count=600).transitions(),
}


@pytest.fixture
def ticks(monkeypatch):
    """A second passes whenever a fit looks at the clock."""
    seconds = count()
    for module in ("clock", "fitting", "pipeline"):
        monkeypatch.setattr(f"symfactor.{module}.time", SimpleNamespace(monotonic=seconds.__next__))
    return seconds


@pytest.mark.parametrize("limit", [1, 12, 40, 100, 250])
@pytest.mark.parametrize("name", LOGS)
def test_wherever_time_runs_out_there_is_a_model_and_a_reason(name, limit, ticks, tmp_path):
    data = LOGS[name]()
    model = symfactor.fit(data, time_limit=limit)
    assert next(ticks) < 1.2 * limit + 50
    assert model.structure.verdict == "verified" or "time limit was reached" in " ".join(model.structure.reasons)
    assert model.structure.verdict != "not-a-group"
    model.save(tmp_path)
    assert np.isfinite(symfactor.load(tmp_path).predict(data.observations[:5], data.actions[:5])).all()


def test_the_papers_recipe_shares_the_time_among_its_steps(ticks):
    steps = {}
    model = symfactor.fit(
        TORUS.transitions(), recipe="paper", time_limit=400, progress=lambda task, done, _: steps.update({task: done})
    )
    assert 100 < steps["Step 1, A-VAE"] < 200 and 100 < steps["Step 3, GMA-VAE"] < 200
    assert model.structure.verdict == "inconclusive" and model.structure.factors


def test_a_limit_that_is_not_reached_changes_nothing():
    assert numbers(symfactor.fit(TORUS.transitions(), time_limit=1e6), TORUS) == numbers(fitted(TORUS), TORUS)


def test_a_wall_needs_no_time():
    assert symfactor.fit(worlds.flawed(TORUS, "wall").transitions(), time_limit=1e-9).structure.verdict == "not-a-group"


def test_the_command_saves_what_it_has(command, tmp_path):
    status, out, _ = command("fit", saved(TORUS, tmp_path / "log.npz"), "--out", tmp_path / "run", "--time-limit", 1e-9)
    assert status == 3 and "time limit was reached" in out
    assert (tmp_path / "run" / "report.html").exists()


@pytest.mark.parametrize("limit", [0, -1, float("nan"), "soon", True])
def test_a_limit_is_a_number_above_zero(limit, command, tmp_path):
    with pytest.raises(InputError, match="time limit"):
        symfactor.fit(TORUS.transitions(), time_limit=limit)
    assert command("fit", "flatland-cyclic", "--out", tmp_path / "run", "--time-limit", limit).status == 2
    assert not (tmp_path / "run").exists()


def test_progress_says_which_attempt_runs_and_why_the_last_fell_short():
    tasks = []
    symfactor.fit(Transitions(*bits()), progress=lambda task, *_: tasks.append(task))
    assert [task for task in tasks if task.endswith(".")] == [
        "Attempt 1: a table of states.",
        "Attempt 1 fell short. The log comes back to too few of its states to close a table.",
        "Attempt 2: the principal components' nearly linear directions.",
    ]


def test_attempts_that_get_no_closer_are_not_repeated_at_length():
    rng, tasks = np.random.default_rng(0), []
    data = Transitions(rng.normal(size=(400, 6)), rng.integers(3, size=400), rng.normal(size=(400, 6)))
    structure = symfactor.fit(data, progress=lambda task, *_: tasks.append(task)).structure
    assert structure.verdict == "inconclusive" and "No learnt latent" in structure.reasons[-1]
    assert "Attempt 3: an A-VAE." in tasks and not any(task.startswith("Attempt 4") for task in tasks)
