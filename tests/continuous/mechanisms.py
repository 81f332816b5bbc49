"""Small continuous worlds for the tests, sound and flawed."""

from dataclasses import dataclass, replace

import numpy as np

from symfactor.worlds.base import WorldOptions
from symfactor.worlds.continuous import sensed
from symfactor.worlds.joints import TURN, Dial, RigidBody


def world_of(joints, driver=None, count=1200, seed=0, wiring=None):
    world = sensed("test", joints, WorldOptions(seed=seed, count=count), driver)
    return world if wiring is None else replace(world, wiring=wiring, turns=[TURN] * len(wiring))


def with_sensor_noise(world, sigma):
    rng = np.random.default_rng(0)
    return replace(world, see=lambda states: rng.normal(world.see(states), sigma))


@dataclass(frozen=True)
class LimitedDial(Dial):
    limit: float = 2.0

    def draw(self, count, rng):
        return rng.uniform(-self.limit, self.limit, (count, 1))

    def move(self, states, displacements):
        return (states + displacements).clip(-self.limit, self.limit)


@dataclass(frozen=True)
class DriftingDial(Dial):
    drift: float = 0.0
    gravity: float = 0.0

    def move(self, states, displacements):
        return (states + displacements + self.drift + self.gravity * np.sin(states)) % TURN


class HalfSeenDial(Dial):
    """Only its cosine shows, so two states look alike."""

    def features(self, states):
        return np.cos(states)


class PartlyTurnedDial(Dial):
    """It never comes near the far side."""

    def draw(self, count, rng):
        return rng.uniform(-1.5, 1.5, (count, 1))


class Pointer(RigidBody):
    """A rigid body of which only one axis shows: a direction."""

    block = 3

    def features(self, states: np.ndarray) -> np.ndarray:
        return states[:, ::3]
