"""The algebra of giant groups, against SymPy and against searches of small ones."""

import itertools

import numpy as np
import pytest
from sympy.combinatorics import Permutation, PermutationGroup

from symfactor.algebra.stabilisers import StabiliserChain
from symfactor.kinds.pieces.group.colourings import Colourings, rigid_pieces
from symfactor.kinds.pieces.group.planning import MovePlanner, Subgroup, in_phases, plan_shift
from symfactor.kinds.pieces.group.shifts import Dials
from symfactor.kinds.pieces.group.words import actions_of, families_of


def random_moves(rng, points, count=3):
    """Each shuffles a few points, so that the groups are of all kinds."""
    moves = np.tile(np.arange(points), (count, 1))
    for move in moves:
        some = rng.choice(points, rng.integers(2, 6), replace=False)
        move[some] = np.roll(some, rng.integers(1, len(some)))
    return moves


def distances_from(start, steps):
    found, queue = {tuple(start): 0}, [start]
    for state in queue:
        for image in steps(state):
            if tuple(image) not in found:
                found[tuple(image)] = found[tuple(state)] + 1
                queue.append(image)
    return found


def after(colouring, moves, actions):
    for action in actions:
        colouring = colouring[moves[action]]
    return colouring


@pytest.mark.parametrize("seed", range(15))
def test_the_order_is_sympys(seed):
    moves = random_moves(np.random.default_rng(seed), 12, 4)
    assert StabiliserChain(moves).order == PermutationGroup([Permutation(move.tolist()) for move in moves]).order()


@pytest.mark.parametrize("seed", range(12))
def test_colourings_are_counted_and_joined_as_a_search_does(seed):
    rng = np.random.default_rng(seed)
    moves, start = random_moves(rng, 8), rng.integers(3, size=8)
    distances = distances_from(start, lambda state: state[moves])
    assert Colourings(moves, start).count(start) == len(distances)
    planner = MovePlanner(moves, start, len(distances))
    for goal in [*np.array([*distances])[::-11][:4], *(rng.permutation(start) for _ in range(4))]:
        plan = planner.plan(start, goal)
        assert (plan and len(plan.actions)) == distances.get(tuple(goal))
        assert plan is None or (plan.is_shortest and (after(start, moves, plan.actions) == goal).all())


@pytest.mark.parametrize("seed", range(12))
def test_shifts_split_and_are_planned_as_a_search_does(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 3, 4, 6], 3)
    steps = rng.integers(sizes, size=(4, 3))
    dials = Dials(sizes, steps[steps.any(1)])

    def reached(actions):
        return distances_from(np.zeros(3, int), lambda state: (state + dials.steps[list(actions)]) % sizes)

    distances = reached(range(len(dials.steps)))
    assert np.prod([group.order for _, group in dials.factors()]) == len(distances)
    for actions, group in dials.factors():
        assert group.order == len(reached(actions))
        halves = (some for size in range(1, len(actions)) for some in itertools.combinations(actions, size))
        assert all(len(reached(some)) * len(reached(set(actions) - set(some))) > group.order for some in halves)
    for shift, distance in distances.items():
        plan = plan_shift(dials, np.array(shift))
        assert tuple(dials.steps[plan.actions].sum(0) % sizes) == shift
        assert (len(plan.actions), plan.is_shortest) == (distance, True)


def test_too_many_solutions_to_try_give_a_plan_that_says_so():
    dials = Dials(np.full(6, 2), np.array([*itertools.product([0, 1], repeat=6)])[1:40])
    plan = plan_shift(dials, np.ones(6, int))
    assert (dials.steps[plan.actions].sum(0) % 2 == 1).all()
    assert not plan.is_shortest


def test_a_group_without_useful_subgroups_gets_a_word_from_the_table():
    """Top Spin: a ring of 14 that turns one way, and four of them that flip."""
    moves = np.array([np.roll(np.arange(14), 1), np.r_[3, 2, 1, 0, 4:14]])
    element = after(np.arange(14), moves, np.random.default_rng(0).integers(2, size=300))
    families = families_of(moves)
    word = actions_of(in_phases(Subgroup(families, (1, 1)), element, is_bold=False), families)
    assert (after(np.arange(14), moves, word) == element).all()


def test_points_that_never_part_are_one_piece():
    dominoes = np.array([[2, 3, 0, 1, 4, 5], [0, 1, 4, 5, 3, 2]])
    assert rigid_pieces(dominoes).tolist() == [0, 0, 1, 1, 2, 2]
    assert rigid_pieces(np.roll(np.arange(4), 1)[None]).tolist() == [0, 1, 2, 3]
