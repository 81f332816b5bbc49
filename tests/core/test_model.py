"""What a fitted model does: predict, roll out and plan."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from core.small import TORUS, WORLD, error, fitted, with_action

import symfactor
from symfactor import InputError, UnreachableGoalError, worlds
from symfactor.experiments.judging import shortest_plans
from symfactor.worlds.components import cyclic

FRAMES = WORLD.frames


@pytest.mark.parametrize("name", ["s4-swaps", "s4-positions", "c72-shifts", "one-way", "quaternion"])
def test_plans_are_as_short_as_breadth_first_search(name):
    world = worlds.make(name)
    assert shortest_plans(fitted(world), world, pairs=100, seed=0) == 1


def test_a_goal_in_another_orbit_is_unreachable():
    world = worlds.sensor_world([cyclic("x", 6, [2]), cyclic("y", 4)])
    model = fitted(world)
    assert shortest_plans(model, world, pairs=100, seed=0) == 1
    with pytest.raises(UnreachableGoalError, match="no action changes"):
        model.plan(world.frames[0], world.frames[4])


@pytest.mark.parametrize("flaw", ["wall", "trap"])
def test_plans_in_a_world_that_is_no_group_follow_its_table(flaw):
    world = worlds.flawed(WORLD, flaw)
    assert shortest_plans(fitted(world), world, pairs=150, seed=0) == 1


def test_ten_thousand_steps_do_not_drift():
    model, states = fitted(WORLD), np.arange(30)
    steps = np.random.default_rng(0).integers(4, size=(30, 10_000))
    labels = np.array(WORLD.labels)[steps]
    one_step = error(model.predict(FRAMES, labels[:, 0]), FRAMES[WORLD.table[states, steps[:, 0]]])
    for column in steps.T:
        states = WORLD.table[states, column]
    assert error(model.predict(FRAMES, labels), FRAMES[states]) <= 2 * one_step < 1e-9
    assert model.dynamics.roll(model.encode(FRAMES), labels) == pytest.approx(model.encode(FRAMES[states]), abs=1e-9)


def test_each_matrix_is_orthogonal_and_moves_its_own_block_alone():
    model = fitted(WORLD)
    for factor in model.structure.factors:
        for action in factor.actions:
            matrix = model.matrix(action)
            assert matrix @ matrix.T == pytest.approx(np.eye(4), abs=1e-13)
            matrix[np.ix_(factor.dims, factor.dims)] = np.eye(2)
            assert (matrix == np.eye(4)).all()


def test_no_rows_and_no_steps():
    model = fitted(WORLD)
    assert model.encode(FRAMES[:0]).shape == (0, 4)
    assert model.predict(FRAMES[:0], []).shape == (0, 32)
    assert model.predict(FRAMES[:1], [[]]) == pytest.approx(FRAMES[:1])


def test_lists_and_tensors_serve_as_arrays():
    world = worlds.anonymous(TORUS)
    model, tensor = fitted(world), torch.tensor(world.frames, requires_grad=True)
    expected = world.frames[world.table[:, 2]]
    assert model.predict(tensor, torch.full((12,), 2)) == pytest.approx(expected)
    assert model.predict(world.frames.tolist(), [np.int8(2)] * 12) == pytest.approx(expected)
    assert model.plan(tensor[0], expected[0].tolist()) == [2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.encode(FRAMES[0]), r"shape \(N, 32\).*x\[None\]"),
        (lambda model: model.encode([[1.0] * 32, [1.0]]), "differ in shape"),
        (lambda model: model.encode(FRAMES.astype(str)), "real numbers"),
        (lambda model: model.encode(np.vstack([FRAMES[:3], FRAMES[:1] * np.nan])), "NaN.* row 3"),
        (lambda model: model.decode(FRAMES), r"shape \(N, 4\)"),
        (lambda model: model.matrix("jump"), "Unknown action 'jump'.*'dial\\+1'"),
        (lambda model: model.matrix(WORLD.labels), "one action"),
        (lambda model: model.predict(FRAMES, ["dial+1"]), r"shape \(30,\) or \(30, T\)"),
        (lambda model: model.predict(FRAMES[:2], [["dial+1"], ["dial+1"] * 2]), "differ in length"),
        (lambda model: model.plan(FRAMES[:2], FRAMES[0]), "one observation"),
    ],
)
def test_a_wrong_argument_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call(fitted(WORLD))


def test_a_notebook_shows_labels_as_text():
    model = fitted(with_action(TORUS, "z<script>", np.arange(12)))
    assert "z&lt;script&gt;" in model._repr_html_()
    assert repr(model) == "<symfactor.Model: Verified: 4 actions form 2 independent factors, C3 × C4.>"


def test_single_numbers_are_observations():
    world = replace(TORUS, frames=np.arange(12.0))
    model = symfactor.fit(world.transitions())
    assert model.plan(0.0, 1.0) == ["y+1"]
    assert model.predict([0, 3], ["y+1", "y+1"]).ravel() == pytest.approx([1, 0])


def test_one_hot_rows_are_read_as_they_were_in_the_log():
    before, rows, after = np.array([0, 1, 2] * 2), np.eye(2)[[0, 0, 0, 1, 1, 1]], [1, 2, 0, 2, 0, 1]
    model = symfactor.fit(symfactor.Transitions(before, rows, after))
    for actions in (rows, rows.astype(bool), rows.astype(int)[:, None], rows.argmax(1)):
        assert model.predict(before, actions).ravel().tolist() == after
    np.testing.assert_array_equal(model.matrix(rows[-1]), model.matrix(1))
    assert model.predict([2], [[0, 1]]).item() == 2
    with pytest.raises(InputError, match="argmax"):
        model.predict(before, rows.astype(int))


def test_fractions_that_are_labels_are_taken_as_numbers():
    actions = np.float32([0.1, 0.1, 0.1])
    model = symfactor.fit(symfactor.Transitions([0, 1, 2], actions, [1, 2, 0], action_kind="discrete"))
    assert model.predict([0, 1, 2], actions).ravel().tolist() == [1, 2, 0]
    assert model.predict([0], [0.1]).item() == 1
