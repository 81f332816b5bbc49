"""Actions that move several things at once."""

import itertools

import numpy as np
import pytest
from exceptions.walks import fit, groups, has_coordinates, walk

import symfactor
from symfactor import worlds
from symfactor.experiments.suites.exceptions import arriving_plans, mistakes
from symfactor.worlds.variants import entangled

KING = [step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)]


def moved(state, steps, sizes, edge):
    free = np.add(state, steps)
    ends = {"wraps": free % sizes, "slides": np.clip(free, 0, np.subtract(sizes, 1))}
    return tuple(ends.get(edge, free if (free == ends["slides"]).all() else np.array(state)).tolist())


@pytest.mark.parametrize("name", ["king-torus", "king-room", "hexagon-walker"])
def test_a_named_world_gives_its_coordinates_and_plans_that_arrive(name):
    world = worlds.make(name)
    model = symfactor.fit(world.transitions())
    assert model.structure.explained
    assert mistakes(model, world, with_guesses=True) == []
    assert arriving_plans(model, world, 0) == 1


def test_king_moves_on_a_torus_say_what_each_does_to_each_part():
    log = walk(lambda state, a: moved(state, KING[a], (6, 5), "wraps"), (0, 0), range(8), 3000)
    model = fit(*log, lambda states: np.random.default_rng(0).permutation(30)[states @ [5, 1]])
    (factor,) = model.structure.factors
    assert (model.structure.verdict, factor.group, groups(model)) == ("verified", "C30", [("C5", 5), ("C6", 6)])
    assert [np.abs(part.steps).tolist() for part in factor.parts] == np.abs(KING).T.tolist()
    first, second = (part.dims for part in factor.parts)
    assert not any(model.matrix(action)[np.ix_(first, second)].any() for action in model.actions)


def test_a_king_that_slides_along_the_walls_has_two_axes():
    log = walk(lambda state, a: moved(state, KING[a], (6, 5), "slides"), (0, 0), range(8), 5000)
    model = fit(*log)
    assert has_coordinates(model, log[0], log[0], "ZZ")
    assert (model.predict(*log[:2]) == log[2]).all()


@pytest.mark.parametrize(("size", "shifts"), [(72, (1, -1, 10)), (60, (1, 5, 15)), (12, (1, 3, 4))])
def test_a_dial_moved_by_several_shifts_stays_one_dial(size, shifts):
    log = walk(lambda state, shift: (state + shift) % size, 0, shifts, 40 * size)
    model = fit(*log, lambda states: np.column_stack([f(states * 2 * np.pi / size) for f in (np.cos, np.sin)]))
    assert (model.structure.verdict, groups(model)) == ("verified", [(f"C{size}", size)])


def test_state_numbers_that_count_round_show_one_dial():
    assert groups(fit(*walk(lambda state, shift: (state + shift) % 30, 0, (1, 5, 6), 1000))) == [("C30", 30)]


def test_equally_good_splits_that_nothing_decides_leave_the_factor_whole():
    log = walk(lambda state, flips: state ^ flips, 0, [1, 2, 3], 200)
    model = fit(*log, lambda states: np.eye(4)[states])
    assert [factor.parts for factor in model.structure.factors] == [[]]
    assert any("kept whole" in note for note in model.structure.notes)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_papers_entangled_actions_give_flatlands_factors_as_parts(seed):
    world = entangled(worlds.make("flatland-cyclic"), seed)
    model = symfactor.fit(world.transitions())
    assert model.structure.verdict == "verified"
    assert has_coordinates(model, world.frames, world.factors, ["C5", "C5", "C3"])


@pytest.mark.parametrize("edge", ["wraps", "slides", "stops"])
def test_a_combination_of_controls_that_was_never_logged_is_predicted(edge):
    sizes, unseen = (5, 4, 3), [(2, 2, 0), (0, 2, 1), (2, 0, 2)]

    def step(state, row):
        return moved(state, np.subtract(row, 1), sizes, edge)

    rows = [row for row in itertools.product(range(3), repeat=3) if row not in unseen]
    log = walk(step, (0, 0, 0), rows, 15_000)
    model, states = fit(*log, action_kind="discrete"), np.unique(log[0], axis=0)
    assert has_coordinates(model, states, states, [f"C{size}" if edge == "wraps" else "Z" for size in sizes])
    for row in unseen:
        wanted = [list(step(state, row)) for state in states]
        assert model.predict(states, np.tile(row, (len(states), 1))).tolist() == wanted
        assert model.predict(states, [",".join(map(str, row))] * len(states)).tolist() == wanted
    assert np.allclose(model.matrix([2, 2, 0]) @ model.matrix("0,0,2"), np.eye(model.structure.latent_dim))
    with pytest.raises(symfactor.InputError, match="Unknown action '3,0,0'"):
        model.matrix([3, 0, 0])


def test_switches_that_were_only_flipped_one_at_a_time_are_flipped_together():
    log = walk(lambda state, row: tuple(np.bitwise_xor(state, row)), (0, 0, 0), np.eye(3, dtype=int), 300)
    flips = np.where(np.arange(300)[:, None] % 7, log[1], 0)
    model = fit(log[0], flips, log[0] ^ flips, action_kind="discrete")
    assert model.predict([[0, 1, 0]], [[1, 1, 1]]).tolist() == [[1, 0, 1]]


def test_controls_whose_effects_do_not_add_up_predict_no_new_combination():
    shifts = {(0, 0): 0, (0, 1): 1, (1, 0): 2, (1, 1): 5, (2, 0): 4}
    model = fit(*walk(lambda state, row: (state + shifts[row]) % 7, 0, [*shifts], 400), action_kind="discrete")
    assert model.structure.verdict == "verified"
    with pytest.raises(symfactor.InputError, match="Unknown action '2,1'"):
        model.predict([0], [[2, 1]])
