"""`symfactor evaluate` on a world, on files with and without factors, and with its source gone."""

import json
import shutil

import numpy as np
import pytest

from symfactor.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    assert run("generate", "s4-swaps", "--out", folder / "log.npz") == 0
    assert run("generate", "s4-swaps", "--out", folder / "labelled.npz", "--with-factors") == 0
    assert run("fit", folder / "log.npz", "--out", folder / "run") == 0
    return folder


@pytest.fixture
def evaluate(folder, capsys):
    def measured(*options):
        capsys.readouterr()
        assert run("evaluate", folder / "run", "--json", *options) == 0
        return json.loads(capsys.readouterr().out)

    return measured


def test_a_log_without_factors(evaluate):
    result = evaluate()
    assert (result["transitions"], result["injectivity"]) == (360, 1)
    assert result["equivariance_error"] < 1e-3
    assert max(result["prediction_error"], result["prediction_error_by_horizon"]["1000"]) < 1e-3
    assert "mig" not in result
    assert "no true factors" in result["notes"][0]


def test_a_world_and_a_file_with_factors(evaluate, folder):
    world, file = evaluate("--source", "s4-swaps"), evaluate("--source", folder / "labelled.npz")
    assert world["adjusted_rand_index"] == 1
    assert world["d_lsbd"] < 1e-3
    assert min(world["independence"], file["independence"], file["beta_vae"]) > 0.99


def test_wrong_transitions_measure_badly(evaluate, folder):
    arrays = dict(np.load(folder / "log.npz"))
    np.savez(folder / "wrong.npz", **arrays | {"actions": np.roll(arrays["actions"], 1)})
    assert evaluate("--source", folder / "wrong.npz")["equivariance_error"] > 0.1


def test_a_source_that_is_gone(evaluate, folder):
    shutil.move(folder / "log.npz", folder / "moved.npz")
    try:
        result = evaluate()
    finally:
        shutil.move(folder / "moved.npz", folder / "log.npz")
    assert "that the run kept" in result["notes"][0]
    assert result["equivariance_error"] < 1e-3


def test_text_and_refusals(folder, capsys):
    assert run("evaluate", folder / "run") == 0
    assert "prediction_error, horizon 100" in capsys.readouterr().out
    assert run("evaluate", folder / "run", "--source", "dihedral") == 2
    assert "Unknown action" in capsys.readouterr().err
    assert run("evaluate", folder / "nowhere") == 2
