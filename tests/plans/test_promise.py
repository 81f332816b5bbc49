"""A plan arrives, or is refused with its cause, or is a guess that was asked for."""

import itertools
import warnings

import numpy as np
import pytest
from plans.rules import HANOI_MOVES, MOVES, ROOM, TORUS, carry_out, fit, grid, hanoi, try_plans, walk

import symfactor
from symfactor import PlanWarning, UnreachableGoalError, worlds
from symfactor.experiments.jobs import Job
from symfactor.experiments.suites import plans


def refusal(call, *arguments, **options):
    with pytest.raises(UnreachableGoalError) as raised:
        call(*arguments, **options)
    return raised.value


def test_plans_from_short_logs_arrive():
    outcomes = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        maze = grid(10, 10, {cell for cell in np.ndindex(10, 10) if rng.random() < 0.2 and sum(cell) > 1})
        rows = walk(maze, 300, seed=seed)
        outcomes.append(try_plans(fit(rows), maze, rows, count=30))
    assert sum(own["missed"] for own in outcomes) == 0
    assert sum(own["arrived"] for own in outcomes) >= 280


def test_plans_keep_clear_of_moves_that_the_agent_always_avoided(tmp_path):
    torus = grid(8, 8, {(1, 2), (2, 5), (4, 1), (4, 4), (6, 3), (6, 6)}, wrap=True)
    rows = walk(torus, 5000, legal_only=True)
    fit(rows).save(tmp_path)
    model = symfactor.load(tmp_path)
    assert try_plans(model, torus, rows) == {"arrived": 100}
    assert "keeps to the logged moves" in " ".join(model.structure.notes)


def test_a_short_log_of_legal_moves_shows_thin_walls_by_their_absence():
    rng, torus = np.random.default_rng(0), grid(9, 9, wrap=True)
    links = [(cell, torus(cell, way)) for cell in np.ndindex(9, 9) for way in ("up", "right")]
    walls = {frozenset(link) for link in links if rng.random() < 0.2}

    def step(state, action):
        return state if frozenset([state, torus(state, action)]) in walls else torus(state, action)

    rows = walk(step, 400, legal_only=True)
    assert try_plans(fit(rows), step, rows)["missed"] == 0


@pytest.mark.parametrize(
    ("policy", "world", "seed"),
    [("masked", "random-exceptions", 15), ("greedy", "random", 21), ("short", "random-exceptions", 16)],
)
def test_logged_moves_give_plans_where_a_map_was_refused(policy, world, seed):
    job = Job("", world, "ours", seed, policy, settings={"device": "cpu"})
    values = plans.run(job, worlds.make(world, seed=seed)).values
    assert values["plans"] and not (values["explained"] or values["missed"] or values["refused_though_logged"])


def test_where_episodes_end_it_is_unknown_what_would_follow():
    model = symfactor.fit(symfactor.collect("FrozenLake-v1", 5000, env_kwargs={"is_slippery": False}))
    assert not refusal(model.plan, 5, 0).is_impossible
    assert len(model.plan(0, 15)) == 6


def test_a_plain_short_log_still_plans_by_its_group():
    torus = grid(12, 10, wrap=True)
    model = fit(walk(torus, 500))
    for goal in [(6, 5), (11, 9), (3, 8)]:
        plan = model.plan((0, 0), goal)
        assert carry_out(torus, (0, 0), plan) == goal
        assert len(plan) == min(goal[0], 12 - goal[0]) + min(goal[1], 10 - goal[1])


def test_places_that_look_alike_give_only_guesses():
    def see(state):
        return np.array([state[0] % 3, state[1]])

    model = fit(walk(ROOM, 5000), see)
    error = refusal(model.plan, [0, 0], [2, 3])
    assert not error.is_impossible and error.to_try[0] in ("left", "right") and "two outcomes" in str(error)
    with pytest.warns(PlanWarning, match="guess"):
        assert model.plan([0, 0], [0, 3], guess=True) == ["up"] * 3


def test_an_unknown_goal_names_a_move_to_try_and_a_guess_takes_it():
    # The door at (2, 2) was only ever passed from the left, and others like it are one-way.
    def step(state, action):
        is_shut = action == "left" and state[0] == 3 and state[1] != 2
        return state if is_shut else ROOM(state, action)

    moves = [move for move in itertools.product(np.ndindex(6, 5), MOVES) if move != ((3, 2), "left")]
    model = fit([(state, action, step(state, action)) for state, action in moves] * 3)
    error = refusal(model.plan, (4, 2), (0, 2))
    assert not error.is_impossible and error.to_try == ["left", "left"]
    assert "Try 'left' after 'left'" in str(error)


