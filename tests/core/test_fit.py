"""The arguments of `fit`, and its manners as a library."""

import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from core.small import TORUS, WORLD, assert_right, fitted, numbers, own_networks

import symfactor
from symfactor import InputError, RunError, worlds
from symfactor.recipes.paper_settings import preset

DIAL, ROW = WORLD.truth.groups
BRIEF_PAPER = {"recipe": "paper", "settings": preset().override(step_scale=0.0003)}


@pytest.fixture(scope="module")
def with_own_networks():
    return symfactor.fit(TORUS.transitions(), **own_networks())


def test_the_right_groups_are_verified():
    assert_right(symfactor.fit(WORLD.transitions(), groups=[ROW, DIAL[::-1]]), WORLD)


@pytest.mark.parametrize(
    "groups",
    [[DIAL + ROW], [DIAL], [DIAL, ROW[:1], ROW[1:]], [DIAL[:1], DIAL[1:], ROW], [[DIAL[0], ROW[0]], [DIAL[1], ROW[1]]]],
    ids=["too coarse", "a factor left out", "not commuting", "not independent", "crossed"],
)
def test_other_groups_are_inconclusive_and_the_reason_gives_the_right_ones(groups):
    structure = symfactor.fit(WORLD.transitions(), groups=groups).structure
    assert structure.verdict == "inconclusive"
    assert f"{DIAL} and {ROW}" in " ".join(structure.reasons)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": 0.5}, "seed"),
        ({"recipe": "slow"}, "fast or paper"),
        ({"device": "tpu"}, "tpu"),
        ({"settings": preset()}, "paper recipe"),
        ({"groups": [DIAL, [*ROW, "jump"]]}, "jump"),
        ({"groups": [DIAL, ROW + DIAL[:1]]}, r"dial\+1"),
        ({"encoder": own_networks()["encoder"]}, "both"),
    ],
)
def test_a_wrong_argument_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        symfactor.fit(WORLD.transitions(), **arguments)


def test_a_path_is_not_transitions():
    with pytest.raises(InputError, match=r"symfactor\.read"):
        symfactor.fit("log.npz")


def test_an_untrained_paper_recipe_is_inconclusive_and_can_be_saved(tmp_path):
    model = symfactor.fit(WORLD.transitions(), **BRIEF_PAPER)
    assert model.structure.verdict == "inconclusive" and model.structure.reasons
    model.save(tmp_path)
    assert numbers(symfactor.load(tmp_path)) == numbers(model)


def test_the_paper_recipe_says_no_to_a_wall():
    assert symfactor.fit(worlds.flawed(WORLD, "wall").transitions(), **BRIEF_PAPER).structure.verdict == "not-a-group"


def test_own_networks_learn_and_are_needed_again_to_load(with_own_networks, tmp_path):
    assert_right(with_own_networks, TORUS)
    with_own_networks.save(tmp_path)
    assert numbers(symfactor.load(tmp_path, **own_networks(seed=1)), TORUS) == numbers(with_own_networks, TORUS)
    with pytest.raises(RunError, match="your own networks"):
        symfactor.load(tmp_path)
    with pytest.raises(RunError, match="do not fit"):
        symfactor.load(tmp_path, **own_networks(hidden=8))


def test_an_interrupted_fast_fit_goes_on_to_the_unbroken_result(with_own_networks, tmp_path, monkeypatch):
    def interrupt(task, done, total):
        if done == 20:
            raise KeyboardInterrupt

    networks, steps = own_networks(), []
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("symfactor.training.loop.CHECKPOINT_SECONDS", 0)
        symfactor.fit(TORUS.transitions(), checkpoint_dir=tmp_path, progress=interrupt, **networks)
    model = symfactor.fit(
        TORUS.transitions(), checkpoint_dir=tmp_path, progress=lambda *report: steps.append(report[1:]), **networks
    )
    assert next(done for done, total in steps if total > 100) == 20
    assert numbers(model, TORUS) == numbers(with_own_networks, TORUS)
    assert torch.equal(networks["encoder"][0].weight, own_networks()["encoder"][0].weight)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("arguments", [{}, BRIEF_PAPER], ids=["fast", "paper"])
def test_the_seed_alone_decides_and_no_global_state_is_touched(arguments, capfd, recwarn, tmp_path):
    def global_state():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    data, threads = worlds.noisy(WORLD, 0.01).transitions(), torch.get_num_threads()
    first = symfactor.fit(data, seed=5, **arguments)
    torch.rand(3)
    before = global_state()
    symfactor.fit(data, seed=5, **arguments).save(tmp_path)
    assert numbers(symfactor.load(tmp_path)) == numbers(first)
    assert global_state() == before and torch.get_num_threads() == threads
    assert capfd.readouterr() == ("", "") and not recwarn.list


def test_another_seed_gives_other_weights():
    first, second = (symfactor.fit(TORUS.transitions(), seed=seed, **BRIEF_PAPER) for seed in (0, 1))
    assert not np.array_equal(first.encode(TORUS.frames), second.encode(TORUS.frames))


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"], ["show", "."]], ids=" ".join)
def test_help_and_show_load_neither_torch_nor_scipy(arguments, tmp_path):
    fitted(WORLD).save(tmp_path)
    call = [sys.executable, "-X", "importtime", "-m", "symfactor", *arguments]
    imports = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert {line.split()[-1] for line in imports.splitlines()} & {"typer", "torch", "scipy"} == {"typer"}


def test_a_default_of_float64_changes_nothing(tmp_path):
    torch.set_default_dtype(torch.float64)
    try:
        symfactor.fit(WORLD.transitions()).save(tmp_path / "run")
        found = numbers(symfactor.load(tmp_path / "run"))
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert found == numbers(fitted(WORLD))


def test_naming_a_group_leaves_sympys_generator_alone():
    from sympy.core.random import rng

    state = rng.getstate()
    assert_right(symfactor.fit(worlds.make("dihedral").transitions()), worlds.make("dihedral"))
    assert rng.getstate() == state


def test_own_networks_are_accepted_by_just_the_runs_that_were_given_some(tmp_path):
    networks = {"encoder": torch.nn.Linear(1, 2), "decoder": torch.nn.Linear(2, 1)}
    wall = symfactor.Transitions([0, 1, 2], ["right"] * 3, [1, 2, 2])
    symfactor.fit(wall, **networks).save(tmp_path / "own")
    assert symfactor.load(tmp_path / "own", **networks).structure.verdict == "not-a-group"
    symfactor.fit(wall).save(tmp_path / "plain")
    with pytest.raises(RunError, match="built-in networks"):
        symfactor.load(tmp_path / "plain", **networks)


def test_checkpoints_need_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RunError, match="Cannot write checkpoints"):
        symfactor.fit(WORLD.transitions(), checkpoint_dir=tmp_path / "file")
