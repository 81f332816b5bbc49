"""Columns that each drive several joints."""

from dataclasses import replace

import numpy as np
import pytest
from continuous.mechanisms import fit_seen, walks, world_of

import symfactor
from symfactor.core.judge.findings import Findings
from symfactor.core.words.overview import cells
from symfactor.experiments.suites.continuous import coordinate_error
from symfactor.kinds.continuous.checks.relations import check_parts
from symfactor.worlds import make
from symfactor.worlds.joints import TURN, Dial, Linkage

GEARS = np.array([[1.0, 0.5], [-0.6, 1.0]])


def mixed(move, starts):
    actions = np.random.default_rng(1).uniform(-0.5, 0.5, (len(starts), 10, 2))
    return walks(lambda states, steps: move(states + steps @ GEARS), starts, actions)


@pytest.fixture(scope="module")
def dials():
    world = world_of([Linkage([Dial(), Dial()], GEARS)], count=1000, wiring=[0, 1])
    return world, symfactor.fit(world.transitions())


def test_the_joints_are_the_parts(dials):
    world, model = dials
    (factor,) = model.structure.factors
    assert model.structure.verdict == "verified"
    assert [(part.group, part.dims) for part in factor.parts] == [("SO(2)", [0, 1]), ("SO(2)", [2, 3])]
    np.testing.assert_allclose([part.steps for part in factor.parts], GEARS.T, atol=0.01)
    assert [part.period for part in factor.parts] == pytest.approx([TURN, TURN], rel=0.01)
    assert model.coordinate_names == ["dial 0", "dial 1"]
    assert coordinate_error(model.coordinates, model.structure, world) < 0.03


def test_a_plan_turns_one_joint_alone(dials):
    world, model = dials
    (step,) = model.plan(*world.see([np.array([[1.0, 2.0], [2.0, 2.0]])]))
    np.testing.assert_allclose(step @ GEARS, [1, 0], atol=0.05)


def test_the_words_speak_of_columns_and_joints(dials):
    structure = dials[1].structure
    assert structure.summary().startswith("Verified: 2 columns form one factor")
    assert cells(structure)[1][0] == "2 dials that move together"


@pytest.mark.parametrize("claim", [{}, {"steps": [1.0, 0.6]}, {"period": np.pi}, {"dims": [1, 2]}], ids=str)
def test_the_judge_holds_a_part_to_what_it_states(dials, claim):
    model, findings = dials[1], Findings()
    (factor,) = model.structure.factors
    check_parts(findings, replace(factor, parts=[replace(factor.parts[0], **claim)]), model.dynamics.matrices)
    assert findings.passed == (not claim)


def test_dials_that_the_observations_do_not_tell_apart_are_kept_whole():
    def see(angles):
        # Any two of these three would do as the joints.
        angles = np.column_stack([angles, angles.sum(1)])
        return np.hstack([np.cos(angles), np.sin(angles)])

    model = fit_seen(see, *mixed(lambda angles: angles, np.random.default_rng(0).uniform(0, TURN, (80, 2))))
    (factor,) = model.structure.factors
    assert (factor.parts, factor.group_dimension) == ([], 2)
    assert any("kept whole" in note for note in model.structure.notes)


@pytest.mark.slow
def test_mixed_sliders_are_told_apart_by_their_stops():
    log = mixed(lambda places: places.clip(-1, 1), np.random.default_rng(0).uniform(-1, 1, (200, 2)))
    structure = fit_seen(lambda places: places, *log).structure
    (factor,) = structure.factors
    assert structure.explained
    np.testing.assert_allclose([part.steps for part in factor.parts], GEARS.T, atol=0.01)
    np.testing.assert_allclose([part.limits for part in factor.parts], [[0, 2], [0, 2]], atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mixed-dials", "mixed-joints"])
def test_three_mixed_joints(name):
    world = make(name)
    model = symfactor.fit(world.transitions())
    assert (model.structure.verdict, len(model.structure.factors[0].parts)) == ("verified", 3)
    assert coordinate_error(model.coordinates, model.structure, world) < 0.05