def test_a_goal_that_no_move_reaches_is_impossible_even_with_guess():
    def step(state, action):
        return state if action == "left" and state[0] == 3 else ROOM(state, action)

    model = fit([(state, action, step(state, action)) for state in np.ndindex(6, 5) for action in MOVES] * 3)
    assert model.plan((2, 0), (3, 0)) == ["right"]
    assert refusal(model.plan, (3, 0), (2, 0), guess=True).is_impossible


@pytest.mark.parametrize("discs", [3, 6])
def test_a_table_that_is_no_group_is_planned_through(discs, tmp_path):
    states = list(itertools.product(range(3), repeat=discs))
    fit([(pegs, move, hanoi(pegs, move)) for pegs in states for move in HANOI_MOVES]).save(tmp_path)
    model, start, goal = symfactor.load(tmp_path), (0,) * discs, (2,) * discs
    with warnings.catch_warnings(action="error"):
        plan = model.plan(start, goal)
        assert model.predict([start], [plan]).tolist() == [list(goal)]
    assert len(plan) == 2**discs - 1 and carry_out(hanoi, start, plan) == goal
    assert not model.structure.factors
    assert f"deterministic table of {3**discs} states" in " ".join(model.structure.notes)


@pytest.mark.parametrize("step", [ROOM, TORUS], ids=["room", "torus"])
def test_a_goal_may_be_a_function_or_coordinates(step):
    model = fit(walk(step, 2000))
    assert model.plan((1, 1), lambda places: places[:, 1] > 1.5) == ["up"]
    assert model.plan((1, 1), lambda places: places[:, 0] > 0.5) == []
    assert refusal(model.plan, (1, 1), lambda places: places[:, 0] > 9).is_impossible
    with pytest.raises(symfactor.InputError, match="booleans"):
        model.plan((1, 1), lambda places: places[:, 0])

    start, goal = model.coordinates([(1, 1), (3, 2)]).tolist()
    assert sorted(model.route(start, goal)) == ["right", "right", "up"]
    either = [model.route(start, [goal[0], None]), model.route(start, [None, goal[1]])]
    assert sorted(either) == [["right", "right"], ["up"]]
    for bad in ([None, 0], [-1, 0], [0.5, 0], [0]):
        with pytest.raises(symfactor.InputError):
            model.route(bad, goal)
    refusal(model.route, start, [40, 0])


@pytest.fixture(scope="module")
def plane():
    rng = np.random.default_rng(0)
    before, actions = rng.uniform(-1, 1, (1000, 2)), rng.uniform([-1, -0.5], [1, 0.25], (1000, 2))
    return symfactor.fit(symfactor.Transitions(before, actions, before + 0.1 * actions))


def test_continuous_steps_keep_to_the_logged_range(plane):
    plan = np.array(plane.plan([-0.5, 0], [0.5, 0.4]))
    assert (plan >= [-1, -0.5]).all() and (plan <= [1, 0.25]).all()
    assert np.allclose(plan.sum(0), [10, 4], atol=0.1) and len(plan) <= 17


def test_a_continuous_goal_may_be_a_function_or_coordinates(plane):
    plan = plane.plan([0, 0], lambda places: places[:, 0] > 0.3)
    assert 0.3 < 0.1 * np.sum(plan, 0)[0] < 0.5
    start, goal = plane.coordinates([[0, 0], [0.3, 0.1]])
    assert np.allclose(np.sum(plane.route(start, goal), 0), [3, 1], atol=0.05)
    assert np.allclose(np.sum(plane.route(start, [goal[0], None]), 0), [3, 0], atol=0.05)


def test_a_slider_that_only_ever_went_forwards_is_not_sent_back():
    rng = np.random.default_rng(0)
    before, actions = rng.uniform(-1, 1, (1000, 1)), rng.uniform(0, 0.2, (1000, 1))
    model = symfactor.fit(symfactor.Transitions(before, actions, before + actions))
    assert np.allclose(np.sum(model.plan([0], [0.5])), 0.5, atol=0.01)
    assert not refusal(model.plan, [0.5], [0]).is_impossible


def test_a_continuous_model_that_did_not_pass_only_guesses():
    rng = np.random.default_rng(0)
    before, forces = rng.uniform(-1, 1, (600, 2)), rng.uniform(-1, 1, (600, 1))
    after = before + 0.3 * np.column_stack([before[:, 1], forces[:, 0] - np.sin(3 * before[:, 0])])
    model = symfactor.fit(symfactor.Transitions(before, forces, after), time_limit=2)
    assert not model.structure.explained
    assert "did not pass" in str(refusal(model.plan, before[0], before[1]))
