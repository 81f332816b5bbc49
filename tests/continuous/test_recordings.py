"""Noisy sensors: the group from windows, the state from a filter, and what must be refused."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import savemat
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

import symfactor
from benchmarks import recordings as bench
from symfactor.core.words.advice import next_steps
from symfactor.report import render_report

real = pytest.mark.skipif("SYMFACTOR_RECORDINGS_DIR" not in os.environ, reason="needs the recordings")


def groups_of(model):
    return [factor.group for factor in model.structure.factors] if model.structure.explained else None


@real
@pytest.mark.parametrize(("half", "unit"), [(0, 1.0), (1, 180 / np.pi)])
def test_a_mouse_has_a_dial_that_is_tracked_in_the_other_half(half, unit):
    learnt, tried = (walk._replace(actions=walk.actions * unit) for walk in (bench.mouse(half), bench.mouse(1 - half)))
    model = symfactor.fit(bench.logged(learnt))
    assert groups_of(model) == ["SO(2)"]
    (period,) = model.structure.factors[0].periods
    assert period == pytest.approx(2 * np.pi * unit, rel=0.03)
    assert bench.heading_error(bench.tracked(model, tried)[:, 0], period, tried.truth[:, 0]) < 15


@real
def test_an_imu_is_calibrated_from_raw_counts():
    model = symfactor.fit(bench.logged(bench.imu(1), bench.imu(4)))
    assert groups_of(model) == ["SO(3)"]
    (factor,) = model.structure.factors
    assert factor.periods == pytest.approx([2 * np.pi / bench.GYROSCOPE_GAIN] * 3, rel=0.1)
    assert factor.biases == pytest.approx([3.70, 3.74, 3.76], abs=0.02)
    assert any("is not seen" in note for note in model.structure.notes)
    measures = bench.imu_measures(model, bench.imu(5))
    assert measures["ahead_ratio"] < 1.2
    assert measures["degrees"] < 2


@real
@pytest.mark.parametrize("walk", [lambda: bench.mouse(0, shift=bench.MINUTE), lambda: bench.imu(4, gyroscope_of=5)])
def test_actions_from_another_time_are_not_explained(walk):
    structure = symfactor.fit(bench.logged(walk())).structure
    assert (structure.explained, structure.factors) == (False, [])
    assert "do not follow the actions" in structure.reasons[0]


@real
@pytest.mark.slow
def test_a_first_guess_that_follows_nothing_does_not_end_the_search():
    assert groups_of(symfactor.fit(bench.logged(bench.imu(6)), seed=29)) == ["SO(3)"]


@pytest.fixture(scope="module")
def cells():
    walk = bench.cells("ds", 6000)
    return symfactor.fit(bench.logged(walk._replace(actions=walk.actions + np.array([0.05, 0]))))


def test_simulated_cells_give_a_dial_with_its_bias_and_a_slider(cells):
    assert groups_of(cells) == ["SO(2)", "R"]
    assert cells.structure.factors[0].biases == pytest.approx([0.05], abs=0.003)
    assert not cells.structure.uncontrolled
    walk = bench.cells("ds", 1000, walk_seed=1)
    measures = bench.joint_measures(cells, walk._replace(actions=walk.actions + np.array([0.05, 0])))
    assert measures["period_error"] < 0.03
    assert measures["degrees"] < 6
    assert measures["slider_error"] < 0.15


def test_a_noisy_model_is_saved_exported_and_shown(cells, tmp_path):
    cells.save(tmp_path / "run")
    model, walk = symfactor.load(tmp_path / "run"), bench.cells("ds", 50, walk_seed=2)
    np.testing.assert_array_equal(bench.tracked(model, walk), bench.tracked(cells, walk))
    exported = model.module()(torch.tensor(walk.observations, dtype=torch.float32)).detach()
    np.testing.assert_allclose(exported, model.encode(walk.observations), atol=1e-3)
    page = render_report(model)
    assert "The coordinates over time" in page
    assert "a bug in symfactor" not in page


def test_tracking_uses_only_the_past_and_gives_up_when_blind(cells):
    walk = bench.cells("ds", 300, walk_seed=3)
    whole = bench.tracked(cells, walk)
    np.testing.assert_allclose(
        bench.tracked(cells, bench.Walk(walk.observations[:51], walk.actions[:50], None)), whole[:51]
    )
    walk.observations[100:] = 500
    blind = bench.tracked(cells, walk)
    assert np.isfinite(blind[100:110]).all()
    assert np.isnan(blind[-1]).all()


def test_a_route_between_tracked_states_allows_for_the_bias(cells):
    steps = np.array(cells.route([1.0, 0.0], [2.0, 1.0]))
    assert (steps - [0.05, 0]).sum(0) == pytest.approx([1, 1], abs=0.03)


def test_one_faint_frame_gives_no_sure_plan():
    walk = bench.cells("d", 6000)
    model = symfactor.fit(
        bench.logged(walk._replace(observations=np.random.default_rng(0).binomial(walk.observations, 0.2)))
    )
    assert (groups_of(model), model.structure.hidden_state) == (["SO(2)"], True)
    with pytest.raises(symfactor.UnreachableGoalError, match=r"model\.track"):
        model.plan(*model.record.sample.frames[:2])


@pytest.fixture
def windows_alone(monkeypatch):
    """Spares a fit the slow search on single steps, after the windows have refused."""
    monkeypatch.setattr("symfactor.kinds.continuous.choice.is_over", bool)


def with_friction(walk):
    return walk._replace(actions=walk.actions + 0.2 * np.sign(walk.actions))


@pytest.mark.parametrize(
    ("walk", "cause"),
    [
        (lambda: bench.cells("s", 6000, has_walls=True), "stops short"),
        (lambda: with_friction(bench.cells("d", 6000)), "not in proportion"),
    ],
)
def test_noise_does_not_hide_walls_or_friction(walk, cause, windows_alone):
    structure = symfactor.fit(bench.logged(walk())).structure
    assert not structure.explained
    assert any(cause in reason for reason in structure.reasons)


def noisy_dial(moved, seed=0):
    """Two smooth columns, of which `moved` makes the turns."""
    rng = np.random.default_rng(seed)
    actions = lfilter([0.044], [1, -0.9], rng.normal(size=(4000, 2)), axis=0)
    angles = np.append(0, moved(*actions.T).cumsum())
    frames = np.column_stack([np.cos(angles), np.sin(angles), np.cos(2 * angles), np.sin(2 * angles)])
    return bench.logged(bench.Walk(frames + 0.2 * rng.normal(size=frames.shape), actions, None))


def test_an_idle_column_beside_a_dial_is_no_pose():
    model = symfactor.fit(noisy_dial(lambda turn, _: turn))
    assert (groups_of(model), model.structure.identity_actions) == (["SO(2)"], [1])


@pytest.mark.parametrize(
    "moved",
    [
        lambda turn, _: np.where(turn > 0, turn, 0.7 * turn),
        lambda turn, _: np.sign(turn) * (np.abs(turn) - 0.03).clip(0),
        lambda turn, other: turn * (1 + 3 * other),
    ],
    ids=["slower backwards", "dead band", "product"],
)
def test_a_noisy_dial_that_is_not_in_proportion_is_not_explained(moved, windows_alone):
    assert not symfactor.fit(noisy_dial(moved)).structure.explained


def tethered(moved, spreads, noise, seen=np.array):
    """A walk that is drawn back to 0. `moved` gives a state (3,) after a step, whose columns move its last numbers."""
    rng, states, actions = np.random.default_rng(0), [np.zeros(3)], []
    for push in lfilter([0.7], [1, -0.7], rng.normal(0, spreads, (6000, len(spreads))), axis=0):
        actions.append(push - 0.03 * states[-1][-len(spreads) :])
        states.append(moved(states[-1], actions[-1]))
    frames = seen(np.array(states))
    frames = rng.normal(frames, noise * frames.std(0))
    return bench.logged(bench.Walk(frames, np.array(actions), None))


def turned(state, step):
    return (Rotation.from_rotvec(state) * Rotation.from_rotvec(step)).as_rotvec()


def driven(state, step):
    heading = state[2] + step[1] / 2
    return state + np.array([step[0] * np.sin(heading), step[0] * np.cos(heading), step[1]])


def with_compass(states):
    return np.column_stack([states[:, :2], np.sin(states[:, 2]), np.cos(states[:, 2])])


@pytest.mark.parametrize(
    ("walk", "groups"),
    [
        ((np.add, [0.015] * 3, 0.1), ["R"] * 3),
        ((turned, [0.015] * 3, 0.1), None),
        ((driven, [0.1, 0.025], 0.1), None),
        ((driven, [0.1, 0.025], 0.4, with_compass), None),
    ],
    ids=["sliders", "a body that hardly turns", "a robot in a corridor", "the same, with a compass"],
)
def test_a_small_region_under_noise_is_not_given_a_group_that_only_resembles_it(walk, groups, windows_alone):
    assert groups_of(symfactor.fit(tethered(*walk))) == groups


def test_a_heading_that_follows_the_actions_is_not_said_to_come_from_another_run(windows_alone):
    def from_the_robot(states):
        north = np.exp(-1j * states[:, 2])
        return np.column_stack([north, north * (states[:, 1] + 1j * states[:, 0])]).view(float)

    reasons = symfactor.fit(tethered(driven, [0.1, 0.12], 0.1, from_the_robot)).structure.reasons
    assert not any("do not follow the actions" in reason for reason in reasons)


def board(steps, directions=1):
    """Times, raw readings of some fixed directions, and raw rates with an offset. A fifth of the samples are late."""
    rng, speed = np.random.default_rng(0), np.zeros(3)
    vectors, rows = np.array([[0, 0, 1.0], [0.6, 0, -0.8]])[:directions], []
    for time, interval in zip(
        np.cumsum(gaps := rng.choice([0.01, 0.02], steps, p=[0.8, 0.2])) - gaps, gaps, strict=True
    ):
        speed = 0.97 * speed + 0.3 * rng.standard_normal(3)
        rows.append([time, *(500 + 100 * vectors.ravel() + 3 * rng.standard_normal(vectors.size)), *(370 + 60 * speed)])
        vectors = Rotation.from_rotvec(-speed * interval).apply(vectors)
    return np.array(rows)


def test_a_table_of_rates_and_times_is_read_as_it_came(tmp_path):
    pd.DataFrame(board(3000, 2), columns=["time", "ax", "ay", "az", "mx", "my", "mz", "gx", "gy", "gz"]).to_csv(
        tmp_path / "imu.csv", index=False
    )
    model = symfactor.fit(symfactor.read(tmp_path / "imu.csv", actions="gx,gy,gz"))
    assert groups_of(model) == ["SO(3)"]
    assert model.structure.factors[0].periods == pytest.approx([2 * np.pi * 60] * 3, rel=0.03)
    assert model.structure.latent_dim == 6
    assert not any("is not seen" in note for note in model.structure.notes)


def test_columns_of_an_array_and_its_times_can_be_named(tmp_path):
    rows = board(40)
    savemat(tmp_path / "imu.mat", {"vals": rows[:, 1:].T, "clock": rows[:, 0]})
    log = symfactor.read(tmp_path / "imu.mat", observations="vals[0:3]", actions="vals[3:6]", time="clock")
    np.testing.assert_allclose(log.observations[:], rows[:-1, 1:4])
    np.testing.assert_allclose(log.actions, rows[:-1, 4:] * np.diff(rows[:, :1], axis=0))
    with pytest.raises(symfactor.InputError, match="columns that are not there"):
        symfactor.read(tmp_path / "imu.mat", observations="vals[0:3]", actions="vals[3:7]")


@pytest.mark.parametrize("name", ["Pendulum-v1", "MountainCar-v0", "MountainCarContinuous-v0", "CartPole-v1"])
def test_forces_are_named_as_momentum(name):
    model = symfactor.fit(symfactor.collect(name, 2000))
    structure = model.structure
    assert (structure.verdict, structure.explained, structure.identity_actions) == ("not-a-group", False, [])
    assert "has momentum" in structure.reasons[0]
    assert "More rows will not help" in structure.reasons[0]
    assert "the measured change" in next_steps(structure)[0]
    assert model.record.evidence.contradictions[0].rows


def test_a_thing_that_coasts_by_itself_is_no_momentum():
    rng, moves = np.random.default_rng(0), np.random.default_rng(1).choice([-1, 1], 2000)
    angles, coasting = np.append(0, moves.cumsum()) * 2 * np.pi / 5, rng.standard_normal(2001).cumsum().cumsum()
    frames = np.column_stack([np.cos(angles), np.sin(angles), coasting]).round(6)
    with warnings.catch_warnings(action="error"):
        assert groups_of(symfactor.fit(symfactor.Transitions(frames[:-1], moves, frames[1:]))) == ["C5"]
