"""From a user's arrays or environment to the right structure."""

import numpy as np
import pytest
from data.logs import pictures, triples

import symfactor

LAST_AXIS_FIRST = (0, 3, 1, 2)
SENSOR = np.random.default_rng(0).uniform(0, 300, (3, 4, 1, 131, 2))
FORMS = {
    "uint8": pictures,
    "floats": lambda states: pictures(states) / np.float32(255),
    "channels first": lambda states: pictures(states).transpose(LAST_AXIS_FIRST),
    "grey": lambda states: pictures(states).mean(axis=3).astype(np.uint8),
    "float64 up to 300": lambda states: SENSOR[states[:, 0], states[:, 1]],
}


def found(data):
    structure = symfactor.fit(data, seed=0).structure
    return structure.verdict, sorted((factor.group, sorted(factor.actions)) for factor in structure.factors)


@pytest.mark.parametrize("render", FORMS.values(), ids=FORMS)
def test_the_form_of_the_observations_does_not_matter(render):
    data = symfactor.Transitions(**triples(render, steps=150))
    assert found(data) == ("verified", [("C3", ["left", "right"]), ("C4", ["arrière", "up"])])


def test_bit_flipping_is_a_switch_an_action():
    data = symfactor.collect("stable_baselines3.common.envs:BitFlippingEnv", env_kwargs={"n_bits": 8})
    assert found(data) == ("verified", [("C2", [bit]) for bit in range(8)])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("FrozenLake-v1", {}),
        ("FrozenLake-v1", {"is_slippery": False}),
        ("CliffWalking-v1", {}),
        ("Taxi-v4", {}),
    ],
)
def test_walls_are_no_group(name, arguments):
    assert found(symfactor.collect(name, env_kwargs=arguments))[0] == "not-a-group"


def test_minigrid_is_a_group_only_without_walking():
    assert found(symfactor.collect("MiniGrid-Empty-5x5-v0", 2000))[0] == "not-a-group"
    assert found(symfactor.collect("MiniGrid-Empty-5x5-v0", 200, actions=[0, 1])) == ("verified", [("C4", [0, 1])])
