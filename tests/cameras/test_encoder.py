"""The encoder on frames that the log never showed, and the networks that find the controlled part."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from cameras.walks import Walk, groups

import symfactor
from symfactor import worlds
from symfactor.experiments.suites.cameras import are_right
from symfactor.kinds.controlled import choice, inverse
from symfactor.kinds.controlled.learners import BY_CONVOLUTIONS, BY_INVERSE_MODEL, ControlledStates
from symfactor.worlds.variants import without_combinations


def test_a_third_of_flatlands_combinations_are_read_without_having_been_seen(tmp_path, monkeypatch):
    # The decoder's training is beside the point.
    monkeypatch.setattr("symfactor.kinds.finite.reader.classifier.ROUNDS", (50,))
    world = worlds.make("flatland-cyclic")
    world = without_combinations(replace(world, frames=world.frames[:, ::2, ::2]), 1 / 3, seed=1)
    symfactor.fit(world.transitions()).save(tmp_path)
    model, is_logged = symfactor.load(tmp_path), np.isin(np.arange(75), world.edges.sources)
    assert is_logged.sum() <= 50 and world.truth.differences(model.structure) == []
    assert are_right(model.coordinates(world.frames), world.factors, is_logged).all()
    assert np.allclose(
        model.module()(torch.tensor(world.frames).float()).detach(), model.encode(world.frames), atol=0.05
    )


@pytest.mark.parametrize(
    ("approach", "schedule", "steps"), [(BY_INVERSE_MODEL, "ON_COMPONENTS", 400), (BY_CONVOLUTIONS, "ON_PIXELS", 250)]
)
def test_an_inverse_model_finds_a_dot_on_a_background_that_drifts(approach, schedule, steps, monkeypatch, tmp_path):
    monkeypatch.setattr(inverse, schedule, replace(getattr(inverse, schedule), steps=steps))
    monkeypatch.setattr(choice, "_learners", lambda *_: ([ControlledStates(approach)], []))
    walk = Walk((3, 4), rows=1200)
    stripes = np.sin(0.3 * walk.noise().cumsum()[:, None, None] + np.add.outer(np.arange(12), 2 * np.arange(16)) / 3)
    for frame, (y, x) in zip(stripes, 4 * walk.points, strict=True):
        frame[y + 1 : y + 3, x + 1 : x + 3] = 3
    walk.frames = stripes.astype(np.float32)
    symfactor.fit(symfactor.Transitions(walk.frames[:-1], walk.labels, walk.frames[1:])).save(tmp_path)
    model = symfactor.load(tmp_path)
    assert (model.structure.verdict, groups(model)) == ("verified", ["C3", "C4"])
    assert model.record.evidence.route.endswith(approach.name) and walk.is_read_by(model)
    exported = torch.export.export(model.module(), (frames := torch.tensor(walk.frames[:8]),)).module()
    assert np.allclose(exported(frames).detach(), model.encode(frames), atol=0.05)


@pytest.mark.slow
def test_switches_through_a_sensor():
    world = worlds.make("switches-sensor", seed=7)
    model = symfactor.fit(world.transitions())
    assert model.structure.verdict == "verified" and world.truth.differences(model.structure) == []


@pytest.mark.parametrize("sensor", ["smooth", "arbitrary"])
def test_new_combinations_are_read_only_where_the_logged_ones_foretell_them(sensor, monkeypatch):
    monkeypatch.setattr("symfactor.kinds.finite.reader.classifier.ROUNDS", (300,))
    rng, sizes = np.random.default_rng(0), np.array([7, 6, 4])
    states = np.array(list(np.ndindex(*sizes)))
    waves = np.hstack([wave(2 * np.pi * states / sizes) for wave in (np.cos, np.sin)])
    frames = np.tanh(waves @ rng.normal(size=(6, 32))) if sensor == "smooth" else rng.normal(size=(len(states), 32))
    is_logged = rng.random(len(states)) > 0.25
    moves = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    sources, actions = np.indices((len(states), len(moves))).reshape(2, -1)
    targets = np.ravel_multi_index(((states[sources] + moves[actions]) % sizes).T, sizes)
    kept = is_logged[sources] & is_logged[targets]
    model = symfactor.fit(symfactor.Transitions(frames[sources[kept]], actions[kept], frames[targets[kept]]))
    with warnings.catch_warnings(action="ignore", category=symfactor.UnfamiliarWarning):
        coordinates = model.coordinates(frames)
    if sensor == "smooth":
        assert are_right(coordinates, states, is_logged).all()
    else:
        assert (coordinates[~is_logged] == -1).all() and coordinates[is_logged].min() == 0
    assert not model.familiar(np.vstack([0 * frames[:1], rng.uniform(-1, 1, frames.shape)])).any()
