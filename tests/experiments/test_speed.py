from dataclasses import replace

import numpy as np
import pytest
import torch

from symfactor import read
from symfactor.data.frames import frame_graph
from symfactor.errors import RunError
from symfactor.experiments import yardstick
from symfactor.experiments.stopwatch import time_module
from symfactor.experiments.suite import Choices
from symfactor.experiments.suites import speed
from symfactor.worlds import make


def test_options_select_the_jobs():
    def chosen(**choices):
        return [(job.method, job.world, job.count, job.seed) for job in speed.jobs(Choices(**choices))]

    assert len(chosen()) == 9 * 5
    assert chosen(worlds=["six-dials"], seeds=[3]) == [("ours", "six-dials", count, 3) for count in (None, 500_000)]
    assert chosen(methods=["ours", "AE"], quick=True) == [(m, "flatland-cyclic", None, 0) for m in ("ours", "ae")]


def test_the_yardstick_is_the_published_schedule_times_one_step(monkeypatch):
    monkeypatch.setattr(yardstick, "step_seconds", lambda batch, width: batch * width)
    assert yardstick.recipe_seconds.__wrapped__("coil2") == 150_000 * 96 * 128
    assert yardstick.recipe_seconds.__wrapped__("flatland-cyclic") == 200_000 * 96 * 64
    assert yardstick.autoencoder(192)(torch.zeros(1, 3, 64, 192)).shape == (1, 3, 64, 192)


def test_peak_memory_is_the_commands_own():
    ballast = np.ones(2**25)
    timing = time_module("timeit", ["-n1", "-r1", "b'x' * (100 << 20)"])
    assert timing.status == 0
    assert 100 < timing.peak_mib < ballast.nbytes / 2**20


def test_a_fit_is_judged_and_set_against_the_yardstick(monkeypatch):
    monkeypatch.setattr(yardstick, "recipe_seconds", lambda world: 1e4)
    (job,) = speed.jobs(Choices(worlds=["torus-2x3"], seeds=[0]))
    values = speed.run(job, make(job.world)).values
    assert values["verified"] and values["right"]
    assert values["speedup_over_flc"] == pytest.approx(1e4 / values["seconds"])


def test_the_log_on_disk_runs_only_when_asked_for_and_repeats_no_frame(tmp_path):
    *_, job = speed.jobs(Choices(cases=["million"], seeds=[0]))
    assert (job.world, job.count) == ("flatland-cyclic", 1_000_000)
    world = make(job.world)
    log = read(speed._write_noisy_hdf5(world.transitions(), replace(job, count=200), tmp_path / "log.h5"))
    assert (frame_graph(log).frame_count, log.labels) == (400, world.transitions().labels)


def test_a_command_that_fails_has_no_time():
    (job,) = speed.jobs(Choices(worlds=["torus-2x3"], seeds=[0], recipe="unknown"))
    with pytest.raises(RunError, match="status 2"):
        speed.run(job, make(job.world))
