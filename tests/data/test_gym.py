"""`collect`, and Minari datasets that Minari wrote."""

import json
import sys

import gymnasium as gym
import h5py
import minari
import numpy as np
import pytest
from data.logs import MOVES, assert_refused, assert_same, episodes, pictures, run, triples, vectors
from data.tools import SIZES, STEPS
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import symfactor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Dial(gym.Env):
    """Five positions. It reuses its array, and each episode starts at 0 and lasts three steps."""

    action_space = spaces.Discrete(2, start=1)
    observation_space = spaces.Dict({"position": spaces.Box(0, 4, (1,), np.int64), "mission": spaces.Text(9)})

    def reset(self, *, seed=None, options=None):
        self.position, self.steps = np.zeros(1, np.int64), 0
        return {"position": self.position, "mission": "turn"}, {}

    def step(self, action):
        self.position[:] = (self.position + action) % 5
        self.steps += 1
        return {"position": self.position, "mission": "turn"}, 0.0, self.steps == 3, False, {}


class Torus(gym.Env):
    action_space, observation_space = spaces.Discrete(4), spaces.Box(0, 4, (2,), np.int64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed or 0 if self._np_random is None else None)
        self.cell = self.np_random.integers(SIZES)
        return self.cell, {}

    def step(self, action):
        self.cell = (self.cell + STEPS[action]) % SIZES
        return self.cell, 0.0, False, False, {}


@pytest.mark.parametrize("wrap", [lambda env: env, gym.wrappers.Autoreset])
def test_no_transition_crosses_a_reset(wrap):
    data = symfactor.collect(wrap(Dial()), 200)
    assert (len(data), data.labels) == (200, [1, 2])
    np.testing.assert_array_equal((data.observations[:, 0] + data.actions) % 5, data.next_observations[:, 0])
    assert "mission" in data.notes[0]


def baselines_vector(count):
    def make():
        space = spaces.Dict({"position": Dial.observation_space["position"]})
        return gym.wrappers.TransformObservation(Dial(), lambda seen: {"position": seen["position"].copy()}, space)

    return DummyVecEnv([make] * count)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled", "Stable-Baselines3"])
def test_a_vector_of_environments(mode):
    is_ours = mode == "Stable-Baselines3"
    envs = baselines_vector(3) if is_ours else gym.vector.SyncVectorEnv([Dial] * 3, autoreset_mode=mode)
    data = symfactor.collect(envs, 200)
    assert (len(data), data.labels) == (200, [1, 2])
    np.testing.assert_array_equal((data.observations[:, 0] + data.actions) % 5, data.next_observations[:, 0])
    assert (data.observations[:198:3] == 0).all()


class OldReset(Dial):
    def reset(self):
        return super().reset()[0]


class OldStep(Dial):
    def step(self, action):
        return *super().step(action)[:3], {}


class OldSpaces(Dial):
    action_space = range(2)


@pytest.mark.parametrize("env", [OldReset(), OldStep(), OldSpaces(), gym.wrappers.TimeLimit(OldStep(), 9)])
def test_the_old_gym_api_is_named(env):
    with pytest.raises(symfactor.InputError, match=r"old Gym API.*Shimmy"):
        symfactor.collect(env, 10)


def test_buffers_that_stable_baselines_filled(tmp_path):
    def torus():
        return gym.wrappers.TimeLimit(Torus(), 30)

    replay = (
        DQN("MlpPolicy", DummyVecEnv([torus] * 3), buffer_size=1500, learning_starts=10**6).learn(900).replay_buffer
    )
    rollout = PPO("MlpPolicy", DummyVecEnv([torus] * 2), n_steps=320, n_epochs=1).learn(640).rollout_buffer
    arrays = [
        {name: value for name, value in vars(buffer).items() if isinstance(value, np.ndarray)}
        for buffer in (replay, rollout)
    ]
    for saved, count in zip(arrays, (900, 618), strict=True):
        np.savez(tmp_path / "buffer.npz", **saved)
        data = symfactor.read(tmp_path / "buffer.npz")
        assert len(data) == count
        assert ((data.observations[:] + STEPS[data.actions]) % SIZES == data.next_observations[:]).all()


def test_the_seed_fixes_the_log():
    first, again, other = (symfactor.collect("FrozenLake-v1", 300, seed=seed) for seed in (1, 1, 2))
    assert_same(first, vars(again))
    assert first.actions.tolist() != other.actions.tolist()
    assert first.observation_shape == (16,)
    assert (first.observations.sum(axis=1) == 1).all()


def test_other_spaces():
    assert symfactor.collect("Blackjack-v1", 20).observation_shape == (32 + 11 + 2,)
    pendulum = symfactor.collect("Pendulum-v1", 20)
    assert (pendulum.continuous, pendulum.actions.shape) == (True, (20, 1))
    space = spaces.MultiDiscrete([3, 10**6], start=[-1, 0])
    wide = gym.wrappers.TransformObservation(Dial(), lambda seen: np.array([-1, seen["position"][0] * 1000]), space)
    data = symfactor.collect(wide, 100)
    assert (data.observation_shape, len(np.unique(data.next_observations, axis=0))) == ((3 + 20,), 5)


