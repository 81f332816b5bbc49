"""Maps without false walls or jumps: under slips, beside a goal, from legal moves only, and whatever the names."""

import gymnasium
import numpy as np
import pytest

import symfactor
from symfactor import Transitions

STEPS = np.array([(0, 1), (0, -1), (-1, 0), (1, 0)])
PLACES = np.array([*np.ndindex(6, 5)])


def open_moves(places, pillars=()):
    """(N, 4) in a room of 6 × 5 with a thin wall, which has a door at its top."""
    ends = places[:, None] + STEPS
    is_inside = ((ends >= 0) & (ends < (6, 5))).all(2) & ~np.isin(ends @ (5, 1), [5 * x + y for x, y in pillars])
    return is_inside & ~((places[:, None, 0] + ends[..., 0] == 5) & (places[:, None, 1] < 4))


def walk(rng, start, count, pillars=(), legal_only=False):
    places, actions = [np.array(start)], []
    for _ in range(count):
        is_open = open_moves(places[-1][None], pillars)[0]
        actions.append(rng.choice(np.flatnonzero(is_open | (not legal_only))))
        places.append(places[-1] + STEPS[actions[-1]] * is_open[actions[-1]])
    return np.array(places, float), np.array(actions)


@pytest.mark.parametrize("seed", range(3))
def test_the_slippery_lake_has_only_its_border_whatever_its_actions_are_called(seed):
    log, cells = symfactor.collect(gymnasium.make("FrozenLake8x8-v1"), seed=seed), np.eye(64)
    model, names = symfactor.fit(log), np.array([2, 0, 3, 1])
    renamed = symfactor.fit(Transitions(log.observations, names[log.actions], log.next_observations))
    is_known = model.familiar(cells)
    rows, columns = np.divmod(np.arange(64)[is_known], 8)
    is_border = np.column_stack([columns == 0, rows == 7, columns == 7, rows == 0])
    assert model.structure.explained and model.structure.exceptions.jumps == 0
    assert (model.allowed(cells[is_known]) | is_border).all()
    assert (renamed.allowed(cells[is_known])[:, names] == model.allowed(cells[is_known])).all()


def test_a_goal_in_the_observation_makes_no_false_wall():
    rng, episodes = np.random.default_rng(3), []
    goals = rng.integers((6, 5), size=(60, 2)) + rng.uniform(-0.25, 0.25, (60, 2))
    for goal in goals:
        places, actions = walk(rng, rng.integers((6, 5)), 60)
        episodes.append((np.column_stack([places, np.tile(goal, (len(places), 1))]), actions))
    model = symfactor.fit(Transitions.from_episodes(episodes))
    every = np.column_stack([np.tile(PLACES, (len(goals), 1)), goals.repeat(len(PLACES), 0)])
    assert (model.allowed(every) == open_moves(every[:, :2])).all()


@pytest.mark.parametrize("pillars", [(), [(1, 1), (4, 2)]])
def test_a_log_of_legal_moves_gives_the_map(pillars):
    places, actions = walk(np.random.default_rng(0), (0, 0), 4000, pillars, legal_only=True)
    model, free = symfactor.fit(Transitions(places[:-1], actions, places[1:])), np.unique(places, axis=0)
    assert model.structure.explained and [factor.group for factor in model.structure.factors] == ["Z", "Z"]
    assert (model.allowed(free) == open_moves(free, pillars)).all()
    assert model.structure.exceptions.blocked == (~open_moves(free, pillars)).sum()
    assert "never taken" in model.structure.reasons[0]


@pytest.mark.slow
def test_thousands_of_layers_are_aligned():
    rng = np.random.default_rng(0)
    states = np.array([(*place, layer) for layer in range(2010) for place in np.ndindex(3, 2)]).repeat(4, 0)
    actions = np.tile(np.arange(4), len(states) // 4)
    after = np.column_stack([(states[:, :2] + STEPS[actions]).clip(0, (2, 1)), states[:, 2]])
    order = rng.permutation(len(states))
    structure = symfactor.fit(Transitions(states[order], actions[order], after[order])).structure
    assert structure.explained and sorted(factor.states for factor in structure.factors) == [2, 3]
