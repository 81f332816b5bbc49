"""A little of everything that a dependency does for us. `make test-lowest` runs it on the oldest versions allowed.

It imports nothing from the extra `dev` but pytest. `make test` covers the same ground on the pinned versions.
"""

import numpy as np
import pytest
import torch
from cameras.walks import BY_THEMSELVES, Walk, groups
from core.small import WORLD, assert_right, numbers
from manual import ROOT, run_examples

import symfactor
from symfactor import worlds

pytestmark = pytest.mark.slow


def test_a_torus_from_a_short_walk():
    walk = Walk((7, 6), rows=400)
    model = symfactor.fit(walk.log(walk.waves))
    assert (model.structure.verdict, groups(model)) == ("verified", ["C6", "C7"])


def test_a_group_that_does_not_commute_is_saved_and_loaded(tmp_path):
    model = symfactor.fit(WORLD.transitions())
    assert_right(model, WORLD)
    model.save(tmp_path)
    assert numbers(symfactor.load(tmp_path)) == numbers(model)


def test_walls_beside_a_battery():
    walk = Walk(walls=True)
    model = symfactor.fit(walk.log(walk.points, BY_THEMSELVES["battery"](walk)))
    assert model.structure.explained and groups(model) == ["Z", "Z"] and walk.is_read_by(model)


def test_a_puzzle():
    (factor,) = symfactor.fit(worlds.make("cube-3x3").transitions()).structure.factors
    assert factor.order == 43_252_003_274_489_856_000


def test_taxi_through_collect():
    model = symfactor.fit(symfactor.collect("Taxi-v4", 60_000))
    assert model.structure.explained and groups(model) == ["Z", "Z"]


def test_continuous_actions_and_their_module():
    before, actions = np.random.default_rng(0).uniform(-1, 1, (2, 1000, 2))
    model = symfactor.fit(symfactor.Transitions(before, actions, before + 0.1 * actions))
    assert (model.structure.verdict, groups(model)) == ("verified", ["R", "R"])
    np.testing.assert_allclose(model.module()(torch.tensor(before)).detach(), model.encode(before), atol=1e-3)


def test_a_csv_through_the_command_line_with_its_report(command, tmp_path):
    walk = Walk()
    rows = [f"{x},{y},{label}" for (x, y), label in zip(walk.points, [*walk.labels, ""], strict=True)]
    (tmp_path / "log.csv").write_text("\n".join(["x,y,action", *rows]))
    assert command("fit", "--help").status == 0
    assert command("fit", tmp_path / "log.csv", "--out", tmp_path / "run").status == 0
    assert "C5 × C4" in command("show", tmp_path / "run").out
    assert "C5 × C4" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_the_tutorial_from_exploring_to_the_goal(tmp_path, monkeypatch):
    run_examples(ROOT / "docs" / "tutorial.md", tmp_path, monkeypatch)
