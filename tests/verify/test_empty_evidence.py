"""Logs that any model would fit, and that therefore confirm none."""

import os
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from core.small import TORUS, fitted
from scipy.io import loadmat
from verify.by_hand import prepared

import symfactor
from symfactor import Transitions, worlds
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.log import check_log
from symfactor.kinds.continuous.checks.log import check_exploration

PLAZA = os.environ.get("SYMFACTOR_PLAZA_DIR")


def gaps(data, seed=0):
    findings = Findings()
    training, _, rows = prepared(data, seed)
    check_log(findings, rows.log)
    check_exploration(findings, SimpleNamespace(data=training, rows=rows))
    return " ".join(findings.gaps)


def driven(actions, noise=0.0, order=slice(None)):
    """A robot's log, for the rows (distance, turn)."""
    headings = np.cumsum([0, *actions[:, 1]])
    places = np.cumsum([0, *(actions[:, 0] * np.exp(1j * (headings[:-1] + actions[:, 1] / 2)))])
    poses = np.column_stack([places.real, places.imag, np.cos(headings), np.sin(headings)])
    before, after = (np.random.default_rng(end).normal(poses[end:][: len(actions)], noise) for end in (0, 1))
    return Transitions(before[order], actions[order], after[order])


@pytest.mark.parametrize("sizes", ["6,10", "60", "3,4,5"])
def test_a_grid_is_given_and_not_found(sizes, command, tmp_path):
    np.savez(tmp_path / "noise.npz", images=np.random.default_rng(0).integers(256, size=(60, 8, 8), dtype=np.uint8))
    status, out, _ = command("fit", tmp_path / "noise.npz", "--grid", sizes, "--out", tmp_path / "run")
    structure = symfactor.load(tmp_path / "run").structure
    assert (status, structure.verdict, structure.explained) == (3, "inconclusive", False)
    assert "The structure was given" in out
    assert [factor.order for factor in structure.factors] == list(map(int, sizes.split(",")))


def test_a_grid_of_named_factors_still_gives_a_model_that_plans():
    model = symfactor.fit(Transitions.from_factor_grid(TORUS.frames, TORUS.factors, ["x", "y"]))
    assert model.structure.verdict == "inconclusive" and "was given" in model.structure.reasons[0]
    assert model.plan(TORUS.frames[0], TORUS.frames[1]) == ["y+1"]


@pytest.mark.parametrize(
    "actions", [np.arange(300) % 4, np.random.default_rng(0).normal(size=(300, 2))], ids=["labels", "displacements"]
)
@pytest.mark.parametrize(
    "frames",
    [np.zeros((300, 8, 8), np.uint8), np.arange(300.0) // 50, np.arange(300.0)],
    ids=["dead", "episode", "row"],
)
def test_observations_that_never_change_are_a_wrong_column_or_a_dead_camera(frames, actions):
    model = symfactor.fit(Transitions(frames, actions, frames))
    structure = model.structure
    assert (structure.verdict, structure.explained, structure.factors) == ("inconclusive", False, [])
    assert "wrong column or a dead camera" in structure.reasons[0]
    assert ("Every observation" in structure.reasons[0]) == (frames.ndim == 3)
    with warnings.catch_warnings(action="ignore", category=symfactor.PlanWarning):
        assert model.plan(frames[0], frames[0], guess=True) == []


def test_a_lap_that_is_always_driven_alike_shows_nothing_of_other_moves():
    phase = np.arange(3000) * 2 * np.pi / 500
    jitter = np.random.default_rng(0).normal(0, [0.01, 0.0005], (3000, 2))
    actions = np.column_stack([0.3 + 0.1 * np.cos(4 * phase), 2 * np.pi / 500 * (1 + np.sin(2 * phase))]) + jitter
    for order in (slice(None), np.random.default_rng(0).permutation(3000)):
        assert "does much the same whenever it is in one place" in gaps(driven(actions, order=order))


@pytest.mark.parametrize(
    ("noise", "order"), [(0, slice(None)), (1e-3, slice(None)), (0, np.random.default_rng(0).permutation(3000))]
)
def test_a_path_that_never_returns_confirms_no_relation(noise, order):
    actions = np.random.default_rng(1).uniform([0, -0.05], [0.1, 0.05], (3000, 2))
    assert "hardly ever comes back" in gaps(driven(actions, noise, order))


@pytest.mark.parametrize("seed", range(3))
def test_a_walk_that_explores_is_evidence(seed):
    assert gaps(driven(np.random.default_rng(seed).uniform([0, -0.3], [0.1, 0.5], (4000, 2))), seed) == ""
    assert gaps(worlds.make("body-and-dial", seed=seed, count=1000).transitions(), seed) == ""


@pytest.mark.skipif(not PLAZA, reason="SYMFACTOR_PLAZA_DIR is not set")
def test_a_real_robots_laps_are_no_evidence_for_a_curved_model():
    log = loadmat(Path(PLAZA) / "Plaza2.mat")
    poses = np.column_stack([log["GT"][:, 1:3], np.cos(log["GT"][:, 3]), np.sin(log["GT"][:, 3])])
    data = Transitions(poses[:-1], log["DR"][:, 1:], poses[1:])
    assert all("does much the same" in gaps(data, seed) for seed in range(5))


def test_a_verified_model_is_explained_and_one_with_look_alikes_is_not():
    assert fitted(TORUS).structure.to_dict()["explained"] is True
    assert fitted(worlds.flawed(TORUS, "look-alike")).structure.to_dict()["explained"] is False
