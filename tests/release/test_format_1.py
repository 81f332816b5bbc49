"""Runs and checkpoints that 0.1.0 wrote still open, and give the numbers that they gave then."""

import json
import shutil
import warnings
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import symfactor
from symfactor.recipes.paper_settings import preset

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
RUNS = sorted(file.stem for file in FIXTURES.glob("*.json") if file.stem != "unfinished")


def recorded(name):
    return json.loads((FIXTURES / f"{name}.json").read_bytes())


def copied(name, tmp_path):
    if (FIXTURES / name).is_dir():
        return shutil.copytree(FIXTURES / name, tmp_path / name)
    shutil.unpack_archive(FIXTURES / f"{name}.zip", tmp_path / name)
    return tmp_path / name


def networks(name):
    if name != "own-networks":
        return {}
    sizes = {"encoder": (6, 5), "decoder": (5, 6)}
    return {role: nn.Sequential(nn.Linear(a, 8), nn.Tanh(), nn.Linear(8, b)) for role, (a, b) in sizes.items()}


def on_released_keys(now, released):
    """`now` without the keys that were added since, at any depth."""
    if isinstance(released, dict):
        return {key: on_released_keys(now[key], value) for key, value in released.items()}
    if isinstance(released, list) and len(now) == len(released):
        return list(map(on_released_keys, now, released))
    return now


def assert_close(found, expected, what):
    expected = np.array(expected)
    assert np.shape(found) == expected.shape, what
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max(initial=1), err_msg=what)


def assert_gives(model, expected):
    assert on_released_keys(model.structure.to_dict(), expected["structure"]) == expected["structure"]
    frames = np.array(expected["observations"])
    frames = frames.astype(np.uint8) if frames.dtype.kind == "i" else frames
    assert_close(model.encode(frames), expected["latents"], "encode")
    assert_close(model.decode(expected["points"]), expected["decoded"], "decode")
    assert_close(model.predict(frames, expected["actions"]), expected["predicted"], "predict")
    assert_close([model.matrix(action) for action in expected["matrix_actions"]], expected["matrices"], "matrix")
    # A plan for learnt generators is one of many that an optimiser may find, so none was recorded.
    if (plan := expected.get("plan")) is None:
        return
    if isinstance(plan, dict):
        with pytest.raises(getattr(symfactor, plan["raises"])):
            model.plan(frames[0], frames[-1])
        return
    with warnings.catch_warnings(action="ignore", category=symfactor.PlanWarning):
        found = model.plan(frames[0], frames[-1], guess=not model.structure.explained)
    if plan and isinstance(plan[0], list):
        # Steps are now cut to the log's range, so it is their products that agree.
        start = model.encode(frames)[0]
        ends = (reduce(lambda product, step: model.matrix(step) @ product, own, start) for own in (found, plan))
        assert_close(*ends, "plan")
    else:
        assert found == plan


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_its_numbers_and_gives_them_again_once_saved_anew(name, tmp_path):
    model = symfactor.load(copied(name, tmp_path), **networks(name))
    assert_gives(model, recorded(name))
    model.save(tmp_path / "again")
    assert_gives(symfactor.load(tmp_path / "again", **networks(name)), recorded(name))


def test_a_run_keeps_its_summary():
    assert symfactor.load(FIXTURES / "table").structure.summary() == recorded("table")["summary"]


@pytest.mark.parametrize("name", RUNS)
def test_show_prints_a_run(name, tmp_path, command):
    run, structure = copied(name, tmp_path), recorded(name)["structure"]
    status, out, _ = command("show", run)
    assert status == 0 and f"Verdict: {structure['verdict']}" in out
    status, out, _ = command("show", run, "--json")
    assert status == 0 and on_released_keys(json.loads(out), structure) == structure


@pytest.mark.parametrize("name", ["not-a-group", "continuous-circle-line"])
def test_report_draws_a_run(name, tmp_path, command):
    run = copied(name, tmp_path)
    assert command("report", run).status == 0
    assert recorded(name)["structure"]["verdict"] in (run / "report.html").read_text("utf-8")


def test_an_unfinished_fit_goes_on_from_its_stored_steps(tmp_path):
    stopped, started_at = recorded("unfinished"), {}
    symfactor.fit(
        symfactor.Transitions(stopped["observations"], stopped["actions"], stopped["next_observations"]),
        recipe="paper",
        settings=preset().override(**stopped["settings"]),
        checkpoint_dir=copied("unfinished", tmp_path),
        # The two stages differ in length, which tells them apart whatever they are called.
        progress=lambda task, done, total: started_at.setdefault(total, done),
    )
    assert {stage: started_at[stopped["settings"][stage]] for stage in stopped["steps_done"]} == stopped["steps_done"]
