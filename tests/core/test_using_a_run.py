"""From the shell: `explore`, `fit` of several logs, `transform` and `plan`."""

import csv
import json

import duckdb
import gymnasium
import numpy as np
import pytest

import symfactor
from benchmarks.look_alikes import Room
from symfactor.data.merging import merged
from symfactor.data.write import write_npz

LABELS = {"=up": (0, 1), "007": (0, -1), "+x": (1, 0), "left": (-1, 0)}


def table(path, seed=0, columns=("x", "y"), rows=400):
    actions, place, lines = np.random.default_rng(seed).choice(list(LABELS), rows), np.zeros(2, int), []
    for action in [*actions, ""]:
        lines.append({"x": place[0], "y": place[1], "z": place[1], "action": action})
        place = (place + LABELS.get(action, (0, 0))).clip(0, 3)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*columns, "action"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(lines)
    return path


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("room")
    symfactor.fit(symfactor.read(table(folder / "log.csv"))).save(folder / "run")
    return folder / "run", folder / "log.csv"


def test_taxi_from_exploring_to_the_goal(command, tmp_path):
    assert command("explore", "Taxi-v4", "--steps", 20_000, "--out", tmp_path / "log.npz").status == 0
    status, out, _ = command("fit", tmp_path / "log.npz", "--out", tmp_path / "run")
    assert status == 0
    assert "passed" in out.splitlines()[0]
    assert "not-a-group" not in out
    env = gymnasium.make("Taxi-v4")
    start, _ = env.reset(seed=3)
    *_, destination = env.unwrapped.decode(start)
    goal = env.unwrapped.encode(*env.unwrapped.locs[destination], destination, destination)
    row = symfactor.load(tmp_path / "run").coordinates([goal])[0].tolist()
    assert command("plan", tmp_path / "run", "--from", start, "--to", json.dumps([*row[:2], None])).status == 0
    status, out, _ = command("plan", tmp_path / "run", "--from", start, "--to", goal, "--json")
    assert [env.step(action)[1] for action in json.loads(out)][-1] == 20
    elsewhere = env.unwrapped.encode(0, 0, 4, (destination + 1) % 4)
    status, out, err = command("plan", tmp_path / "run", "--from", start, "--to", elsewhere, "--json")
    assert (status, out) == (3, "")
    assert "The goal cannot be reached" in err or "unknown whether" in err


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
def test_transform_writes_a_row_a_transition(command, room, tmp_path, suffix):
    run, out = room[0], tmp_path / f"out.{suffix}"
    other = table(tmp_path / "other.csv", 1, ("y", "x"))
    assert command("transform", run, other, "--out", out).status == 0
    model, log = symfactor.load(run), symfactor.read(other)
    if suffix == "npz":
        found, actions = np.load(out)["coordinates"], np.load(out)["actions"].tolist()
    else:
        columns = duckdb.sql(f"from '{out}'").fetchnumpy()
        found, actions = np.column_stack([columns[name] for name in model.coordinate_names]), columns["action"].tolist()
    np.testing.assert_array_equal(found, model.coordinates(log.observations[:][:, ::-1]))
    assert set(actions) == ({"'=up", "007", "'+x", "left"} if suffix == "csv" else set(LABELS))
    assert command("transform", run, other, "--out", out, "--latents").status == 2
    assert command("transform", run, other, "--out", out, "--latents", "--overwrite").status == 0


def test_transform_follows_walks_across_its_chunks(command, tmp_path, monkeypatch):
    symfactor.fit(symfactor.collect(Room(), 3000)).save(tmp_path / "run")
    log = symfactor.collect(Room(), 200, seed=1)
    write_npz(log, tmp_path / "walk.npz")
    monkeypatch.setattr("symfactor.data.frames.CHUNK_VALUES", 1000)
    assert command("transform", tmp_path / "run", tmp_path / "walk.npz", "--out", tmp_path / "out.npz").status == 0
    frames, written = np.vstack([log.observations[:1], log.next_observations[:]]), np.load(tmp_path / "out.npz")
    tracked = symfactor.load(tmp_path / "run").track(frames, log.actions)
    np.testing.assert_array_equal(written["coordinates"], tracked[:-1])
    np.testing.assert_array_equal(written["next_coordinates"], tracked[1:])
    rows = ("--from-row", 150, "--to-row", 199, "--source", tmp_path / "walk.npz")
    plan = json.loads(command("plan", tmp_path / "run", *rows, "--json").out)
    assert len(plan) == np.abs(tracked[150] - tracked[199]).sum()


