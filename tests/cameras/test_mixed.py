"""Distractors that share their columns or pixels with the controlled part, and the judge's check of what is ignored."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from cameras.walks import AFFECTED, BY_THEMSELVES, Walk, groups
from core.small import needs_coil
from verify.by_hand import assessed, prepared, verdict_on

import symfactor
from symfactor import Transitions, worlds
from symfactor.core.codecs.simple import Linear
from symfactor.core.judge import ignored, loops
from symfactor.core.states.states import States, View
from symfactor.data.frames import distinct
from symfactor.experiments.jobs import Job
from symfactor.experiments.suites import cameras
from symfactor.kinds.controlled.learners import BY_REGRESSION, ControlledStates
from symfactor.report import plot_ignored
from symfactor.worlds.variants import Variant


@pytest.mark.parametrize("kind", ["weekday", "clock hand", "random walks"])
def test_a_linear_mixture(kind):
    walk = Walk()
    model = symfactor.fit(walk.log(walk.waves, BY_THEMSELVES[kind](walk), mixed=True))
    assert (model.structure.verdict, groups(model)) == ("verified", ["C4", "C5"])
    assert model.structure.uncontrolled > 0.5 and not model.structure.uncontrolled_columns
    assert walk.is_read_by(model)


def test_walls_behind_a_mixture_are_explained():
    walk = Walk(rows=8000, walls=True)
    model = symfactor.fit(walk.log(walk.points, walk.times, mixed=True))
    assert model.structure.explained and groups(model) == ["Z", "Z"]
    assert (model.structure.exceptions.blocked, model.structure.exceptions.jumps) == (18, 0)


def test_no_network_is_trained_where_clear_noisy_states_contradict_a_group():
    world, tasks = worlds.make("random", seed=18), []
    log = Variant(flaw="shuffled", noise=0.02).apply(world, 18).transitions()
    model = symfactor.fit(log, seed=18, progress=lambda task, *_: tasks.append(task))
    assert model.structure.verdict == "not-a-group"
    assert not [task for task in tasks if "inverse model" in task]


def test_drifting_light_on_pictures(tmp_path):
    world = worlds.make("flatland-light", count=2500)
    log, (fresh, factors) = world.transitions(), world.sample(500)
    small, fresh = (
        Transitions(log.observations[:, ::4, ::4], log.actions, log.next_observations[:, ::4, ::4]),
        fresh[:, ::4, ::4],
    )
    symfactor.fit(small).save(tmp_path)
    model = symfactor.load(tmp_path)
    assert model.structure.verdict == "verified" and world.truth.differences(model.structure) == []
    assert 0.02 < model.structure.uncontrolled < 0.2
    assert cameras.are_right(model.coordinates(fresh), factors, np.ones(500, bool)).all()
    assert model.familiar(fresh).mean() >= 0.99
    assert not model.familiar(np.concatenate([0 * fresh[:1], np.maximum(fresh[:50], np.roll(fresh[:50], 1, 3))])).any()
    assert np.allclose(model.module()(torch.tensor(fresh).float()).detach(), model.encode(fresh), atol=0.05)
    assert len(plot_ignored(model).axes[0].images) >= 6


@dataclass(frozen=True)
class Told(ControlledStates):
    """A learner that is given what to keep (N, 2, k), before and after each row."""

    kept: np.ndarray

    def _clusterings(self, data):
        frames, kept = data.train.frames(slice(None)), self.kept.reshape(2 * len(self.kept), -1)[data.train.places]
        forward = np.linalg.lstsq(np.c_[frames, np.ones(len(frames))], kept, rcond=1e-9)[0].astype(np.float32)
        linear = Linear(forward, np.zeros((kept.shape[1] + 1, frames.shape[1])))
        yield States(distinct(kept.round(3) + 0.0)[1], noisy=True, view=View(linear, linear.encode(frames)))


def judged(walk, kept, rest, rows=slice(None)):
    """The verdict on the model that reads exactly `kept`, and ignores the `rest` that is mixed with it."""
    data = walk.log(kept, rest, mixed=True)
    data = Transitions(data.observations[rows], data.actions[rows], data.next_observations[rows])
    parts = prepared(data)
    candidate = next(Told(BY_REGRESSION, np.stack([kept[:-1], kept[1:]], 1)[rows]).propose(parts.data))
    return verdict_on(assessed(candidate, parts), parts)[0]


@pytest.mark.parametrize("kind", BY_THEMSELVES)
def test_the_judge_lets_a_model_ignore_what_moves_by_itself(kind):
    walk = Walk(seed=1)
    assert judged(walk, walk.waves, BY_THEMSELVES[kind](walk)).verdict == "verified"


@pytest.mark.parametrize("kind", AFFECTED)
def test_the_judge_refuses_one_that_ignores_what_the_actions_affect(kind):
    walk = Walk(rows=4000)
    structure = judged(walk, walk.waves, np.column_stack([AFFECTED[kind](walk), walk.noise().cumsum()]))
    assert (structure.verdict, structure.uncontrolled) == ("inconclusive", 0)
    assert "no mere distractor" in structure.reasons[0]


@pytest.mark.parametrize(
    "rows", [slice(None), slice(None, None, 2), np.arange(4000) * 7 % 4000], ids=["a walk", "single steps", "shuffled"]
)
@pytest.mark.parametrize(("sizes", "divisors"), [((5, 4, 3), (5, 4, 1)), ((3, 16), (3, 8)), ((4, 6), (4, 3))])
def test_the_judge_refuses_one_that_drops_a_factor_or_half_of_a_dial(sizes, divisors, rows):
    walk = Walk(sizes, rows=4000)
    angles = 2 * np.pi * walk.points / divisors
    kept = np.column_stack([np.cos(angles), np.sin(angles)])
    structure = judged(walk, kept, np.column_stack([0.05 * walk.waves[:, -2:], walk.noise().cumsum()]), rows)
    assert structure.verdict == "inconclusive" and "no mere distractor" in structure.reasons[0]


def test_the_judge_refuses_one_that_ignores_a_key_which_is_picked_up_once_an_episode():
    walk = Walk()
    visits = (walk.points == 2).all(1).cumsum()
    has_key = visits > visits[walk.times // 100 * 100]
    structure = judged(walk, walk.waves, np.c_[has_key, walk.noise(3).cumsum(0)], walk.times[1:] % 100 > 0)
    assert structure.verdict == "inconclusive" and "no mere distractor" in structure.reasons[0]


def test_one_wall_is_no_misread_frame():
    walk = Walk()
    angles = 2 * np.pi * (walk.points - np.outer(walk.times > 700, walk.points[701] - walk.points[700])) / walk.sizes
    structure = judged(walk, np.column_stack([np.cos(angles), np.sin(angles)]), walk.noise().cumsum())
    assert structure.verdict != "verified"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[needs_coil] * ("coil" in name)) for name in (*cameras.DISTRACTED, *cameras.SHAKY)],
)
def test_the_built_in_worlds(name):
    job = Job("", name, "ours", 7, settings={"device": "cpu", "recipe": "fast"})
    values = cameras.on_fresh_frames(job, worlds.make(name, seed=7)).values
    assert values["verified"] and not values["verified_and_wrong"] and values["right"] >= 0.99


@pytest.mark.parametrize("is_steered", [False, True])
def test_a_jitter_may_show_more_in_some_states_but_not_after_some_actions(is_steered):
    rng, rows, size = np.random.default_rng(0), 6000, 20
    actions = rng.integers(4, size=rows)
    places = np.vstack([[0, 0], np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[actions].cumsum(0)]) % size
    latents = np.hstack([wave(2 * np.pi * places / size) for wave in (np.cos, np.sin)])
    strength = 1 + 4 * np.append(0, actions < 2) if is_steered else 1.05 + latents[:, 0]
    jitter, frames = strength[:, None] * rng.standard_normal((rows + 1, 8)), np.arange(rows + 1)
    states = places @ [size, 1]
    walk = loops.Walk(
        frames[:-1], actions, frames[1:], 0 * actions, states, latents, jitter, jitter, jitter.__getitem__
    )
    assert (ignored._in_short_loops(walk, walk.loops(ignored.SHORT_LOOP, apart=True)) > 1) == is_steered
