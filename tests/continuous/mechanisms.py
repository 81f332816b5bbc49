"""Small continuous worlds for the tests, sound and flawed."""

from dataclasses import dataclass, replace

import numpy as np

import symfactor
from symfactor.worlds.base import WorldOptions
from symfactor.worlds.continuous import sensed
from symfactor.worlds.joints import TURN, Dial, RigidBody


def world_of(joints, driver=None, count=1200, seed=0, wiring=None):
    world = sensed("test", joints, WorldOptions(seed=seed, count=count), driver)
    return world if wiring is None else replace(world, wiring=wiring, turns=[TURN] * len(wiring))


def with_sensor_noise(world, sigma):
    rng = np.random.default_rng(0)
    return replace(world, see=lambda states: rng.normal(world.see(states), sigma))


def walks(move, starts, actions):
    """The states (E, k) before, the actions (E, n) and the states after, from starts (W, k) and actions (W, T, n)."""
    path = [starts]
    for step in actions.swapaxes(0, 1):
        path.append(move(path[-1], step))
    before, after = (np.stack(part, 1).reshape(-1, starts.shape[1]) for part in (path[:-1], path[1:]))
    return before, actions.reshape(len(before), -1), after


def fit_seen(see, before, actions, after, **options):
    return symfactor.fit(symfactor.Transitions(see(before), actions, see(after)), **options)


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
