"""A standard goal-conditioned agent in a listed world: Stable-Baselines3's DQN with hindsight replay.

The replay buffer holds state numbers, which saves gigabytes. They only pick the views that the network reads.
"""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, HerReplayBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, NatureCNN
from torch import Tensor, nn

EPISODE_STEPS = 10
"""Twice the longest of Flatland's shortest paths."""
TEST_EVERY = 500
SETTINGS: dict[str, Any] = {
    "learning_rate": 1e-3,
    "gamma": 0.8,
    "batch_size": 128,
    "train_freq": 4,
    "target_update_interval": 250,
    "exploration_initial_eps": 0.3,
    "exploration_final_eps": 0.3,
}
HIDDEN = [128, 128]

Policy = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""States (N,) and goals (N,) to actions (N,)."""


class GoalWorld(gymnasium.Env):
    """Episodes from a random state to another in a transition `table` (S, m). Arriving earns 1."""

    def __init__(self, table: np.ndarray) -> None:
        self.table, self.action_space = table, spaces.Discrete(table.shape[1])
        self.state = self.goal = self.steps = 0
        self.observation_space = spaces.Dict(
            {name: spaces.Box(0, len(table) - 1, (1,), np.int64) for name in _observe(0, 0)}
        )

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        (self.state, self.goal), self.steps = self.np_random.choice(len(self.table), 2, replace=False), 0
        return _observe(self.state, self.goal), {}

    def step(self, action: int) -> tuple[dict, float, bool, bool, dict]:
        self.state, self.steps = self.table[self.state, action], self.steps + 1
        # Arriving ends no episode: hindsight changes a row's goal and reward, but not its end.
        return _observe(self.state, self.goal), float(self.state == self.goal), False, self.steps == EPISODE_STEPS, {}

    def compute_reward(self, achieved: np.ndarray, desired: np.ndarray, info: object) -> np.ndarray:
        return (achieved == desired).all(-1).astype(np.float32)


class Views(BaseFeaturesExtractor):
    """The `views` (S, …) of the state and the goal, side by side. Pictures (S, H, W, C) share DQN's own CNN."""

    views: Tensor

    def __init__(self, observation_space: spaces.Space, views: np.ndarray) -> None:
        table, width = torch.tensor(views, dtype=torch.float32), views.shape[1]
        network: nn.Module = nn.Identity()
        if views.ndim == 4:
            table, width = table.movedim(3, 1) / 255, HIDDEN[0]
            network = NatureCNN(spaces.Box(0, 255, table.shape[1:], np.uint8), width)
        super().__init__(observation_space, 2 * width)
        self.network = network
        self.register_buffer("views", table, persistent=False)

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        pairs = torch.cat([observations["observation"], observations["desired_goal"]], 1).long()
        # A batch repeats its pictures, and each is read once.
        states, places = pairs.unique(return_inverse=True)
        return self.network(self.views[states])[places].flatten(1)


def learning_curve(
    table: np.ndarray, views: np.ndarray, budget: int, seed: int, device: str
) -> Iterator[tuple[int, float]]:
    """Train on the `views` (S, …) of the states. Yields the steps taken and the share of goals reached, as it goes."""
    network = {"net_arch": HIDDEN, "features_extractor_class": Views, "features_extractor_kwargs": {"views": views}}
    agent = DQN(
        "MultiInputPolicy",
        GoalWorld(table),
        buffer_size=budget + TEST_EVERY,
        replay_buffer_class=HerReplayBuffer,
        policy_kwargs=network,
        seed=seed,
        device=device,
        **SETTINGS,
    )
    # Its own logger would leave a folder behind at each call of `learn`.
    agent.set_logger(Logger(None, []))
    while agent.num_timesteps < budget:
        agent.learn(min(TEST_EVERY, budget - agent.num_timesteps), reset_num_timesteps=False)
        yield agent.num_timesteps, success(table, lambda *pair: agent.predict(_observe(*pair), deterministic=True)[0])


def success(table: np.ndarray, policy: Policy, count: int = 200) -> float:
    """The share of goals reached within an episode, on the same `count` pairs of different states at every call."""
    rng = np.random.default_rng(0)
    states = rng.integers(len(table), size=count)
    goals = (states + rng.integers(1, len(table), count)) % len(table)
    for _ in range(EPISODE_STEPS):
        if (going := states != goals).any():
            states[going] = table[states[going], policy(states[going], goals[going])]
    return float(np.mean(states == goals))


def _observe(state: Any, goal: Any) -> dict[str, np.ndarray]:
    here, there = np.array(state)[..., None], np.array(goal)[..., None]
    return {"observation": here, "achieved_goal": here, "desired_goal": there}
