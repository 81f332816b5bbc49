"""Local rules hold in layouts that the log never showed, and are refused where the world is not local."""

import os

import numpy as np
import pytest
import torch
from rules import mazes

import symfactor
from benchmarks import rules as bench
from benchmarks.games import SlidingPuzzle, Sokoban
from symfactor.kinds.rules import search
from symfactor.kinds.rules.dynamics import RuleDynamics


@pytest.fixture(scope="module")
def door():
    return symfactor.fit(symfactor.collect(bench.minigrid("DoorKey-6x6"), 30_000))


@pytest.fixture(scope="module")
def boxes():
    return symfactor.collect(Sokoban(None, episode=40), 8000)


@pytest.fixture(scope="module")
def puzzle():
    return symfactor.fit(symfactor.collect(SlidingPuzzle(), 1500))


@pytest.fixture(autouse=True)
def few_episodes(monkeypatch):
    monkeypatch.setattr(bench, "EPISODES", 10)
    monkeypatch.setattr(bench, "NEW_STEPS", 1000)


def no_coins(frames):
    return ~(frames == mazes.COIN).any((1, 2))


def collects_every_coin(model, env):
    """In each of ten new layouts, unless a wall encloses a coin."""
    arrived = 0
    for seed in range(100, 110):
        try:
            plan = model.plan(env.reset(seed=seed)[0], no_coins)
        except symfactor.UnreachableGoalError:
            continue
        assert [env.step(action)[2] for action in plan] == [False] * (len(plan) - 1) + [True]
        arrived += 1
    return arrived >= 7


@pytest.mark.parametrize("name", ["DoorKey-6x6", "DoorKey-8x8"])
def test_a_door_is_opened_in_new_rooms_of_any_size(door, name):
    env = bench.minigrid(name)
    assert door.structure.explained and [factor.group for factor in door.structure.factors] == ["ZxZ:C4"]
    assert bench.exact_share(door, env, 0) == 1 and bench.has_true_coordinates(door, env)
    assert bench.play_minigrid(door, env)["won"] == 1


def test_logged_moves_serve_where_few_layouts_leave_a_rule_in_doubt():
    env = bench.minigrid("DoorKey-5x5")
    assert bench.play_minigrid(symfactor.fit(symfactor.collect(env, 12_000)), env)["won"] >= 0.9


def test_the_key_and_the_door_are_variables_with_rules(door):
    assert door.coordinate_names[:3] == ["x", "y", "heading"]
    assert {one.name: one.actions for one in door.structure.variables}["place of [5, 4, 0]"] == [3, 4]
    opens = "Action 5 (toggle) leaves [4, 4, 0] in the cell ahead, where the cell ahead is [4, 4, 2] and there is no "
    assert any(rule.startswith(f"{opens}[5, 4, 0] on the grid") for rule in door.rules)
    assert "Action 6 does nothing." in door.rules


def test_a_route_starts_from_an_observation_where_coordinates_do_not_say_the_layout(door):
    env = bench.minigrid("DoorKey-8x8")
    start, goal = env.reset(seed=3)[0], [6, 5, 2, *[None] * len(door.structure.variables)]
    for action in door.route(start, goal):
        env.step(action)
    assert [*env.unwrapped.agent_pos, env.unwrapped.agent_dir] == goal[:3]
    with pytest.raises(symfactor.InputError, match="observation as its start"):
        door.route(door.coordinates(start)[0], goal)


def test_a_plain_move_changes_only_its_own_block(door):
    env = bench.minigrid("DoorKey-6x6")
    before, after = env.reset(seed=1)[0], env.step(1)[0]
    moved, expected = door.matrix(1) @ door.encode(before)[0], door.encode(after)[0]
    # The last dimension is MiniGrid's own copy of the heading.
    assert np.allclose(moved[:-1], expected[:-1])


