"""Whole fits of puzzles, however their logs show them."""

import math
import warnings

import numpy as np
import pytest
from pieces.puzzles import (
    CUBE_2,
    CUBE_3,
    corners,
    cube,
    flat,
    glyphs,
    lights_out,
    noisy,
    one_hot,
    shuffled,
    tiles,
    tokens,
    unfolded,
    with_dial,
    with_pointer,
)

import symfactor
from symfactor import worlds

SMALL, LARGE, TOKENS, S12 = cube(2, "RUF"), cube(3), tokens(range(12)), math.factorial(12)
LAMPS = np.array([[30, 30, 60], [250, 220, 60]], np.uint8)
LIGHTS = [2**18, 2, 2, 2, 2, 2]


def beside(show_dial):
    return lambda observations, positions: np.column_stack([flat(observations), show_dial(positions)])


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


CASES = {
    "2×2": (SMALL, 200, [CUBE_2]),
    "3×3, face by face": (LARGE.shown_as(lambda states: states.reshape(-1, 6, 3, 3)), 400, [CUBE_3]),
    "one-hot": slow(SMALL.shown_as(one_hot), 300, [CUBE_2]),
    "one-hot, flat": (SMALL.shown_as(one_hot, flat), 300, [CUBE_2]),
    "one-hot, shuffled": (SMALL.shown_as(one_hot, shuffled), 1000, [CUBE_2]),
    "noisy pictures": slow(SMALL.shown_as(unfolded, noisy(0.05)), 300, [CUBE_2]),
    "one way only": (cube(2, "RUF", [""]), 200, [CUBE_2]),
    "two faces": (cube(3, "RU"), 300, [73_483_200]),
    "half turns": (cube(3, suffixes=["2"]), 300, [663_552]),
    "pieces and twists": (corners(), 300, [CUBE_2]),
    "tokens, some never at every site": (TOKENS.shown_as(one_hot, flat), 400, [S12]),
    "where each token is": (TOKENS.shown_as(lambda states: states.argsort(1)), 500, [S12]),
    "lights of three levels": (lights_out(3, 3), 400, [3] * 9),
    "a dial as a column": (with_dial(SMALL, 5, beside(np.asarray)), 500, [CUBE_2, 5]),
    "a dial as a wave": (
        with_dial(SMALL, 7, beside(lambda p: np.exp(2j * np.pi * p / 7)[:, None].view(float))),
        600,
        [CUBE_2, 7],
    ),
    "a dial as a picture": (with_dial(SMALL.shown_as(unfolded), 5, with_pointer), 400, [CUBE_2, 5]),
    "3×3, shuffled one-hot": slow(LARGE.shown_as(one_hot, shuffled), 2000, [CUBE_3]),
    "3×3, noisy pictures": slow(LARGE.shown_as(unfolded, noisy(0.1)), 2000, [CUBE_3]),
    "3×3, flat pictures": slow(LARGE.shown_as(unfolded, noisy(0.05), flat), 2000, [CUBE_3]),
    "channels first": slow(
        SMALL.shown_as(unfolded, noisy(0.05), lambda x: x.transpose(0, 3, 1, 2) / 255), 2000, [CUBE_2]
    ),
    "noisy one-hot": slow(LARGE.shown_as(one_hot, flat, noisy(0.1)), 2000, [CUBE_3]),
    "half turns, noisy": slow(cube(3, suffixes=["2"]).shown_as(unfolded, noisy(0.05)), 2000, [663_552]),
    "tokens as glyphs": slow(TOKENS.shown_as(glyphs), 2000, [S12]),
    "noisy glyphs": slow(TOKENS.shown_as(glyphs, noisy(0.05)), 2000, [S12]),
    "noisy lights": slow(lights_out().shown_as(lambda states: tiles(LAMPS[states]), noisy(0.1)), 2000, LIGHTS),
    "a one-hot dial": slow(with_dial(LARGE.shown_as(one_hot), 5, beside(lambda p: np.eye(5)[p])), 2000, [CUBE_3, 5]),
    "a noisy pointer": slow(
        with_dial(LARGE.shown_as(unfolded), 5, with_pointer).shown_as(noisy(0.05)), 2000, [CUBE_3, 5]
    ),
}


