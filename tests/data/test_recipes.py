"""The manual's recipes, against the libraries that they are for. Those that are not installed are skipped."""

import gymnasium
import numpy as np
import pytest
import torch
from data.logs import assert_same
from data.tools import Walk
from manual import EXAMPLE, ROOT
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv

import symfactor

WALK = Walk(3)


def recipe(name):
    page, namespace = (ROOT / "docs/your-own-data.md").read_text("utf-8"), {"np": np, "gymnasium": gymnasium}
    exec(next(code for _, code in EXAMPLE.findall(page) if f"def {name}(" in code), namespace)
    return namespace[name]


class Plane(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-0.2, 0.6, (2,))
    observation_space = gymnasium.spaces.Dict(dict.fromkeys("xy", gymnasium.spaces.Box(-99, 99, (1,))))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-9, 9, 2)
        return self.step(np.zeros(2))[0], {}

    def step(self, action):
        self.place = self.place + action
        return dict(zip("xy", self.place[:, None].astype(np.float32), strict=True)), 0.0, False, False, {}


@pytest.mark.parametrize(
    ("algorithm", "settings", "count"),
    [(SAC, {"buffer_size": 400, "learning_starts": 999}, 256), (PPO, {"n_steps": 128, "n_epochs": 1}, 246)],
)
def test_stable_baselines_executed_actions(tmp_path, algorithm, settings, count):
    envs = DummyVecEnv([lambda: gymnasium.wrappers.TimeLimit(Plane(), 30)] * 2)
    recipe("save_buffer")(algorithm("MultiInputPolicy", envs, seed=0, **settings).learn(256), tmp_path / "log.npz")
    data = symfactor.read(tmp_path / "log.npz")
    assert (len(data), data.column_names) == (count, ["observations/x", "observations/y"])
    np.testing.assert_allclose(data.next_observations[:] - data.observations[:], data.actions, atol=1e-5)


def test_a_pytorch_file(tmp_path):
    torch.save({name: torch.tensor(values) for name, values in WALK.transitions().items()}, tmp_path / "log.pt")
    recipe("convert_pt")(tmp_path / "log.pt", tmp_path / "log.npz")
    assert_same(symfactor.read(tmp_path / "log.npz"), WALK.transitions())


@pytest.mark.parametrize("kind", ["ROS 1", "SQLITE3", "MCAP"])
def test_a_ros_bag(tmp_path, kind):
    pytest.importorskip("rosbags")
    from rosbags import rosbag1, rosbag2, typesys

    is_first = kind == "ROS 1"
    store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC if is_first else typesys.Stores.LATEST)
    types, path = store.types, tmp_path / ("log.bag" if is_first else "log")
    stamp, layout = types["builtin_interfaces/msg/Time"](0, 0), types["std_msgs/msg/MultiArrayLayout"]([], 0)
    header, none = types["std_msgs/msg/Header"](*[0] * is_first, stamp, ""), np.zeros(0)
    moves = np.random.default_rng(0).normal(size=(60, 2))
    writer = (
        rosbag1.Writer(path)
        if is_first
        else rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[kind])
    )
    topics = {"/joint_states": "sensor_msgs/msg/JointState", "/command": "std_msgs/msg/Float64MultiArray"}
    with writer:
        states, commands = (writer.add_connection(*topic, typestore=store) for topic in topics.items())
        for step, move in enumerate(moves):
            place = 1 + moves[:step].sum(0)
            for time, (topic, *parts) in enumerate([(states, header, [], place, none, none), (commands, layout, move)]):
                serialise = store.serialize_ros1 if is_first else store.serialize_cdr
                writer.write(topic, 10**8 * step + time, serialise(types[topic.msgtype](*parts), topic.msgtype))
    recipe("convert_bag")(next(path.glob("*.mcap")) if kind == "MCAP" else path, tmp_path / "log.npz")
    data = symfactor.read(tmp_path / "log.npz")
    np.testing.assert_allclose([data.actions, data.next_observations[:] - data.observations[:]], [moves[:-1]] * 2)