def test_no_plan_passes_through_lava_and_a_symbol_that_was_never_met_is_a_guess():
    model = symfactor.fit(symfactor.collect(bench.minigrid("LavaGapS5"), 4000, actions=[0, 1, 2]))
    assert bench.play_minigrid(model, bench.minigrid("LavaCrossingS11N5"))["won"] == 1

    log = symfactor.collect(bench.minigrid("LavaGapS7"), 3000, actions=[0, 1, 2])
    kept = (log.next_observations[:][:, 4::3] == bench.GOAL).any(1)
    shy = symfactor.Transitions(log.observations[:][kept], log.actions[kept], log.next_observations[:][kept])
    shy.column_names, shy.source_fields = log.column_names, log.source_fields
    model, env = symfactor.fit(shy), bench.minigrid("LavaGapS7")
    start = env.reset(seed=5)[0]

    def is_won(frames):
        return ~(frames[:, 4::3] == bench.GOAL).any(1)

    with pytest.raises(symfactor.UnreachableGoalError, match="unknown") as refusal:
        model.plan(start, is_won)
    with pytest.warns(symfactor.PlanWarning):
        plan = model.plan(start, is_won, guess=True)
    assert len(plan) == len(refusal.value.to_try) and [env.step(action)[1] for action in plan][-1] > 0


