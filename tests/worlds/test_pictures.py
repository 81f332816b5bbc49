"""The worlds that are seen as pictures: Flatland, COIL, 3DShapes and its stand-in."""

import os
import shutil

import h5py
import numpy as np
import pooch
import pytest
from PIL import Image

from symfactor import InputError, worlds
from symfactor.worlds import coil
from symfactor.worlds.variants import unseen_edges


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Plain squares under COIL's names: red is the object's number, and green the angle in steps of 5°."""
    folder = tmp_path_factory.mktemp("archive") / "coil-100"
    folder.mkdir()
    for number in coil.OBJECTS:
        for step in range(72):
            Image.new("RGB", (16, 16), (number, step, 0)).save(folder / f"obj{number}__{5 * step}.png")
    return folder


def all_differ(frames):
    return len({frame.tobytes() for frame in frames}) == len(frames)


@pytest.mark.parametrize(
    ("name", "states", "actions", "width", "groups"),
    [
        ("FLC", 75, 6, 64, "C3 C5 C5"),
        ("flp", 150, 9, 64, "C5 C5 S3"),
        ("Flatland_Backgrounds", 225, 6, 64, "C3 C5 C5"),
        ("COIL2", 70, 5, 128, "C2 C5 C7"),
        ("coil3", 450, 11, 192, "C3 C5 C5 S3"),
        ("coil-irregular-a", 210, 7, 192, "C2 C3 C5 C7"),
        ("coil-irregular-b", 210, 6, 192, "C2 C3 C5 C7"),
        ("coil-irregular-c", 1260, 8, 256, "C3 C3 C4 C5 C7"),
        ("shapes-stand-in", 7000, 11, 64, "C2 C4 C5 C5 C5 C7"),
    ],
)
def test_sizes_groups_and_distinct_pictures(photos, name, states, actions, width, groups):
    world = worlds.make(name, photos)
    assert world.table.shape == (states, actions)
    assert (world.frames.shape[1:], world.frames.dtype) == ((64, width, 3), np.uint8)
    assert sorted(factor.group for factor in world.truth.factors) == groups.split()
    assert world.truth.identity_actions == (["wait"] if name.endswith(("-a", "-b")) else [])
    assert world.labels == sorted(world.labels)
    assert all_differ(world.frames)


@pytest.mark.skipif(not os.environ.get("SYMFACTOR_COIL_DIR"), reason="needs the COIL-100 photos")
def test_real_photos_all_look_different():
    assert all_differ(worlds.make("coil3").frames)


def test_the_log_is_the_table():
    world = worlds.make("flc")
    log = world.log()
    data, right = log.transitions, log.transitions.actions == "right"
    assert len(data) == 450
    assert np.array_equal(log.next_factors[right], (log.factors[right] + [1, 0, 0]) % [5, 5, 3])
    assert np.array_equal(data.next_observations, world.frames[world.table.ravel()])
    assert world.frames[0].any(axis=(0, 2)).sum() == 17


def test_a_turn_belongs_to_an_object_not_to_a_place(photos):
    world = worlds.make("coil2", photos)
    state = 0
    for label in ("swap", "obj74+1", "obj74+1"):
        state = world.table[state, world.labels.index(label)]
    # Two sevenths of a turn are 102.9°, and the nearest photo is at 105°.
    assert world.frames[state, 0, [0, 64], :2].tolist() == [[85, 0], [74, 21]]


def test_out_of_distribution_turns_only_the_right_most_object(photos):
    world = worlds.out_of_distribution(worlds.make("coil3", photos))
    for edges, allowed in ((world.edges, True), (unseen_edges(world), False)):
        for state, action in zip(edges.sources, edges.actions, strict=True):
            label = world.labels[action]
            assert label.startswith(("places", f"obj{world.frames[state, 0, -1, 0]}")) == allowed
    assert len(world.edges) + len(unseen_edges(world)) == world.table.size


def test_large_coil_is_noisy_uint8_and_reads_the_same_twice(photos):
    world = worlds.make("coil-large", photos, count=9_000)
    log = world.log()
    rows = np.array([8_000, 5, 5])
    frames = log.transitions.observations[rows]
    assert frames.dtype == np.uint8
    assert np.array_equal(frames[1], log.transitions.observations[:6][5])
    red_noise = frames[..., 0] - world.render(log.factors[rows])[..., 0].astype(float)
    assert red_noise.std() == pytest.approx(0.03 * 255, rel=0.05)


def test_coil_is_downloaded_once(photos, tmp_path, monkeypatch):
    archive, calls = shutil.make_archive(tmp_path / "source", "zip", photos.parent), []

    def download(url, output, _):
        calls.append(url)
        shutil.copy(archive, output)

    monkeypatch.delenv("SYMFACTOR_COIL_DIR", raising=False)
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setattr(pooch.core, "choose_downloader", lambda *_, **__: download)
    with pytest.raises(InputError, match=r"(?s)download failed.*SYMFACTOR_COIL_DIR"):
        worlds.make("coil2")
    monkeypatch.setattr(coil, "CHECKSUM", f"sha1:{pooch.file_hash(archive, 'sha1')}")
    assert len(worlds.make("coil2").frames) == len(worlds.make("coil2").frames) == 70
    assert calls == [coil.URL] * 2


def test_missing_photos_say_how_to_get_them(tmp_path):
    with pytest.raises(InputError, match=r"does not exist.*--coil-dir"):
        worlds.make("coil2", tmp_path / "nowhere")
    with pytest.raises(InputError, match=r"obj74__0\.png.*coil-100\.zip"):
        worlds.make("coil2", tmp_path)


def write_shapes(path, grid):
    ranks = np.indices(grid).reshape(6, -1).T
    with h5py.File(path, "w") as file:
        file["labels"] = ranks / 10 - 0.3
        file.create_dataset(
            "images", data=np.tile(ranks.astype(np.uint8).reshape(-1, 1, 2, 3), (1, 2, 1, 1)), compression="gzip"
        )


def test_3dshapes_takes_every_second_value(tmp_path):
    write_shapes(tmp_path / "3dshapes.h5", (4, 6, 4, 4, 4, 15))
    world = worlds.make("3DShapes", data_file=tmp_path / "3dshapes.h5")
    assert world.factors.max(axis=0).tolist() == [1, 2, 1, 1, 1, 6]
    assert np.array_equal(world.frames[:, 0].reshape(-1, 6), 2 * world.factors)


def test_a_file_with_the_published_names_shapes_and_types_of_3dshapes(tmp_path):
    """Only one pixel is written. It counts the steps of the orientation, and the rest of the file takes no room."""
    hues = [np.arange(10) / 10] * 3
    values = [*hues, np.linspace(0.75, 1.25, 8), np.arange(4.0), np.linspace(-30, 30, 15)]
    with h5py.File(tmp_path / "3dshapes.h5", "w") as file:
        file["labels"] = np.stack(np.meshgrid(*values, indexing="ij"), -1).reshape(480_000, 6)
        images = file.create_dataset("images", (480_000, 64, 64, 3), "u1", chunks=(15_000, 4, 4, 1), compression="gzip")
        images[:, 0, 0, 0] = np.arange(480_000) % 15
    world = worlds.make("3dshapes", data_file=tmp_path / "3dshapes.h5")
    assert (world.frames.shape, world.frames.dtype, len(world.labels)) == ((7000, 64, 64, 3), np.uint8, 11)
    assert world.factors.max(axis=0).tolist() == [4, 4, 4, 3, 1, 6]
    assert np.array_equal(world.frames[:, 0, 0, 0], 2 * world.factors[:, 5])


def test_other_files_are_not_taken_for_3dshapes(tmp_path, monkeypatch):
    path = tmp_path / "other.h5"
    monkeypatch.delenv("SYMFACTOR_3DSHAPES", raising=False)
    with pytest.raises(InputError, match="shapes-stand-in"):
        worlds.make("3dshapes")
    with pytest.raises(InputError, match="Cannot read"):
        worlds.make("3dshapes", data_file=path)
    write_shapes(path, (2,) * 6)
    with h5py.File(path, "a") as file:
        file["labels"][:] = file["labels"][:][::-1]
    with pytest.raises(InputError, match="not a whole grid"):
        worlds.make("3dshapes", data_file=path)
