"""Arrays that stay on disk. The size from which they do is lowered, so that small files take that path."""

import tracemalloc

import h5py
import numpy as np
import pytest
from data.logs import assert_same

import symfactor
from symfactor.data import stored
from symfactor.data.frames import frame_graph

FRAMES = np.random.default_rng(0).integers(0, 256, (1500, 32, 32, 3), np.uint8)
REST = {"actions": np.arange(1500) % 3, "terminals": np.arange(1500) % 100 == 99}
ROWS = np.flatnonzero(~REST["terminals"])
EXPECTED = {"observations": FRAMES[ROWS], "actions": ROWS % 3, "next_observations": FRAMES[ROWS + 1]}


@pytest.fixture(autouse=True)
def low_threshold(monkeypatch):
    monkeypatch.setattr("symfactor.data.limits.SMALL_BYTES", 50_000)
    monkeypatch.setattr(stored, "BLOCK_BYTES", 50_000)


def written(folder, kind, frames=FRAMES):
    arrays = {"observations": frames, **REST}
    if kind == "folder":
        for name, values in arrays.items():
            np.save(folder / name, values)
        return folder
    if isinstance(kind, str):
        getattr(np, kind)(folder / "log.npz", **arrays)
        return folder / "log.npz"
    with h5py.File(folder / "log.h5", "w", userblock_size=512) as file:
        file.create_dataset("observations", data=frames, **kind)
        file.update(REST)
    return folder / "log.h5"


KINDS = [
    "folder",
    "savez",
    "savez_compressed",
    {},
    {"chunks": (1, 32, 32, 3)},
    {"chunks": (400, 8, 8, 1), "compression": "lzf"},
]


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_frames_stay_on_disk_and_index_like_an_array(tmp_path, kind):
    path = written(tmp_path, kind)
    symfactor.read(path)  # imports are not to be counted
    tracemalloc.start()
    data = symfactor.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The first rows are looked at, to check the flags. That unpacks one block, or one row of chunks.
    assert peak < FRAMES.nbytes / 8 + (1.1 * FRAMES[:400].nbytes if "lzf" in str(kind) else 0)
    scattered = np.random.default_rng(1).integers(-len(ROWS), len(ROWS), 300)
    keys = [
        scattered,
        scattered.reshape(3, -1),
        slice(90, 700, 3),
        slice(5, 5),
        7,
        [],
        ROWS % 50 == 0,
        (3, 1),
        (slice(4), 2),
    ]
    for key in keys:
        np.testing.assert_array_equal(data.next_observations[key], EXPECTED["next_observations"][key], strict=True)
    with pytest.raises(IndexError):
        data.observations[len(ROWS)]
    assert_same(data, EXPECTED)


def test_a_memory_map_and_a_dataset_are_not_loaded(tmp_path):
    mapped = np.load(written(tmp_path, "folder") / "observations.npy", mmap_mode="r")
    with h5py.File(written(tmp_path, {})) as file:
        data = symfactor.Transitions(mapped[100:][50:], np.zeros(1350), mapped[:1350, ::-1])
        assert not isinstance(data.observations, np.ndarray)
        np.testing.assert_array_equal(data.observations[[9, 2]], FRAMES[[159, 152]])
        np.testing.assert_array_equal(data.next_observations[[9]], FRAMES[[9], ::-1])
        data = symfactor.Transitions(file["observations"], file["actions"], file["observations"])
        np.testing.assert_array_equal(data.observations[[9, 2, 9]], FRAMES[[9, 2, 9]])
    with pytest.raises(symfactor.InputError, match="Keep the file open"):
        data.observations[0]


def test_nan_in_a_large_file_is_refused_in_the_first_pass(tmp_path):
    frames = FRAMES[:, :4].astype(">f4")
    frames[1234, 1, 2, 0] = np.nan
    with pytest.raises(symfactor.InputError, match=r"log\.h5: observations has NaN in row 1234"):
        frame_graph(symfactor.read(written(tmp_path, {}, frames)))


def test_scattered_reads_do_not_decode_the_same_blocks_for_ever(monkeypatch):
    monkeypatch.setattr(stored, "CACHE_BYTES", FRAMES[:200].nbytes)
    monkeypatch.setattr(stored, "temporary_room", lambda: 2**40)
    decoded = []

    def decode(number):
        decoded.append(number)
        return FRAMES[100 * number : 100 * number + 100]

    rows = stored.BlockRows(np.arange(0, 1501, 100), FRAMES.shape[1:], FRAMES.dtype, decode)
    for wanted in np.random.default_rng(0).integers(0, 1500, (50, 20)):
        np.testing.assert_array_equal(rows[wanted], FRAMES[wanted])
    assert len(decoded) <= 2 * 15
