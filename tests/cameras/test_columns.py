"""Columns that change by themselves are named and ignored. One that an action affects never is."""

import json

import numpy as np
import pytest
import torch
from cameras.walks import AFFECTED, BY_THEMSELVES, Walk, groups

import symfactor
from symfactor import Transitions, worlds
from symfactor.core.free_columns import free_columns
from symfactor.data.frames import frame_graph
from symfactor.report import plot_ignored, render_report
from symfactor.training.schedule import Schedule


def masked(data):
    mask = free_columns(frame_graph(data), np.random.default_rng(0))
    return np.flatnonzero(mask.ignored).tolist() if mask else []


@pytest.mark.parametrize("kind", BY_THEMSELVES)
def test_the_factors_are_found_beside_it(kind):
    walk = Walk()
    model = symfactor.fit(walk.log(walk.waves, BY_THEMSELVES[kind](walk)))
    structure, variances = model.structure, walk.frames[:-1].var(0)
    assert (structure.verdict, groups(model)) == ("verified", ["C4", "C5"])
    assert structure.uncontrolled_columns == list(range(4, len(variances)))
    assert structure.uncontrolled == pytest.approx(variances[4:].sum() / variances.sum())
    assert walk.is_read_by(model)


def test_it_is_named_stored_and_drawn_and_any_value_of_it_is_familiar(tmp_path):
    walk = Walk(walls=True)
    fields = {"battery <%>": BY_THEMSELVES["battery"](walk), "place": walk.points}
    before, after = ({name: values[rows] for name, values in fields.items()} for rows in (slice(-1), slice(1, None)))
    symfactor.fit(Transitions(before, walk.labels, after)).save(tmp_path)
    model = symfactor.load(tmp_path)
    assert model.structure.explained and groups(model) == ["Z", "Z"]
    assert "(column 'battery <%>')" in model.structure.summary()
    assert json.loads((tmp_path / "structure.json").read_text())["uncontrolled"] > 0.99
    assert model.familiar([[-1e6, 2, 3], [50, 9, 3]]).tolist() == [True, False]
    assert len(model.plan([100, 0, 0], [3, 2, 3])) == 5
    assert np.array_equal(
        model.encode(dict(reversed(before.items())))[:9], model.encode(np.c_[np.zeros(9), walk.points[:9]])
    )
    assert torch.allclose(model.module()(torch.tensor([[7.0, 2, 3]])).double(), torch.tensor(model.encode([[0, 2, 3]])))
    assert "battery <%>" in [text.get_text() for text in plot_ignored(model).axes[0].texts]
    page = render_report(model)
    assert 'id="ignored"' in page and "battery <%>" not in page and "a bug in symfactor" not in page


@pytest.mark.parametrize("kind", AFFECTED)
def test_a_column_that_the_actions_affect_is_kept(kind):
    walk = Walk()
    assert masked(walk.log(walk.waves, AFFECTED[kind](walk), walk.times)) == [5]


def test_a_battery_that_moves_drain_is_named_as_no_distractor(monkeypatch):
    monkeypatch.setattr("symfactor.kinds.finite.choice.LEAST_ROWS_TO_LEARN", 10**6)
    monkeypatch.setattr("symfactor.kinds.controlled.inverse.ON_COMPONENTS", Schedule(2))
    monkeypatch.setattr("symfactor.kinds.finite.reader.classifier.ROUNDS", (2,))
    structure = symfactor.fit(worlds.make("dials-and-drain", count=2000).transitions()).structure
    assert (structure.verdict, structure.uncontrolled) == ("inconclusive", 0)
    assert "no mere distractor" in structure.reasons[0] and "column 'battery'" in structure.reasons[0]


def test_a_faint_factor_is_kept_and_so_is_one_that_only_a_difference_of_columns_shows():
    walk = Walk((5, 4, 3))
    drift = walk.noise(2).cumsum(0) * 30
    assert masked(walk.log(walk.waves * [1, 1, 1, 1, 1e-4, 1e-4], drift)) == [6, 7]
    assert masked(walk.log(walk.waves[:, :4], drift, drift + walk.waves[:, 4:])) == []


def test_noise_a_counters_lowest_bit_and_plain_worlds_lose_no_column():
    walk = Walk((8,))
    assert masked(walk.log(walk.points % 2, walk.points // 2)) == []
    assert masked(walk.log(walk.waves, walk.noise(2))) == []
    for seed in range(12):
        world = worlds.random_world(seed, most_states=200)
        assert (
            masked(world.transitions()) == masked(worlds.noisy(worlds.random_walk(world, 600), 0.1).transitions()) == []
        )


@pytest.mark.parametrize(("dials", "rows"), [(3, 200), (6, 400), (8, 1000)])
def test_a_short_log_of_continuous_dials_loses_no_column(dials, rows):
    for rng in map(np.random.default_rng, range(5)):
        angles, moves = rng.uniform(0, 7, (rows, dials)), 0.5 * rng.standard_normal((rows, dials))
        before, after = (np.hstack([np.cos(ends), np.sin(ends)]) for ends in (angles, angles + moves))
        assert masked(Transitions(before, moves, after)) == []


def test_a_battery_that_only_large_moves_drain_is_kept():
    data = worlds.make("slider-and-dials", count=3000).transitions()
    sizes = np.abs(data.actions[:, 0])
    battery = 100 - np.append(0, np.cumsum(0.01 + (sizes > np.quantile(sizes, 0.99))))
    ends = np.c_[data.observations[:], battery[:-1]], np.c_[data.next_observations[:], battery[1:]]
    assert masked(Transitions(ends[0], data.actions, ends[1])) == []


def test_a_dial_shown_as_its_parity_and_the_rest_stays_whole():
    walk = Walk((6,))
    assert groups(symfactor.fit(walk.log(walk.points % 2, walk.points % 3, walk.times))) == ["C6"]


def test_a_column_that_was_masked_by_mistake_is_given_back(monkeypatch):
    monkeypatch.setattr("symfactor.core.free_columns.ColumnSteps.unaffected", lambda *_, **__: np.arange(4) == 1)
    walk = Walk(rows=300)
    structure = symfactor.fit(walk.log(walk.waves)).structure
    assert (structure.verdict, structure.uncontrolled) == ("verified", 0)


def test_a_clock_beside_continuous_actions_and_beside_a_puzzle():
    for name, count in (("slider-and-dials", 3000), ("tokens", 600)):
        data = worlds.make(name, count=count).transitions()
        ends = data.observations[:], data.next_observations[:]
        before, after = (np.column_stack([frames, np.arange(count) + lag]) for lag, frames in enumerate(ends))
        timed = Transitions(before, data.actions, after)
        assert masked(timed) == [before.shape[1] - 1]
    model = symfactor.fit(timed)
    assert (model.structure.verdict, model.structure.factors[0].order) == ("verified", 479_001_600)
    assert len(model.plan(before[0], before[1])) == 1
