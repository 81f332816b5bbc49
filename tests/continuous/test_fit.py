"""Whole fits on continuous actions: the model, its verdict and its plans."""

from dataclasses import replace

import numpy as np
import pytest
from continuous.mechanisms import DriftingDial, HalfSeenDial, with_sensor_noise, world_of
from scipy.spatial.transform import Rotation
from torch import nn

import symfactor
from symfactor.worlds import make
from symfactor.worlds.continuous import ContinuousWorld, Driver
from symfactor.worlds.joints import TURN, Dial, RigidBody, Slider


def unexplained(model, world):
    new = replace(world, seed=99, count=300).transitions()
    after = np.asarray(new.next_observations, float)
    return np.square(model.predict(new.observations, new.actions) - after).mean(0).sum() / after.var(0).sum()


@pytest.fixture(scope="module")
def body():
    world = world_of([RigidBody(), Dial()], count=2500)
    return world, symfactor.fit(world.transitions())


@pytest.fixture
def no_free_blocks(monkeypatch):
    """Spares a fit the slowest retries, where they cannot help."""
    monkeypatch.setattr("symfactor.kinds.continuous.choice.FREE_SIZES", ())


def test_a_body_and_a_dial_are_verified_in_the_units_of_the_log(body):
    world, model = body
    assert model.structure.verdict == "verified"
    assert world.truth.differences(model.structure) == []
    for factor in model.structure.factors:
        assert factor.periods == pytest.approx([world.turns[column] for column in factor.actions], rel=0.01)
    assert unexplained(model, world) < 0.01


def test_each_column_moves_only_its_block_by_an_exact_rotation(body):
    world, model = body
    for factor in model.structure.factors:
        others = [dim for dim in range(model.structure.latent_dim) if dim not in factor.dims]
        matrix = model.matrix(np.isin(range(4), factor.actions) * np.array(world.turns) / 7)
        np.testing.assert_array_equal(matrix[others], np.eye(8)[others])
        np.testing.assert_allclose(matrix @ matrix.T, np.eye(8), atol=1e-12)


def test_a_plan_reaches_its_goal_in_the_world_itself(body):
    world, model = body
    rng = np.random.default_rng(5)
    start, goal = ([joint.draw(1, rng) for joint in world.joints] for _ in range(2))
    plan = np.array(model.plan(world.see(start)[0], world.see(goal)[0]))
    turns = (plan * TURN / world.turns)[:, np.argsort(world.wiring)]
    for joint, state, motions, wanted in zip(world.joints, start, (turns[:, :3], turns[:, 3:]), goal, strict=True):
        for motion in motions:
            state = joint.move(state, motion[None])
        np.testing.assert_allclose(joint.features(state), joint.features(wanted), atol=0.1)
    assert model.plan(world.see(start)[0], world.see(start)[0]) == []


def test_coordinates_are_a_rotation_vector_and_an_angle_in_the_units_of_the_log(body):
    world, model = body
    data, columns = world.transitions(), [column for factor in model.structure.factors for column in factor.actions]
    before, after = (model.coordinates(ends[:200]) for ends in (data.observations, data.next_observations))
    assert before.shape == (200, 4) == (200, len(model.coordinate_names))
    radians = TURN / np.array(world.turns)[columns]
    before, after, steps = before * radians, after * radians, data.actions[:200, columns] * radians
    is_dial = np.array(world.wiring)[columns] == 3
    assert np.abs(np.exp(1j * (after - before - steps)[:, is_dial]) - 1).mean() < 0.03
    # The columns may be a left-handed set of axes, in which the vectors compose the other way round.
    turns = ([Rotation.from_rotvec(hand * one[:, ~is_dial]) for one in (before, after, steps)] for hand in (1, -1))
    assert min((end.inv() * step * start).magnitude().mean() for start, end, step in turns) < 0.06


@pytest.mark.slow
def test_a_body_and_a_dial_through_a_sensor_that_shows_their_harmonics_best():
    rng = np.random.default_rng(0)
    first, biases = 1.5 * rng.standard_normal((11, 64)) / np.sqrt(11), 0.3 * rng.standard_normal(64)
    second = rng.standard_normal((64, 32)) / 8

    def see(states):
        return np.tanh(np.hstack([states[0], Dial().features(states[1])]) @ first + biases) @ second

    driver = Driver(one_at_a_time=True)
    world = ContinuousWorld("test", [RigidBody(), Dial()], see, range(4), [TURN] * 4, driver, 20_000)
    model = symfactor.fit(world.transitions())
    assert model.structure.verdict == "verified"
    assert world.truth.differences(model.structure) == []
    assert unexplained(model, world) < 0.01


