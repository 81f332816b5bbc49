"""How long does the whole `fit` command take to give a verified and right model, and in how much memory?"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from symfactor.data.frames import chunks
from symfactor.data.transitions import Transitions
from symfactor.data.write import write_npz
from symfactor.errors import RunError
from symfactor.experiments import plots, yardstick
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.learners import recipe_of, told_for, told_words
from symfactor.experiments.stopwatch import Timing, time_module
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import FLC, OURS, PAPER_WORLDS, WHOLE_FITS, methods_or, settings_for
from symfactor.methods import Told, find_method
from symfactor.storage.folder import RunFolder
from symfactor.storage.manifest import read_description
from symfactor.worlds import World
from symfactor.worlds.large import CAMERA_NOISE
from symfactor.worlds.recording import Noise, record

LARGE_WORLDS = ("six-dials", "switches", "s5-dial", "coil-large")
ON_DISK = "million"
"""This case takes 24 GB of temporary space, so it runs only when it is asked for."""
_FIT_HAS_RUN = (0, 3)
"""The exit statuses of a fit that is verified, and of one that is not."""


def jobs(choices: Choices) -> Iterator[Job]:
    for method in methods_or(choices, [OURS]):
        settings = settings_for(choices, method)
        for (world, case, count), seed in product(_logs(choices, method), choices.seeds_or()):
            yield Job(f"{__name__}:run", world, method, seed, case, count=count, settings=settings)


def _logs(choices: Choices, method: str) -> list[tuple[str, str, int | None]]:
    """Each log's world, case and number of rows. Only ours takes the large worlds and the long logs."""
    usual = (*PAPER_WORLDS, *LARGE_WORLDS) if method == OURS else PAPER_WORLDS
    logs: list[tuple[str, str, int | None]] = [(world, "standard", None) for world in choices.worlds_or(usual, [FLC])]
    if method == OURS:
        logs += [(world, "500k", 500_000) for world in choices.worlds_among(["six-dials"], [])]
        if ON_DISK in choices.cases:
            logs += [(world, ON_DISK, 1_000_000) for world in choices.worlds_or([FLC])]
    return logs


def run(job: Job, world: World) -> Measures:
    """The log is written to a file first, as a user's would be, and the clock covers reading it."""
    with TemporaryDirectory(prefix="symfactor-speed-") as folder:
        if job.case == ON_DISK:
            log = _write_noisy_hdf5(world.transitions(), job, Path(folder) / "log.h5")
        else:
            log = write_npz(world.transitions(), Path(folder) / "log.npz")
        return (_time_fit if job.method in WHOLE_FITS else _time_baseline)(job, world, log)


def _write_noisy_hdf5(data: Transitions, job: Job, path: Path) -> Path:
    """The job's count of random rows of the log, through a noisy camera, so that no frame repeats."""
    import h5py

    rows = np.random.default_rng(job.seed).integers(len(data), size=job.count or len(data))
    frames = np.concatenate([data.observations[:], data.next_observations[:]])
    noise = Noise(CAMERA_NOISE, job.seed, rounded=frames.dtype == np.uint8)
    ends = record(frames.__getitem__, rows, rows + len(data), noise)
    with h5py.File(path, "w") as file:
        file["actions"] = np.char.encode(data.actions[rows].astype(str))
        for name, source in zip(("observations", "next_observations"), ends, strict=True):
            dataset = file.create_dataset(name, source.shape, source.dtype)
            for part in chunks(len(rows), source.shape[1:]):
                dataset[part] = source[part]
    return path


def _time_fit(job: Job, world: World, log: Path) -> Measures:
    (recipe, changes, title), out = recipe_of(job), log.with_name("run")
    options = ["--out", out, "--seed", job.seed, "--recipe", recipe, "--device", job.settings["device"]]
    if changes:
        options += ["--preset", "quick", *(f"--set={name}={value}" for name, value in changes.items())]
    timing = time_module("symfactor", ["fit", log, *options])
    values = _costs(timing, _FIT_HAS_RUN)
    structure, manifest = read_description(RunFolder(out))
    verified, mistakes = structure.verdict == "verified", world.truth.differences(structure, sizes=job.method == OURS)
    right = verified and not mistakes
    values |= {"verified": verified, "right": right}
    has_recipe = job.world in yardstick.WIDTHS
    paper = yardstick.recipe_seconds(job.world if has_recipe else FLC)
    # A wrong answer is no faster than anything.
    speedup = paper / timing.seconds if right else None
    values |= {"paper_seconds_extrapolated": paper, "speedup": speedup} if has_recipe else {"speedup_over_flc": speedup}
    details = {"route": manifest.route, "reasons": structure.reasons, "mistakes": mistakes}
    return Measures(values, title=title, details=details)


def _time_baseline(job: Job, world: World, log: Path) -> Measures:
    method, request = find_method(job.method), log.with_name("request.json")
    told = told_for(world) if method.told else Told()
    arguments = {"method": job.method, "told": asdict(told), "seed": job.seed} | job.settings
    request.write_text(json.dumps(arguments, default=np.ndarray.tolist))
    timing = time_module("symfactor.experiments.train_baseline", [log, request])
    return Measures(_costs(timing, (0,)), told_words(method.told), method.title or job.method)


def _costs(timing: Timing, good_statuses: tuple[int, ...]) -> Values:
    if timing.status not in good_statuses:
        last_words = timing.errors.strip().rpartition("\n")[2]
        raise RunError(f"The timed command ended with status {timing.status}. {last_words}")
    return {"seconds": timing.seconds, "peak_mib": timing.peak_mib}


_COSTS = ["seconds", "peak_mib", "paper_seconds_extrapolated", "speedup", "speedup_over_flc"]
_TABLE = Table("Wall time and peak memory of the whole command", _COSTS, counts=["verified", "right"])
SUITE = Suite(jobs, [_TABLE], [plots.bars("speed", ["seconds", "peak_mib"], log=True)], alone=True)
