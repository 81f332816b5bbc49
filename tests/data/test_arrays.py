"""The .npz, HDF5 and folder readers, and the layouts that they share."""

import io
import zipfile

import h5py
import numpy as np
import pytest
from data.logs import assert_refused, assert_same, episodes, pictures, saved, steps, triples, vectors

import symfactor
from symfactor.data.read import read_factors
from symfactor.data.write import write_npz


def as_hdf5(path, arrays, **settings):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            text = values.dtype.kind == "U"
            file.create_dataset(name, data=values.astype(h5py.string_dtype()) if text else values, **settings)
    return path


def as_folder(path, arrays):
    path.mkdir()
    for name, values in arrays.items():
        np.save(path / f"{name}.npy", values)
    return path


WRITERS = {
    "npz": lambda folder, arrays: saved(folder, **arrays),
    "hdf5": lambda folder, arrays: as_hdf5(folder / "log.h5", arrays),
    "gzip hdf5": lambda folder, arrays: as_hdf5(folder / "no suffix", arrays, compression="gzip"),
    "folder": lambda folder, arrays: as_folder(folder / "log", arrays),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("layout", [triples, steps])
@pytest.mark.parametrize("render", [vectors, pictures])
def test_one_world_in_each_format(tmp_path, write, layout, render):
    assert_same(symfactor.read(write(tmp_path, layout(render))), triples(render))


@pytest.mark.parametrize("names", [("obs", "acts", "next_obs"), ("Observations", "ACTION", "nextObservations")])
def test_usual_names(tmp_path, names):
    assert_same(symfactor.read(saved(tmp_path, **dict(zip(names, triples().values(), strict=True)))), triples())


def test_options_name_the_keys(tmp_path):
    path = as_hdf5(tmp_path / "log.h5", dict(zip(("run/s", "run/u", "run/s2"), triples().values(), strict=True)))
    assert_refused(path, "run/s2", "--observations")
    assert_refused(path, "'typo'", observations="typo")
    assert_same(symfactor.read(path, observations="run/s", actions="/run/u", next_observations=["run/s2"]), triples())
    with pytest.raises(symfactor.InputError, match="no reader option 'key'"):
        symfactor.read(path, key="x")


@pytest.mark.parametrize(
    "marks",
    [
        {"terminals": [0, 0, 1, 0, 0, 1]},
        {"terminals": np.zeros((6, 1), bool), "timeouts": np.float32([[0], [0], [1], [0], [0], [0]])},
        {"episode_starts": [1, 0, 0, 1, 0, 0]},
        {"episode_ids": list("bbbaaa")},
    ],
)
def test_two_episodes_of_three_observations_give_four_transitions(tmp_path, marks):
    data = symfactor.read(saved(tmp_path, observations=np.arange(6), actions=np.arange(6), **marks))
    assert (data.observations.ravel().tolist(), data.labels) == ([0, 1, 3, 4], [0, 1, 3, 4])
    assert data.next_observations.ravel().tolist() == [1, 2, 4, 5]
    assert "last action" in data.notes[0]


def test_episodes_with_their_final_observations(tmp_path):
    frames = np.concatenate([vectors(states) for states, _ in episodes()])
    ends = np.arange(48) % 12 == 11
    assert_same(symfactor.read(saved(tmp_path, obs=frames, acts=triples()["actions"], dones=ends)), triples())
    assert_refused(saved(tmp_path, obs=frames[1:], acts=triples()["actions"], dones=ends), "51 observations for 48")
    assert len(symfactor.read(saved(tmp_path, obs=np.arange(4), acts=[0, 0, 1]))) == 3


def test_rows_without_any_marks_are_one_episode_only_when_the_user_says_so(tmp_path):
    path = saved(tmp_path, observations=np.arange(4), actions=[0, 0, 1, 1])
    assert_refused(path, "next_observations", "--one-episode")
    assert len(symfactor.read(path, one_episode=True)) == 3


def test_nan_is_named_by_its_row_in_the_file(tmp_path):
    arrays = steps() | {"actions": np.linspace(0, 1, 104).reshape(52, 2)}
    arrays["actions"][12] = np.nan  # an episode's last action is not used
    assert symfactor.read(saved(tmp_path, **arrays)).continuous
    arrays["actions"][30, 1] = np.inf
    assert_refused(saved(tmp_path, **arrays), "actions", "row 30")
    arrays["observations"][40, 0] = np.nan
    assert_refused(saved(tmp_path, **arrays), "observations has NaN in row 40")


def test_a_group_of_fields(tmp_path):
    arrays = steps()
    x, y = arrays.pop("observations").T
    fields = {"observations/x": x, "observations/y": y, "observations/mission": np.full(len(x), "go")}
    data = symfactor.read(as_hdf5(tmp_path / "log.h5", arrays | fields))
    assert_same(data, triples())
    assert "mission" in data.notes[0]


def test_factor_grids(tmp_path):
    factors = np.indices((3, 4)).reshape(2, -1).T
    expected = symfactor.Transitions.from_factor_grid(pictures(factors), factors)
    shapes = as_hdf5(tmp_path / "shapes.h5", {"images": pictures(factors), "labels": factors / 10})
    assert len(expected) == 48
    assert_same(symfactor.read(shapes), vars(expected))
    assert_same(symfactor.read(saved(tmp_path, images=pictures(factors)), grid="3,4"), vars(expected))
    assert_refused(tmp_path / "log.npz", "product is 12", grid="3,5")
    np.testing.assert_array_equal(read_factors(shapes)[1], factors / 10)
    assert read_factors(saved(tmp_path, **triples())) is None


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    trap = np.array([Trap(tmp_path / "unpickled")] * 48)
    assert_refused(saved(tmp_path, **triples() | {"actions": trap}), "actions", "objects")
    assert symfactor.read(saved(tmp_path, **triples(), infos=trap)).fields["left_out"] == ["infos"]
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("kind", ["npz", "hdf5"])
def test_a_cut_file_is_refused(tmp_path, kind):
    path = WRITERS[kind](tmp_path, triples())
    content = path.read_bytes()
    for length in (0, 3, 100, len(content) // 2, len(content) - 30):
        path.write_bytes(content[:length])
        assert_refused(path)


def test_a_changed_byte_in_an_archive_is_noticed(tmp_path):
    path = saved(tmp_path, **triples())
    content = bytearray(path.read_bytes())
    content[400] ^= 1
    path.write_bytes(content)
    assert_refused(path, "damaged")


def test_paths_that_hold_no_transitions(tmp_path):
    assert_refused(tmp_path / "absent.npz", "no such file")
    assert_refused(tmp_path, "folder")
    np.save(tmp_path / "one.npy", np.zeros(3))
    assert_refused(tmp_path / "one.npy", "single array")
    assert_refused(saved(tmp_path, obs=np.zeros((0, 2)), acts=[], terminals=[]), "no rows")
    assert_refused(saved(tmp_path, obs=1.0, acts=1), "--one-episode")


@pytest.mark.parametrize("shape", [(10**12, 64), (10**6, 100), (-1, 2)])
def test_a_header_that_lies(tmp_path, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    path = saved(tmp_path, actions=[0], next_observations=[0])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("observations.npy", header.getvalue() + bytes(64))
    assert_refused(path, "header declares")


def test_an_archive_that_unpacks_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("symfactor.data.limits.SMALL_BYTES", 1000)
    monkeypatch.setattr("symfactor.data.limits.MAX_UNPACKED_BYTES", 10**6)
    np.savez_compressed(tmp_path / "log.npz", obs=np.zeros((1000, 1000)), acts=np.zeros(999))
    assert_refused(tmp_path / "log.npz", "Unpacked", "limit")


@pytest.mark.parametrize("way", ["link", "soft link", "virtual", "raw", "loop", "unwritten", "huge", "deep"])
def test_hdf5_that_is_not_what_it_seems(tmp_path, way):
    other = as_hdf5(tmp_path / "other.h5", triples())
    path = as_hdf5(tmp_path / "log.h5", {name: triples()[name] for name in ("actions", "next_observations")})
    with h5py.File(path, "a") as file:
        if way == "link":
            file["observations"] = h5py.ExternalLink(str(other), "observations")
        elif way == "soft link":
            file["outside"] = h5py.ExternalLink(str(other), "/")
            file["observations"] = h5py.SoftLink("/outside/observations")
        elif way == "virtual":
            layout = h5py.VirtualLayout((48, 2), float)
            layout[:] = h5py.VirtualSource(other, "observations", (48, 2))
            file.create_virtual_dataset("observations", layout)
        elif way == "raw":
            file.create_dataset("observations", (48, 2), "u1", external=[(other, 0, 96)])
        elif way == "loop":
            file["observations"] = h5py.SoftLink("/observations")
        elif way == "deep":
            file["/".join("a" * 40)] = 1
        else:
            file.create_dataset("observations", (10**7 if way == "unwritten" else 10**12, 100), "f4", chunks=True)
    words = {"loop": "nested", "deep": "nested", "unwritten": "was written", "huge": "limit"}
    assert_refused(path, words.get(way, "another file"))


@pytest.mark.parametrize(
    ("actions", "kind"), [(list("ab"), "auto"), ([3, 4], "continuous"), (np.eye(2), "continuous"), ([0.5, 1], "auto")]
)
def test_what_is_written_reads_back(tmp_path, actions, kind):
    data = symfactor.Transitions(np.eye(2), actions, 1 - np.eye(2), action_kind=kind)
    back = symfactor.read(write_npz(data, tmp_path / "new" / "log.npz"))
    assert_same(back, vars(data))
    assert back.continuous == data.continuous


def test_writing_never_harms_an_earlier_file(tmp_path, monkeypatch):
    data, path = symfactor.Transitions(**triples(pictures)), saved(tmp_path, **triples())
    with pytest.raises(symfactor.InputError, match="--overwrite"):
        write_npz(data, path)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("os.fsync", full_disk)
        write_npz(data, path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert_same(symfactor.read(path), triples())
    with np.load(write_npz(data, path, overwrite=True)) as arrays:
        assert_same(data, arrays)


def test_labels_in_a_log_are_not_taken_for_factors(tmp_path):
    arrays = triples()
    assert read_factors(saved(tmp_path, **arrays, labels=["left", "right"])) is None
    arrays["labels"] = np.unique(arrays.pop("actions"), return_inverse=True)[1]
    assert_refused(saved(tmp_path, **arrays), "--actions")


@pytest.mark.parametrize("kind", ["npz", "hdf5"])
def test_changed_bytes_give_transitions_or_our_error(tmp_path, kind):
    path, random = WRITERS[kind](tmp_path, steps() | {"actions": np.arange(52) % 3}), np.random.default_rng(0)
    content, refused = path.read_bytes(), 0
    for number in range(60):
        damaged = bytearray(content)
        damaged[random.integers(2000)] ^= 0xFF
        (copy := path.with_stem(str(number))).write_bytes(damaged)
        try:
            symfactor.read(copy)
        except symfactor.InputError:
            refused += 1
    assert refused > 5