@pytest.mark.parametrize(
    ("ends", "length"),
    [(("[0, 0]", "[3, 1]"), 4), (('{"y": 2, "X": 0}', '{"x": 1, "y": 2}'), 1), (("[0, 0]", "[0, 0]"), 0)],
)
def test_plan_takes_observations(command, room, ends, length):
    status, out, _ = command("plan", room[0], "--from", ends[0], "--to", ends[1], "--json")
    assert (status, len(json.loads(out))) == (0, length)


def test_plan_takes_some_columns_as_the_goal(command, room):
    for goal in ('{"x": 3}', "[3, null]"):
        assert command("plan", room[0], "--from", "[0, 2]", "--to", goal).out.split() == ["+x"] * 3


def test_rates_and_their_columns_are_matched(command, tmp_path):
    rng = np.random.default_rng(0)
    rates, places = rng.normal(size=(400, 2)), np.zeros((400, 2))
    for name, gaps in (("even", np.full(400, 0.1)), ("uneven", rng.uniform(0.02, 0.2, 400))):
        places[1:] = (rates * gaps[:, None]).cumsum(0)[:-1]
        rows = np.column_stack([gaps.cumsum() - gaps, places, rates])
        np.savetxt(tmp_path / f"{name}.csv", rows, header="time x y action_u action_v", comments="")
    status, _, err = command("fit", tmp_path / "even.csv", tmp_path / "uneven.csv", "--out", tmp_path / "run")
    assert status == 2
    assert "--time" in err
    np.savetxt(tmp_path / "swapped.csv", rows[:, [0, 1, 2, 4, 3]], header="time x y action_v action_u", comments="")
    logs = [symfactor.read(tmp_path / f"{name}.csv", one_episode=True, time="time") for name in ("uneven", "swapped")]
    both = merged(logs)
    np.testing.assert_allclose(both.actions, both.next_observations[:] - both.observations[:], atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--to", "[0, 0]"), "Give either --from"),
        (("--from-row", 0, "--to", "[0, 0]"), "with --source"),
        (("--from", "[0, 0", "--to", "[0, 0]"), "is no JSON"),
        (("--from", "[0, 0, 0]", "--to", "[0, 0]"), "Or give coordinates"),
    ],
)
def test_plan_names_what_is_wrong(command, room, arguments, cause):
    status, _, err = command("plan", room[0], *arguments)
    assert status == 2
    assert cause in err


def test_several_logs_are_matched_by_their_columns(command, tmp_path):
    logs = table(tmp_path / "a.csv", rows=200), table(tmp_path / "b.csv", 1, ("y", "x"), 200)
    assert command("fit", *logs, "--out", tmp_path / "run").status == 0
    assert symfactor.load(tmp_path / "run").record.transitions == 400
    assert symfactor.fit(list(map(symfactor.read, logs))).structure == symfactor.load(tmp_path / "run").structure


def test_logs_that_do_not_match_get_one_error(command, room, tmp_path):
    odd = table(tmp_path / "odd.csv", columns=("x", "z"))
    status, _, err = command("fit", room[1], odd, "--out", tmp_path / "run")
    assert status == 2
    assert "do not match" in err
    assert not (tmp_path / "run").exists()
    status, _, err = command("transform", room[0], odd, "--out", tmp_path / "out.csv")
    assert status == 2
    assert "lacks the columns" in err
    assert not (tmp_path / "out.csv").exists()
    frames = np.zeros((20, 2))
    with pytest.raises(symfactor.InputError, match="log 1 has actions that are rows"):
        symfactor.fit([symfactor.read(room[1]), symfactor.Transitions(frames, frames + 0.5, frames)])


def test_the_version(command):
    assert command("--version").out == f"symfactor {symfactor.__version__}\n"
