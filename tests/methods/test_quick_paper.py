"""The paper's own three steps, trained to the end with the preset `quick`, and GMA-VAE alone."""

import numpy as np
import pytest
from core.small import TORUS, error, needs_coil, numbers

import symfactor
from symfactor import metrics, worlds
from symfactor.experiments import judging
from symfactor.experiments.jobs import Files, Job, execute
from symfactor.experiments.learners import told_for
from symfactor.methods import fit_method
from symfactor.recipes.paper_settings import preset
from symfactor.worlds.variants import Variant

SLOW = pytest.mark.slow
BUDGET = {"steps": None, "device": "cpu"}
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


def test_a_fit_that_falls_short_is_trained_again_for_longer():
    def verdict(**changes):
        settings = preset("quick").override(step_scale=0.02, **changes)
        return symfactor.fit(TORUS.transitions(), recipe="paper", settings=settings).structure.verdict

    assert (verdict(retry_scale=0), verdict(retry_scale=20)) == ("inconclusive", "verified")


@SLOW
def test_it_verifies_the_stand_in_for_3dshapes():
    world = worlds.make("shapes-stand-in")
    model = symfactor.fit(world.transitions(), recipe="paper", settings=preset("quick"))
    assert model.structure.verdict == "verified" and world.truth.differences(model.structure, sizes=False) == []
    assert metrics.independence(model.encode(world.frames), world.factors) > 0.99


def measured(world, method, **variant):
    job = Job("symfactor.experiments.measures:run", world, method, 0, variant=Variant(**variant), settings=BUDGET)
    return execute(job, Files()).measures.values


@SLOW
@needs_coil
@pytest.mark.parametrize("world", ["coil-irregular-a", "coil-irregular-b", "coil-irregular-c"])
def test_two_actions_a_state_give_the_partition_of_an_irregular_world(world):
    assert measured(world, "a-vae-gradient", coverage=2)["right_partition"] == 1


@SLOW
@needs_coil
def test_gma_vae_keeps_its_error_out_of_distribution():
    assert measured("coil3", "gma-vae", ood=True)["unseen_over_seen"] == pytest.approx(1, abs=0.05)
