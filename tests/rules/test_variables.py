"""What the factors leave out is a coordinate too."""

import gymnasium
import numpy as np
import pytest

import symfactor
from benchmarks.games import Hanoi
from symfactor import worlds

NAMES = ["row", "col", "passenger", "destination"]


@pytest.fixture(scope="module")
def taxi():
    return symfactor.collect("Taxi-v4", 60_000)


def decoded(one_hot):
    return np.column_stack(np.unravel_index(one_hot[:].argmax(1), (5, 5, 5, 4)))


def test_taxis_columns_are_its_coordinates(taxi, tmp_path):
    before, after = (
        dict(zip(NAMES, decoded(rows).T, strict=True)) for rows in (taxi.observations, taxi.next_observations)
    )
    symfactor.fit(symfactor.Transitions(before, taxi.actions, after)).save(tmp_path)
    model = symfactor.load(tmp_path)
    assert sorted(model.coordinate_names) == sorted(NAMES)
    assert (model.coordinates(before) == np.column_stack([before[name] for name in model.coordinate_names])).all()
    variables = {one.name: (one.values, one.actions) for one in model.structure.variables}
    assert variables == {"passenger": ([0, 1, 2, 3, 4], [4, 5]), "destination": ([0, 1, 2, 3], [])}
    (pickup,) = (rule for rule in model.rules if rule.startswith("Action 4"))
    assert pickup.startswith("Action 4 sets passenger to 4, where ") and pickup.count("passenger is") == 4

    env = gymnasium.make("Taxi-v4")
    start = dict(zip(NAMES, env.unwrapped.decode(env.reset(seed=1)[0]), strict=True))
    goal = [start["destination"] if name == "passenger" else None for name in model.coordinate_names]
    assert [env.step(action)[1] for action in model.route(model.coordinates(start)[0], goal)][-1] == 20


def test_the_layer_of_a_bare_number_tells_all_states_apart(taxi):
    model, states = symfactor.fit(taxi), np.unique(taxi.next_observations[:].argmax(1))
    assert model.coordinate_names[2:] == ["layer"] and model.structure.variables[0].actions == [4, 5]
    assert len(np.unique(model.coordinates(states), axis=0)) == len(states)


class EitherWay(Hanoi):
    """An action makes the one legal move between two pegs, so the three form a group."""

    action_space = gymnasium.spaces.Discrete(3)

    def act(self, action):
        before = self.pegs.copy()
        for move in [(0, 2), (1, 4), (3, 5)][action]:
            if (self.pegs == before).all():
                super().act(move)


@pytest.mark.parametrize(("world", "discs"), [(Hanoi, 3), (Hanoi, 5), (EitherWay, 3)])
def test_hanoi_has_a_coordinate_a_disc(world, discs):
    env = world(discs, episode=50)
    log = symfactor.collect(env, 20_000)
    model = symfactor.fit(log)
    assert (
        model.structure.explained
        and (model.coordinates(log.observations[:500])[:, -discs:] == log.observations[:500]).all()
    )
    start, unknown = model.coordinates([[0] * discs])[0], [None] * (len(model.coordinate_names) - discs)
    env.pegs[:], plan = 0, model.route(start, [*unknown, *[2] * discs])
    for action in plan:
        env.act(action)
    assert (env.pegs == 2).all() and len(plan) == 2**discs - 1


def test_a_random_table_in_columns_is_not_explained():
    rng, states = np.random.default_rng(0), np.indices((4, 4, 4)).reshape(3, -1).T
    sources, actions = np.indices((64, 3)).reshape(2, -1)
    assert not symfactor.fit(
        symfactor.Transitions(states[sources], actions, states[rng.integers(64, size=192)])
    ).structure.explained


def test_rules_without_factors_do_not_take_the_place_of_a_group():
    world = worlds.make("random-exceptions", seed=93)
    structure = symfactor.fit(world.log().transitions, seed=93).structure
    assert structure.factors or not structure.explained
