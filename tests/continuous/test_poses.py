"""Wheeled robots: SE(2) however the pose is written down, and plans that the robot can drive."""

import os
from pathlib import Path

import numpy as np
import pytest
from continuous.mechanisms import fit_seen, walks
from scipy.io import loadmat

import symfactor
from symfactor.metrics.joints import dial_error, place_error
from symfactor.worlds.continuous import DIFFERENTIAL_DRIVE, UNICYCLE
from symfactor.worlds.joints import TURN
from symfactor.worlds.synthetic import Sensor

BEACONS = np.array([[-6, -6], [6, -4], [5, 6], [-4, 5]])


def on_a_circle(poses):
    return np.hstack([poses[:, :2], np.cos(poses[:, 2:]), np.sin(poses[:, 2:])])


def wrapped(poses):
    return np.hstack([poses[:, :2], (poses[:, 2:] + np.pi) % TURN - np.pi])


def by_beacons(poses):
    return np.hstack([np.linalg.norm(poses[:, None, :2] - BEACONS, axis=2), on_a_circle(poses)[:, 2:]])


VIEWS = {
    "cosine and sine": on_a_circle,
    "wrapped": wrapped,
    "in degrees": lambda poses: np.hstack([poses[:, :2], np.degrees(poses[:, 2:]) % 360]),
    "never wrapped": lambda poses: poses,
    "sensor": lambda poses: Sensor(4)(on_a_circle(poses) / [3, 3, 1, 1]),
    "beacons": by_beacons,
}


def driven(move=UNICYCLE.move, slowest=-0.5, rows=1500):
    rng = np.random.default_rng(0)
    return walks(move, UNICYCLE.draw(rows // 10, rng), rng.uniform([slowest, -0.5], 0.5, (rows // 10, 10, 2)))


def followed(robot, pose, plan):
    for step in plan:
        pose = robot.move(pose, step[None])
    return pose


@pytest.mark.parametrize("view", [*list(VIEWS)[:-1], pytest.param("beacons", marks=pytest.mark.slow)])
def test_a_unicycle_is_a_pose_with_its_coordinates_in_the_units_of_the_log(view):
    poses, actions, after = driven()
    model = fit_seen(VIEWS[view], poses, actions[:, ::-1] * [360 / TURN, 100], after)
    (factor,) = model.structure.factors
    assert (model.structure.verdict, factor.group, factor.group_dimension) == ("verified", "SE(2)", 3)
    assert factor.periods == [pytest.approx(360, rel=0.01), None]
    assert model.coordinate_names == ["x", "y", "heading"]
    found = model.coordinates(VIEWS[view](poses))
    assert place_error(found, poses[:, :2]) < 0.03
    assert dial_error(found, [None, None, 360], poses[:, 2]) < 0.03
    assert found[:, :2].var(0).sum() ** 0.5 == pytest.approx(100 * poses[:, :2].var(0).sum() ** 0.5, rel=0.02)


def test_a_robot_with_no_reverse_gear_gets_plans_with_none(tmp_path):
    log = driven(slowest=0.1)
    fit_seen(wrapped, *log).save(tmp_path / "run")
    model = symfactor.load(tmp_path / "run")
    for start, goal in UNICYCLE.draw(20, np.random.default_rng(1)).reshape(10, 2, 1, 3):
        plan = np.array(model.plan(wrapped(start)[0], wrapped(goal)[0]))
        assert plan[:, 0].min() > 0
        assert np.abs(plan).max() <= 0.5
        assert (np.abs(plan[:, 1]) <= 5 * plan[:, 0]).all()
        np.testing.assert_allclose(on_a_circle(followed(UNICYCLE, start, plan)), on_a_circle(goal), atol=0.02)
    assert model.plan(wrapped(start)[0], wrapped(start)[0]) == []


def test_two_wheels_drive_one_pose():
    model = fit_seen(on_a_circle, *driven(DIFFERENTIAL_DRIVE.move))
    (factor,) = model.structure.factors
    assert (model.structure.verdict, factor.group) == ("verified", "SE(2)")
    start, goal = DIFFERENTIAL_DRIVE.draw(2, np.random.default_rng(1))[:, None]
    end = followed(DIFFERENTIAL_DRIVE, start, model.plan(on_a_circle(start)[0], on_a_circle(goal)[0]))
    np.testing.assert_allclose(on_a_circle(end), on_a_circle(goal), atol=0.02)


def test_a_heading_that_was_never_wrapped_keeps_its_whole_turns(tmp_path):
    fit_seen(VIEWS["never wrapped"], *driven()).save(tmp_path / "run")
    model, start = symfactor.load(tmp_path / "run"), np.array([[1.0, 0.0, 1.0]])
    assert any("whole turns" in note for note in model.structure.notes)
    np.testing.assert_allclose(model.predict(start, [[0, 2 * TURN]]), start + np.array([0, 0, 2 * TURN]), atol=0.01)
    for goal in start + np.array([[[0, 0, TURN]], [[2, 1, -8]]]):
        assert np.diff(model.coordinates(np.vstack([start, goal]))[:, 2]) == pytest.approx(goal[0, 2] - 1, abs=0.01)
        np.testing.assert_allclose(followed(UNICYCLE, start, model.plan(start[0], goal[0])), goal, atol=0.02)


def in_a_wind(poses, steps):
    return UNICYCLE.move(poses, steps) + np.array([0.02, 0, 0])


def between_walls(poses, steps):
    return UNICYCLE.move(poses, steps).clip([-3, -3, -np.inf], [3, 3, np.inf])


@pytest.mark.parametrize("move", [in_a_wind, pytest.param(between_walls, marks=pytest.mark.slow)])
def test_a_robot_that_something_else_moves_is_not_explained(move):
    structure = fit_seen(wrapped, *driven(move, rows=4000)).structure
    assert (structure.verdict, structure.explained) == ("not-a-group", False)


@pytest.fixture(scope="module")
def plaza():
    """Plaza2, by Djugash and colleagues at Carnegie Mellon: the true poses, and the odometry between them."""
    if "SYMFACTOR_PLAZA_DIR" not in os.environ:
        pytest.skip("needs Plaza2.mat")
    log = loadmat(Path(os.environ["SYMFACTOR_PLAZA_DIR"]) / "Plaza2.mat")
    return log["GT"][:, 1:], log["DR"][:, 1:]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))])
