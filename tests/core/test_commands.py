"""`symfactor fit` and `symfactor show`: exit statuses, messages, and what they leave on disk."""

import io
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from core.small import TORUS, contents, fitted, saved

import symfactor
from symfactor import worlds

FRAMES, ACTIONS = TORUS.frames, np.zeros(12, int)


@pytest.fixture
def log(tmp_path):
    return saved(TORUS, tmp_path / "log.npz")


def assert_refused(finished, message):
    errors = [line for line in finished.err.splitlines() if line.startswith("Error: ")]
    assert (finished.status, finished.out, len(errors)) == (2, "", 1)
    assert message in errors[0]


def test_fit_prints_its_result_and_show_prints_it_again(command, log, tmp_path):
    run = tmp_path / "new" / "run"
    status, out, err = command("fit", log, "--out", run)
    lines = out.splitlines()
    assert (status, lines[0]) == (0, "Verified: 4 actions form 2 independent factors, C3 × C4.")
    assert " ".join(lines[4].split()) == "a dial with 4 positions (C4) 4 2–3 y+1, y-1"
    assert "Step 3" in err and "Step 3" not in out
    assert len(list(run.iterdir())) == 5 and "C3 × C4" in (run / "report.html").read_text("utf-8")
    assert command("show", run).out.splitlines()[:7] == lines[:7]
    structure = json.loads(command("show", run, "--json").out)
    assert structure == json.loads((run / "structure.json").read_bytes()) == fitted(TORUS).structure.to_dict()


def test_a_run_that_is_not_explained_is_saved_and_exits_with_3(command, tmp_path):
    status, out, _ = command("fit", saved(worlds.flawed(TORUS, "shuffled"), tmp_path / "log.npz"), "--out", tmp_path)
    assert status == 3 and symfactor.load(tmp_path).structure.reasons[0] in out
    assert command("show", tmp_path).status == 0


@pytest.mark.parametrize(("groups", "status"), [(TORUS.truth.groups, 0), ([TORUS.labels], 3), ([["jump"]], 2), (7, 2)])
def test_given_groups(command, log, tmp_path, groups, status):
    (tmp_path / "groups.json").write_text(json.dumps(groups))
    assert command("fit", log, "--out", tmp_path / "run", "--groups", tmp_path / "groups.json").status == status


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((FRAMES, ACTIONS[:-1], FRAMES), "11"),
        ((FRAMES, ACTIONS, FRAMES[:, :-1]), "shape"),
        ((FRAMES[:0], ACTIONS[:0], FRAMES[:0]), "no "),
        ((FRAMES, ACTIONS, FRAMES * np.nan), "NaN"),
        ((FRAMES + np.inf, ACTIONS, FRAMES), "infinite"),
        ((FRAMES.astype(object), ACTIONS, FRAMES), "object"),
        ((FRAMES, ACTIONS.astype(object), FRAMES), "object"),
        ((FRAMES * 1j, ACTIONS, FRAMES), "complex"),
        ((FRAMES,), "action"),
    ],
)
def test_bad_arrays(command, tmp_path, arrays, message):
    np.savez(tmp_path / "log.npz", **dict(zip(("observations", "actions", "next_observations"), arrays, strict=False)))
    assert_refused(command("fit", tmp_path / "log.npz", "--out", tmp_path / "run"), message)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("share", [None, 0, 0.01, 0.5, 0.99])
def test_a_missing_or_cut_file(command, log, tmp_path, share):
    whole = log.read_bytes()
    log.unlink() if share is None else log.write_bytes(whole[: int(share * len(whole))])
    assert_refused(command("fit", log, "--out", tmp_path / "run"), "log.npz")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "rate=1"], "--recipe paper"),
        (["--recipe", "paper", "--set", "rate"], "NAME=VALUE"),
        (["--recipe", "paper", "--set", "rate=fast"], "rate"),
        (["--recipe", "paper", "--preset", "none"], "coil2"),
        (["--groups", "nowhere.json"], "nowhere.json"),
    ],
)
def test_bad_options(command, log, tmp_path, options, message):
    assert_refused(command("fit", log, "--out", tmp_path / "run", *options), message)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("arguments", [["fit"], ["fit", "flc"], ["fit", "flc", "--out", "x", "--seed", "one"], ["fix"]])
def test_bad_usage(command, arguments):
    assert command(*arguments).status == 2


def test_out_must_not_be_a_file(command, log):
    before = log.read_bytes()
    assert_refused(command("fit", log, "--out", log, "--overwrite"), "is a file")
    assert_refused(command("fit", log, "--out", log / "run"), "is a file")
    assert log.read_bytes() == before


def test_a_run_stays_unless_overwritten_and_its_neighbours_always(command, log, tmp_path):
    fitted(TORUS).save(tmp_path)
    before = contents(tmp_path)
    assert_refused(command("fit", log, "--out", tmp_path), "--overwrite")
    assert_refused(command("fit", log, "--out", tmp_path, "--resume", "--seed", 1), "seed was 0")
    assert command("fit", log, "--out", tmp_path, "--resume").status == 0
    assert contents(tmp_path) == before
    assert command("fit", log, "--out", tmp_path, "--overwrite", "--seed", 1).status == 0
    assert symfactor.load(tmp_path).record.config["seed"] == 1 and log.read_bytes() == before["log.npz"]


def test_labels_stay_text_in_a_terminal(command, tmp_path):
    labels = ["\x1b[2J\x9b", ":smile:\r\nVerdict: x", "[/bold]", "[red]é"]
    log = saved(worlds.flawed(replace(TORUS, labels=labels), "look-alike"), tmp_path / "log.npz")
    fitted(replace(TORUS, labels=labels)).save(tmp_path / "run")
    shown = command("show", tmp_path / "run").out
    assert all(label in shown for label in (r"\x1b[2J\x9b", r":smile:\r\nVerdict: x", "[/bold]", "[red]é"))
    printed = [*command("fit", log, "--out", tmp_path / "flawed")[1:], command("show", labels[0] + labels[2]).err]
    assert all(line.isprintable() for text in [shown, *printed] for line in text.split("\n"))
    assert symfactor.load(tmp_path / "flawed").actions == labels


def test_a_terminal_that_lacks_a_character_gets_an_escape(command, tmp_path, monkeypatch):
    fitted(TORUS).save(tmp_path)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert command("show", tmp_path).status == 0
    assert rb"C3 \xd7 C4" in sys.stdout.buffer.getvalue()
