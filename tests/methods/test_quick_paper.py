"""The paper's own three steps, trained to the end with the preset `quick`, and GMA-VAE alone."""

import numpy as np
import pytest
from core.small import error, needs_coil, numbers

import symfactor
from symfactor import metrics, worlds
from symfactor.experiments import judging
from symfactor.experiments.learners import told_for
from symfactor.methods import fit_method
from symfactor.recipes.paper_settings import preset

SLOW = pytest.mark.slow
COIL = [pytest.param(name, marks=[SLOW, needs_coil]) for name in ("coil2", "coil3")]


@pytest.fixture(scope="module", params=["flp", pytest.param("flc", marks=SLOW), *COIL])
def fitted(request):
    world = worlds.make(request.param)
    return world, symfactor.fit(world.transitions(), recipe="paper", settings=preset("quick"))


def error_after(steps, model, world):
    rng = np.random.default_rng(0)
    starts = ends = rng.integers(len(world.frames), size=64)
    actions = rng.integers(len(world.labels), size=(64, steps))
    for column in actions.T:
        ends = world.table[ends, column]
    return error(model.predict(world.frames[starts], np.array(world.labels)[actions]), world.frames[ends])


def test_the_common_judge_verifies_it_and_its_own_matrices_name_the_groups(fitted):
    world, model = fitted
    assert (model.structure.verdict, model.structure.reasons) == ("verified", [])
    assert world.truth.differences(model.structure, sizes=False) == []
    assert metrics.independence(model.encode(world.frames), world.factors) > 0.99


def test_the_error_does_not_grow_with_the_horizon(fitted):
    world, model = fitted
    assert error_after(10_000, model, world) < 2 * error_after(1, model, world) < 4e-4


def test_it_plans_by_shortest_paths(fitted):
    world, model = fitted
    assert judging.shortest_plans(model, world, 100, 0) == 1


def test_it_is_saved_whole(fitted, tmp_path):
    world, model = fitted
    model.save(tmp_path)
    assert numbers(symfactor.load(tmp_path), world) == numbers(model, world)


@SLOW
def test_it_needs_no_frame_to_repeat():
    world = worlds.noisy(worlds.make("flc"), 0.05)
    structure = symfactor.fit(world.transitions(), recipe="paper", settings=preset("quick")).structure
    assert structure.verdict == "verified" and world.truth.differences(structure, sizes=False) == []


@pytest.mark.parametrize("name", ["flp", *COIL])
def test_gma_vae_converges_with_its_defaults(name):
    world = worlds.make(name)
    log = world.transitions()
    model = fit_method("gma-vae", log, told=told_for(world))
    assert metrics.independence(model.encode(world.frames), world.factors) > 0.99
    assert error(model.predict(log.observations, log.actions), log.next_observations) < 2e-4
    np.testing.assert_allclose(np.abs(np.linalg.eigvals(model.matrices)), 1, atol=1e-9)
