"""`LatentObservation` round environments that others wrote."""

import gymnasium
import minigrid  # noqa: F401 (registers its environments)
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import symfactor
from symfactor.wrappers import LatentObservation


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped", "ignore:.*symmetric and normalized")
@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("CliffWalking-v1", None),
        ("Blackjack-v1", None),
        ("MiniGrid-Empty-5x5-v0", None),
        ("MiniGrid-Empty-5x5-v0", ["image"]),
        pytest.param("CartPole-v1", None, marks=pytest.mark.slow),
        pytest.param("Pendulum-v1", None, marks=pytest.mark.slow),
    ],
)
def test_it_passes_gymnasiums_checker_and_gives_the_latents_of_the_log(name, fields):
    log = symfactor.collect(name, 300, observations=fields)
    model = symfactor.fit(log, time_limit=3)
    env = LatentObservation(gymnasium.make(name), model, fields)
    check_env(env, skip_render_check=True)
    for one in (env, gymnasium.make(env.spec)):
        assert np.allclose(one.reset(seed=0)[0], model.encode(log.observations[:1])[0], atol=1e-5)
