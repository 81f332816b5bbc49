"""Logs that invite a wrong reading. Each gives the true transitions, or is refused with its cause."""

import numpy as np
import pandas as pd
import pytest
from data import tools
from data.logs import assert_refused, assert_same
from data.tools import STEPS, Walk, flat, hdf5, npz, padded

import symfactor

NAMES = np.array(["right", "left", "up", "down"])
LONG, SHORT = Walk(1, 1200), Walk()
CELLS, ACTIONS = LONG.cells[0], LONG.actions[0]
TRUE = {"observations": CELLS[:-1], "actions": NAMES[ACTIONS], "next_observations": CELLS[1:]}


def table(**columns):
    return pd.DataFrame({"x": CELLS[:, 0], "y": CELLS[:, 1], "action": [*NAMES[ACTIONS], None]} | columns)


def read_table(folder, frame, **options):
    frame.to_csv(folder / "log.csv", index=False)
    return symfactor.read(folder / "log.csv", **options)


@pytest.mark.parametrize("name", ["index", "time", "id", "step", "t", "frame_id", "seed", "timestamp", "info_dial"])
def test_a_column_that_the_actions_change_is_observed_whatever_its_name(tmp_path, name):
    assert_same(read_table(tmp_path, table().rename(columns={"y": name})), TRUE)
    pairs = table(**{f"next_{name}": np.roll(CELLS[:, 1], -1), "next_x": np.roll(CELLS[:, 0], -1)})
    assert_same(read_table(tmp_path, pairs.rename(columns={"y": name})[:-1]), TRUE)
    arrays = {"x": CELLS[:, 0], name: CELLS[:, 1], "action": NAMES[ACTIONS], "mean": np.zeros(2)}
    assert_same(symfactor.read(npz(tmp_path / "log", **arrays)), TRUE)


def test_a_dial_that_is_named_like_an_episode(tmp_path):
    assert_same(read_table(tmp_path, table().rename(columns={"y": "rollout"})), TRUE)


def test_bookkeeping_that_goes_with_the_actions_is_not_observed(tmp_path):
    moved = np.append(False, (CELLS[1:] == 0).any(1))
    columns = {
        "time": np.append(0, np.cumsum(0.1 + 0.2 * ACTIONS)).round(),
        "id": np.random.default_rng(0).integers(9, size=1201),
        "key": [*np.array(list("dawx"))[ACTIONS], "d"],
        "event": np.where(moved, "edge", "inside"),
        "reward": moved * 1.0,
    }
    assert_same(read_table(tmp_path, table(**columns)), TRUE)


def test_words_beside_numbers_are_observed(tmp_path):
    data = read_table(tmp_path, table(y=np.array(["blue", "green", "grey", "red"])[CELLS[:, 1]]))
    np.testing.assert_array_equal(data.observations[:], np.c_[CELLS[:-1, 0], np.eye(4)[CELLS[:-1, 1]]])


def test_a_state_without_its_next_value_is_refused(tmp_path):
    table(next_x=np.roll(CELLS[:, 0], -1))[:-1].to_csv(tmp_path / "log.csv", index=False)
    assert_refused(tmp_path / "log.csv", "next_y", "--ignore")


def smooth(random, shape, inertia):
    values = random.normal(size=shape)
    for step in range(1, shape[1]):
        values[:, step] += inertia * values[:, step - 1]
    return values


@pytest.mark.parametrize("inertia", [0, 0.9])
@pytest.mark.parametrize("is_after", [False, True])
def test_a_tools_layout_does_not_settle_which_row_an_action_leads_to(tmp_path, inertia, is_after):
    moves = smooth(np.random.default_rng(0), (12, 60, 2), inertia)
    states = moves.cumsum(1) - (0 if is_after else moves)
    arrays = {
        f"data/demo_{n}/{name}": rows[n] for name, rows in [("actions", moves), ("obs/ee", states)] for n in range(12)
    }
    data = symfactor.read(hdf5(tmp_path / "demos.hdf5", arrays))
    assert len(data) == 12 * 59
    np.testing.assert_allclose(data.next_observations[:] - data.observations[:], data.actions, atol=1e-9)


@pytest.mark.parametrize("gain", [1.0, 0.5])
def test_targets_beside_the_state_that_they_led_to(tmp_path, gain):
    walk = Walk()
    targets = smooth(np.random.default_rng(0), walk.seen.shape, 1).astype(np.float32)
    for step in range(40):
        walk.seen[:, step + 1] = walk.seen[:, step] + gain * (targets[:, step + 1] - walk.seen[:, step])
    data = symfactor.read(tools.lerobot(walk, tmp_path / "log", actions=targets, cameras=()))
    np.testing.assert_allclose(data.next_observations[:] - data.observations[:], gain * data.actions, atol=1e-4)