def test_a_real_robot_is_predicted_as_well_as_by_the_true_equations(plaza, seed):
    (poses, odometry), learnt = plaza, 3300
    model = fit_seen(wrapped, poses[:learnt], odometry[:learnt], poses[1 : learnt + 1], seed=seed)
    assert (model.structure.explained, [f.group for f in model.structure.factors]) == (True, ["SE(2)"])
    starts = np.arange(learnt, len(odometry) - 100, 10)
    steps, goals = odometry[starts[:, None] + np.arange(100)], poses[starts + 100, :2]
    # The logged heading points backwards.
    reckoned = walks(UNICYCLE.move, poses[starts] + [0, 0, np.pi], steps)[2][99::100]
    ours, theirs = (
        np.linalg.norm(ends[:, :2] - goals, axis=1).mean() for ends in (model.predict(poses[starts], steps), reckoned)
    )
    assert ours < 1.5 * theirs
    plan = np.array(model.plan(poses[500], poses[900]))
    assert (plan[:, 0] > 0).all()
    assert (np.abs(plan) <= np.abs(odometry).max(0)).all()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_one_lap_through_a_curved_sensor_leaves_open_whether_the_columns_commute(plaza, seed):
    poses, odometry = plaza
    features = on_a_circle(poses)
    features[:, :2] = (poses[:, :2] - poses[:, :2].mean(0)) / poses[:, :2].std(0).mean()
    model = fit_seen(Sensor(4, seed), features[:-1], odometry, features[1:], seed=seed)
    assert [factor.group for factor in model.structure.factors] == ["SE(2)"]
    assert not model.structure.explained
    assert "whether the columns commute" in model.structure.reasons[0]
    is_read = model.familiar(frames := Sensor(4, seed)(features))
    assert is_read.mean() > 0.99
    assert place_error(model.coordinates(frames[is_read]), poses[is_read, :2]) < 0.1
