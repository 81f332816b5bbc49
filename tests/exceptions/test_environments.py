"""Environments that others wrote, from a random policy's log to a plan that reaches the goal."""

import json

import gymnasium
import numpy as np
import pytest
from exceptions.walks import groups, has_coordinates
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper, ReseedWrapper, RGBImgObsWrapper

import symfactor

TOYS = {
    "lake": ("FrozenLake-v1", {"is_slippery": False}, 4),
    "slippery lake": ("FrozenLake-v1", {}, 4),
    "large lake": ("FrozenLake-v1", {"is_slippery": False, "map_name": "8x8"}, 8),
    "large slippery lake": ("FrozenLake-v1", {"map_name": "8x8"}, 8),
    "cliff": ("CliffWalking-v1", {}, 12),
}


def logged(name, options, steps=20_000):
    """A log, its states' numbers before and after, and every state's observation."""
    data = symfactor.collect(name, steps, env_kwargs=options)
    before, after = (np.asarray(frames).argmax(1) for frames in (data.observations, data.next_observations))
    return data, before, after, np.eye(data.observation_shape[0])


@pytest.mark.parametrize("toy", TOYS)
def test_a_gridworld_has_its_rows_and_columns(toy):
    name, options, width = TOYS[toy]
    data, before, after, frames = logged(name, options)
    model, states = symfactor.fit(data), np.union1d(before, after)
    assert model.structure.verdict == "not-a-group"
    assert [factor.group for factor in model.structure.factors] == ["Z", "Z"]
    assert has_coordinates(model, frames[states], np.transpose(np.divmod(states, width)), "ZZ")
    assert (model.structure.exceptions.slip_rate > 0.4) == ("slippery" in toy)


@pytest.mark.parametrize("toy", ["lake", "cliff"])
def test_bare_state_numbers_do_as_well_and_every_exception_is_counted(toy):
    name, options, width = TOYS[toy]
    data, before, after, _ = logged(name, options)
    model = symfactor.fit(symfactor.Transitions(before, data.actions, after))
    assert has_coordinates(model, after, np.transpose(np.divmod(after, width)), "ZZ")
    assert (model.predict(before, data.actions)[:, 0] == after).all()
    sources, actions, targets = np.unique([before, data.actions, after], axis=1)
    falls = (targets == 36) & ~np.isin(sources, [24, 36])
    counted = model.structure.exceptions
    assert (counted.blocked, counted.jumps) == ((sources == targets).sum(), falls.sum())
    assert (model.allowed(sources)[np.arange(len(actions)), actions] == (sources != targets)).all()


def test_taxi_goes_from_collect_to_a_map_and_a_delivery(command, tmp_path):
    assert command("collect", "Taxi-v4", "--steps", 60_000, "--out", tmp_path / "taxi.npz").status == 0
    assert command("fit", tmp_path / "taxi.npz", "--out", tmp_path / "run").status == 0
    written = json.loads((tmp_path / "run" / "structure.json").read_text())
    assert (written["verdict"], written["explained"]) == ("not-a-group", True)
    assert [(factor["actions"], factor["group"], factor["order"]) for factor in written["factors"]] == [
        ([0, 1], "Z", None),
        ([2, 3], "Z", None),
    ]
    assert written["exceptions"]["other_actions"] == [4, 5]
    model, env, frames = symfactor.load(tmp_path / "run"), gymnasium.make("Taxi-v4"), np.eye(500)
    for seed in range(10):
        state = env.reset(seed=seed)[0]
        *_, destination = env.unwrapped.decode(state)
        goal = env.unwrapped.encode(*env.unwrapped.locs[destination], destination, destination)
        *_, reward, is_over, _, _ = [env.step(action) for action in model.plan(frames[state], frames[goal])][-1]
        assert (reward, is_over) == (20, True)
    states = np.unique(np.asarray(symfactor.read(tmp_path / "taxi.npz").observations).argmax(1))
    assert has_coordinates(model, frames[states], np.column_stack([states // 100, states // 20 % 5]), "ZZ")


@pytest.mark.parametrize(
    ("name", "view", "steps"),
    [("Empty-6x6", FullyObsWrapper, 4000), ("Empty-Random-5x5", lambda env: RGBImgObsWrapper(env, 4), 1500)],
)
def test_a_minigrid_room_has_a_position_and_a_heading(name, view, steps):
    env = ImgObsWrapper(view(gymnasium.make(f"MiniGrid-{name}-v0")))
    model, frames, poses = symfactor.fit(symfactor.collect(env, steps)), [env.reset(seed=0)[0]], []
    (factor,) = model.structure.factors
    assert (factor.actions, model.structure.identity_actions) == ([0, 1, 2], [3, 4, 5, 6])
    assert [part.group for part in factor.parts] == ["Z", "Z", "C4"]
    heading = factor.parts[2].dims
    assert not any(np.delete(model.matrix(action)[heading], heading, 1).any() for action in model.actions)
    for action in [0, 2, 0, 2, 2, 0, 2, 1, 1, 2, 0, 2, 1]:
        poses.append([*env.unwrapped.agent_pos, env.unwrapped.agent_dir])
        frames.append(env.step(action)[0])
    assert has_coordinates(model, np.array(frames[:-1]), poses, ["Z", "Z", "C4"])
    frame = env.reset(seed=1)[0]
    for action in model.plan(frame, frames[-1]):
        frame = env.step(action)[0]
    assert (frame == frames[-1]).all()


def test_four_rooms_are_one_map():
    env = ReseedWrapper(gymnasium.make("MiniGrid-FourRooms-v0", max_steps=10**6), seeds=[1])
    model = symfactor.fit(symfactor.collect(ImgObsWrapper(FullyObsWrapper(env)), 15_000, actions=[0, 1, 2]))
    assert model.structure.explained
    assert groups(model) == [("C4", 4), ("Z", 17), ("Z", 17)]


def test_the_agents_own_view_is_named_as_the_cause_where_no_map_fits():
    model = symfactor.fit(symfactor.collect(ImgObsWrapper(gymnasium.make("MiniGrid-LavaGapS6-v0")), 3000))
    assert not model.structure.explained and model.structure.hidden_state
    assert "look alike" in model.structure.reasons[0]
    assert "The actions are not at fault" in model.structure.reasons[0]


@pytest.mark.parametrize("bins", [6, 15])
def test_a_pendulum_in_bins_is_not_explained(bins):
    env = gymnasium.wrappers.DiscretizeAction(gymnasium.make("Pendulum-v1"), 3)
    data = symfactor.collect(env, 5000)
    before, after = (np.rint(np.asarray(x) / [2, 2, 16] * bins) for x in (data.observations, data.next_observations))
    assert not symfactor.fit(symfactor.Transitions(before, data.actions, after)).structure.explained
