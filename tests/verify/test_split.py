"""The test rows: which they are, and that no model depends on them."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
from continuous.mechanisms import world_of
from core.small import TORUS, WORLD
from learnt.logs import bits
from verify.by_hand import assessed, prepared, verdict_on

import symfactor
from symfactor import Transitions, worlds
from symfactor.algebra.permutations import components
from symfactor.kinds.lattice import learner as lattice
from symfactor.recipes.paper_settings import preset
from symfactor.worlds.continuous import Driver
from symfactor.worlds.joints import Dial


def split_of(data, seed=0):
    training, _, rows = prepared(data, seed)
    return SimpleNamespace(train=training.train, validation=training.validation, test=rows.held, log=rows.log)


LOGS = {
    "a noisy table": lambda: worlds.noisy(worlds.random_walk(TORUS, 600), 0.01).transitions(),
    "a learnt latent": lambda: Transitions(*bits()),
    "continuous actions": lambda: world_of([Dial()], count=600).transitions(),
}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *(pytest.param(name, {}, marks=[pytest.mark.slow] if "learnt" in name else []) for name in LOGS),
        ("a noisy table", {"recipe": "paper", "settings": preset().override(step_scale=2e-4)}),
    ],
)
def test_other_test_rows_change_the_verdict_and_no_weight(name, arguments):
    data = LOGS[name]()
    before, after = np.array(data.observations), np.array(data.next_observations)
    # Fresh noise makes each row's frames its own, so that spoiling one row leaves the others as they were.
    after += np.random.default_rng(0).normal(0, 1e-5, after.shape).astype(after.dtype)
    first = symfactor.fit(Transitions(before, data.actions, after), **arguments)
    rows = split_of(Transitions(before, data.actions, after)).test.rows
    after[rows] = after[np.roll(rows, len(rows) // 2)]
    second = symfactor.fit(Transitions(before, data.actions, after), **arguments)
    assert first.structure.verdict == ("inconclusive" if arguments else "verified")
    assert second.structure.verdict != "verified"
    np.testing.assert_array_equal(first.dynamics.matrices, second.dynamics.matrices)
    np.testing.assert_equal(first.codec.arrays(), second.codec.arrays())


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("seed", range(3))
def test_the_three_parts_divide_the_log(name, seed):
    split = split_of(LOGS[name](), seed)
    parts = [split.train.rows, split.validation.rows, split.test.rows]
    assert sorted(np.concatenate(parts)) == split.log.rows.tolist()
    assert all(0.04 < len(rows) / len(split.log.rows) < 0.11 for rows in parts[1:])
    assert split.log.continuous or set(split.test.actions) == set(split.log.actions)


def test_a_walk_in_small_steps_is_held_out_in_stretches():
    rows = split_of(world_of([Dial()], Driver(0.05, episode=2400), count=2400).transitions()).test.rows
    assert min(map(len, np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1))) >= 20


def test_a_complete_table_holds_nothing_out():
    split = split_of(WORLD.transitions())
    assert (len(split.train.rows), len(split.validation.rows), len(split.test.rows)) == (120, 0, 0)


@pytest.mark.parametrize("seed", range(5))
def test_a_sparse_table_holds_out_only_what_closes_a_cycle(seed):
    split = split_of(worlds.limited_coverage(WORLD, 3, seed=seed).transitions(), seed)
    train = split.train
    assert len(split.test.rows) and train.frame_count == split.log.frame_count
    assert not components(train.frame_count, train.sources, train.targets).any()


@pytest.mark.parametrize("seed", range(8))
def test_one_gap_in_a_dial_costs_nothing(seed):
    states, actions = np.tile(np.arange(40), 2)[1:], np.repeat([1, -1], 40)[1:]
    assert (
        symfactor.fit(Transitions(states, actions, (states + actions) % 40), seed=seed).structure.verdict == "verified"
    )


def test_a_noisy_wall_is_convicted_in_whichever_part_it_falls():
    data = worlds.noisy(WORLD, 0.005).transitions()
    split = split_of(data)
    for row in (split.train.rows[0], split.test.rows[0]):
        after = np.array(data.next_observations)
        after[row] = data.observations[row] + np.random.default_rng(0).normal(0, 0.005, after.shape[1])
        model = symfactor.fit(Transitions(data.observations, data.actions, after))
        assert model.structure.verdict == "not-a-group"
        assert row in model.record.evidence.contradictions[0].rows
        assert model.structure.exceptions.blocked == model.structure.explained == (row in split.train.rows)


def test_a_log_that_is_no_group_keeps_every_row_for_its_model():
    world = worlds.limited_coverage(worlds.flawed(WORLD, "trap"), 3)
    data = world.transitions()
    model = symfactor.fit(data)
    assert model.structure.verdict == "not-a-group"
    assert model.predict(data.observations, data.actions) == pytest.approx(data.next_observations)


def test_a_table_with_walls_has_test_rows_and_its_learner_has_none_of_them():
    split = split_of(worlds.make("maze-and-dial").transitions())
    assert len(split.test.rows) and not np.isin(split.test.rows, split.train.rows).any()
    assert split.train.frame_count == split.log.frame_count
    pairs = [set(zip(part.places[part.sources], part.actions, strict=True)) for part in (split.train, split.test)]
    assert pairs[0].isdisjoint(pairs[1])


def test_the_judge_leaves_a_model_as_it_was():
    parts = prepared(worlds.make("maze-and-dial").transitions())
    (learner,) = lattice.learners(parts.data, [])
    candidate = next(learner.propose(parts.data))
    before = copy.deepcopy([candidate.codec.arrays(), candidate.dynamics.arrays()])
    assert verdict_on(assessed(candidate, parts), parts)[0].factors == candidate.claims.factors
    np.testing.assert_equal([candidate.codec.arrays(), candidate.dynamics.arrays()], before)


def test_a_few_states_that_no_row_joins_to_the_rest_leave_the_group_verified():
    sizes = np.array([8, 6, 2])
    states = np.array([*np.ndindex(*sizes)]).repeat(5, 0)
    actions = np.tile(np.arange(5), len(states) // 5)
    after = (states + np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1]])[actions]) % sizes
    # Two states of one place, whose four neighbouring places the log never shows.
    is_unseen = [np.abs(ends[:, :2] - (3, 3)).sum(1) == 1 for ends in (states, after)]
    rows = ~np.any(is_unseen, 0)
    before, after = (
        np.hstack([np.eye(n)[own] for n, own in zip(sizes, ends[rows].T, strict=True)]) for ends in (states, after)
    )
    structure = symfactor.fit(Transitions(before, actions[rows], after)).structure
    assert (structure.verdict, [factor.group for factor in structure.factors]) == ("verified", ["C8", "C6", "C2"])
