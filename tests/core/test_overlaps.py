"""Several writers and readers in one run's folder."""

import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count
from pathlib import Path

import pytest
from core.small import TORUS, WORLD, contents, fitted, saved

import symfactor
from symfactor import RunError
from symfactor.recipes.fitting import Fitting
from symfactor.storage import checkpoints, folder
from symfactor.storage.lock import holding

FILES = ["evidence.safetensors", "run.json", "structure.json", "weights.safetensors"]
REPORT = '<meta name="generator" content="symfactor">'


@pytest.fixture
def run(tmp_path):
    fitted(WORLD).save(tmp_path / "run")
    return tmp_path / "run"


@pytest.mark.parametrize("overwrite", [False, True])
def test_two_saves_take_turns(tmp_path, monkeypatch, overwrite):
    models, write = [fitted(WORLD), fitted(TORUS)], folder.write_durably

    def slowly(path, content):
        time.sleep(0.02)
        write(path, content)

    monkeypatch.setattr(folder, "write_durably", slowly)
    with ThreadPoolExecutor() as pool:
        saves = [pool.submit(model.save, tmp_path / "run", overwrite=overwrite) for model in models]
    errors = [save.exception() for save in saves if save.exception()]
    assert len(errors) == (0 if overwrite else 1)
    assert all(isinstance(error, RunError) and "already holds a run" in str(error) for error in errors)
    winners = [model.structure for model, save in zip(models, saves, strict=True) if not save.exception()]
    assert symfactor.load(tmp_path / "run").structure in winners
    assert sorted(contents(tmp_path / "run")) == FILES


def test_a_waiter_that_opened_the_lock_before_it_was_deleted_does_not_hold_it(tmp_path, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    flock, lock, rival = fcntl.flock, tmp_path / "lock", holding(tmp_path / "lock")

    def overtaken(*arguments):
        monkeypatch.undo()
        with holding(lock):
            pass
        rival.__enter__()
        flock(*arguments)

    lock.touch()
    monkeypatch.setattr(fcntl, "flock", overtaken)
    with pytest.raises(RunError, match="taken"), holding(lock, refusal="taken"):
        pass
    rival.__exit__(None, None, None)


def _hold_until_killed(run, has_locks):
    with checkpoints.claimed(run), folder.RunFolder(run).locked():
        has_locks.set()
        signal.pause()


def test_another_process_holds_up_writers_until_it_is_killed_and_never_readers(run):
    context = multiprocessing.get_context("fork")
    has_locks, new = context.Event(), fitted(TORUS)
    holder = context.Process(target=_hold_until_killed, args=(run, has_locks))
    holder.start()
    with ThreadPoolExecutor() as pool:
        try:
            assert has_locks.wait(30)
            save = pool.submit(new.save, run, overwrite=True)
            assert not wait([save], 0.2).done
            assert symfactor.load(run).structure == fitted(WORLD).structure
        finally:
            holder.kill()
            holder.join()
        save.result()
    with checkpoints.claimed(run):
        assert symfactor.load(run).structure == new.structure
    assert sorted(contents(run)) == FILES


def test_a_save_at_any_point_of_a_load_gives_one_whole_run(run, monkeypatch):
    models, open_path, found = [fitted(WORLD), fitted(TORUS)], Path.open, []

    def saving_at(point, calls):
        def opened(path, *arguments, **options):
            if next(calls) == point:
                models[1].save(run, overwrite=True)
            return open_path(path, *arguments, **options)

        return opened

    for point in count():
        calls = count()
        with monkeypatch.context() as patch:
            patch.setattr(Path, "open", saving_at(point, calls))
            found.append(symfactor.load(run).structure)
        if next(calls) <= point:
            break
        models[0].save(run, overwrite=True)
    assert len(found) > len(FILES) and all(structure in [model.structure for model in models] for structure in found)


def test_reading_writes_nothing(run, command):
    # Root may write to a read-only folder, so its time of change is the evidence.
    os.utime(run, (0, 0))
    symfactor.load(run)
    assert command("show", run).status == 0
    assert run.stat().st_mtime == 0


def test_a_report_never_lies_beside_another_run(run, command, monkeypatch):
    new, saves = fitted(TORUS), []

    def overtaken(model):
        saves.append(pool.submit(new.save, run, overwrite=True))
        wait(saves, 0.2)
        return REPORT

    monkeypatch.setattr("symfactor.report.render_report", overtaken)
    with ThreadPoolExecutor() as pool:
        assert command("report", run).status == 0
    assert symfactor.load(run).structure == new.structure and sorted(contents(run)) == FILES


def test_a_report_of_no_run_makes_no_folder(tmp_path, command):
    assert command("report", tmp_path / "mistyped").status == 2
    assert list(tmp_path.iterdir()) == []


def test_a_second_fit_is_refused_and_leaves_the_firsts_checkpoints(tmp_path, command, monkeypatch):
    model, fit = fitted(TORUS), ["fit", saved(TORUS, tmp_path / "log.npz"), "--out", tmp_path / "run"]

    def joined(self, checkpoint_folder):
        (checkpoint_folder / "stage.safetensors").write_bytes(b"trained")
        before = contents(tmp_path / "run")
        for options in ([], ["--resume"], ["--overwrite"]):
            status, _, err = command(*fit, *options)
            assert status == 2 and "Another fit is running" in err
        assert contents(tmp_path / "run") == before
        return symfactor.Model(model.structure, model.codec, model.dynamics, model.record)

    monkeypatch.setattr(Fitting, "run", joined)
    monkeypatch.setattr("symfactor.report.render_report", lambda model: REPORT)
    assert command(*fit).status == 0
    assert sorted(contents(tmp_path / "run")) == sorted([*FILES, "report.html"])
