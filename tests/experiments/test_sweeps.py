"""`symfactor bench` end to end, in local processes and on a cluster."""

import csv
import json
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from symfactor.cli import main
from symfactor.experiments import sweep
from symfactor.experiments.jobs import Job
from symfactor.experiments.suite import Suite

OWN_MODULES = ("own_methods", "own_tasks")


def bench(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["bench", *map(str, arguments)])
    return stopped.value.code


def rows_of(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def own_methods(tmp_path, monkeypatch):
    """The user's modules, in the current folder only."""
    (tmp_path / "project").mkdir()
    for module in OWN_MODULES:
        shutil.copy(Path(__file__).with_name(f"{module}.py"), tmp_path / "project")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("DEATH_MARKER", str(tmp_path / "died"))
    yield
    for module in OWN_MODULES:
        sys.modules.pop(module, None)


@pytest.fixture
def own_suite(own_methods, monkeypatch):
    """Every suite becomes one whose methods are the user's tasks."""

    def jobs(choices):
        for method in choices.methods:
            pkgutil.resolve_name(method)
            yield from (Job(method, world, method, seed) for world in choices.worlds for seed in choices.seeds)

    monkeypatch.setattr(sweep, "suites_named", lambda name: {name: Suite(jobs, [])})


def test_a_killed_job_fails_alone_and_is_tried_again(tmp_path, own_suite, capsys):
    methods = "own_tasks:outlasts_the_death,own_tasks:dies_once,own_tasks:counts_states"
    options = ["--out", tmp_path / "out", "--worlds", "one-way", "--seeds", 1, "--workers", 2, "--methods", methods]
    assert bench("own", *options) == 1
    errors = {row["method"]: row["error"] for row in rows_of(tmp_path / "out")}
    assert "died with exit code -9" in errors.pop("own_tasks:dies_once")
    assert errors == {"own_tasks:outlasts_the_death": "", "own_tasks:counts_states": ""}

    assert bench("own", *options) == 0
    assert "3 jobs, of which 2 are already done" in capsys.readouterr().err
    assert {row["status"] for row in rows_of(tmp_path / "out")} == {"done"}


def test_a_failed_job_spares_the_others_and_suites_share_results(tmp_path, own_methods, capsys):
    out = tmp_path / "out"
    methods = "own_methods:Raises,own_methods:Plain,ours,LSBD-VAE"
    options = ["--out", out, "--worlds", "One-Way", "--seeds", 1, "--steps", 20, "--workers", 1]
    assert bench("disentanglement", *options, "--methods", methods) == 1
    rows = rows_of(out)
    errors = {row["method"]: row["error"] for row in rows if row["status"] == "failed"}
    assert errors.keys() == {"own_methods:Raises"}
    assert "out of luck" in errors["own_methods:Raises"]
    assert {row["method"]: row["told"] for row in rows if row["status"] == "done"} == {
        "own_methods:Plain": "images only",
        "ours": "nothing",
        "lsbd-vae": "groups, block sizes, ρ",
    }
    ours = {row["metric"]: float(row["value"]) for row in rows if row["method"] == "ours"}
    assert (ours["right"], ours["shortest_plans"], ours["latent_dim"]) == (1, 1, 4)
    assert "| one-way | ours (fast) | nothing | 1 | 1" in (out / "disentanglement.md").read_text(encoding="utf-8")
    assert Image.open(out / "disentanglement.png").width > 500

    # Another suite asks for the same models, and trains none of them again.
    written = {path: path.stat().st_mtime_ns for path in out.glob("jobs/*")}
    capsys.readouterr()
    assert bench("long-horizon", *options, "--methods", "ours,lsbd-vae") == 0
    assert "error_after_10000" in capsys.readouterr().out
    assert written == {path: path.stat().st_mtime_ns for path in out.glob("jobs/*")}
    assert (out / "long-horizon.png").exists()


@pytest.fixture
def cluster(tmp_path, own_suite):
    """A scheduler and two worker processes on loopback. They can see neither the user's module nor the photos."""
    distributed = pytest.importorskip("distributed")
    home, contact = tmp_path / "cluster", tmp_path / "scheduler.json"
    home.mkdir()
    environment = os.environ | {"SYMFACTOR_COIL_DIR": str(home / "none"), "DASK_TEMPORARY_DIRECTORY": str(home)}
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--no-nanny", "--nthreads", "1"]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *role, *common, "--scheduler-file", contact], cwd=home, env=environment
        )
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        while not contact.exists() or not contact.read_text().rstrip().endswith("}"):
            assert processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_finishes_with_one_worker_killed(tmp_path, cluster):
    address, workers = cluster
    for number in (74, 85):
        for step in range(72):
            Image.new("RGB", (4, 4), (number, 3 * step, 0)).save(f"obj{number}__{5 * step}.png")
    options = ["--worlds", "coil2", "--coil-dir", ".", "--seeds", 3, "--scheduler", address]
    assert bench("own", "--out", tmp_path / "out", "--methods", "own_tasks:dies_once", *options) == 0
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    done = [(row["seed"], row["value"]) for row in rows_of(tmp_path / "out") if row["metric"] == "states"]
    assert done == [(seed, "70.0") for seed in "012"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["everything"], "discovery, disentanglement"),
        (["discovery", "--worlds", "nowhere"], "no world 'nowhere'"),
        (["discovery", "--worlds", "flc", "--methods", "magic"], "Unknown method"),
        (["discovery", "--worlds", "flc", "--methods", "absent:Method"], "Cannot import"),
        (["discovery", "--worlds", "flc", "--seeds", "4-2"], "--seeds"),
        (["discovery", "--worlds", "flc", "--cases", "odd"], "pixel noise"),
        (["discovery", "--worlds", "coil2", "--coil-dir", "nowhere"], "COIL-100"),
        (["discovery", "--worlds", "flc", "--scheduler", "tcp://127.0.0.1:no-port"], "Dask"),
    ],
)
def test_bad_choices_are_refused_before_anything_is_written(tmp_path, own_methods, capsys, arguments, message):
    assert bench(*arguments, "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    assert bench("discovery", "--worlds", "flc", "--out", tmp_path) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