@pytest.mark.parametrize(("puzzle", "rows", "orders"), CASES.values(), ids=CASES)
def test_the_orders_are_found_and_a_thousand_moves_predicted(puzzle, rows, orders):
    model = symfactor.fit(puzzle.log(rows))
    assert model.structure.verdict == "verified", model.structure.reasons
    assert [factor.order for factor in model.structure.factors] == orders
    assert model.structure.latent_dim <= 50
    start, moves = puzzle.scrambled(1, 300), puzzle.moves(1000, 2)
    before, after = puzzle.show(np.array([start, puzzle.after(start, moves)]))
    predicted = model.predict(before[None], [moves])
    np.testing.assert_allclose(model.encode(predicted), model.encode(after[None]), atol=1e-9)
    is_noisy = not np.array_equal(*(puzzle.show(np.array([start])) for _ in range(2)))
    assert np.abs(predicted - after).mean() <= (0.1 * np.ptp(after) if is_noisy else 0)


def test_lights_out_splits_as_finely_as_it_can_and_its_plans_are_shortest():
    puzzle = lights_out()
    model = symfactor.fit(puzzle.log(1200))
    assert model.structure.summary() == "Verified: 25 actions form 6 independent factors, (C2^18) × C2^5."
    assert [factor.actions for factor in model.structure.factors[1:]] == [[6], [8], [12], [16], [18]]
    quiet = np.array(
        [[int(bit) for bit in row] for row in ("0" * 25, "0111010101110111010101110", "1010110101000001010110101")]
    )
    quiet = np.vstack([quiet, quiet[1] ^ quiet[2]])
    for seed in range(5):
        presses = np.random.default_rng(seed).integers(2, size=25)
        start = puzzle.after(puzzle.solved, np.flatnonzero(presses))
        plan = puzzle.plan(model, start, puzzle.solved)
        assert not puzzle.after(start, plan).any()
        assert len(plan) == (quiet ^ presses).sum(1).min()
    with pytest.raises(symfactor.UnreachableGoalError):
        puzzle.plan(model, puzzle.solved, np.eye(25, dtype=int)[0].reshape(5, 5))


def test_tokens_of_one_colour_are_not_told_apart():
    puzzle = tokens([0, 1, 2] * 4)
    model = symfactor.fit(puzzle.log(800))
    (factor,) = model.structure.factors
    assert (model.structure.verdict, factor.group, factor.order, factor.states) == ("verified", "S12", S12, 34_650)
    goal = np.sort(puzzle.solved)
    plan = puzzle.plan(model, puzzle.solved, goal)
    assert (puzzle.after(puzzle.solved, plan) == goal).all()
    assert len(plan) == np.triu(puzzle.solved[:, None] > puzzle.solved).sum()
    with pytest.raises(symfactor.UnreachableGoalError):
        puzzle.plan(model, puzzle.solved, np.append(1, goal[1:]))


def test_a_dial_keeps_its_own_block_and_counts_its_steps():
    world = worlds.make("cube-and-dial", count=500)
    log = world.log()
    model = symfactor.fit(log.transitions)
    assert world.truth.differences(model.structure) == []
    numbers, steps = model.coordinates(log.transitions.observations[:60]).T
    assert any(np.ptp((steps + sign * log.factors[:60, -1]) % 5) == 0 for sign in (1, -1))
    assert numbers.min() >= 0 and numbers.max() < CUBE_2
    assert len(set(numbers)) == len(np.unique(log.factors[:60, :-1], axis=0))


def test_what_no_action_changes_is_static_and_a_pause_does_nothing():
    before, actions, after = SMALL.arrays(400)
    actions = np.where(np.arange(400) % 9, actions, "wait")
    after[::9], room = before[::9], np.arange(400)[:, None] // 50 % 3
    model = symfactor.fit(symfactor.Transitions(np.hstack([before, room]), actions, np.hstack([after, room])))
    structure = model.structure
    assert (structure.verdict, structure.identity_actions, structure.static_dims) == ("verified", ["wait"], [21])
    with pytest.raises(symfactor.UnreachableGoalError):
        model.plan(np.append(before[0], 0), np.append(before[0], 1))


@pytest.mark.parametrize("name", ["cube-2x2", "cube-3x3"])
def test_the_built_in_cubes_turn_as_real_ones(name):
    world = worlds.make(name)
    actions, states = world.walk(50, 0)
    real = cube(int(name[-1]))
    assert (real.after(real.solved, actions) == states[-1]).all()


@pytest.mark.slow
def test_a_larger_cube_with_centres_that_look_alike_is_solved():
    puzzle = cube(4, ["R", "U", "F", "Rw", "Uw", "Fw"])
    model = symfactor.fit(puzzle.log())
    (factor,) = model.structure.factors
    assert model.structure.verdict == "verified" and factor.states < factor.order
    with warnings.catch_warnings(action="ignore", category=symfactor.PlanWarning):
        plan = puzzle.plan(model, start := puzzle.scrambled(0, 200), puzzle.solved)
    assert (puzzle.after(start, plan) == puzzle.solved).all()
