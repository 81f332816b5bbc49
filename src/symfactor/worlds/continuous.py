"""Worlds whose actions are displacements: joints side by side, a way to drive them, and a sensor or a camera."""

import math
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.worlds.base import SAMPLES, Log, TrueFactor, Truth, World, WorldOptions
from symfactor.worlds.coil import OBJECTS, PHOTOS, coil_folder, views
from symfactor.worlds.joints import TURN, Dial, Hinge, Joint, Linkage, RigidBody, Rover, Slider, StoppedSlider
from symfactor.worlds.recording import record
from symfactor.worlds.synthetic import Sensor

LANDMARKS = 36
TRANSITIONS = 10_000
PICTURE_ROWS = 5_000
ACTION_NOISE = 0.1
MPI3D_GRIDS = ((4, 4, 2, 3, 3, 40, 40), (6, 6, 2, 3, 3, 40, 40))
"""The sizes of its factors, in the two releases. The last two are the arm's axes."""
MPI3D_SLICE = (0, 0, 0, 1, 0)

_MPI3D_CURE = "Give the path of an MPI3D .npz with --data-file; rr-learning/disentanglement_dataset links to the files."


@dataclass(frozen=True)
class Driver:
    """How the log's actions are drawn.

    Attributes:
        reach: each displacement is uniform within this many radians either way.
        one_at_a_time: whether a row moves one column only.
        episode: the steps between fresh starts; 1 gives independent pairs.
        grain: where given, displacements are its multiples.
        noise: the standard deviation, in radians, of what is added to a logged displacement before it is applied.
        noise_grain: where given, that is rounded to its multiples.
    """

    reach: float = 1.0
    one_at_a_time: bool = False
    episode: int = 1
    grain: float | None = None
    noise: float = 0.0
    noise_grain: float | None = None

    def draw(self, count: int, columns: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The displacements (count, columns) that are logged, and those that are applied."""
        logged = _rounded(rng.uniform(-self.reach, self.reach, (count, columns)), self.grain)
        used = np.eye(columns)[rng.integers(columns, size=count)] if self.one_at_a_time else 1.0
        noise = _rounded(self.noise * rng.standard_normal(logged.shape), self.noise_grain)
        return logged * used, (logged + noise) * used


UNICYCLE = Linkage([Rover()], [[1, 0, 0], [0, 0, 1]])
DIFFERENTIAL_DRIVE = Linkage([Rover()], [[0.5, 0, -0.7], [0.5, 0, 0.7]])
_MECHANISMS: dict[str, tuple[list[Joint], Driver]] = {
    "body-and-dial": ([RigidBody(), Dial()], Driver()),
    "slider-and-dials": ([Slider(), Dial(), Dial()], Driver()),
    "rover-and-dial": ([Rover(), Dial()], Driver()),
    "stops-and-dial": ([StoppedSlider(1.5), Hinge(2.0), Dial()], Driver(episode=100)),
    "unicycle": ([UNICYCLE], Driver(0.5, episode=10)),
    "differential-drive": ([DIFFERENTIAL_DRIVE], Driver(0.5, episode=10)),
}


def _rounded(angles: np.ndarray, grain: float | None) -> np.ndarray:
    return np.rint(angles / grain) * grain if grain else angles


@dataclass(frozen=True)
class ContinuousWorld(World):
    """`see` turns the joints' states, a list of (N, k) arrays, into observations (N, …).

    Column i of the log drives coordinate `wiring[i]`, counted across the joints, or nothing where that is None. It is
    logged in units of which `turns[i]` make 2π.
    """

    name: str
    joints: Sequence[Joint]
    see: Callable[[list[np.ndarray]], np.ndarray]
    wiring: Sequence[int | None]
    turns: Sequence[float]
    driver: Driver = Driver()
    count: int = TRANSITIONS
    seed: int = 0

    @property
    def truth(self) -> Truth:
        owners = [place for place, joint in enumerate(self.joints) for _ in range(joint.coordinates)]
        driven = [None if coordinate is None else owners[coordinate] for coordinate in self.wiring]
        factors = [
            TrueFactor([i for i, owner in enumerate(driven) if owner == place], joint.group, dimension=joint.block)
            for place, joint in enumerate(self.joints)
        ]
        return Truth(factors, [i for i, owner in enumerate(driven) if owner is None])

    @cached_property
    def linkage(self) -> Linkage:
        """All the joints, as the columns of the log move them, in radians."""
        coordinates = range(sum(joint.coordinates for joint in self.joints))
        return Linkage(self.joints, [[wire == coordinate for coordinate in coordinates] for wire in self.wiring])

    def log(self) -> Log:
        rng, length = np.random.default_rng([self.seed, 2]), self.driver.episode
        episodes = -(-self.count // length)
        logged, applied = self.driver.draw(episodes * length, len(self.wiring), rng)
        path = [self.linkage.draw(episodes, rng)]
        for step in range(length):
            path.append(self.linkage.move(path[-1], applied[step::length]))
        before, after = (np.stack(part, 1).reshape(len(logged), -1)[: self.count] for part in (path[:-1], path[1:]))
        observations, next_observations = record(self._render, before, after, None)
        actions = logged[: self.count] * (np.asarray(self.turns) / TURN)
        transitions = Transitions(observations, actions, next_observations, action_kind="continuous")
        return Log(transitions, self._nearest_landmarks(before), self._nearest_landmarks(after))

    def sample(self, count: int = SAMPLES, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        grid = (LANDMARKS,) * len(self.joints)
        total = LANDMARKS ** len(grid)
        chosen = np.random.default_rng(seed).choice(total, min(count, total), replace=False)
        factors = np.stack(np.unravel_index(chosen, grid), 1)
        states = [joint.landmarks(LANDMARKS)[values] for joint, values in zip(self.joints, factors.T, strict=True)]
        return self.see(states), factors

    def _render(self, states: np.ndarray) -> np.ndarray:
        return self.see([state for _, state in self.linkage.pieces(states)])

    def _nearest_landmarks(self, states: np.ndarray) -> np.ndarray:
        nearest = []
        for joint, state in self.linkage.pieces(states):
            marks = joint.features(joint.landmarks(LANDMARKS))
            nearest.append(np.argmin(np.square(marks).sum(1) - 2 * joint.features(state) @ marks.T, 1))
        return np.stack(nearest, 1)


def sensed(name: str, joints: Sequence[Joint], options: WorldOptions, driver: Driver | None = None) -> ContinuousWorld:
    """The joints through a random nonlinear sensor. The seed shuffles the columns, and gives each its own unit."""
    rng = np.random.default_rng([options.seed, 3])
    sensor = Sensor(sum(joint.features(joint.landmarks(1)).shape[1] for joint in joints), options.seed)

    def see(states: list[np.ndarray]) -> np.ndarray:
        return sensor(np.concatenate([joint.features(state) for joint, state in zip(joints, states, strict=True)], 1))

    wiring = rng.permutation(sum(joint.coordinates for joint in joints)).tolist()
    turns = rng.choice([TURN, 360.0, 4096.0], len(wiring)).tolist()
    count = options.count or TRANSITIONS
    return ContinuousWorld(name, joints, see, wiring, turns, driver or Driver(), count, options.seed)


def named(options: WorldOptions) -> ContinuousWorld:
    joints, driver = _MECHANISMS[options.name]
    return sensed(options.name, joints, options, driver)


def mixed(options: WorldOptions) -> ContinuousWorld:
    """Two dials and a third joint. Each of three controls moves them all, by gears that are far from singular."""
    rng, third = np.random.default_rng([options.seed, 4]), Dial() if options.name == "mixed-dials" else Slider()
    while np.linalg.cond(gears := rng.uniform(0.3, 1, (3, 3)) * rng.choice([-1, 1], (3, 3))) > 4:
        pass
    return sensed(options.name, [Linkage([Dial(), Dial(), third], gears)], options)


def _draw_arm(shoulder: np.ndarray, elbow: np.ndarray, side: int = 48) -> np.ndarray:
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
    return _two_axes(Dial(), _draw_arm, TURN, options)


def coil_turntables(options: WorldOptions) -> ContinuousWorld:
    """Two objects side by side, each at any of its 72 views. Displacements are in degrees."""
    dial, folder = Dial(PHOTOS), coil_folder(options.coil_dir)
    left, right = (views(folder, number, PHOTOS) for number in OBJECTS[:2])

    def see(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.concatenate([left[dial.stop_of(first)], right[dial.stop_of(second)]], 2)

    return _two_axes(dial, see, 360.0, options)


def mpi3d(options: WorldOptions) -> ContinuousWorld:
    """The arm's 40 × 40 positions, each axis wrapped into a circle."""
    if options.data_file is None:
        raise InputError(f"The world mpi3d needs the data set's file. {_MPI3D_CURE}")
    dial, images = Dial(MPI3D_GRIDS[0][-1]), read_mpi3d_slice(options.data_file)
    return _two_axes(dial, lambda a, b: images[dial.stop_of(a), dial.stop_of(b)], TURN, options)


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


def _two_axes(dial: Dial, draw: Callable[..., np.ndarray], turn: float, options: WorldOptions) -> ContinuousWorld:
    """`draw` takes two angles (N,). As in the paper, action noise is rounded to the pictures' grid, or MPI3D's."""

    def see(states: list[np.ndarray]) -> np.ndarray:
        return draw(states[0][:, 0], states[1][:, 0])

    driver = Driver(np.pi, one_at_a_time=True, episode=5, grain=dial.stops and TURN / dial.stops)
    if options.name.endswith("-noisy"):
        driver = replace(driver, noise=ACTION_NOISE, noise_grain=driver.grain or TURN / MPI3D_GRIDS[0][-1])
    count = options.count or PICTURE_ROWS
    return ContinuousWorld(options.name, [dial, dial], see, [0, 1], [turn, turn], driver, count, options.seed)
