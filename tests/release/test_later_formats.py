"""Runs of each kind that formats 2 and 3 added still open, and give the numbers that they gave when written."""

import json
from pathlib import Path

import pytest
from release.test_format_1 import assert_close, assert_gives

import symfactor

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUNS = [f"format-2/{name}" for name in ("walls", "puzzle", "pose", "distracted")]
RUNS += [f"format-3/{name}" for name in ("stack-and-mask", "table-of-moves", "rules", "views", "variables", "noisy")]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_its_numbers_and_gives_them_again_once_saved_anew(name, tmp_path):
    expected = json.loads((FIXTURES / f"{name}.json").read_bytes())
    symfactor.load(FIXTURES / name).save(tmp_path / "again")
    for model in map(symfactor.load, (FIXTURES / name, tmp_path / "again")):
        assert_gives(model, expected)
        assert_close(model.coordinates(expected["observations"]), expected["coordinates"], "coordinates")
        assert model.allowed(expected["observations"]).tolist() == expected["allowed"]
