"""Fits that are really killed or interrupted, and go on with `--resume`."""

import signal

import pytest
from core.signalled import run_until
from core.small import TORUS, WORLD, contents, fitted, numbers, saved

import symfactor
from symfactor.recipes.fitting import Fitting
from symfactor.recipes.paper_settings import preset
from symfactor.storage import checkpoints

PAPER = ["--recipe", "paper", "--set", "step_scale=0.0003"]


@pytest.fixture(autouse=True)
def in_a_folder_with_a_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(TORUS, tmp_path / "log.npz")


@pytest.fixture(scope="module")
def unbroken():
    return symfactor.fit(TORUS.transitions(), recipe="paper", settings=preset().override(step_scale=0.0003))


def stop(file, occurrence, *options, number=signal.SIGKILL):
    return run_until(number, file, occurrence, ["fit", "log.npz", "--out", "run", *options], "errors.txt")


# Each stage writes three checkpoints, and each of those is opened and then renamed.
@pytest.mark.parametrize(("occurrence", "resumed_at"), [(1, 0), (4, 10), (7, 30), (10, 30)])
def test_a_killed_paper_fit_resumes_to_the_unbroken_result(command, unbroken, occurrence, resumed_at):
    assert stop(".partial", occurrence, *PAPER) == -signal.SIGKILL
    status, _, err = command("fit", "log.npz", "--out", "run", "--resume", *PAPER)
    assert status == 3 and next(line for line in err.splitlines() if "of 30" in line).endswith(f"({resumed_at} of 30)")
    assert numbers(symfactor.load("run"), TORUS) == numbers(unbroken, TORUS)


@pytest.mark.parametrize(
    ("file", "is_replaced"),
    [("checkpoints/partial", False), ("staging/run.json", False), ("committed/run.json", True)],
)
def test_a_killed_overwrite_leaves_a_whole_run(command, tmp_path, file, is_replaced):
    fitted(WORLD).save("run")
    assert stop(file, 1, "--overwrite") == -signal.SIGKILL
    assert numbers(symfactor.load("run")) == numbers(fitted(TORUS if is_replaced else WORLD))
    # Before its first file is written, nothing on disk says that this fit may replace the run.
    again = "--overwrite" if file.startswith("checkpoints") else "--resume"
    assert command("fit", "log.npz", "--out", "run", again).status == 0
    assert numbers(symfactor.load("run")) == numbers(fitted(TORUS))
    assert list((tmp_path / "run").glob(".*")) == []


def test_after_ctrl_c_only_the_same_command_resumes(command, tmp_path):
    fitted(WORLD).save("run")
    assert stop(".partial", 3, "--overwrite", *PAPER, number=signal.SIGINT) == 130
    errors = (tmp_path / "errors.txt").read_text()
    assert "Traceback" not in errors and "--resume" in errors
    assert numbers(symfactor.load("run")) == numbers(fitted(WORLD))
    before = contents(tmp_path / "run")
    for arguments, message in [
        (["log.npz", *PAPER], "--resume"),
        ([saved(WORLD, tmp_path / "other.npz"), "--resume", *PAPER], "other data"),
        (["log.npz", "--resume", "--seed", 1, *PAPER], "seed was 0"),
        (["log.npz", "--resume", *PAPER, "--set", "rate=0.1"], "rate was 0.001"),
        (["log.npz", "--resume"], "recipe was 'paper'"),
    ]:
        status, _, err = command("fit", *arguments, "--out", "run")
        assert status == 2 and message in err
    assert contents(tmp_path / "run") == before


def test_the_checkpoints_of_a_second_round_count_as_an_unfinished_fit(command, tmp_path):
    inner = checkpoints.begin(tmp_path / "run", {}, resume=False) / "second round"
    inner.mkdir()
    (inner / "stage.safetensors").touch()
    status, _, err = command("fit", "log.npz", "--out", "run")
    assert status == 2 and "unfinished" in err


def test_a_source_that_fails_while_resuming_costs_no_checkpoint(command, tmp_path, monkeypatch):
    def fail(self, folder):
        raise symfactor.InputError("The log cannot be read.")

    stop(".partial", 3, *PAPER)
    before = contents(tmp_path / "run")
    del before[checkpoints.LOCK]
    monkeypatch.setattr(Fitting, "run", fail)
    assert command("fit", "log.npz", "--out", "run", "--resume", *PAPER).status == 2
    assert contents(tmp_path / "run") == before


def test_a_run_that_appears_during_a_fit_is_not_replaced(command, monkeypatch):
    def overtaken(self, folder):
        other.save("run")
        return own

    own, other = fitted(TORUS), fitted(WORLD)
    monkeypatch.setattr(Fitting, "run", overtaken)
    assert command("fit", "log.npz", "--out", "run").status == 2
    assert symfactor.load("run").structure == other.structure
