"""Folders of mixed files, lost chunks, and the containers and headers of other tools."""

import gzip
import json

import av
import numpy as np
import pandas as pd
import pytest
import zarr
from data import tools
from data.logs import assert_refused, assert_same
from data.tools import Walk, flat, hdf5, npz, padded
from scipy.io import savemat

import symfactor
from symfactor.data.forms import ObservationForms

WALK = Walk()
LOG = WALK.transitions()
CELLS = LOG | {"observations": flat(WALK.cells[:, :-1]), "next_observations": flat(WALK.cells[:, 1:])}


def write_episode(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {"obs": WALK.seen[number], "actions": WALK.actions[number]}
    frame = pd.DataFrame(WALK.seen[number].astype(float)).add_prefix("x").assign(action=[*WALK.actions[number], None])
    if not path.suffix:
        path.mkdir(exist_ok=True)
        for name, values in arrays.items():
            np.save(path / f"{name}.npy", values)
    elif path.suffix in (".csv", ".tsv", ".txt"):
        frame.to_csv(path, index=False, sep="," if path.suffix == ".csv" else "\t")
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        npz(path, **arrays) if path.suffix == ".npz" else hdf5(path, arrays)


@pytest.mark.parametrize(
    "names",
    [
        ("ep_{}.hdf5", "ep_{}.h5"),
        ("ep_{}.npz", "more/ep_{}.h5"),
        ("a/ep_{}.npz", "b/c/run_{}.npz"),
        ("ep_{}", "more/ep_{}"),
        ("ep_{}.csv", "more/ep_{}.tsv"),
        ("ep_{}.txt", "ep_{}.parquet"),
    ],
    ids=" ".join,
)
def test_every_episode_of_a_folder_is_read_and_other_files_are_named(tmp_path, names):
    for number in range(12):
        write_episode(tmp_path / names[number > 8].format(number), number)
    np.save(tmp_path / "mean.npy", np.zeros(6))
    (tmp_path / "README.txt").write_text("Twelve episodes of a random action policy.\n")
    (tmp_path / "returns.csv").write_text("episode,return\n0,1\n")
    (tmp_path / "config.json").write_text('{"action_repeat": 1}')
    assert_same(data := symfactor.read(tmp_path), LOG)
    assert any("README.txt, config.json, mean.npy, returns.csv" in note for note in data.notes)


def test_an_episode_at_the_top_beside_others_below(tmp_path):
    for number, name in enumerate(["log", "log/z_1", "log/z_2"]):
        write_episode(tmp_path / name, number)
    assert_same(symfactor.read(tmp_path / "log"), WALK.transitions(slice(120)))


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("name", "settings", "lost"),
    [
        ("state", {"chunks": (50, 2)}, (2, 0)),
        ("state", {"chunks": (50, 1)}, (9, 1)),
        ("state", {"chunks": (25, 2), "shards": (100, 2)}, (0, 0)),
        ("action", {"chunks": (50,)}, (3,)),
        ("img", {"chunks": (1, 16, 20, 3)}, (7, 0, 0, 0)),
    ],
)
def test_a_lost_chunk_is_refused(tmp_path, version, name, settings, lost):
    store = zarr.open_group(tmp_path, mode="w", zarr_format=3 if "shards" in settings else version)
    arrays = {"action": padded(WALK.actions), name: WALK.pictures[:, :, ::4, ::4] if name == "img" else WALK.cells}
    arrays |= {"action": padded(WALK.actions), "state": WALK.cells} if name == "action" else {}
    count = 82 if name == "img" else 492
    for key, values in arrays.items():
        store.create_array(f"data/{key}", data=flat(values)[:count], **(settings if key == name else {}))
    store.create_array("meta/episode_ends", data=np.arange(41, count + 1, 41))
    assert len(symfactor.read(tmp_path)) == count // 41 * 40
    (tmp_path / "data" / name / store[f"data/{name}"].metadata.encode_chunk_key(lost)).unlink()
    assert_refused(tmp_path, "chunk", name)


def test_a_chunk_that_lies_within_a_rest_at_zero_was_left_out(tmp_path):
    store, forces = zarr.open_group(tools.diffusion_policy(WALK, tmp_path / "log")), np.ones((492, 3))
    forces[97:204] = 0
    store.create_array("data/forces", data=forces, chunks=(100, 3))
    assert symfactor.read(tmp_path / "log").observation_shape == (9,)


