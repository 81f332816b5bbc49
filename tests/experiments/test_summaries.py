"""Planning a sweep, keeping its results, and summing them up."""

import csv
import io
import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from symfactor import Factor, worlds
from symfactor.errors import InputError
from symfactor.experiments.jobs import Files, Job, Measures, Result
from symfactor.experiments.judging import blocks, missed_targets
from symfactor.experiments.learners import told_for
from symfactor.experiments.suite import Choices, Table
from symfactor.experiments.summaries import summarise, tidy_csv
from symfactor.experiments.sweep import Store, Sweep


def result(seed, error=None, **values):
    return Result(Job("task:run", "world", "method", seed), Measures(values), error)


def test_tables_give_medians_ranges_counts_and_failures():
    results = [result(0, error="x"), *(result(n, loss=v, won=n < 3) for n, v in ((1, 0.5), (2, 2e-5), (3, math.inf)))]
    summary = summarise(Table("Title", ["loss", "absent"], counts=["won"]), results)
    assert summary.headings == ["world", "method", "is told", "seeds", "won", "loss"]
    assert summary.rows == [["world", "method", "nothing", "3, 1 failed", "2/3", "0.500 [2.0e-05, inf]"]]


@pytest.mark.parametrize("text", ["=1+1", " @SUM(A1)", "-2+3", "a;=1", "\t+1"])
def test_no_cell_can_become_a_formula(text):
    written = tidy_csv([result(0, error=text), result(1, change=-0.5)])
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(written), delimiter=separator) for cell in row]
        assert {cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))} <= {"-0.5"}
    assert ",-0.5," in written


def test_results_come_back_as_saved_and_a_damaged_one_runs_again(tmp_path):
    store, saved = Store(tmp_path), result(0, error=None, diverged=math.inf, unknown=None)
    store.create()
    store.save(saved)
    assert store.load(saved.job) == saved
    (path,) = tmp_path.glob("jobs/*")
    path.write_bytes(path.read_bytes()[:40])
    assert store.load(saved.job) is None


def test_the_paper_shares_its_jobs_and_goes_on_without_photos(tmp_path):
    sweep = Sweep.plan("Paper", tmp_path / "out", Choices(), Files(coil_dir=str(tmp_path)))
    assert "COIL-100 are left out" in sweep.notes[0]
    assert not any("coil" in job.world for job in sweep.distinct)
    assert {job.key for job in sweep.jobs["long-horizon"]} < {job.key for job in sweep.jobs["disentanglement"]}
    drawn = Counter(
        (bool(job.variant.flaw), bool(job.variant.noise)) for job in sweep.distinct if job.world == "random"
    )
    assert drawn == {(False, False): 50, (True, False): 50, (True, True): 50}


@pytest.mark.parametrize("suite", ["benchmarks.agents:SUITE", "continuous", "distractors"])
def test_a_suite_with_methods_of_its_own_takes_any_letter_case_and_refuses_others(tmp_path, suite):
    files = Files(coil_dir=str(tmp_path))
    assert {job.method for job in Sweep.plan(suite, tmp_path, Choices(["Ours"], quick=True), files).distinct} == {
        "ours"
    }
    with pytest.raises(InputError, match="no method 'magic'"):
        Sweep.plan(suite, tmp_path, Choices(["ours", "magic"]), files)


def test_what_a_baseline_is_told_is_a_representation():
    world = worlds.make("flp")
    told = told_for(world)
    assert (told.latent_dim, told.block_sizes, told.groups) == (6, [2, 2, 2], [[0, 8], [1, 7], [2, 3, 4, 5, 6]])
    state, latent, seen = 0, np.random.default_rng(0).normal(size=6), {}
    for action in np.random.default_rng(1).integers(9, size=3_000):
        state, latent = world.table[state, action], told.representation[action] @ latent
        assert np.allclose(seen.setdefault(state, latent), latent)
    assert len(np.unique(np.round(list(seen.values()), 6), axis=0)) == 150


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scales", [(1, 1), (0, 1), (1, 0)])
def test_a_collapsed_block_misses_the_leakage_target(scales):
    world = worlds.make("one-way")
    dial, ratchet = world.truth.groups
    factors = [Factor(ratchet, [0]), Factor(dial, [1])]
    model = SimpleNamespace(encode=lambda _: 1.0 * world.factors * scales, structure=SimpleNamespace(factors=factors))
    assert bool(missed_targets({"leakage": blocks(model, world)["leakage"]}, world)) == (0 in scales)


def test_sparse_logs_have_looser_targets():
    world, values = worlds.make("one-way"), {"equivariance_error": 5e-3, "leakage": None, "block_independence": 0.9}
    assert len(missed_targets(values, world)) == 3
    assert len(missed_targets(values, worlds.limited_coverage(world, 2))) == 2
