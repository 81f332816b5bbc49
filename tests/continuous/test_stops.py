"""Joints with end stops: a group with exceptions, and the near misses that are none."""

import numpy as np
import pytest
from continuous.mechanisms import fit_seen, walks

import symfactor
from symfactor.worlds import make
from symfactor.worlds.joints import TURN
from symfactor.worlds.synthetic import Sensor

LOW, HIGH = np.array([-1.0, -90.0, -np.inf]), np.array([1.0, 90.0, np.inf])
SENSOR = Sensor(5)


def see(states):
    """A slider in metres, a hinge in degrees and a dial in radians."""
    angles = states[:, 1:] * [TURN / 360, 1]
    return SENSOR(np.hstack([states[:, :1], np.cos(angles), np.sin(angles)]))


@pytest.fixture(scope="module")
def arm():
    rng = np.random.default_rng(0)
    starts, actions = rng.uniform([-1, -90, 0], [1, 90, TURN], (200, 3)), rng.uniform(-1, 1, (200, 10, 3))
    log = walks(lambda state, step: (state + step).clip(LOW, HIGH), starts, actions * [0.5, 45, 1])
    return log, fit_seen(see, *log)


def test_the_stops_are_explained_located_and_counted(arm):
    (before, actions, after), model = arm
    structure, is_cut = model.structure, ~np.isclose(before + actions, after)
    assert (structure.verdict, structure.explained) == ("not-a-group", True)
    assert [factor.group for factor in structure.factors] == ["R", "R", "SO(2)"]
    assert [f.limits for f in structure.factors] == [pytest.approx(ends, rel=0.02) for ends in ([0, 2], [0, 180], [])]
    assert structure.exceptions.blocked == pytest.approx(is_cut.any(1).sum(), rel=0.05)
    for joint, found in enumerate(model.record.evidence.contradictions):
        assert is_cut[found.rows, joint].all()
    assert "several joints met a stop at once" in structure.reasons[-1]
    assert all(check.passed and check.value >= 0 for check in model.record.evidence.checks)


def test_a_coordinate_counts_from_the_lower_stop(arm):
    (states, _, _), model = arm
    errors = np.abs(model.coordinates(see(states)) - (states - LOW))[:, :2]
    assert (errors.mean(0) < [0.02, 1.8]).all()


def test_predictions_and_plans_respect_the_stops_also_after_saving(arm, tmp_path):
    arm[1].save(tmp_path / "run")
    model, start, corner = symfactor.load(tmp_path / "run"), np.array([[0.0, 0, 1]]), np.array([[1.0, -90, 1]])
    pushed = model.predict(see(start), [[[5, -500, 0], [-1, 90, 0]]])
    np.testing.assert_allclose(pushed, see(start), atol=0.1)
    step = np.sum(model.plan(see(start)[0], see(corner)[0]), 0)
    assert (np.abs(step - [1, -90, 0]) < [0.05, 4, 0.05]).all()
    assert model.allowed(see(np.vstack([start, corner]))).tolist() == [[True, True, True], [False, False, True]]


def lagging(states, steps):
    return np.hstack([(states[:, :1] + 0.8 * steps + 0.2 * states[:, 1:]).clip(-1, 1), steps])


NEAR_MISSES = {
    "bounces back": lambda states, steps: 2 * (states + steps).clip(-1, 1) - (states + steps),
    "gives way": lambda states, steps: 0.7 * (states + steps).clip(-1, 1) + 0.3 * (states + steps),
    "refuses the whole move": lambda states, steps: np.where(np.abs(states + steps) > 1, states, states + steps),
    "lags": lagging,
    "sinks": lambda states, steps: (states + steps - 0.03).clip(-1, 1),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in ("gives way", "lags"))) for name in NEAR_MISSES]
)
def test_a_joint_that_does_more_than_stop_is_not_explained(name):
    rng = np.random.default_rng(0)
    log = walks(NEAR_MISSES[name], rng.uniform(-1, 1, (20, 2)), rng.uniform(-0.5, 0.5, (20, 30, 1)))
    assert not fit_seen(lambda states: Sensor(1)(states[:, :1]), *log).structure.explained


@pytest.mark.slow
def test_a_stop_that_moves_with_another_joint_is_not_explained():
    def move(states, steps):
        position, angle = (states + steps).T
        return np.column_stack([position.clip(-1.5, 1.3 + 0.2 * np.cos(angle)), angle])

    rng = np.random.default_rng(0)
    log = walks(move, rng.uniform([-1, 0], [1, TURN], (80, 2)), rng.uniform(-0.5, 0.5, (80, 50, 2)))
    model = fit_seen(lambda states: np.hstack([states[:, :1], np.cos(states[:, 1:]), np.sin(states[:, 1:])]), *log)
    assert (model.structure.verdict, model.structure.explained) == ("not-a-group", False)


@pytest.mark.slow
def test_the_world_with_stops_is_explained():
    world = make("stops-and-dial")
    structure = symfactor.fit(world.transitions()).structure
    assert structure.explained
    assert world.truth.differences(structure) == []