def write_container(path):
    rows = pd.DataFrame({name: values.tolist() for name, values in CELLS.items()})
    if path.suffix == ".mat":
        savemat(path, {"log": {name: values.T for name, values in CELLS.items()}} if "struct" in path.name else CELLS)
    elif ".json" in path.name:
        rows.to_json(path, orient="records", lines=path.suffix != ".json")
    else:
        rows.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("name", ["log.jsonl", "log.json", "log.jsonl.gz", "log.csv.gz", "log.mat", "struct.mat"])
def test_everyday_containers(tmp_path, name):
    assert_same(symfactor.read(path := write_container(tmp_path / name)), CELLS)
    for content in (path.read_bytes()[: path.stat().st_size // 2 + 7], b"\xff\x00 no such format" * 20):
        path.write_bytes(content)
        assert_refused(path)


def test_a_gzipped_table_has_the_limit_of_its_text(tmp_path, monkeypatch):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(b"x,action\n" + b"1,a\n" * 10_000))
    monkeypatch.setattr("symfactor.data.limits.MAX_TEXT_BYTES", 1000)
    assert_refused(tmp_path / "log.csv.gz", "limit")


@pytest.mark.parametrize("header", ["s_x,s_y,a,r,sp_x,sp_y", "s0,s1,action,r,sp0,sp1", "S[0],S[1],A,R,S'[0],S'[1]"])
def test_the_textbooks_letters(tmp_path, header):
    rows = np.c_[CELLS["observations"], CELLS["actions"], CELLS["actions"] % 2, CELLS["next_observations"]]
    np.savetxt(tmp_path / "log.csv", rows, "%d", ",", header=header, comments="")
    assert_same(symfactor.read(tmp_path / "log.csv"), CELLS)
    np.savetxt(tmp_path / "log.csv", rows[:, [0, 2, 3, 4]], "%d", ",", header="s,a,r,sp", comments="")
    assert symfactor.read(tmp_path / "log.csv").next_observations[:].ravel().tolist() == rows[:, 4].tolist()


def test_imitations_trajectories(tmp_path):
    lengths = np.random.default_rng(0).integers(5, 41, 12)
    filled = WALK.step < lengths[:, None]
    arrays = {
        "obs": WALK.seen[padded(filled, True, front=True)],
        "acts": WALK.actions[filled],
        "rews": WALK.step[filled],
    }
    path = npz(
        tmp_path / "log", **arrays, indices=lengths.cumsum()[:-1], terminal=lengths < 40, infos=[{}] * filled.sum()
    )
    assert_same(symfactor.read(path), WALK.transitions(flat(filled)))


def test_dreamers_own_memory_is_left_out(tmp_path):
    with np.load(tools.dreamer(WALK, tmp_path / "log")) as stored:
        arrays = dict(stored)
    memory = np.random.default_rng(0).normal(size=(492, 8))
    arrays |= {"vector": arrays.pop("image"), "dyn/deter": memory, "dyn/stoch": memory.reshape(-1, 2, 4)}
    assert_same(symfactor.read(npz(tmp_path / "log", **arrays, stepid=np.zeros((492, 20), np.uint8))), LOG)


@pytest.mark.parametrize("spell", ["".join, ";".join, " ".join, lambda row: str(list(row))])
@pytest.mark.parametrize("tokens", ["ABCDEF", "012345", "000011112222333344445555"])
def test_a_state_in_one_string_has_a_column_a_place(tmp_path, spell, tokens):
    random, states = np.random.default_rng(0), [np.array(list(tokens))]
    turns, actions = [random.permutation(len(tokens)) for _ in range(2)], random.integers(2, size=100)
    for action in actions:
        states.append(states[-1][turns[action]])
    texts = [spell(state.tolist()) for state in states]
    pd.DataFrame({"state": texts[:-1], "action": actions, "next_state": texts[1:]}).to_csv(tmp_path / "log.csv")
    for path in (tmp_path / "log.csv", npz(tmp_path / "log", obs=texts[:-1], actions=actions, next_obs=texts[1:])):
        seen = symfactor.read(path).next_observations[:]
        assert (np.unique(seen, return_inverse=True)[1] == np.unique(states[1:], return_inverse=True)[1]).all()


def test_a_model_takes_the_strings_of_its_log(tmp_path):
    actions = np.random.default_rng(0).choice([-1, 1], 100)
    texts = ["ABCDEABCDE"[turn : turn + 5] for turn in np.append(0, actions.cumsum() % 5)]
    pd.DataFrame({"state": texts, "action": [*actions, None]}).to_csv(tmp_path / "log.csv")
    symfactor.fit(symfactor.read(tmp_path / "log.csv"), time_limit=20).save(tmp_path / "run")
    assert symfactor.load(tmp_path / "run").plan("ABCDE", {"state": "CDEAB"}) == [1, 1]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("log.mcap", "MCAP"),
        ("log.bag", "ROS bag"),
        ("log_0.db3", "ROS bag"),
        ("log.pt", "PyTorch"),
        ("log-train.tfrecord-00000-of-00001", "RLDS"),
    ],
)
def test_other_formats_are_named(tmp_path, name, words):
    (tmp_path / name).write_bytes(b"PK and so on")
    (tmp_path / "dataset_info.json").write_text('{"steps": {"action": "float32"}}')
    for path in (tmp_path / name, tmp_path):
        assert_refused(path, words, "Other formats")


