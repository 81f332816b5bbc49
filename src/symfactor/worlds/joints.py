"""Mechanisms that continuous actions move: each has a state, a law of motion, and features that a sensor reads."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

TURN = math.tau


class Joint(ABC):
    """`coordinates` displacements move it. `group` and `block` are its true name and smallest block."""

    coordinates: int = 1
    group: str | None
    block: int | None

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random states (N, k)."""

    @abstractmethod
    def move(self, states: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        """States (N, k) after displacements (N, coordinates), in radians."""

    def features(self, states: np.ndarray) -> np.ndarray:
        """(N, f) continuous numbers of about unit size that tell the states apart."""
        return states

    def landmarks(self, count: int) -> np.ndarray:
        """(count, k) fixed states, whose numbers serve the metrics as the values of a factor."""
        return self.draw(count, np.random.default_rng(0))


@dataclass(frozen=True)
class Dial(Joint):
    """An angle. With `stops`, it rests only at that many evenly spaced angles."""

    stops: int | None = None
    group = "SO(2)"
    block = 2

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.move(np.zeros((count, 1)), rng.uniform(0, TURN, (count, 1)))

    def move(self, states: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        angles = states + displacements
        return angles % TURN if self.stops is None else self.stop_of(angles) * (TURN / self.stops)

    def stop_of(self, angles: np.ndarray) -> np.ndarray:
        """The number of the nearest stop."""
        assert self.stops is not None
        return np.rint(angles * (self.stops / TURN)).astype(np.int64) % self.stops

    def features(self, states: np.ndarray) -> np.ndarray:
        return np.concatenate([np.cos(states), np.sin(states)], 1)

    def landmarks(self, count: int) -> np.ndarray:
        return self.move(np.zeros((count, 1)), np.arange(count)[:, None] * (TURN / count))


@dataclass(frozen=True)
class Slider(Joint):
    """A position on a line, which starts within `reach` of the origin and never meets an end."""

    reach: float = 3.0
    group = "R"
    block = 2

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-self.reach, self.reach, (count, 1))

    def move(self, states: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        return states + displacements

    def features(self, states: np.ndarray) -> np.ndarray:
        return states / self.reach

    def landmarks(self, count: int) -> np.ndarray:
        return np.linspace(-self.reach, self.reach, count)[:, None]


class StoppedSlider(Slider):
    """A slider that goes no further than its `reach`."""

    def move(self, states: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        return (states + displacements).clip(-self.reach, self.reach)


class Hinge(StoppedSlider):
    """An angle that stops at its `reach` either way, and is seen as a dial is."""

    def features(self, states: np.ndarray) -> np.ndarray:
        return Dial().features(states)


class RigidBody(Joint):
    """An orientation, as the nine entries of its matrix. A displacement is a rotation vector in the world's frame."""

    coordinates = 3
    group = "SO(3)"
    block = 6

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return Rotation.from_quat(rng.standard_normal((count, 4))).as_matrix().reshape(count, 9)

    def move(self, states: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        return (Rotation.from_rotvec(displacements).as_matrix() @ states.reshape(-1, 3, 3)).reshape(-1, 9)


@dataclass(frozen=True)
class Rover(Joint):
    """A pose (x, y, heading) in the plane, moved forwards, sideways and round in its own frame: the group SE(2)."""

    reach: float = 3.0
    coordinates = 3
    group = "SE(2)"
    block = 4

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform([-self.reach, -self.reach, 0], [self.reach, self.reach, TURN], (count, 3))

    def move(self, states: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        forwards, sideways, turn = displacements.T
        chord = (forwards + 1j * sideways) * np.sinc(turn / TURN) * np.exp(1j * (states[:, 2] + turn / 2))
        return states + np.stack([chord.real, chord.imag, turn], 1)

    def features(self, states: np.ndarray) -> np.ndarray:
        return np.concatenate([states[:, :2] / self.reach, np.cos(states[:, 2:]), np.sin(states[:, 2:])], 1)


class Linkage(Joint):
    """Joints that share their controls: row i of `gears` says what control i adds to each of their coordinates.

    As one joint of a world, its gears must couple all the joints into one factor.
    """

    def __init__(self, joints: Sequence[Joint], gears: Sequence[Sequence[float]] | np.ndarray) -> None:
        self.joints, self.gears, self.coordinates = joints, np.array(gears, float), len(gears)
        self.group = joints[0].group if len(joints) == 1 else None
        self.block = sum(joint.block or 0 for joint in joints)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate([joint.draw(count, rng) for joint in self.joints], 1)

    def move(self, states: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        ends = np.cumsum([joint.coordinates for joint in self.joints])
        moves = zip(self.pieces(states), np.split(displacements @ self.gears, ends[:-1], 1), strict=True)
        return np.concatenate([joint.move(state, motion) for (joint, state), motion in moves], 1)

    def features(self, states: np.ndarray) -> np.ndarray:
        return np.concatenate([joint.features(state) for joint, state in self.pieces(states)], 1)

    def pieces(self, states: np.ndarray) -> list[tuple[Joint, np.ndarray]]:
        """Each joint with its columns of the states (N, k)."""
        ends = np.cumsum([joint.landmarks(1).shape[1] for joint in self.joints])
        return list(zip(self.joints, np.split(states, ends[:-1], 1), strict=True))