@pytest.mark.parametrize("lag", [1, 3, 7, -2])
@pytest.mark.parametrize("has_next", [False, True])
def test_an_observation_that_lags_is_realigned(tmp_path, lag, has_next):
    actions = np.roll(SHORT.actions, -lag, axis=1)
    arrays = {"obs": SHORT.before, "actions": actions, "episode": SHORT.episode}
    arrays |= {"next_obs": SHORT.after} if has_next else {}
    path = npz(tmp_path / "log", **{name: flat(values) for name, values in arrays.items()})
    true = {tuple(row) for row in np.c_[flat(SHORT.before), flat(SHORT.actions), flat(SHORT.after)].tolist()}
    for data in (symfactor.read(path), symfactor.read(path, lag=lag)):
        found = np.c_[data.observations[:], data.actions, data.next_observations[:]].tolist()
        assert {tuple(row) for row in found} <= true and len(data) >= 12 * (38 - abs(lag))
    assert len(symfactor.read(path, lag=0)) == 12 * (39 + has_next)


def test_two_readings_that_are_close_are_refused(tmp_path):
    moves = np.random.default_rng(0).normal(size=(2000, 2))
    states = np.cumsum(0.55 * moves + 0.45 * np.roll(moves, 1, 0), 0)
    path = npz(tmp_path / "log", obs=states, actions=moves, episode=np.zeros(2000))
    assert_refused(path, "--action-leads")
    assert len(symfactor.read(path, action_leads="to")) == 1999


def test_forces_are_no_lag(tmp_path):
    forces, speeds = np.random.default_rng(0).normal(size=(2001, 2)), np.zeros((2001, 2))
    for step in range(2000):
        speeds[step + 1] = 0.9 * speeds[step] + forces[step]
    places = speeds.cumsum(0)
    log = {"observations": places[:-1], "actions": forces[:-1], "next_observations": places[1:]}
    assert_same(symfactor.read(npz(tmp_path / "log", **log)), log)


@pytest.mark.parametrize("fields", [["y"], ["x", "y"]], ids="".join)
def test_a_field_that_was_changed_in_place_is_named(tmp_path, fields):
    arrays = {"actions": ACTIONS}
    for name, values in zip("xy", CELLS.T, strict=True):
        arrays |= {f"obs/{name}": values[1:] if name in fields else values[:-1], f"next_obs/{name}": values[1:]}
    assert_refused(hdf5(tmp_path / "log.h5", arrays), "obs/y", "in place")


@pytest.mark.parametrize("clock", ["time", "step", "timestamp"])
def test_a_row_written_twice_is_one_row(tmp_path, clock):
    times = pd.date_range("2024-01-01", periods=1201, freq="s") if clock == "timestamp" else np.arange(1201)
    copies = 1 + (np.random.default_rng(0).random(1201) < 0.1)
    assert_same(read_table(tmp_path, table(**{clock: times}).loc[np.repeat(np.arange(1201), copies)]), TRUE)


def test_a_clock_of_any_name_shows_the_rows_that_were_written_twice(tmp_path):
    rows, copies = table(uptime=np.arange(1201) / 10), 1 + (np.random.default_rng(0).random(1201) < 0.1)
    data = read_table(tmp_path, rows.loc[np.repeat(np.arange(1201), copies)])
    np.testing.assert_array_equal(data.next_observations[:, :2], TRUE["next_observations"])