def test_torchrls_compact_checkpoints_are_named(tmp_path):
    (tools.torchrl_buffer(WALK, tmp_path / "log") / "storage/_storage_shape").mkdir()
    assert_refused(tmp_path / "log", "FlatStorageCheckpointer", "to_h5")
    assert_refused(hdf5(tmp_path / "log.h5", {"is_full": False, "shift": 4, "traj_0/action": [0]}), "H5Storage")


def test_a_torchrl_buffer_of_whole_trajectories(tmp_path):
    described = {"": {"shape": [20, 40]}, "next": {}}
    (tmp_path / "storage/next").mkdir(parents=True)
    for name, values in tools._torchrl_arrays(WALK).items():
        group, _, key = name.rpartition("/")
        (values := np.concatenate([values, values[:8]])).tofile(tmp_path / f"storage/{name}.memmap")
        described[group][key] = {"shape": values.shape, "dtype": f"torch.{values.dtype}"}
    for group, entries in described.items():
        (tmp_path / "storage" / group / "meta.json").write_text(json.dumps(entries))
    (tmp_path / "storage/storage_metadata.json").write_text('{"len": 12}')
    assert_same(symfactor.read(tmp_path), LOG)


@pytest.mark.parametrize(
    ("write", "file", "lost"),
    [(tools.lerobot, "episode_000003.parquet", [3]), (tools.lerobot_3, "file-001.parquet", range(5, 10))],
)
def test_a_partial_lerobot_download(tmp_path, write, file, lost):
    (write(WALK, tmp_path / "log", cameras=()) / "data/chunk-000" / file).unlink()
    assert_same(data := symfactor.read(tmp_path / "log"), WALK.transitions(flat(~np.isin(WALK.episode, lost))))
    assert f"Only {12 - len(lost)} of" in data.notes[0]


def with_features(path, **changes):
    info = json.loads((path / "meta/info.json").read_text())
    for name, feature in info["features"].items():
        feature |= changes.get(name.rpartition(".")[2], {})
    (path / "meta/info.json").write_text(json.dumps(info))
    return path


def test_lerobots_names_of_joints(tmp_path):
    joints, moves = list("abcdef"), np.random.default_rng(0).normal(size=(12, 41, 2))
    path = tools.lerobot(WALK, tmp_path / "log", actions=moves, cameras=())
    data = symfactor.read(with_features(path, state={"names": {"motors": joints}}, action={"names": ["pan", "lift"]}))
    assert (data.column_names, data.action_names) == (joints, ["pan", "lift"])
    forms = ObservationForms((6,), data.column_names, data.source_fields)
    for given in ({"observation.state": np.arange(6)}, dict(zip(joints, range(6), strict=True))):
        assert forms.one(given, "observation").tolist() == [list(range(6))]


def test_a_depth_video_keeps_its_depths(tmp_path):
    path, codes = tools.lerobot(Walk(1), tmp_path / "log", cameras=("depth",)), np.arange(1000, 1041, dtype=np.uint16)
    with av.open(str(next(path.rglob("*.mp4"))), "w") as container:
        options = {"x265-params": "lossless=1:log-level=none", "preset": "ultrafast"}
        stream = container.add_stream("libx265", rate=10, options=options)
        stream.height, stream.width, stream.pix_fmt = 64, 80, "gray12le"
        for code in codes:
            frame = av.VideoFrame(80, 64, "gray12le")
            frame.planes[0].update(np.full(frame.planes[0].buffer_size // 2, code))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    info = {"video.pix_fmt": "gray12le", "video.depth_min": 0, "video.depth_max": 4.095, "video.use_log": False}
    with_features(path, depth={"shape": [64, 80, 1], "info": info})
    np.testing.assert_allclose(symfactor.read(path, observations="depth").observations[:][:, 9, 9, 0], codes[:-1], 1e-6)
