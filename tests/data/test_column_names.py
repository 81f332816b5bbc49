"""Vector observations keep the names that their source gave their columns."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from data.logs import pictures, saved, triples
from gymnasium import spaces

import symfactor
from symfactor import Transitions
from symfactor.data.write import write_npz

ROWS = np.arange(12.0).reshape(4, 3)
FIELDS = {"pos": ROWS[:, :2], "battery": ROWS[:, 2], "mission": ["go"] * 4}
NAMES = ["battery", "pos[0]", "pos[1]"]


@pytest.mark.parametrize(
    ("observations", "expected"),
    [
        (ROWS, []),
        (ROWS[:, 0], []),
        (FIELDS, NAMES),
        ({"arm": {"pos": ROWS[:, :2]}}, ["arm/pos[0]", "arm/pos[1]"]),
        ({"image": np.zeros((4, 2, 2))}, []),
        ([{"pos": row[:2], "battery": row[2]} for row in ROWS], NAMES),
        (pd.DataFrame(ROWS, columns=["x", "y", "Battery"]), ["x", "y", "Battery"]),
        (pd.DataFrame(ROWS), []),
    ],
)
def test_in_memory(observations, expected):
    assert Transitions(observations, [0, 1, 0, 1], observations).column_names == expected
    assert Transitions.from_episodes([(observations, [0, 1, 0])]).column_names == expected


def test_the_same_columns_in_another_order_are_refused():
    frame = pd.DataFrame(ROWS, columns=["x", "y", "z"])
    with pytest.raises(symfactor.InputError, match=r"next_observations are z, x, y.*in the order x, y, z"):
        Transitions(frame, [0, 1, 0, 1], frame[["z", "x", "y"]])
    with pytest.raises(symfactor.InputError, match="episode 1 are z, x, y"):
        Transitions.from_episodes([frame, frame[["z", "x", "y"]]], [[0, 1, 0]] * 2)
    assert Transitions(frame, [0, 1, 0, 1], frame.add_prefix("next_")).column_names == ["x", "y", "z"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("names", [["x", "Battery Level"], ["obs_x", "obs_battery"], ["obs"]])
def test_a_table_gives_its_header(tmp_path, suffix, names):
    log = triples()
    table = pd.DataFrame(log["observations"][:, : len(names)], columns=names).assign(reward=0, action=log["actions"])
    (table.to_csv if suffix == ".csv" else table.to_parquet)(tmp_path / f"log{suffix}", index=False)
    assert symfactor.read(tmp_path / f"log{suffix}").column_names == names


def test_arrays_of_a_file(tmp_path):
    assert symfactor.read(saved(tmp_path, **triples())).column_names == []
    assert symfactor.read(saved(tmp_path, **triples(pictures), column_names=["x"])).column_names == []
    arrays = {"pos": ROWS[:, :2], "battery": ROWS[:, 2]}
    path = saved(tmp_path, **arrays, **{f"next_{name}": rows + 1 for name, rows in arrays.items()}, actions=[0, 1] * 2)
    assert symfactor.read(path).column_names == ["pos[0]", "pos[1]", "battery"]


class Robot(gym.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict({"pos": spaces.Box(0, 1, (2,)), "Battery": spaces.Box(0, 1, (1,))})

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


def test_collected_names_survive_a_file(tmp_path):
    data = symfactor.collect(Robot(), 20)
    assert data.column_names == ["Battery", "pos[0]", "pos[1]"]
    again = symfactor.read(write_npz(data, tmp_path / "log.npz"))
    assert (again.column_names, again.notes) == (data.column_names, [])
    assert symfactor.collect("FrozenLake-v1", 20).column_names == []
