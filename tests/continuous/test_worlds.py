import os
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from symfactor.errors import InputError
from symfactor.experiments.jobs import execute
from symfactor.experiments.suite import Choices
from symfactor.experiments.suites.continuous import BASELINES, SUITE
from symfactor.worlds import make
from symfactor.worlds.continuous import read_mpi3d_slice


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("grid", [(4, 4, 2, 3, 3, 40, 40), (6, 6, 2, 3, 3, 40, 40)])
def test_the_mpi3d_reader_takes_the_slice_of_the_paper(tmp_path, save, grid):
    # Each image is the row of its own seven factors.
    images = np.indices(grid, np.uint8).reshape(7, -1).T[:, None, :, None]
    save(tmp_path / "mpi3d.npz", images=np.ascontiguousarray(images))
    read = read_mpi3d_slice(tmp_path / "mpi3d.npz")
    assert read.shape == (40, 40, 1, 7, 1)
    assert read[12, 34].ravel().tolist() == [0, 0, 0, 1, 0, 12, 34]

    data = make("mpi3d", data_file=tmp_path / "mpi3d.npz", count=50).transitions()
    moved = data.next_observations[:, 0, 5:, 0].astype(int) - data.observations[:, 0, 5:, 0]
    np.testing.assert_array_equal(moved % 40, np.rint(data.actions * 20 / np.pi) % 40)


@pytest.mark.parametrize("count", [460_800, 1_036_800])
def test_a_file_with_the_published_names_shapes_and_types_of_mpi3d(tmp_path, count):
    """It ends after the paper's slice, the fourth, whose pictures show their own two angles."""
    images = np.zeros((4, 40, 40, 64, 64, 3), np.uint8)
    images[3, :, :, 0, 0, :2] = np.indices((40, 40)).transpose(1, 2, 0)
    path, header = tmp_path / "real.npz", {"descr": "|u1", "fortran_order": False, "shape": (count, 64, 64, 3)}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("images.npy", "w") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        stream.write(images.tobytes())
    clean, noisy = (make(name, data_file=path, count=200).transitions() for name in ("mpi3d", "mpi3d-noisy"))
    assert clean.observation_shape == (64, 64, 3)
    errors = [
        (data.next_observations[:, 0, 0, :2] - data.observations[:, 0, 0, :2].astype(int))
        - np.rint(data.actions * 20 / np.pi)
        for data in (clean, noisy)
    ]
    assert not (errors[0] % 40).any() and {0, 1, 39} <= set(errors[1].ravel() % 40) <= {0, 1, 2, 38, 39}


def test_another_file_is_not_taken_for_mpi3d(tmp_path):
    np.savez(tmp_path / "other.npz", images=np.zeros((10, 4, 4, 3), np.uint8))
    for path in (tmp_path / "other.npz", tmp_path / "absent.npz", None):
        with pytest.raises(InputError, match="--data-file"):
            make("mpi3d", data_file=path)


@pytest.mark.skipif("SYMFACTOR_COIL_DIR" not in os.environ, reason="needs COIL-100")
def test_a_turntable_turns_by_multiples_of_five_degrees_and_leaves_the_other_alone():
    data = make("coil-turntables", count=100).transitions()
    np.testing.assert_allclose(data.actions / 5, np.rint(data.actions / 5), atol=1e-9)
    changed = (np.asarray(data.observations) != np.asarray(data.next_observations)).reshape(100, 64, 2, -1).any((1, 3))
    np.testing.assert_array_equal(changed, data.actions != 0)


def test_action_noise_moves_the_arm_but_not_the_log():
    clean, noisy = (make(name, count=20).transitions() for name in ("arm-stand-in", "arm-stand-in-noisy"))
    np.testing.assert_array_equal(clean.actions, noisy.actions)
    assert not np.array_equal(clean.next_observations, noisy.next_observations)


@pytest.mark.parametrize("method", BASELINES)
@pytest.mark.slow
def test_each_baseline_learns_to_predict(method):
    (job,) = SUITE.jobs(Choices(methods=[method], worlds=["slider-and-dials"], seeds=[0], steps=150))
    world = make(job.world, count=500)
    result = execute(job, replace(world, driver=replace(world.driver, reach=0.3)))
    assert result.error is None
    assert result.measures.values["unexplained"] < 0.3
