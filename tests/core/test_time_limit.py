"""The time limit and the news of each attempt. The clock is a counter, so that nothing here depends on the machine."""

import math
from itertools import count, cycle
from types import SimpleNamespace

import numpy as np
import pytest
from continuous.mechanisms import world_of
from core.small import TORUS, fitted, numbers, saved
from exceptions.walks import in_room, walk
from learnt.logs import bits

import symfactor
from symfactor import InputError, Transitions, worlds
from symfactor.core.clock import is_late, time_limit, was_cut
from symfactor.core.words.advice import next_steps
from symfactor.worlds.joints import Dial

LOGS = {
    "table": lambda: worlds.noisy(worlds.random_walk(TORUS, 300), 0.01).transitions(),
    "learnt": lambda: Transitions(*bits(12, 1000)),
    "continuous": lambda: world_of([Dial()], count=600).transitions(),
}
UNTRAINED = {
    "table": TORUS.transitions,
    "walls": lambda: Transitions(*walk(in_room(4, 3), (0, 0), range(4), 300)),
    "no group": lambda: Transitions(*np.random.default_rng(0).integers(4, size=(3, 100))),
}


@pytest.fixture
def ticks(monkeypatch):
    """A second passes whenever a fit looks at the clock."""
    seconds = count()
    for module in ("core.clock", "recipes.fitting", "pipeline"):
        monkeypatch.setattr(f"symfactor.{module}.time", SimpleNamespace(monotonic=seconds.__next__))
    return seconds


@pytest.mark.parametrize("limit", [1, 12, 40, 100, 250])
@pytest.mark.parametrize("name", LOGS)
def test_wherever_time_runs_out_there_is_a_model_and_a_reason(name, limit, ticks, tmp_path):
    data = LOGS[name]()
    model = symfactor.fit(data, time_limit=limit)
    assert next(ticks) < 1.2 * limit + 50
    if model.structure.verdict != "verified":
        assert_blames_only_the_limit(model, limit)
    model.save(tmp_path)
    assert np.isfinite(symfactor.load(tmp_path).predict(data.observations[:5], data.actions[:5])).all()


def test_the_papers_recipe_shares_the_time_among_its_steps(ticks):
    steps = {}
    model = symfactor.fit(
        TORUS.transitions(), recipe="paper", time_limit=400, progress=lambda task, done, _: steps.update({task: done})
    )
    assert 100 < steps["Step 1, A-VAE"] < 200 and 100 < steps["Step 3, GMA-VAE"] < 200
    assert model.structure.factors
    assert_blames_only_the_limit(model, 400)


def test_a_limit_that_is_not_reached_changes_nothing():
    assert numbers(symfactor.fit(TORUS.transitions(), time_limit=1e6), TORUS) == numbers(fitted(TORUS), TORUS)


def fit_until(look, share, data, monkeypatch, **options):
    """The clock stands still until that look at it, and then at a share of the limit. Also counts the looks."""
    looks, tasks = count(), []
    clock = SimpleNamespace(monotonic=lambda: 30.0 * share * (next(looks) >= look))
    monkeypatch.setattr("symfactor.core.clock.time", clock)
    for module in ("recipes.fitting", "pipeline"):
        monkeypatch.setattr(f"symfactor.{module}.time", SimpleNamespace(monotonic=lambda: 0.0))
    model = symfactor.fit(data, time_limit=30, progress=lambda task, *_: tasks.append(task), **options)
    return model, tasks, next(looks)


def assert_blames_only_the_limit(model, limit):
    structure, evidence = model.structure, model.record.evidence
    assert (structure.verdict, structure.explained) == ("inconclusive", False)
    assert len(structure.reasons) == 1 and f"time limit was reached: {limit} s" in structure.reasons[0]
    assert "time limit" in structure.summary()
    assert next_steps(structure) == ["Fit again with a longer --time-limit, or with none."]
    assert not (structure.identity_actions or structure.uncontrolled or evidence.contradictions or evidence.checks)


@pytest.mark.parametrize("name", UNTRAINED)
def test_a_cut_at_any_point_gives_the_whole_answer_or_blames_only_the_limit(name, monkeypatch):
    data, answers = UNTRAINED[name](), set()
    whole, whole_tasks, looks = fit_until(math.inf, 0, data, monkeypatch)
    # Too late for another attempt, too late for the search but not for the judge, and too late for both.
    for look, share in zip(np.linspace(1, looks, 12).astype(int), cycle([2, 0.8, 1.05, 2])):
        model, tasks, _ = fit_until(look, share, data, monkeypatch)
        answers.add(model.structure == whole.structure)
        if model.structure != whole.structure:
            assert_blames_only_the_limit(model, 30)
        assert {task for task in tasks if "fell short" in task} <= set(whole_tasks)
    assert answers == {True, False}


def test_a_cut_under_an_inner_limit_counts():
    """The paper's first step has half of the time. The rest may then be done early."""
    with time_limit(math.inf):
        with time_limit(-1):
            assert is_late()
        assert was_cut() and not is_late()
    assert not was_cut()


def test_the_command_saves_what_it_has(command, tmp_path):
    status, out, _ = command("fit", saved(TORUS, tmp_path / "log.npz"), "--out", tmp_path / "run", "--time-limit", 1e-9)
    assert status == 3 and "time limit was reached: 1e-09 s" in out
    assert "time limit was reached: 1e-09 s" in (tmp_path / "run" / "report.html").read_text("utf-8")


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
