"""Every method takes an observation in any form that the log could have had, and reads none that it cannot."""

import warnings
from collections import namedtuple

import gymnasium
import minigrid
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from plans.rules import ROOM, walk

import symfactor
from symfactor import InputError, UnfamiliarWarning

FORMS = {
    "frame": lambda row: pd.DataFrame([row]),
    "series": pd.Series,
    "mapping": dict,
    "arrow": lambda row: pa.Table.from_pylist([row]),
    "named tuple": lambda row: namedtuple("Row", row)(**row),
    "structured": lambda row: np.array([tuple(row.values())], [(name, float) for name in row]),
    "list of mappings": lambda row: [row],
    "more columns": lambda row: {"reward": 3, **row},
}


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    before, actions, after = zip(*walk(ROOM, 3000), strict=True)
    before, after = (pd.DataFrame(rows, columns=["x", "y"]) for rows in (before, after))
    folder = tmp_path_factory.mktemp("named")
    symfactor.fit(symfactor.Transitions(before, list(actions), after)).save(folder)
    return symfactor.load(folder)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_columns_are_matched_by_name(named, form):
    here, there = form({"y": 4, "x": 1}), form({"y": 4, "x": 3})
    assert named.plan(here, there) == ["right", "right"]
    assert named.predict(here, ["right"]).tolist() == [[2, 4]]
    for method in (named.encode, named.coordinates, named.allowed, named.familiar):
        assert np.array_equal(method(here), method([[1, 4]]))


def test_other_columns_are_not_read_by_position(named):
    with pytest.raises(InputError, match=r"lacks.*x.*reward"):
        named.predict(pd.DataFrame({"y": [4], "reward": [1]}), ["right"])


def test_no_observations_give_no_rows(named):
    none = np.zeros((0, 2))
    assert named.coordinates(none).shape == (0, 2) and named.allowed(none).shape == (0, 4)
    assert named.familiar(none).shape == (0,) and len(named.encode(none)) == 0


def test_a_place_off_the_map_has_no_coordinates_and_every_method_warns(named):
    places = [[60, -7], [0, 0]]
    with pytest.warns(UnfamiliarWarning, match="the first in row 0") as caught:
        coordinates = named.coordinates(places)
    assert coordinates[0].tolist() == [-1, -1] and coordinates[1].min() >= 0
    assert caught[0].filename == __file__
    for call in (named.encode, named.allowed, lambda rows: named.predict(rows, ["up", "up"])):
        with pytest.warns(UnfamiliarWarning):
            call(places)
    with pytest.warns(UnfamiliarWarning), pytest.raises(symfactor.UnreachableGoalError, match="unlike the log"):
        named.plan(*places)
    with pytest.warns(UnfamiliarWarning), pytest.warns(symfactor.PlanWarning):
        assert named.plan(*places, guess=True) == ["left"] * 5


def test_an_unreadable_continuous_observation_has_nan():
    rng = np.random.default_rng(0)
    angles, turns = rng.uniform(0, 2 * np.pi, 500), rng.uniform(-1, 1, 500)
    before, after = (np.column_stack([np.cos(own), np.sin(own)]) for own in (angles, angles + turns))
    model = symfactor.fit(symfactor.Transitions(before, turns[:, None], after))
    with pytest.warns(UnfamiliarWarning):
        assert np.isnan(model.coordinates([[5, 5], [0, 1]])).tolist() == [[True], [False]]


def test_a_model_takes_the_integers_of_a_discrete_space(tmp_path, command):
    log = tmp_path / "lake.npz"
    assert command("collect", "CliffWalking-v1", "--steps", 5000, "--out", log).status == 0
    model = symfactor.fit(symfactor.read(log))
    assert model.plan(0, np.int64(2)) == [1, 1]
    assert np.array_equal(model.coordinates([0, 13]), model.coordinates(np.eye(48)[[0, 13]]))
    with pytest.raises(InputError):
        model.plan(0, 48)


def test_a_model_takes_the_tuples_of_a_tuple_space():
    class Torus(gymnasium.Env):
        observation_space = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(3)])
        action_space = gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.place = (0, 0)
            return self.place, {}

        def step(self, action):
            self.place = ((self.place[0] + (action == 0)) % 4, (self.place[1] + (action == 1)) % 3)
            return self.place, 0.0, False, False, {}

    model = symfactor.fit(symfactor.collect(Torus(), 500))
    assert sorted(model.plan((0, 0), (2, 1))) == [0, 0, 1]
    assert model.familiar([(0, 0), (1, 2), (3, 1)]).tolist() == [True] * 3


def test_a_model_takes_minigrids_dictionaries():
    env = minigrid.wrappers.FullyObsWrapper(gymnasium.make("MiniGrid-Empty-5x5-v0"))
    model = symfactor.fit(symfactor.collect(env, 3000))
    start = env.reset()[0]
    goal = [env.step(action)[0] for action in (2, 2, 1, 2)][-1]
    with warnings.catch_warnings(action="error"):
        assert model.plan(start, goal) == [2, 2, 1, 2]


def test_a_model_takes_the_words_of_a_table(tmp_path):
    colours, rng = ["red", "green", "blue"], np.random.default_rng(0)
    actions = rng.choice(["paint", "step"], 400)
    places = np.cumsum([(0, 0), *((action == "paint", action == "step") for action in actions)], axis=0) % (3, 4)
    columns = {"colour": np.take(colours, places[:, 0]), "side": np.take(["n", "e", "s", "w"], places[:, 1])}
    pd.DataFrame(columns | {"action": [*actions, "step"]}).to_csv(tmp_path / "log.csv", index=False)
    model = symfactor.fit(symfactor.read(tmp_path / "log.csv"))
    assert sorted(model.plan({"side": "n", "colour": "red"}, {"colour": "blue", "side": "e"})) == [
        "paint",
        "paint",
        "step",
    ]
    with pytest.warns(UnfamiliarWarning):
        assert model.coordinates({"colour": "purple", "side": "n"}).tolist() == [[-1, -1]]
