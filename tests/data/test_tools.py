"""Logs as RL tools and robots write them."""

import json
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from data import tools
from data.logs import assert_refused, assert_same, run
from data.tools import WRITERS, Walk, flat, npz, padded

import symfactor
from symfactor.data.notes import Caution

WALK = Walk()
each_writer = pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)


def cautions(data):
    return [note for note in data.notes if isinstance(note, Caution)]


@each_writer
@pytest.mark.parametrize("small_bytes", [10**8, 8000])
def test_each_layout_gives_the_walk(tmp_path, monkeypatch, write, small_bytes):
    path = write(WALK, tmp_path / "log")
    monkeypatch.setattr("symfactor.data.limits.SMALL_BYTES", small_bytes if write not in LEROBOT else 10**8)
    data = symfactor.read(path)
    assert_same(data, WALK.transitions())
    unused = {"diffusion_policy": "img", "zarr_3": "img", "robomimic": "states"} | dict.fromkeys(LEROBOT_NAMES, "top")
    assert [unused[write.__name__] in note for note in cautions(data)] == [True] * (write.__name__ in unused)


LEROBOT = (tools.lerobot, tools.lerobot_3)
LEROBOT_NAMES = [write.__name__ for write in LEROBOT]


def test_environments_that_take_turns_in_a_flat_log(tmp_path):
    order = tools.lanes(np.arange(WALK.last.size).reshape(WALK.last.shape)).ravel()
    assert_same(symfactor.read(tools.flattened_environments(WALK, tmp_path / "log")), WALK.transitions(order))


@each_writer
def test_a_file_that_was_cut_short_gets_one_error(tmp_path, capsys, write):
    path = write(WALK, tmp_path / "log")
    files = [file for file in path.rglob("*") if file.is_file()] or [path]
    needed = [file for file in files if not {"videos", "img"} & set(file.parts)]
    victim = max(needed, key=lambda file: file.stat().st_size)
    victim.write_bytes(victim.read_bytes()[: victim.stat().st_size // 2 + 7])
    status, output, error = run(capsys, "inspect", path)
    assert (status, output, error.count("\n"), str(path) in error) == (2, "", 1, True)


@pytest.mark.parametrize(
    ("write", "file"),
    [
        (tools.lerobot, "meta/episodes.jsonl"),
        (tools.lerobot_3, "meta/episodes/chunk-000/file-000.parquet"),
        (tools.diffusion_policy, "data/state/2.0"),
        (tools.subfolders, "episode_4/actions.npy"),
    ],
)
def test_a_missing_file_is_noticed(tmp_path, write, file):
    (write(WALK, tmp_path / "log") / file).unlink()
    assert_refused(tmp_path / "log", " again")


@pytest.mark.parametrize(("write", "name"), [(tools.robomimic, "data/demo_7/obs/object"), (tools.d3rlpy, "actions_11")])
def test_a_half_written_episode_is_named(tmp_path, write, name):
    symfactor.read(path := write(WALK, tmp_path / "log"))
    with h5py.File(path, "a") as file:
        del file[name]
    assert_refused(path, "lacks")


def test_episode_ends_must_reach_the_last_row(tmp_path):
    zarr.open_array(tools.diffusion_policy(WALK, tmp_path / "log") / "meta/episode_ends")[-1] = 480
    assert_refused(tmp_path / "log", "episode_ends", "cut short")


def test_zarr_is_never_unpickled(tmp_path):
    file = tools.diffusion_policy(WALK, tmp_path / "log") / "data/state/.zarray"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"filters": [{"id": "pickle"}]}))
    assert_refused(tmp_path / "log", "unpickled")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    store, dataset = tools.zarr_3(WALK, tmp_path / "store"), tools.lerobot(Walk(2), tmp_path / "dataset")
    monkeypatch.setitem(sys.modules, "zarr", None)
    monkeypatch.setitem(sys.modules, "av", None)
    assert_refused(store, "pip install '.[robot]'")
    assert_refused(dataset, "pip install '.[robot]'", observations="top")
    assert len(symfactor.read(dataset)) == 80


def test_a_wildcard_joins_demos_end_to_end(tmp_path):
    path = tools.robomimic(WALK, tmp_path / "log")
    assert_same(symfactor.read(path, observations="data/*/obs/*", actions="data/*/actions"), WALK.transitions())
    assert symfactor.read(path, observations="object").next_observations.tolist() == flat(WALK.after)[:, 4:].tolist()
    one = {role: f"data/demo_1/{name}" for role, name in [("observations", "obs"), ("actions", "actions")]}
    assert_same(symfactor.read(path, next_observations="data/demo_1/next_obs", **one), WALK.transitions(slice(40, 80)))


