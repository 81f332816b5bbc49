"""Logs of pieces that must not be verified, and logs that are not of pieces at all."""

import random

import numpy as np
import pytest
from pieces.puzzles import CUBE_2, Puzzle, cube, flat, glyphs, noisy, one_hot, unfolded
from sympy.core.random import rng as sympy_rng
from verify.by_hand import prepared

import symfactor
from symfactor import Transitions, worlds
from symfactor.kinds.pieces.learner import find_pieces

SMALL = cube(2, "RUF")


def slide(state, label):
    blank, state = int(state.argmin()), state.copy()
    row, column = np.add(divmod(blank, 4), {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}[label])
    if 0 <= row < 4 and 0 <= column < 4:
        state[[blank, 4 * row + column]] = state[[4 * row + column, blank]]
    return state


SLIDING = Puzzle(np.arange(16), ("up", "down", "left", "right"), slide)


def without_blocked_moves(puzzle):
    before, actions, after = puzzle.arrays(600)
    moved = (before != after).reshape(600, -1).any(1)
    return Transitions(before[moved], actions[moved], after[moved])


def with_shuffled_labels(puzzle):
    before, actions, after = puzzle.arrays(400)
    return Transitions(before, np.random.default_rng(0).permutation(actions), after)


def random_rows():
    rng = np.random.default_rng(0)
    return Transitions(rng.integers(6, size=(500, 24)), rng.integers(6, size=500), rng.integers(6, size=(500, 24)))


FOREIGN = {
    "sliding": lambda: without_blocked_moves(SLIDING),
    "sliding, one-hot": lambda: without_blocked_moves(SLIDING.shown_as(one_hot)),
    "sliding, pictures": lambda: SLIDING.shown_as(glyphs, noisy(0.05)).log(400),
    "shuffled labels": lambda: with_shuffled_labels(SMALL),
    "shuffled labels, pictures": lambda: with_shuffled_labels(SMALL.shown_as(unfolded, noisy(0.05))),
    "random rows": random_rows,
    "dials through a sensor": lambda: worlds.make("six-dials", count=600).transitions(),
    "a column a switch": lambda: worlds.make("switches", count=1500).transitions(),
}


@pytest.mark.parametrize("log", FOREIGN.values(), ids=FOREIGN)
def test_other_logs_are_left_to_other_learners(log):
    assert find_pieces(prepared(log()).data) is None


@pytest.mark.parametrize(
    ("fault", "row"),
    [("another action", 30), ("two stickers swapped", 211), ("no such colour", 95), ("a fixed sticker", 160)],
)
def test_one_illegal_row_is_named_and_the_group_still_found(fault, row):
    before, actions, after = SMALL.arrays(300)
    moving, fixed = np.flatnonzero(np.ptp(after, axis=0)), np.flatnonzero(np.ptp(after, axis=0) == 0)
    if fault == "another action":
        after[row] = SMALL.after(after[row], ["R", "F", "U", "R"])
    elif fault == "two stickers swapped":
        pair = moving[[after[row, moving].argmin(), after[row, moving].argmax()]]
        after[row, pair] = after[row, pair[::-1]]
    else:
        after[row, moving[after[row, moving].argmax()] if fault == "no such colour" else fixed[0]] += 3
    model = symfactor.fit(Transitions(before, actions, after))
    assert model.structure.verdict == "inconclusive"
    assert {row for found in model.record.evidence.contradictions for row in found.rows} == {row}
    assert [factor.order for factor in model.structure.factors] == [CUBE_2]


def test_a_garbled_frame_excuses_no_row():
    before, actions, after = SMALL.shown_as(one_hot, flat, noisy(0.05)).arrays(300)
    after[77] = np.random.default_rng(0).permutation(after[77])
    model = symfactor.fit(Transitions(before, actions, after))
    assert model.structure.verdict == "inconclusive"
    assert [77] in [found.rows for found in model.record.evidence.contradictions]


@pytest.mark.parametrize("seen", [1, 4])
def test_a_move_that_is_not_pinned_down_is_named_and_no_order_claimed(seen):
    before, actions, after = SMALL.arrays(300)
    kept = (actions != "F") | (np.cumsum(actions == "F") <= seen)
    structure = symfactor.fit(Transitions(before[kept], actions[kept], after[kept])).structure
    assert structure.verdict == "inconclusive"
    assert "Log more transitions of 'F': the log does not pin down" in structure.reasons[0]
    assert [factor.order for factor in structure.factors] == [None]


def test_a_short_log_is_right_or_says_that_it_is_short():
    found = [symfactor.fit(SMALL.log(rows, rows)).structure for rows in range(30, 150, 20)]
    assert {one.verdict for one in found} == {"verified", "inconclusive"}
    assert all(one.factors[0].order == CUBE_2 if one.verdict == "verified" else one.reasons for one in found)


def test_factors_that_move_the_same_pieces_are_not_passed_off_as_one():
    rng = np.random.default_rng(0)
    before, axes = rng.integers(3, size=(200, 4, 5)), rng.integers(2, size=200)
    after = np.array([np.roll(pattern, 1, axis) for pattern, axis in zip(before, axes, strict=True)])
    structure = symfactor.fit(Transitions(before, axes, after)).structure
    assert structure.verdict == "inconclusive" and "may be several factors" in structure.reasons[0]


@pytest.mark.slow
def test_factors_that_move_the_same_pieces_are_separated_by_a_learnt_latent():
    rng = np.random.default_rng(0)
    views, orders = rng.integers(6, size=(1000, 3)), rng.random((1000, 3)).argsort(1)
    actions = rng.integers(5, size=1000)
    turns, shuffles = np.eye(5, 3, dtype=int), np.array([[0, 1, 2]] * 3 + [[1, 0, 2], [1, 2, 0]])

    def shelf(views, orders):
        """Each of three places shows which object stands there, and how it is turned."""
        return np.eye(18)[6 * orders + np.take_along_axis(views, orders, 1) % 6].reshape(1000, -1)

    after = shelf(views + turns[actions], np.take_along_axis(orders, shuffles[actions], 1))
    log = Transitions(shelf(views, orders), actions, after)
    assert find_pieces(prepared(log).data)
    structure = symfactor.fit(log).structure
    assert structure.verdict == "verified"
    assert sorted(factor.group for factor in structure.factors) == ["C6", "C6", "C6", "S3"]


def test_fitting_and_planning_leave_global_random_state_alone():
    def state():
        return random.getstate(), sympy_rng.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    puzzle, before = cube(3, "MES"), state()
    model = symfactor.fit(puzzle.log(200))
    assert model.structure.factors[0].order == 768
    assert puzzle.plan(model, puzzle.after(puzzle.solved, ["M"]), puzzle.solved) == ["M'"]
    assert state() == before