def test_a_saved_model_predicts_the_same(body, tmp_path):
    world, model = body
    model.save(tmp_path / "run")
    loaded, data = symfactor.load(tmp_path / "run"), world.transitions()
    assert loaded.structure == model.structure
    some = data.observations[:20], data.actions[:20]
    np.testing.assert_array_equal(loaded.predict(*some), model.predict(*some))


@pytest.mark.slow
def test_pictures_of_the_arm():
    world = make("arm-stand-in", count=3000)
    model = symfactor.fit(world.transitions())
    assert model.structure.verdict == "verified"
    assert world.truth.differences(model.structure) == []
    assert unexplained(model, world) < 0.02


def test_noise_in_the_actions_and_the_sensor_is_no_contradiction():
    world = with_sensor_noise(world_of([Slider(), Dial()], Driver(noise=0.1), wiring=[1, None, 0]), 0.03)
    structure = symfactor.fit(world.transitions()).structure
    assert structure.verdict == "verified"
    assert world.truth.differences(structure) == []
    assert any("action noise" in note for note in structure.notes)


@pytest.mark.slow
def test_a_joint_that_no_column_drives_is_static_and_out_of_reach(no_free_blocks):
    world = world_of([Dial(), Slider()], wiring=[0])
    model = symfactor.fit(world.transitions())
    assert (model.structure.verdict, model.structure.static_dims) == ("verified", [2])
    here, there = world.see([np.zeros((2, 1)), np.array([[-2.0], [2.0]])])
    with pytest.raises(symfactor.UnreachableGoalError):
        model.plan(here, there)


def test_one_wrong_row_is_named():
    data = world_of([Dial()], wiring=[0], count=600).transitions()
    actions = data.actions.copy()
    actions[123] -= np.sign(actions[123])
    model = symfactor.fit(symfactor.Transitions(data.observations, actions, data.next_observations))
    assert model.structure.verdict == "not-a-group"
    assert model.record.evidence.contradictions[0].rows == [123]


@pytest.mark.parametrize("joints", [[DriftingDial(gravity=0.05)], [Dial(), DriftingDial(drift=0.03)]])
def test_a_world_that_moves_by_itself_is_not_a_group(joints):
    structure = symfactor.fit(world_of(joints, wiring=[0], count=800).transitions()).structure
    assert structure.verdict == "not-a-group"
    assert "by itself" in structure.reasons[0]


def test_a_constant_bias_in_an_action_is_learnt():
    world = world_of([DriftingDial(drift=0.03)], wiring=[0], count=800)
    model = symfactor.fit(log := world.transitions())
    (dial,) = model.structure.factors
    assert model.structure.verdict == "verified"
    assert dial.biases[0] / dial.periods[0] == pytest.approx(-0.03 / TURN, rel=0.15)
    start, goal = log.observations[:2]
    np.testing.assert_allclose(model.predict([start], [model.plan(start, goal)])[0], goal, atol=0.05)


def test_a_dial_that_lags_behind_its_actions_is_not_a_group():
    actions = np.random.default_rng(0).uniform(-1, 1, (800, 1))
    angles = np.cumsum([0, *(0.85 * actions[:, 0] + 0.15 * np.roll(actions[:, 0], 1))])
    frames = Dial().features(angles[:, None])
    structure = symfactor.fit(symfactor.Transitions(frames[:-1], actions, frames[1:])).structure
    assert structure.verdict == "not-a-group"
    assert not structure.explained
    assert "the action before" in structure.reasons[0]


def test_hidden_state_is_not_verified(no_free_blocks):
    assert symfactor.fit(world_of([HalfSeenDial()], count=600).transitions()).structure.verdict != "verified"


def test_columns_that_always_move_together_are_inconclusive():
    data = world_of([Dial()], count=600).transitions()
    doubled = symfactor.Transitions(data.observations, np.tile(data.actions, 2), data.next_observations)
    structure = symfactor.fit(doubled).structure
    assert structure.verdict == "inconclusive"
    assert "never vary on their own" in structure.reasons[0]


def test_given_groups_that_split_a_factor_are_not_verified():
    data = world_of([Dial()], count=600, wiring=[0, 0]).transitions()
    assert symfactor.fit(data, groups=[[0], [1]]).structure.verdict == "inconclusive"


def test_a_short_log_is_inconclusive_and_a_shorter_one_refused():
    assert symfactor.fit(world_of([Dial()], count=30).transitions()).structure.verdict == "inconclusive"
    with pytest.raises(symfactor.InputError, match="at least 16"):
        symfactor.fit(world_of([Dial()], count=5).transitions())


def test_own_networks_take_the_place_of_the_principal_components():
    world = world_of([Dial()], count=600)
    model = symfactor.fit(world.transitions(), encoder=nn.Linear(32, 8), decoder=nn.Linear(8, 32))
    assert model.structure.verdict == "verified"
    assert unexplained(model, world) < 0.02