def test_a_second_push_against_a_wall_within_one_second_is_kept(tmp_path):
    places = [0]
    for action in ACTIONS % 2:
        places.append(np.clip(places[-1] + STEPS[action, 0], 0, 3))
    frame = pd.DataFrame({"time": np.arange(1201) // 5, "x": places, "action": [*NAMES[ACTIONS % 2], None]})
    assert len(read_table(tmp_path, frame)) == 1200


@pytest.mark.parametrize("layout", ["episodes", "flags", "next"])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_first_observation_of_zeros_is_dropped(tmp_path, layout, noise):
    walk = Walk(noise=noise)
    seen = walk.seen * (np.arange(41) > 0)[:, None]
    arrays = {
        "episodes": {"obs": seen, "actions": walk.actions},
        "flags": {
            "obs": flat(seen),
            "actions": flat(padded(walk.actions)),
            "done": flat(padded(walk.last, front=True)),
        },
        "next": {"obs": flat(seen[:, :-1]), "actions": flat(walk.actions), "next_obs": flat(seen[:, 1:])},
    }
    assert_same(symfactor.read(npz(tmp_path / "log", **arrays[layout])), walk.transitions(flat(walk.step > 0)))


def test_a_true_start_at_zero_is_kept(tmp_path):
    moves = np.random.default_rng(0).normal(size=(12, 40, 2))
    for steps in (moves, np.abs(moves[..., :1]).round() + 1):
        assert len(symfactor.read(npz(tmp_path / "log", obs=padded(steps, front=True).cumsum(1), actions=steps))) == 480


@pytest.mark.parametrize("has_next", [False, True])
def test_windows_that_are_padded_in_front(tmp_path, has_next):
    mask = SHORT.step >= np.random.default_rng(0).integers(0, 30, (12, 1))
    arrays = {"obs": SHORT.before * mask[..., None], "actions": SHORT.actions * mask, "mask": mask}
    arrays |= {"next_obs": SHORT.after * mask[..., None]} if has_next else {}
    data = symfactor.read(npz(tmp_path / "log", **arrays))
    assert_same(data, SHORT.transitions(flat(mask & (has_next | ~SHORT.last))))


def test_the_unused_rows_of_an_aloha_file(tmp_path):
    moves = np.random.default_rng(0).normal(size=(3, 60, 4))
    for number, filled in enumerate((60, 57, 25)):
        is_filled = np.arange(60)[:, None] < filled
        arrays = {"action": moves[number], "observations/qpos": 1 + moves[number].cumsum(0) - moves[number]}
        hdf5(tmp_path / f"episode_{number}.hdf5", {name: values * is_filled for name, values in arrays.items()})
    data = symfactor.read(tmp_path)
    assert len(data) == 59 + 56 + 24
    np.testing.assert_allclose(data.next_observations[:] - data.observations[:], data.actions, atol=1e-9)


def test_a_rare_spelling_is_the_same_action_unless_it_acts_differently(tmp_path):
    frame = table()
    frame.loc[np.flatnonzero(ACTIONS == 2)[5], "action"] = "UP"
    assert_same(read_table(tmp_path, frame), TRUE)
    frame.loc[np.flatnonzero(ACTIONS == 1)[5], "action"] = "Right"
    assert read_table(tmp_path, frame).labels == ["Right", "down", "left", "right", "up"]
    assert read_table(tmp_path, table(action=[*np.array(list("rRuU"))[ACTIONS], None])).labels == list("RUru")


@pytest.mark.parametrize("kind", ["few values", "radians", "degrees"])
@pytest.mark.parametrize("gain", [1.0, 0.4])
def test_targets_that_take_few_values_or_wrap(tmp_path, kind, gain):
    random, period = np.random.default_rng(0), {"radians": 2 * np.pi, "degrees": 360, "few values": 1e9}[kind]

    def wrapped(angles):
        return angles - period * np.round(angles / period)

    targets = random.choice(np.linspace(-1, 1, 9), (600, 2))
    if kind != "few values":
        targets = wrapped(np.cumsum(random.normal(size=(600, 2)), 0) * period / 12)
    states = [np.zeros(2)]
    for target in targets:
        states.append(wrapped(states[-1] + gain * wrapped(target - states[-1])))
    path = npz(tmp_path / "log", obs=states[:-1], actions=targets, next_obs=states[1:])
    for options in ({}, {"targets": "obs"}):
        np.testing.assert_allclose(symfactor.read(path, **options).actions, wrapped(targets - states[:-1]), atol=1e-6)


@pytest.mark.parametrize("clock", ["seconds", "dates"])
@pytest.mark.parametrize("are_velocities", [False, True])
def test_velocities_are_multiplied_by_irregular_intervals(tmp_path, clock, are_velocities):
    random = np.random.default_rng(0)
    actions, times = random.normal(size=(500, 2)), np.cumsum(random.uniform(0.02, 0.2, 500)).round(4)
    moves = actions[:-1] * (np.diff(times)[:, None] if are_velocities else 1)
    x, y = np.cumsum([(1, 1), *moves], 0).T
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(times, "s").round("us") if clock == "dates" else times
    frame = pd.DataFrame({"time": stamps, "x": x, "y": y, "action_0": actions[:, 0], "action_1": actions[:, 1]})
    np.testing.assert_allclose(read_table(tmp_path, frame).actions, moves, atol=1e-6)
