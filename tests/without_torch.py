"""Fits, reports, saves, loads and plans each kind of world that needs no training, and never imports torch."""

import sys
from pathlib import Path

import numpy as np

import symfactor
from symfactor import Transitions, worlds
from symfactor.report import render_report

RNG = np.random.default_rng(0)
STEPS = np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])


def walk(frames, actions):
    return Transitions(frames[:-1], actions, frames[1:])


def room(slips):
    actions, places = RNG.integers(4, size=1500), [np.zeros(2)]
    for action in np.where(RNG.random(len(actions)) < slips, RNG.integers(4, size=len(actions)), actions):
        places.append((places[-1] + STEPS[action]).clip(0, [3, 4]))
    return walk(np.array(places), actions)


def torus_beside_a_clock():
    actions = RNG.integers(4, size=800)
    places = np.vstack([[0, 0], STEPS[actions]]).cumsum(0) % [3, 4]
    return walk(np.column_stack([places, np.arange(len(places))]), actions)


def mixed_switches():
    actions = RNG.integers(8, size=800)
    switches = np.vstack([np.zeros(8), np.eye(8)[actions]]).cumsum(0) % 2
    return walk(switches @ RNG.normal(size=(8, 16)), actions)


def rover():
    actions, poses = RNG.uniform(-0.5, 0.5, (1500, 2)), RNG.uniform(-3, 3, (1500, 3))
    middle, chord = poses[:, 2] + actions[:, 1] / 2, actions[:, 0] * np.sinc(actions[:, 1] / (2 * np.pi))
    after = poses + np.column_stack([chord * np.cos(middle), chord * np.sin(middle), actions[:, 1]])
    seen = [np.column_stack([pose[:, :2], np.cos(pose[:, 2]), np.sin(pose[:, 2])]) for pose in (poses, after)]
    return Transitions(seen[0], actions, seen[1])


LOGS = [
    worlds.make("one-way").transitions(),
    torus_beside_a_clock(),
    mixed_switches(),
    room(0),
    room(0.2),
    worlds.make("cube-2x2").transitions(),
    rover(),
    worlds.flawed(worlds.make("one-way"), "trap").transitions(),
]
for number, log in enumerate(LOGS):
    symfactor.fit(log).save(folder := Path(sys.argv[1]) / str(number))
    model, frames = symfactor.load(folder), log.observations[:1]
    assert "a bug in symfactor" not in render_report(model)
    assert model.coordinates(frames).shape == (1, len(model.coordinate_names))
    assert model.predict(frames, log.actions[:1]).shape == frames.shape
    assert model.plan(frames[0], log.next_observations[0], guess=True) is not None
    sys.stdout.write(f"{model.dynamics.kind}\n")
    assert "torch" not in sys.modules