@pytest.mark.parametrize("write", LEROBOT)
def test_videos_are_chosen_scaled_and_in_step(tmp_path, write):
    path = write(WALK, tmp_path / "log", cameras=("top", "wrist"))
    data = symfactor.read(path, observations="top")
    assert np.abs(data.next_observations[:].astype(int) - flat(WALK.pictures[:, 1:])).mean((1, 2, 3)).max() < 3
    both = symfactor.read(path, observations="observation.images.*", image_size=10)
    assert both.observation_shape == (8, 20, 3)
    assert (both.observations[:][:, ::2, :10:2, 0].reshape(-1, 20).argmax(1) == flat(WALK.cells[:, :-1]) @ (1, 5)).all()
    video = sorted(path.rglob("*top*/**/*.mp4"))[1]
    tools._film(video, WALK.pictures[0, :30])
    assert_refused(path, video.name, "cut short", observations="top")
    video.write_bytes(video.read_bytes()[:500])
    assert_refused(path, video.name, "damaged", observations="top")


def test_a_dataset_names_no_file_outside_itself(tmp_path):
    file = tools.lerobot(WALK, tmp_path / "log", cameras=()) / "meta/info.json"
    file.write_text(file.read_text().replace('"data/', '"../log/data/'))
    assert_refused(tmp_path / "log", "outside")


@pytest.mark.parametrize("lag", [1.0, 0.3])
def test_absolute_targets_become_displacements(tmp_path, lag):
    random, walk = np.random.default_rng(0), Walk()
    targets = np.cumsum(random.normal(size=walk.seen.shape), 1).astype(np.float32)
    for step in range(40):
        walk.seen[:, step + 1] = walk.seen[:, step] + lag * (targets[:, step] - walk.seen[:, step])
    path = tools.lerobot(walk, tmp_path / "log", actions=targets)
    moves = flat((targets - walk.seen)[:, :-1])
    for options in ({}, {"observations": "top"}, {"targets": "observation.state"}):
        data = symfactor.read(path, **options)
        np.testing.assert_allclose(data.actions, moves, atol=1e-5)
        assert any("targets" in note for note in data.notes)
    np.testing.assert_array_equal(symfactor.read(path, targets="none").actions, flat(targets[:, :-1]))
    assert_refused(path, "--targets", targets="timestamp")


@pytest.mark.parametrize("world", ["free", "wrapped", "wide steps", "steered home", "damped", "boxed", "with speed"])
def test_displacements_are_not_taken_for_targets(tmp_path, world):
    random, states, moves = np.random.default_rng(0), [np.zeros(2)], []
    for _ in range(2000):
        pull = -0.5 * states[-1] * (world == "steered home")
        moves.append(pull + random.uniform(-1, 1, 2) * (np.pi if world == "wide steps" else 0.3))
        state = states[-1] * (0.99 if world == "damped" else 1) + moves[-1]
        state = state.clip(-0.2, 0.2) if world == "boxed" else state
        states.append((state + np.pi) % (2 * np.pi) - np.pi if world in ("wrapped", "wide steps") else state)
    states = np.c_[states, [(0, 0), *moves]] if world == "with speed" else states
    data = symfactor.read(npz(tmp_path / "log", obs=states[:-1], actions=moves, next_obs=states[1:]))
    np.testing.assert_array_equal(data.actions, moves)


def test_rows_of_controls_are_labels_and_say_what_follows(tmp_path):
    controls = np.random.default_rng(0).integers(3, size=(600, 2))
    cells = np.cumsum([(0, 0), *controls - 1], 0) % (5, 4)
    path = npz(tmp_path / "log", obs=cells[:-1], actions=controls, next_obs=cells[1:])
    data = symfactor.read(path)
    assert (len(data.labels), data.labels[5]) == (9, "1,2")
    assert "one setting of several controls" in data.notes[-1]
    assert symfactor.read(path, action_kind="continuous").continuous


def test_a_factor_grid_with_an_axis_a_factor(tmp_path, monkeypatch):
    factors = np.moveaxis(np.indices((3, 4, 2)), 0, -1)
    images = np.random.default_rng(0).integers(0, 256, (3, 4, 2, 8, 8, 3), np.uint8)
    expected = symfactor.Transitions.from_factor_grid(images.reshape(24, 8, 8, 3), factors.reshape(24, 3))
    monkeypatch.setattr("symfactor.data.limits.SMALL_BYTES", 2000)
    monkeypatch.setattr("symfactor.data.limits.MAX_OBSERVATION_VALUES", 200)
    assert_same(symfactor.read(npz(tmp_path / "log", images=images, labels=factors / 7)), vars(expected))