def test_the_command(tmp_path, capsys):
    command = ("collect", "MiniGrid-Empty-5x5-v0", "--out", tmp_path / "log.npz", "--steps", 40, "--actions", "0,1")
    assert run(capsys, *command, "--render", "--env-arg", "tile_size=8", "--env-arg", "highlight=false")[0] == 0
    data = symfactor.read(tmp_path / "log.npz")
    assert (data.labels, data.observation_shape, len(np.unique(data.observations, axis=0))) == ([0, 1], (40, 40, 3), 4)
    status, _, error = run(capsys, *command)
    assert (status, "--overwrite" in error) == (2, True)
    assert run(capsys, *command, "--observations", "image", "--overwrite")[0] == 0
    assert symfactor.read(tmp_path / "log.npz").observation_shape == (7, 7, 3)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["NoSuch-v0"], "cannot be made"),
        (["no_such_module:Env-v0"], "cannot be made"),
        (["FrozenLake-v1", "--env-arg", "slope=3"], "slope"),
        (["FrozenLake-v1", "--env-arg", "slope"], "NAME=VALUE"),
        (["FrozenLake-v1", "--actions", "0,9"], "0 to 3"),
        (["FrozenLake-v1", "--actions", "left"], "whole numbers"),
        (["FrozenLake-v1", "--steps", "0"], "steps"),
    ],
)
def test_bad_usage(tmp_path, capsys, arguments, word):
    status, _, error = run(capsys, "collect", *arguments, "--out", tmp_path / "log.npz")
    assert (status, word in error, list(tmp_path.iterdir())) == (2, True, [])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(symfactor.InputError, match=r"pip install '\.\[gym\]'"):
        symfactor.collect("FrozenLake-v1")


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def write(render, space, walks=None, **settings):
        buffers = [
            EpisodeBuffer(
                observations=render(states),
                actions=numbered(labels),
                rewards=[0.0] * len(labels),
                terminations=[False] * len(labels),
                truncations=[False] * (len(labels) - 1) + [True],
            )
            for states, labels in walks or episodes()
        ]
        actions = spaces.Discrete(4, start=1)
        minari.create_dataset_from_buffers(
            "dial-v0", buffers, action_space=actions, observation_space=space, **settings
        )
        return tmp_path / "dial-v0"

    return write


def numbered(labels):
    return np.array([list(MOVES).index(label) + 1 for label in labels])


def expected(render):
    return triples(render) | {"actions": numbered(triples()["actions"])}


VECTORS = spaces.Box(-np.inf, np.inf, (2,), np.float64)


@pytest.mark.parametrize("storage", ["hdf5", "arrow", "parquet"])
@pytest.mark.parametrize("small_bytes", [100, 10**6])
def test_minari_gives_the_same_transitions(dataset, monkeypatch, storage, small_bytes):
    monkeypatch.setattr("symfactor.data.limits.SMALL_BYTES", small_bytes)
    space = spaces.Dict({"position": VECTORS, "mission": spaces.Text(9)})
    folder = dataset(lambda s: {"position": vectors(s), "mission": ["go"] * len(s)}, space, data_format=storage)
    for path in (folder, folder / "data"):
        data = symfactor.read(path)
        assert_same(data, expected(vectors))
        assert isinstance(data.observations, np.ndarray) == (small_bytes > 100)
        assert "mission" in data.notes[0]


@pytest.mark.parametrize("storage", ["hdf5", "arrow"])
def test_minari_images_are_jpeg(dataset, storage):
    def large(states):
        return pictures(states).repeat(8, axis=1).repeat(8, axis=2)

    data = symfactor.read(dataset(large, spaces.Box(0, 255, (48, 64, 3), np.uint8), data_format=storage))
    assert np.abs(data.next_observations.astype(int) - triples(large)["next_observations"]).mean() < 2
    assert "JPEG" in data.notes[0]


def test_a_damaged_minari_dataset(dataset):
    folder = dataset(vectors, VECTORS)
    episodes_file, metadata_file = folder / "data" / "main_data.hdf5", folder / "data" / "metadata.json"
    assert_same(symfactor.read(episodes_file), expected(vectors))
    episodes_file.write_bytes(episodes_file.read_bytes()[:3000])
    assert_refused(folder, "Minari cannot read")
    metadata = json.loads(metadata_file.read_text())
    del metadata["action_space"]
    metadata_file.write_text(json.dumps(metadata))
    assert_refused(folder, "lacks the observation and action spaces")


@pytest.mark.parametrize("storage", ["hdf5", "arrow"])
def test_minari_images_from_before_it_used_jpeg(dataset, storage):
    def large(states):
        return pictures(states).repeat(8, axis=1).repeat(8, axis=2)

    # Minari packs only images whose space reaches exactly 255.
    folder = dataset(large, spaces.Box(0, 254, (48, 64, 3), np.uint8), data_format=storage)
    metadata = json.loads((file := folder / "data" / "metadata.json").read_text().replace("254", "255"))
    del metadata["jpeg_encoding"]
    file.write_text(json.dumps(metadata))
    assert_same(symfactor.read(folder), expected(large))


def test_minari_with_its_metadata_inside_the_file(dataset):
    folder = dataset(vectors, VECTORS) / "data"
    metadata = json.loads((folder / "metadata.json").read_text())
    (folder / "metadata.json").unlink()
    with h5py.File(folder / "main_data.hdf5", "a") as file:
        file.attrs.update({key: value for key, value in metadata.items() if "total" in key or "space" in key})
    assert_same(symfactor.read(folder.parent), expected(vectors))


def test_a_long_minari_episode_in_arrow(dataset):
    folder = dataset(vectors, VECTORS, episodes(2, 33_000), data_format="arrow")
    log = triples(count=2, steps=33_000)
    assert_same(symfactor.read(folder), log | {"actions": numbered(log["actions"])})
    next((folder / "data" / "1").glob("part*")).unlink()
    assert_refused(folder, "Episode 1 is missing")
