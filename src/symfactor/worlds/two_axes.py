"""Pictures of SO(2) × SO(2): a rendered arm, two COIL turntables, and the paper's slice of MPI3D."""

import math
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from symfactor.errors import InputError
from symfactor.worlds.base import WorldOptions
from symfactor.worlds.coil_photos import OBJECTS, PHOTOS, coil_folder, views
from symfactor.worlds.continuous import ContinuousWorld, Driver
from symfactor.worlds.joints import TURN, Dial

TRANSITIONS = 5_000
ACTION_NOISE = 0.1
MPI3D_GRIDS = ((4, 4, 2, 3, 3, 40, 40), (6, 6, 2, 3, 3, 40, 40))
"""The sizes of its factors, in the two releases. The last two are the arm's axes."""
MPI3D_SLICE = (0, 0, 0, 1, 0)

_MPI3D_CURE = "Give the path of an MPI3D .npz with --data-file; rr-learning/disentanglement_dataset links to the files."


def draw_arm(shoulder: np.ndarray, elbow: np.ndarray, side: int = 48) -> np.ndarray:
    """Pictures (N, side, side, 3) of a planar arm at the angles (N,). The elbow's is measured from the upper arm."""
    axis = np.linspace(-1, 1, side, dtype=np.float32)
    pixels = axis[None, None, :] + 1j * axis[None, :, None]
    picture = np.zeros((len(shoulder), side, side, 3), np.float32)
    start = np.zeros((len(shoulder), 1, 1), np.complex64)
    for angle, length, colour in ((shoulder, 0.45, (240, 130, 40)), (shoulder + elbow, 0.38, (50, 160, 250))):
        heading = np.exp(1j * angle).astype(np.complex64)[:, None, None]
        local = (pixels - start) * heading.conj()
        distance = np.abs(local - local.real.clip(0, length))
        cover = (0.5 + (0.13 - distance) / 0.1).clip(0, 1)[..., None]
        picture += cover * (np.array(colour, np.float32) - picture)
        start = start + length * heading
    return np.rint(picture).astype(np.uint8)


def arm(options: WorldOptions) -> ContinuousWorld:
    """A stand-in for MPI3D's robot arm. As in the paper, an action is one axis and any angle."""
    return _two_axes("arm-stand-in", Dial(), draw_arm, TURN, options)


def with_action_noise(options: WorldOptions) -> ContinuousWorld:
    """As in the paper, the noise is rounded to the grid of the pictures. The rendered arm takes MPI3D's."""
    builders = {"arm-stand-in-noisy": arm, "coil-turntables-noisy": coil_turntables, "mpi3d-noisy": mpi3d}
    world = builders[options.name](options)
    grain = world.driver.grain or TURN / MPI3D_GRIDS[0][-1]
    return replace(world, name=options.name, driver=replace(world.driver, noise=ACTION_NOISE, noise_grain=grain))


def coil_turntables(options: WorldOptions) -> ContinuousWorld:
    """Two objects side by side, each at any of its 72 views. Displacements are in degrees."""
    dial, folder = Dial(PHOTOS), coil_folder(options.coil_dir)
    left, right = (views(folder, number, PHOTOS) for number in OBJECTS[:2])

    def see(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.concatenate([left[dial.stop_of(first)], right[dial.stop_of(second)]], 2)

    return _two_axes("coil-turntables", dial, see, 360.0, options)


def mpi3d(options: WorldOptions) -> ContinuousWorld:
    """The arm's 40 × 40 positions, each axis wrapped into a circle."""
    if options.data_file is None:
        raise InputError(f"The world mpi3d needs the data set's file. {_MPI3D_CURE}")
    dial, images = Dial(MPI3D_GRIDS[0][-1]), read_mpi3d_slice(options.data_file)
    return _two_axes("mpi3d", dial, lambda a, b: images[dial.stop_of(a), dial.stop_of(b)], TURN, options)


def read_mpi3d_slice(path: Path) -> np.ndarray:
    """The images (40, 40, H, W, 3) of one object, camera and background. No others are held in memory."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("images.npy") as stream:
            old = np.lib.format.read_magic(stream) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            shape, fortran, dtype = header(stream)
            grid = next((grid for grid in MPI3D_GRIDS if shape[:-3] in (grid, (math.prod(grid),))), None)
            if grid is None or fortran or dtype != np.uint8:
                raise ValueError(f"its images are {dtype} of shape {shape}, not 460,800 or 1,036,800 uint8 pictures")
            size = math.prod((*grid[-2:], *shape[-3:]))
            stream.seek(int(np.ravel_multi_index(MPI3D_SLICE, grid[:-2])) * size, 1)
            return np.frombuffer(stream.read(size), np.uint8).reshape(*grid[-2:], *shape[-3:])
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path} as MPI3D: {error}. {_MPI3D_CURE}") from None


def _two_axes(
    name: str, dial: Dial, see: Callable[[np.ndarray, np.ndarray], np.ndarray], turn: float, options: WorldOptions
) -> ContinuousWorld:
    driver = Driver(np.pi, one_at_a_time=True, episode=5, grain=dial.stops and TURN / dial.stops)
    return ContinuousWorld(
        name,
        [dial, dial],
        lambda states: see(states[0][:, 0], states[1][:, 0]),
        wiring=[0, 1],
        turns=[turn, turn],
        driver=driver,
        count=options.count or TRANSITIONS,
        seed=options.seed,
    )