def test_an_array_that_might_be_observed_is_named_by_fit_and_kept_in_the_run(tmp_path, capsys):
    seen, rest = flat(WALK.cells), {"actions": flat(padded(WALK.actions)), "done": flat(padded(WALK.last, front=True))}
    path = npz(tmp_path / "log", obs=seen[:, 0], height=seen[:, 1], rewards=seen[:, 0], **rest)
    error = run(capsys, "fit", path, "--out", tmp_path / "run")[2]
    assert "Warning: Left out, in favour of obs: height." in error
    assert any("height" in note for note in symfactor.load(tmp_path / "run").structure.notes)
    assert not cautions(symfactor.read(path, ignore="height"))


@pytest.mark.parametrize(
    ("write", "options"),
    [(tools.dreamer_folder, {}), (tools.replay_buffer, {}), (tools.lerobot_3, {"observations": "top"})],
)
def test_the_torus_is_found(tmp_path, write, options):
    structure = symfactor.fit(symfactor.read(write(Walk(30), tmp_path / "log"), **options)).structure
    assert (structure.verdict, [factor.group for factor in structure.factors]) == ("verified", ["C5", "C4"])


@pytest.mark.parametrize("write", [tools.rllib, tools.d3rlpy, tools.dreamer_folder, tools.lerobot, tools.table_folder])
def test_inspect_reads_only_the_start_of_a_large_source(tmp_path, capsys, monkeypatch, write):
    monkeypatch.setattr("symfactor.data.limits.PREVIEW_EPISODES", 6)
    monkeypatch.setattr("symfactor.data.limits.PREVIEW_BYTES", 8000)
    monkeypatch.setattr("symfactor.data.limits.SAMPLE_ROWS", 200)
    path = write(WALK, tmp_path / "log")
    start, whole = (json.loads(run(capsys, "inspect", path, "--json", *more)[1]) for more in ([], ["--all"]))
    assert (start["transitions"], whole["transitions"], whole["transitions_read"]) == (480, 480, 480)
    assert start["transitions_read"] <= 240
    assert "About 480 transitions" in run(capsys, "inspect", path)[1]


def test_the_only_arrays_beside_the_actions_are_the_observations(tmp_path):
    log = WALK.transitions()
    path = npz(
        tmp_path / "log", vector=log["observations"], action=log["actions"], next_vector=log["next_observations"]
    )
    assert_same(symfactor.read(path), log)


@pytest.mark.parametrize("shapes", [((3, 8, 8), 3), ((2, 2), 2), ((18,), 17)])
def test_axes_that_agree_by_chance_are_no_environments(tmp_path, shapes):
    random = np.random.default_rng(0)
    seen, moves = random.normal(size=(201, *shapes[0])), random.normal(size=(200, shapes[1]))
    for actions in (moves, np.round(moves).astype(int)):
        log = {"observations": seen[:-1], "actions": actions, "next_observations": seen[1:]}
        assert_same(symfactor.read(npz(tmp_path / "log", **log)), log)


def test_environments_without_flags_show_in_the_steps(tmp_path):
    log = {"obs": WALK.before, "actions": WALK.actions, "next_obs": WALK.after}
    path = npz(tmp_path / "log", **{name: tools.lanes(values) for name, values in log.items()})
    assert_same(symfactor.read(path), WALK.transitions())
    assert symfactor.read(path, env_axis="none").observation_shape == (3, 6)


@pytest.mark.parametrize("mark", ["zeros", "action -1", "lengths", "mask"])
def test_episodes_padded_to_one_length(tmp_path, mark):
    lengths = np.random.default_rng(0).integers(5, 41, 12)
    filled = WALK.step < lengths[:, None]
    seen = WALK.seen * padded(filled, True, front=True)[..., None] if mark == "zeros" else WALK.seen
    arrays = {"obs": seen, "actions": np.where(filled, WALK.actions, -(mark == "action -1"))}
    arrays |= {name: values for name, values in {"lengths": lengths, "mask": filled}.items() if name == mark}
    assert_same(symfactor.read(npz(tmp_path / "log", **arrays)), WALK.transitions(flat(filled)))


def test_an_episode_a_row_or_a_numbered_array(tmp_path):
    arrays = {"observations": WALK.seen, "actions": WALK.actions.astype(float), "rewards": WALK.last}
    pq.write_table(pa.table({name: values.tolist() for name, values in arrays.items()}), tmp_path / "log.parquet")
    numbered = {f"{name}_{number}": rows for name, values in arrays.items() for number, rows in enumerate(values)}
    for path in (tmp_path / "log.parquet", npz(tmp_path / "log", **numbered)):
        assert_same(symfactor.read(path), WALK.transitions())


def test_zarr_leaves_out_chunks_of_zeros(tmp_path):
    forces = np.zeros((492, 3))
    forces[5:9] = 1
    store = zarr.open_group(tools.diffusion_policy(WALK, tmp_path / "log"))
    store.create_array("data/forces", data=forces, chunks=(100, 3))
    assert symfactor.read(tmp_path / "log").observation_shape == (9,)