FORMS = {
    "numbers": lambda grids: grids,
    "flat": lambda grids: grids.reshape(len(grids), -1),
    "one-hot": lambda grids: np.eye(7, dtype=bool)[grids],
    "channels first": lambda grids: np.moveaxis(np.eye(7, dtype=np.float32)[grids], -1, 1),
    "flat one-hot": lambda grids: np.eye(7)[grids].reshape(len(grids), -1),
    "fractions": lambda grids: grids / 7 - 0.3,
    "flat tiles": lambda grids: grids.repeat(3, 1).repeat(3, 2) * 30,
    "tiles with a border": lambda grids: np.pad(
        np.random.default_rng(0)
        .integers(256, size=(7, 4, 4, 3), dtype=np.uint8)[grids]
        .swapaxes(2, 3)
        .reshape(-1, 28, 28, 3),
        ((0, 0), (0, 1), (0, 1), (0, 0)),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_boxes_are_pushed_alike_in_any_form_of_the_grid(boxes, form):
    def shown(log):
        return FORMS[form](log.observations[:]), log.actions, FORMS[form](log.next_observations[:])

    model = symfactor.fit(symfactor.Transitions(*shown(boxes)))
    new = symfactor.collect(Sokoban(None, episode=20), 1000, seed=1)
    before, actions, after = shown(new)
    assert model.structure.explained and [factor.group for factor in model.structure.factors] == ["Z", "Z"]
    assert np.isclose(model.predict(before, actions), after, atol=1e-6).reshape(1000, -1).all(1).mean() > 0.995
    assert (model.coordinates(before)[:, 1::-1] == np.argwhere(new.observations[:] >= Sokoban.PLAYER)[:, 1:]).all()
    assert np.allclose(model.module()(torch.tensor(before[:50])).detach(), model.encode(before[:50]), atol=1e-4)


@pytest.mark.skipif("SYMFACTOR_BOXOBAN_DIR" not in os.environ, reason="needs Boxoban's levels")
def test_boxoban_levels_are_solved(monkeypatch):
    monkeypatch.setattr(bench, "EPISODES", 2)
    model, env = symfactor.fit(symfactor.collect(Sokoban(), 20_000)), Sokoban("test")
    assert bench.exact_share(model, env, 0) >= 0.995 and bench.play_sokoban(model, env)["won"] == 1


def test_the_sliding_puzzle_is_solved_in_the_fewest_moves(puzzle):
    env = SlidingPuzzle()
    hardest = np.array([[8, 6, 7], [2, 5, 4], [3, 0, 1]])
    assert bench.exact_share(puzzle, env, 0) == 1 and len(puzzle.plan(hardest, env.solved)) == 31
    start, goal = puzzle.coordinates([env.reset(seed=1, options={"moves": 30})[0], env.solved])
    for action in puzzle.route(start, goal):
        env.step(action)
    assert (env.tiles == env.solved).all()


def test_a_search_stops_at_its_limits_and_says_so(puzzle, monkeypatch):
    solved, swapped = SlidingPuzzle().solved, np.array([[2, 1, 3], [4, 5, 6], [7, 8, 0]])
    with pytest.raises(symfactor.UnreachableGoalError, match="181,440 states"):
        puzzle.plan(swapped, solved)
    with monkeypatch.context() as patch:
        patch.setattr(search, "MOST_BYTES", 2**16)
        with pytest.raises(symfactor.UnreachableGoalError, match="GiB of memory"):
            puzzle.plan(swapped, solved)
    monkeypatch.setattr(RuleDynamics, "solving_seconds", 0.0)
    with pytest.raises(symfactor.UnreachableGoalError, match="gave up after 0 s"):
        puzzle.plan(swapped, solved)


def test_an_unknown_symbol_or_a_second_agent_is_not_read(puzzle):
    frames = np.array([[[1, 2, 3], [4, 5, 6], [7, own, 0]] for own in (8, 9, 0)])
    assert puzzle.familiar(frames).tolist() == [True, False, False]


def test_a_saved_model_has_the_same_rules(door, tmp_path):
    door.save(tmp_path / "run")
    loaded, env = symfactor.load(tmp_path / "run"), bench.minigrid("DoorKey-6x6")
    assert loaded.rules == door.rules and bench.play_minigrid(loaded, env)["won"] == 1


@pytest.mark.parametrize(
    ("world", "groups"), [(mazes.Maze, ["Z", "Z"]), (mazes.Torus, ["C9", "C9"]), (mazes.Flies, ["Z", "Z"])]
)
def test_coins_are_collected(world, groups):
    model = symfactor.fit(symfactor.collect(world(), 5000))
    assert model.structure.explained and [factor.group for factor in model.structure.factors] == groups
    assert (model.structure.uncontrolled > 0) == (world is mazes.Flies)
    assert collects_every_coin(model, world(episode=1000))


def test_slips_are_counted_and_plans_assume_none():
    model = symfactor.fit(symfactor.collect(mazes.Maze(slip=0.2), 6000))
    assert model.structure.explained and 0.1 < model.structure.exceptions.slip_rate < 0.16
    assert collects_every_coin(model, mazes.Maze(episode=1000))


def test_rows_out_of_order_give_the_same_rules(boxes):
    order = np.random.default_rng(0).permutation(len(boxes))
    model = symfactor.fit(
        symfactor.Transitions(boxes.observations[:][order], boxes.actions[order], boxes.next_observations[:][order])
    )
    assert model.structure.explained and bench.exact_share(model, Sokoban(None), 0) > 0.995


def test_moving_obstacles_are_uncontrolled_and_leave_no_plan_sure():
    env = bench.minigrid("Dynamic-Obstacles-5x5")
    model = symfactor.fit(symfactor.collect(env, 4000))
    assert bench.has_true_coordinates(model, env) and model.structure.uncontrolled > 0.2
    assert bench.play_minigrid(model, env) | {"slowest_plan_seconds": 0} == {
        "won": 0,
        "lost": 0,
        "slowest_plan_seconds": 0,
    }


def test_freeways_chicken_has_a_coordinate_and_its_timer_is_named():
    model = symfactor.fit(symfactor.collect(env := bench.freeway(), 2000))
    assert bench.has_true_coordinates(model, env) and model.structure.uncontrolled > 0.5
    assert not model.structure.explained and any("steps before" in reason for reason in model.structure.reasons)


@pytest.mark.parametrize("world", [mazes.Ice, mazes.Teleport, mazes.RemoteSwitch, mazes.FarLamp, mazes.Tiring])
def test_a_game_that_is_not_local_is_not_explained(world):
    model = symfactor.fit(symfactor.collect(world(), 3000))
    assert not model.structure.explained
    assert model.record.evidence.route == "local rules" or world is mazes.Ice


@pytest.mark.parametrize("shuffled", ["actions", "next_observations"])
def test_a_shuffled_log_is_not_explained(boxes, shuffled):
    arrays = {name: getattr(boxes, name)[:250] for name in ("observations", "actions", "next_observations")}
    arrays[shuffled] = np.random.default_rng(0).permutation(arrays[shuffled])
    assert not symfactor.fit(symfactor.Transitions(**arrays)).structure.explained


def test_an_agent_that_is_mostly_blocked_in_a_cramped_room():
    env = bench.minigrid("DoorKey-5x5")
    model = symfactor.fit(symfactor.collect(env, 10_000))
    assert model.structure.explained and model.coordinate_names[:3] == ["x", "y", "heading"]
    assert bench.exact_share(model, env, 0) > 0.97
