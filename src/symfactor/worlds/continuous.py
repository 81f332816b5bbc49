"""Worlds whose actions are displacements: joints side by side, a way to drive them, and a way to see them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from symfactor.data.transitions import Transitions
from symfactor.worlds.base import SAMPLES, Log, World, WorldOptions
from symfactor.worlds.joints import (
    DIFFERENTIAL_DRIVE,
    TURN,
    UNICYCLE,
    Dial,
    Hinge,
    Joint,
    Linkage,
    RigidBody,
    Rover,
    Slider,
    StoppedSlider,
    move_all,
    split_states,
)
from symfactor.worlds.recording import record
from symfactor.worlds.sensor import Sensor
from symfactor.worlds.truth import TrueFactor, Truth

LANDMARKS = 36
TRANSITIONS = 10_000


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

    def log(self) -> Log:
        rng, length = np.random.default_rng([self.seed, 2]), self.driver.episode
        episodes = -(-self.count // length)
        logged, applied = self.driver.draw(episodes * length, len(self.wiring), rng)
        path = [np.concatenate([joint.draw(episodes, rng) for joint in self.joints], 1)]
        for step in range(length):
            path.append(self.move(path[-1], applied[step::length]))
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

    def move(self, states: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        """The states (N, k) of all joints after the columns' displacements (N, n), in radians."""
        count = sum(joint.coordinates for joint in self.joints)
        wires = np.array([[wire == coordinate for coordinate in range(count)] for wire in self.wiring], float)
        return move_all(self.joints, states, displacements @ wires)

    def _render(self, states: np.ndarray) -> np.ndarray:
        return self.see(split_states(self.joints, states))

    def _nearest_landmarks(self, states: np.ndarray) -> np.ndarray:
        nearest = []
        for joint, state in zip(self.joints, split_states(self.joints, states), strict=True):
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
    """Two dials and a third joint, which share their controls."""
    third = Dial() if options.name == "mixed-dials" else Slider()
    return sensed(options.name, [geared([Dial(), Dial(), third], options.seed)], options)


def geared(joints: Sequence[Joint], seed: int) -> Linkage:
    """As many controls as joints, each of which moves them all, by a random matrix that is far from singular."""
    rng, shape = np.random.default_rng([seed, 4]), (len(joints),) * 2
    while np.linalg.cond(gears := rng.uniform(0.3, 1, shape) * rng.choice([-1, 1], shape)) > 4:
        pass
    return Linkage(joints, gears)
