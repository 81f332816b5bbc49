"""A map is drawn from views that look alike, and the state is found along a new walk."""

import gymnasium
import numpy as np
import pytest

import symfactor
from benchmarks import maps as bench
from benchmarks.look_alikes import OneLayout, Room
from symfactor.wrappers import LatentObservation


def fitted(env, steps):
    return symfactor.fit(symfactor.collect(env, steps))


@pytest.fixture(scope="module")
def room():
    return fitted(Room(), 3000)


WORLDS = {
    "misread": (Room((5, 5), 6, noise=0.05), 4000),
    "maze": (Room((7, 7), walls=0.2, layout=1), 6000),
    "long dials": (Room((), dials=(9, 13)), 2500),
    "hexagons": (Room((3, 4), 8, headings=6), 6000),
    "three items": (Room((4,), 6, items=True), 3000),
    "episodes": (Room((4, 5), 5, episode=100, layout=1), 3000),
}


@pytest.mark.parametrize("name", WORLDS)
def test_the_true_groups_and_coordinates_are_found(name):
    env, steps = WORLDS[name]
    model = fitted(env, steps)
    values = bench.measures(model, env)
    assert model.structure.hidden_state and values["solved"] and values["known"] > 0.9


@pytest.mark.parametrize(
    ("switch", "episode", "steps"), [("enter", None, 6000), ("press", None, 8000), ("latch", 80, 8000)]
)
def test_a_hidden_switch_is_a_variable_and_a_route_throws_it(switch, episode, steps):
    env = Room((4, 3), 8, switch=switch, episode=episode)
    model = fitted(env, steps)
    assert [len(variable.values) for variable in model.structure.variables] == [2]
    walks = [bench.walk(env, seed) for seed in range(10)]
    pairs = [
        (tuple(true), tuple(found))
        for views, actions, states in walks
        for found, true in zip(model.track(views, actions), states, strict=True)
    ]
    named = {true: found for true, found in pairs if found[0] >= 0}
    start, goal = (
        next(true for true in named if true[0] == 1 and not true[2]),
        next(true for true in named if true[0] == 3),
    )
    env.place, env.is_open = np.array(start[:2]), 0
    for action in model.route(named[start], [*named[goal][:2], None]):
        env.step(action)
    assert tuple(env.place) == goal[:2]


def test_a_switch_is_found_where_every_cell_has_a_view_of_its_own():
    env = Room((6, 4), 24, switch="enter")
    env.looks = np.arange(24).reshape(6, 4)
    model = fitted(env, 8000)
    assert bench.measures(model, env)["solved"] and model.coordinate_names[2:] == ["layer"]


def test_states_that_no_walk_tells_apart_are_one():
    env = Room((5,), 5, dials=(8, 3))
    env.looks = np.tile(env.looks[:, :4, :1], (1, 2, 3))
    structure = fitted(env, 3000).structure
    assert structure.explained and sorted(factor.group for factor in structure.factors) == ["C4", "Z"]
    assert structure.identity_actions == [4, 5]


@pytest.mark.slow
def test_an_agent_dropped_in_four_rooms_finds_itself_and_walks_to_a_named_cell():
    env = OneLayout("FourRooms")
    model = symfactor.fit(symfactor.collect(env, 25_000, actions=[0, 1, 2]))
    observations, actions, states = bench.walk(env, 0)
    cell, named = states[-1][:2], model.track(observations, actions)[-1]
    assert bench.measures(model, env)["solved"] and named[0] >= 0
    for seed in (1, 2, 3):
        here = model.track(*bench.walk(env, seed, 100)[:2])[-1]
        ends = [env.step(action)[2] for action in model.route(here, [*named[:2], None])]
        assert env.state[:2] == cell and not any(ends)


def test_track_says_when_it_does_not_know_and_looks_only_at_the_past(room):
    observations, actions, _ = bench.walk(Room(), 0, 60)
    whole = room.track(observations, actions)
    assert whole.shape == (61, 2) and (whole[0] == -1).all() and (whole[-1] >= 0).all()
    assert all((room.track(observations[: t + 1], actions[:t]) == whole[: t + 1]).all() for t in (0, 3, 20))
    with pytest.raises(symfactor.InputError, match="T \\+ 1 observations"):
        room.track(observations, actions[1:])


def test_track_recovers_when_the_agent_is_carried_off(room):
    (first, before, _), (second, after, _) = (bench.walk(Room(), seed, 60) for seed in (0, 1))
    assert (room.track(first + second, [*before, 0, *after])[-20:] == room.track(second, after)[-20:]).all()


def test_one_frame_gives_no_coordinates_and_no_plan(room):
    with pytest.warns(symfactor.UnfamiliarWarning, match="track"):
        assert (room.coordinates([0, 1]) == -1).all()
    with pytest.raises(symfactor.UnreachableGoalError, match=r"several places.*model\.track.*model\.route"):
        room.plan(0, 1)


def test_track_is_coordinates_where_frames_show_the_state():
    log = symfactor.collect("FrozenLake-v1", 2000, env_kwargs={"is_slippery": False})
    model = symfactor.fit(log)
    assert not model.structure.hidden_state and (model.track([0, 1, 2], [2, 2]) == model.coordinates([0, 1, 2])).all()


def test_the_wrapper_keeps_the_history_of_its_episode(room):
    env, latents = LatentObservation(inner := Room(), room), {}
    for seed in range(4):
        env.reset(seed=seed)
        for step, action in enumerate(np.random.default_rng(seed).integers(4, size=150).tolist()):
            latent = env.step(action)[0]
            if step > 40:
                assert (latents.setdefault(tuple(inner.state), latent) == latent).all()
    assert len(np.unique(list(latents.values()), axis=0)) == len(latents) > 20


def test_a_saved_map_tracks_alike(room, tmp_path):
    room.save(tmp_path)
    observations, actions, _ = bench.walk(Room(), 0, 60)
    assert (symfactor.load(tmp_path).track(observations, actions) == room.track(observations, actions)).all()


@pytest.mark.parametrize("seed", range(4), ids=["shuffled rows", "shuffled actions", "an automaton", "random symbols"])
def test_a_log_without_a_group_is_not_explained(seed):
    structure = symfactor.fit(bench.structureless(seed, 1500)).structure
    assert not structure.explained and ("order in which they happened" in " ".join(structure.reasons)) == (seed == 0)


def test_a_room_that_looks_the_same_from_every_side_is_refused():
    env = OneLayout("Empty-5x5", anywhere=False)

    def without_the_goal(view):
        return np.where(view[..., :1] == 8, np.uint8([1, 0, 0]), view)

    log = symfactor.collect(
        gymnasium.wrappers.TransformObservation(env, without_the_goal, None), 3000, actions=[0, 1, 2]
    )
    assert not symfactor.fit(log).structure.explained


def test_a_few_short_episodes_are_no_time_limit():
    episodes = [symfactor.collect(Room(), steps, seed=seed) for seed, steps in enumerate([1, 2, 4, 8, 3000])]
    assert bench.measures(symfactor.fit(episodes), Room())["solved"]
