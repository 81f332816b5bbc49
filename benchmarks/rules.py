"""Do rules from 30,000 random steps hold in layouts that the log never showed, and do their plans win there?"""

import importlib.util
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import gymnasium
import numpy as np
from minigrid.wrappers import FullyObsWrapper

import symfactor
from benchmarks.games import Griddly, SlidingPuzzle, Sokoban
from symfactor.data.write import write_npz
from symfactor.experiments.jobs import OWN, Job, Measures, Values
from symfactor.experiments.stopwatch import time_module
from symfactor.experiments.suite import Choices, Suite, Table

STEPS, NEW_STEPS, EPISODES, NEW_SEED = 30_000, 5000, 100, 10**6
DEVELOPED_ON = ("bait", "clusters", "labyrinth", "sokoban2")
HELD_OUT = ("bait_keys", "cookmepasta", "sokoban", "zenpuzzle")
OWN_VIEWS = (
    *(
        f"{game}_partially_observable"
        for game in ("bait", "clusters", "cookmepasta", "labyrinth", "sokoban2", "zenpuzzle")
    ),
    *(f"minigrid-{name}" for name in ("doggo", "drunkdwarf", "eyeball")),
)
GOAL = 8
"""MiniGrid's number for it."""


@dataclass(frozen=True)
class Case:
    """`play` gives measures of the model's plans in the environment that the model is tried on."""

    learnt_on: Callable[[], gymnasium.Env]
    tried_on: Callable[[], gymnasium.Env] | None = None
    play: Callable[[symfactor.Model, gymnasium.Env], Values] | None = None


def minigrid(name: str) -> gymnasium.Env:
    return FullyObsWrapper(gymnasium.make(f"MiniGrid-{name}-v0"))


def freeway() -> gymnasium.Env:
    from minatar.gym import BaseEnv

    return BaseEnv("freeway", use_minimal_action_set=True)


def outcomes(model: symfactor.Model, env: gymnasium.Env, starts: Iterator[dict], goal_of: Callable) -> Values:
    """A plan wins if its last step, and no earlier one, ends the episode with a reward."""
    won, lost, seconds = 0, 0, []
    for start in starts:
        observation, began = env.reset(**start)[0], time.perf_counter()
        with suppress(symfactor.UnreachableGoalError):
            steps = [env.step(action) for action in model.plan(observation, goal_of(observation))]
            is_won = steps[-1][1] > 0 and not any(step[2] for step in steps[:-1])
            won, lost = won + is_won, lost + (not is_won)
        seconds.append(time.perf_counter() - began)
    return {"won": won / len(seconds), "lost": lost, "slowest_plan_seconds": max(seconds)}


def play_minigrid(model: symfactor.Model, env: gymnasium.Env) -> Values:
    def covers_the_goal(frames: np.ndarray) -> np.ndarray:
        return ~(frames[:, 4::3] == GOAL).any(1)

    starts = ({"seed": NEW_SEED + episode} for episode in range(EPISODES))
    return outcomes(model, env, starts, lambda _: covers_the_goal)


def play_sokoban(model: symfactor.Model, env: gymnasium.Env) -> Values:
    starts = ({"options": {"level": level}} for level in range(EPISODES))
    return outcomes(model, env, starts, lambda _: lambda frames: ~(frames == Sokoban.BOX).any((1, 2)))


