"""What a model says of observations unlike its log's, and the model as a Gymnasium wrapper."""

import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import symfactor
from symfactor import UnreachableGoalError, worlds


@pytest.mark.parametrize("sigma", [0, 0.1])
def test_fresh_frames_are_familiar_and_noise_a_blank_and_another_world_are_not(sigma):
    world, rng = worlds.make("flatland-cyclic"), np.random.default_rng(0)

    def seen(frames):
        return frames[:, ::2, ::2] / 255 + sigma * rng.normal(size=(len(frames), 32, 32, 3))

    edges = world.edges
    log = symfactor.Transitions(seen(world.frames[edges.sources]), edges.actions, seen(world.frames[edges.targets]))
    model = symfactor.fit(log)
    assert model.familiar(seen(np.tile(world.frames, (4, 1, 1, 1)))).mean() >= 0.99
    other = worlds.make("flatland-permutation").frames[::5]
    for strange in (rng.integers(256, size=other.shape), 0 * other, other, np.roll(world.frames, 6, 1)):
        assert not model.familiar(seen(strange)).any()
    assert not model.familiar(np.zeros((1, 32, 32, 3)))[0]


def test_a_place_off_the_map_gets_a_warning_and_a_logged_one_none():
    model = symfactor.load(Path(__file__).parents[1] / "fixtures" / "format-2" / "walls")
    with warnings.catch_warnings(action="error"):
        model.predict([[0, 0, 0]], [model.plan([0, 0, 0], [3, 2, 1])])
    with pytest.warns(symfactor.UnfamiliarWarning, match="The goal is unlike"), pytest.raises(UnreachableGoalError):
        model.plan([0, 0, 0], [4, 2, 1])
    with pytest.warns(symfactor.UnfamiliarWarning, match="the first in row 1"):
        model.predict([[0, 0, 0], [40, 0, 0]], ["left", "left"])


@pytest.mark.parametrize("as_numbers", [False, True])
def test_the_wrapper_gives_latents_and_passes_gymnasiums_checker(as_numbers):
    log = symfactor.collect("FrozenLake-v1", 2000, env_kwargs={"is_slippery": False})
    if as_numbers:
        before, after = (np.argmax(frames, 1) for frames in (log.observations, log.next_observations))
        log = symfactor.Transitions(before, log.actions, after)
    model = symfactor.fit(log)
    env = symfactor.wrappers.LatentObservation(gymnasium.make("FrozenLake-v1", is_slippery=False), model)
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(env, skip_render_check=True)
    assert np.allclose(model.matrix(2) @ env.reset()[0], env.step(2)[0], atol=1e-6)
    with pytest.raises(symfactor.InputError, match="this environment gives"):
        symfactor.wrappers.LatentObservation(gymnasium.make("CartPole-v1"), model)
