import numpy as np
import pytest
import torch
from scipy.linalg import expm

from symfactor.errors import UnreachableGoalError
from symfactor.kinds.continuous.blocks import AXES, Circle, Shift, SO3Block
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.kinds.continuous.partition import group_dimension, relative_brackets
from symfactor.kinds.continuous.planning import plan_displacements
from symfactor.structure import Factor, Structure

RNG = np.random.default_rng(0)
BLOCKS = [
    Circle.at(RNG.normal(size=3), RNG.normal(size=50)),
    Shift.at(RNG.normal(size=(3, 2)), RNG.normal(size=(50, 2))),
    SO3Block(RNG.normal(size=(3, 3)), RNG.normal(size=(50, 6))),
]


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.kind)
def test_a_block_moves_by_the_exponential_of_its_generators(block):
    steps = np.random.default_rng(1).normal(size=(5, 3))
    np.testing.assert_allclose(
        block.exp(steps @ block.rates), expm(np.tensordot(steps, block.generators, 1)), atol=1e-10
    )


def test_two_axes_generate_all_three_and_commute_with_a_dial():
    spin = SO3Block(np.diag([1.0, 1.0, 0.0]), np.repeat(np.eye(3), 10, 0))
    dial = Circle.at(np.array([0.0, 0.0, 2.0]), np.arange(30.0))
    assert (group_dimension([spin]), group_dimension([spin, dial])) == (3, 4)
    expected = np.sqrt(2) * np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    np.testing.assert_allclose(relative_brackets([spin, dial]), expected, atol=1e-12)


def test_displacements_may_be_a_tensor_that_needs_gradients():
    dial, half_turn = (
        LieDynamics([0], AXES[2:, :2, :2], step_range=np.array([[-1], [1]])),
        torch.tensor([np.pi], requires_grad=True),
    )
    np.testing.assert_allclose(dial.matrix(half_turn), -np.eye(2), atol=1e-6)


def plan(group, generators, start, goal):
    factor = Factor(list(range(len(generators))), list(range(len(start))), group)
    return plan_displacements(Structure("verified", [], len(start), [factor]), generators, start, goal)


def test_a_dial_goes_the_short_way_round_in_degrees():
    goal = np.array([np.cos(np.radians(190)), np.sin(np.radians(190))])
    assert plan("SO(2)", np.radians(AXES[2:, :2, :2]), np.array([1.0, 0.0]), goal) == [pytest.approx([-170])]


def test_a_slider_goes_any_distance():
    steps = plan("R", np.array([[[0, 0.01], [0, 0]]]), np.array([0.0, 1.0]), np.array([40.0, 1.0]))
    assert steps == [pytest.approx([4000])]


def test_two_axes_need_two_steps_to_turn_a_body_about_the_third():
    generators = np.stack([np.kron(np.eye(2), axis) for axis in AXES])
    latent = np.eye(3)[:2].ravel()
    goal = expm(generators[2]) @ latent
    steps = plan("SO(3)", generators[:2], latent, goal)
    for step in steps:
        latent = expm(np.tensordot(step, generators[:2], 1)) @ latent
    assert len(steps) == 2
    np.testing.assert_allclose(latent, goal, atol=1e-4)


def test_geared_dials_cannot_be_set_apart():
    generators = np.kron(np.eye(2), AXES[2, :2, :2])[None]
    with pytest.raises(UnreachableGoalError):
        plan(None, generators, np.array([1.0, 0, 1, 0]), np.array([1.0, 0, 0, 1]))