def play_puzzle(model: symfactor.Model, env: SlidingPuzzle) -> Values:
    """A walk of n steps away from the goal, each to a state that is one step further, has no plan shorter than n."""
    depths, frontier = {env.solved.tobytes(): 0}, [env.solved]
    for tiles in frontier:
        for action in range(4) if depths[tiles.tobytes()] < 20 else ():
            env.tiles = tiles.copy()
            env.act(action)
            if depths.setdefault(env.tiles.tobytes(), depths[tiles.tobytes()] + 1) and len(depths) > len(frontier):
                frontier.append(env.tiles)
    shortest = []
    for tiles in frontier[:: len(frontier) // EPISODES]:
        env.tiles, plan = tiles.copy(), model.plan(tiles, env.solved)
        for action in plan:
            env.act(action)
        shortest.append((env.tiles == env.solved).all() and len(plan) == depths[tiles.tobytes()])
    return {"won": float(np.mean(shortest)), "lost": len(shortest) - sum(shortest)}


CASES = {
    "lava": Case(partial(minigrid, "LavaCrossingS9N1"), play=play_minigrid),
    "lava-larger": Case(partial(minigrid, "LavaCrossingS9N1"), partial(minigrid, "LavaCrossingS11N5"), play_minigrid),
    "door": Case(partial(minigrid, "DoorKey-6x6"), play=play_minigrid),
    "door-larger": Case(partial(minigrid, "DoorKey-6x6"), partial(minigrid, "DoorKey-8x8"), play_minigrid),
    "sokoban": Case(Sokoban, partial(Sokoban, "test"), play_sokoban),
    "8-puzzle": Case(SlidingPuzzle, play=play_puzzle),
    "obstacles": Case(partial(minigrid, "Dynamic-Obstacles-8x8")),
    "freeway": Case(freeway),
} | {f"griddly-{game}": Case(partial(Griddly, game)) for game in (*DEVELOPED_ON, *HELD_OUT, *OWN_VIEWS)}


def jobs(choices: Choices) -> Iterator[Job]:
    missing = ["griddly"] * (not importlib.util.find_spec("griddly"))
    missing += ["sokoban"] * ("SYMFACTOR_BOXOBAN_DIR" not in os.environ)
    for name in (name for name in CASES if not name.startswith(tuple(missing))):
        for seed in choices.seeds_or(1 if name.startswith(("griddly", "sokoban")) else 5):
            yield Job(f"{__name__}:run", OWN + name, "ours", seed, name)


def run(job: Job, _: None) -> Measures:
    case, limit = CASES[job.case], ["--time-limit", 40] * job.case.endswith(OWN_VIEWS)
    with tempfile.TemporaryDirectory() as folder:
        log = write_npz(symfactor.collect(case.learnt_on(), STEPS, seed=job.seed), Path(folder, "log.npz"))
        timing = time_module("symfactor", ["fit", log, "--out", Path(folder, "run"), "--seed", job.seed, *limit])
        model = symfactor.load(Path(folder, "run"))
    values: Values = {"fit_seconds": timing.seconds, "peak_mib": timing.peak_mib}
    values |= {"explained": model.structure.explained, "uncontrolled": model.structure.uncontrolled}
    env = (case.tried_on or case.learnt_on)()
    if model.structure.explained and not (model.structure.uncontrolled or model.structure.hidden_state):
        values["changes_exact"] = exact_share(model, env, job.seed)
    if model.structure.factors and job.case.startswith(("lava", "door", "obstacles", "freeway")):
        values["coordinates_true"] = has_true_coordinates(model, env)
    if case.play:
        values |= case.play(model, env)
    return Measures(values, details={"reasons": model.structure.reasons, "rules": model.rules})


def exact_share(model: symfactor.Model, env: gymnasium.Env, seed: int) -> float:
    """Of the frames that change on a new walk."""
    observation, before, actions, after = env.reset(seed=NEW_SEED + seed)[0], [], [], []
    for action in np.random.default_rng(seed).integers(env.action_space.n, size=NEW_STEPS).tolist():
        following, _, terminated, truncated, _ = env.step(action)
        if (_flat(following) != _flat(observation)).any():
            before.append(observation)
            actions.append(action)
            after.append(_flat(following))
        observation = env.reset()[0] if terminated or truncated else following
    return float((model.predict(before, actions).reshape(len(after), -1) == after).all(1).mean())


def _flat(observation: dict | np.ndarray) -> np.ndarray:
    if isinstance(observation, dict):
        return np.append(np.arange(4) == observation["direction"], observation["image"])
    return observation.ravel()


def has_true_coordinates(model: symfactor.Model, env: gymnasium.Env) -> bool:
    env.reset(seed=NEW_SEED)
    observations, poses, inner = [], [], env.unwrapped
    for action in np.random.default_rng(0).integers(3, size=1000).tolist():
        observation, _, terminated, truncated, _ = env.step(action)
        observations.append(observation)
        poses.append([inner.game.env.pos] if hasattr(inner, "game") else [*inner.agent_pos, inner.agent_dir])
        if terminated or truncated:
            env.reset()
    is_read = model.familiar(observations)
    found = model.coordinates(list(compress(observations, is_read)))[:, : len(poses[0])]
    return bool(is_read.mean() >= 0.99 and (found == np.array(poses)[is_read]).all())


METRICS = ["changes_exact", "won", "slowest_plan_seconds", "uncontrolled", "fit_seconds", "peak_mib"]
SUITE = Suite(jobs, [Table("Rules in new layouts", METRICS, ["explained", "coordinates_true"], totals=["lost"])])
