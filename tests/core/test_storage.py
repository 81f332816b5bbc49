"""Runs on disk: they load as they were saved, and no fault of a write loses the earlier one."""

import errno
import json
import os
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from core.small import TORUS, WORLD, contents, fitted, numbers

import symfactor
from symfactor import RunError, worlds
from symfactor.storage.folder import RunFolder

FILES = ["evidence.safetensors", "run.json", "structure.json", "weights.safetensors"]
REPORT = '<meta name="generator" content="symfactor">'


@pytest.fixture
def run(tmp_path):
    fitted(WORLD).save(tmp_path / "run")
    return tmp_path / "run"


@pytest.mark.parametrize("world", [WORLD, worlds.anonymous(WORLD), worlds.flawed(WORLD, "slips")], ids=repr)
def test_a_loaded_run_gives_the_same_numbers_and_saves_the_same_again(world, tmp_path):
    fitted(world).save(tmp_path / "first")
    loaded = symfactor.load(str(tmp_path / "first"))
    assert numbers(loaded) == numbers(fitted(world))
    loaded.save(tmp_path / "second")
    first, second = (json.loads((tmp_path / name / "run.json").read_bytes()) for name in ("first", "second"))
    assert first == second


@pytest.mark.parametrize("labels", [[-(2**63), -1, 0, 2**63 - 1], [1, 2, "1", "2.0"], ['"\\', "e\u0301", "é", "🙂\n"]])
def test_labels_come_back_as_they_were_given(labels, tmp_path):
    edges = TORUS.edges
    actions = [labels[action] for action in edges.actions]
    symfactor.fit(symfactor.Transitions(TORUS.frames[edges.sources], actions, TORUS.frames[edges.targets])).save(
        tmp_path
    )
    loaded = symfactor.load(tmp_path)
    assert [factor.actions for factor in loaded.structure.factors] == [labels[:2], labels[2:]]
    assert loaded.predict(TORUS.frames[[0] * 4], labels) == pytest.approx(TORUS.frames[TORUS.table[0]])


def test_a_run_records_how_it_was_made(run):
    manifest = json.loads((run / "run.json").read_bytes())
    assert sorted(contents(run)) == FILES
    assert (manifest["format_version"], manifest["config"]["seed"], manifest["config"]["recipe"]) == (3, 0, "fast")
    assert manifest["versions"]["numpy"] == np.__version__


DAMAGE = {
    "missing": Path.unlink,
    "empty": lambda file: file.write_bytes(b""),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-9]),
    "other JSON": lambda file: file.write_text('{"format_version": 1}'),
    "no text": lambda file: file.write_bytes(b"\x80\x04\xff"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_named_and_can_be_overwritten(run, name, damage, command):
    DAMAGE[damage](run / name)
    with pytest.raises(RunError, match=f"{name} is damaged"):
        symfactor.load(run)
    status, _, err = command("show", run)
    assert status == 2 and f"{name} is damaged" in err
    fitted(TORUS).save(run, overwrite=True)
    assert symfactor.load(run).structure == fitted(TORUS).structure


@pytest.mark.parametrize(
    ("name", "before", "after", "message"),
    [
        ("structure.json", '"C5"', '"C7"', "not the one that was saved"),
        ("structure.json", '"format_version": 3', '"format_version": 4', "newer symfactor"),
        ("run.json", '"format_version": 3', '"format_version": 4', "newer symfactor"),
        ("run.json", '"kind": "lookup"', '"kind": "os.system"', "cannot be built"),
        ("run.json", '"dial+1",', "", "3 actions for 4 matrices"),
    ],
)
def test_an_edited_or_newer_run_is_refused(run, name, before, after, message):
    (run / name).write_text((run / name).read_text().replace(before, after))
    with pytest.raises(RunError, match=message):
        symfactor.load(run)


def test_changed_line_endings_do_no_harm(run):
    for file in run.glob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert numbers(symfactor.load(run)) == numbers(fitted(WORLD))


@pytest.mark.parametrize(("name", "message"), [("nowhere", "is not a folder"), ("", "holds no finished run")])
def test_a_folder_without_a_run(tmp_path, name, message):
    with pytest.raises(RunError, match=message):
        symfactor.load(tmp_path / name)


def test_a_run_is_replaced_only_when_asked_and_users_files_stay(run):
    RunFolder(run).write_report(REPORT)
    (run / "notes.txt").write_text("mine")
    before = contents(run)
    with pytest.raises(RunError, match="already holds a run"):
        fitted(TORUS).save(run)
    assert contents(run) == before
    fitted(TORUS).save(run, overwrite=True)
    assert symfactor.load(run).structure == fitted(TORUS).structure
    assert sorted(contents(run)) == sorted([*FILES, "notes.txt"]) and (run / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", [*FILES, "report.html"])
def test_a_users_file_with_one_of_our_names_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(RunError, match="not written by symfactor"):
        fitted(WORLD).save(tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_a_fault_at_any_point_of_a_write_leaves_one_whole_run(run, tmp_path, monkeypatch, fault):
    RunFolder(run).write_report(REPORT)
    earlier, new, kept = contents(run), fitted(TORUS), []

    def failing_at(point, calls, function):
        def call(*arguments, **options):
            if next(calls) == point:
                raise fault
            return function(*arguments, **options)

        return call

    for point in count():
        folder, calls = shutil.copytree(run, tmp_path / str(point)), count()
        with monkeypatch.context() as patch:
            for name in ("mkdir", "fsync", "rename", "replace", "unlink", "rmdir"):
                patch.setattr(os, name, failing_at(point, calls, getattr(os, name)))
            try:
                new.save(folder, overwrite=True)
            except (RunError, KeyboardInterrupt) as error:
                message = str(error)
            else:
                message = ""
        # Some faults do no harm, such as one in making a folder that is already there.
        if next(calls) <= point:
            break
        kept.append(symfactor.load(folder).structure != new.structure)
        if kept[-1]:
            assert contents(folder) == earlier
        else:
            assert numbers(symfactor.load(folder), TORUS) == numbers(new, TORUS) and "intact" not in message
        new.save(folder, overwrite=True)
        assert sorted(path.name for path in folder.iterdir()) == FILES
    assert kept.count(True) > len(FILES) and kept.count(False) > len(FILES)
