"""Logs whose frames rarely repeat, so that the groups must be read from a learnt latent."""

import numpy as np
import pytest
from learnt.logs import bits

import symfactor
from symfactor.core.least_squares import least_squares
from symfactor.worlds import components
from symfactor.worlds.large import SampledWorld
from symfactor.worlds.synthetic import sensor_for


def linear_world(parts, count=4000, seed=0):
    """The components' own features, mixed by a random matrix."""
    width = sum(part.features.shape[1] for part in parts)
    mixing = np.random.default_rng(seed).standard_normal((width, width + 4))

    def render(factors):
        features = [part.features[points] for part, points in zip(parts, factors.T, strict=True)]
        return (np.hstack(features) @ mixing).astype(np.float32)

    return SampledWorld("linear", parts, render, count, seed)


def switches(count):
    return [components.permutations({f"s{k:02}": [1, 0]}, np.array([[-1.0], [1.0]])) for k in range(count)]


def assert_right(model, world):
    assert model.structure.verdict == "verified", model.structure.reasons
    assert world.truth.differences(model.structure) == []


def test_64_switches_are_found_without_listing_their_states():
    model = symfactor.fit(symfactor.Transitions(*bits(64, 12_000)))
    assert model.structure.verdict == "verified"
    assert [(f.actions, f.group, len(f.dims)) for f in model.structure.factors] == [([k], "C2", 1) for k in range(64)]
    assert model.structure.summary() == "Verified: 64 actions form 64 independent factors, C2^64."
    before, actions, after = bits(64, 200, seed=1)
    np.testing.assert_allclose(model.predict(before, actions), after, atol=1e-2)
    assert sorted(model.plan(before[0], before[1])) == np.flatnonzero(before[0] != before[1]).tolist()


def test_non_abelian_and_one_way_factors_in_a_large_product():
    row = components.symmetric("row", 4)
    world = linear_world([row, components.cyclic("ring", 12, (1, 5)), components.cyclic("cog", 7, (1,)), *switches(12)])
    assert_right(symfactor.fit(world.transitions()), world)


@pytest.mark.slow
def test_a_dial_whose_actions_are_independent_is_split():
    world = linear_world([components.cyclic("dial", 6, (2, 3)), *switches(16)])
    model = symfactor.fit(world.transitions())
    assert_right(model, world)
    assert [factor.group for factor in model.structure.factors[:2]] == ["C3", "C2"]


def test_dials_through_a_nonlinear_sensor_survive_saving(tmp_path):
    parts = [components.cyclic(f"dial{k}", order) for k, order in enumerate((3, 4, 5, 5, 6, 7))]
    sensor = sensor_for(parts, seed=3)
    world = SampledWorld("dials", parts, sensor, 8000, 3)
    model = symfactor.fit(world.transitions(), seed=1)
    assert_right(model, world)
    fresh = SampledWorld("dials", parts, sensor, 500, 4).transitions()
    predicted = model.predict(fresh.observations, fresh.actions)
    assert np.square(predicted - fresh.next_observations).mean() < 0.03 * fresh.observations.var(0).mean()
    model.save(tmp_path / "run")
    np.testing.assert_array_equal(
        symfactor.load(tmp_path / "run").predict(fresh.observations, fresh.actions), predicted
    )


def test_what_no_action_changes_is_kept_and_cannot_be_planned_away():
    before, actions, after = bits()
    light = np.random.default_rng(1).uniform(-1, 1, (len(actions), 1))
    model = symfactor.fit(symfactor.Transitions(np.hstack([before, light]), actions, np.hstack([after, light])))
    assert model.structure.verdict == "verified"
    assert model.structure.static_dims == [24]
    np.testing.assert_allclose(model.predict(np.hstack([before, light]), actions)[:, -1:], light, atol=1e-2)
    with pytest.raises(symfactor.UnreachableGoalError):
        model.plan(np.append(before[0], -1), np.append(before[0], 1))


def test_a_no_op_is_an_identity_action():
    before, actions, after = bits()
    actions[::10], after[::10] = 99, before[::10]
    structure = symfactor.fit(symfactor.Transitions(before, actions, after)).structure
    assert (structure.verdict, structure.identity_actions, len(structure.factors)) == ("verified", [99], 24)


@pytest.fixture
def little_training(monkeypatch):
    """A flawed log spends the whole budget before its verdict."""
    monkeypatch.setattr("symfactor.kinds.finite.reader.classifier.ROUNDS", (100,))
    monkeypatch.setattr("symfactor.kinds.finite.latent.sharpening.ROUNDS", ())
    monkeypatch.setattr(
        "symfactor.kinds.finite.learners.TrainedAVAE.propose", lambda self, data: iter([least_squares(data)])
    )


@pytest.mark.usefixtures("little_training")
def test_one_wall_in_thousands_of_rows_withholds_verified_and_is_named():
    before, actions, after = bits()
    after[1234] = before[1234]
    model = symfactor.fit(symfactor.Transitions(before, actions, after))
    assert model.structure.verdict != "verified"
    assert [contradiction.rows for contradiction in model.record.evidence.contradictions] == [[1234]]


@pytest.mark.usefixtures("little_training")
@pytest.mark.parametrize("amplitude", [1.0, 0.01])
def test_an_action_that_moves_something_unlearnt_is_not_called_a_no_op(amplitude):
    before, actions, after = bits()
    rng = np.random.default_rng(2)
    level = rng.normal(size=(len(actions), 1, 1)) * np.ones((1, 1, 2))
    actions[::10], after[::10], level[::10, 0, 1] = 99, before[::10], rng.normal(size=len(level[::10]))
    level = amplitude * level.reshape(-1, 2)
    data = symfactor.Transitions(np.hstack([before, level[:, :1]]), actions, np.hstack([after, level[:, 1:]]))
    assert symfactor.fit(data).structure.verdict != "verified"
