"""Real recordings, and simulated cells: is the group found under the noise, and how well is the state tracked?

SYMFACTOR_RECORDINGS_DIR holds `head-direction/dataHD.mat` (Peyrache and colleagues, 2015) and the folder `imu-vicon`.
"""

import importlib.util
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat
from scipy.spatial.transform import Rotation

import symfactor
from symfactor.data.write import write_npz
from symfactor.experiments.jobs import OWN, Job, Measures, Values
from symfactor.experiments.stopwatch import time_module
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.metrics.joints import slider_error

ACTION_NOISE, BIN, MINUTE = 0.03, 10, 600
GYROSCOPE_GAIN, ACCELEROMETER_ZERO, ACCELEROMETER_GAIN = (
    0.0169,
    np.array([511, 501, 503]),
    np.array([-1, -1, 1]) / 102.3,
)
"""The board's usual calibration, for the rivals alone. Its gyroscope's columns are z, x and y."""
AHEAD, AT_REST = 100, 100


class Walk(NamedTuple):
    """T + 1 observations, T actions, and the truth for each observation."""

    observations: np.ndarray
    actions: np.ndarray
    truth: np.ndarray


def logged(*walks: Walk) -> symfactor.Transitions:
    return symfactor.Transitions.from_episodes([walk[:2] for walk in walks], action_kind="continuous")


def _loaded(name: str) -> dict:
    return loadmat(Path(os.environ["SYMFACTOR_RECORDINGS_DIR"], name))


def mouse(half: int, seed: int = 0, shift: int = 0) -> Walk:
    """Spike counts, and the change of the measured heading with noise added, `shift` bins late."""
    file = _loaded("head-direction/dataHD.mat")
    count = len(file["Qrun"]) // BIN // 2
    rows = slice(half * count * BIN, (half + 1) * count * BIN)
    headings = file["angRun"][rows, 1][BIN // 2 :: BIN]
    turns = np.angle(np.exp(1j * np.diff(headings))) + np.random.default_rng(seed).normal(0, ACTION_NOISE, count - 1)
    return Walk(file["Qrun"][rows].reshape(count, BIN, -1).sum(1), np.roll(turns, shift)[:, None], headings[:, None])


def imu(run: int, gyroscope_of: int | None = None) -> Walk:
    """Raw counts. The truth is the direction of gravity on the board, by the motion capture."""
    own, other = (_loaded(f"imu-vicon/imuRaw{number}.mat") for number in (run, gyroscope_of or run))
    count, capture = min(own["ts"].size, other["ts"].size), _loaded(f"imu-vicon/viconRot{run}.mat")
    times = own["ts"][0, :count]
    gravity = np.column_stack([np.interp(times, capture["ts"][0], axis, np.nan, np.nan) for axis in capture["rots"][2]])
    return Walk(
        own["vals"][:3, :count].T.astype(float), other["vals"][3:, : count - 1].T * np.diff(times)[:, None], gravity
    )


def cells(joints: str, steps: int, seed: int = 0, walk_seed: int = 0, *, has_walls: bool = False) -> Walk:
    """Poisson counts of 20 cells a joint: "d" for a dial, "s" for a slider. That turns back, or else meets walls."""
    tuning, rng = np.random.default_rng(seed), np.random.default_rng([seed, walk_seed])
    is_slider, states, speed = np.array([*joints]) == "s", np.zeros((steps + 1, len(joints))), np.zeros(len(joints))
    actions = np.zeros((steps, len(joints)))
    for step in range(steps):
        speed = 0.7 * speed + 0.1 * rng.standard_normal(len(joints))
        speed *= np.where(is_slider & (np.abs(states[step] + speed) > 3) & (not has_walls), -1, 1)
        actions[step], ends = speed, states[step] + speed
        states[step + 1] = np.where(is_slider, ends.clip(-3, 3), ends)
    offsets = states[..., None] - tuning.uniform(-np.pi, np.pi, (len(joints), 20))
    rates = np.exp(np.where(is_slider[:, None], -(offsets**2) / 1.6, 2 * np.cos(offsets) - 2))
    counts = rng.poisson(0.1 + 3 * rates.reshape(steps + 1, -1))
    return Walk(counts, actions + rng.normal(0, ACTION_NOISE, actions.shape), states)


def tracked(model: symfactor.Model, walk: Walk) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=symfactor.UnfamiliarWarning):
        return model.track(walk.observations, walk.actions)


def heading_error(found: np.ndarray, period: float, angles: np.ndarray) -> float:
    """The median in degrees, up to an offset. An unknown state counts as 180."""
    gaps = np.exp(1j * (2 * np.pi * found / period - angles))
    return float(np.median(np.nan_to_num(np.abs(np.angle(gaps / np.nanmean(gaps), deg=True)), nan=180)))


def joint_measures(model: symfactor.Model, walk: Walk) -> Values:
    found, values = tracked(model, walk), {}
    for factor, own, true in zip(model.structure.factors, found.T, walk.truth.T, strict=True):
        if period := factor.periods[0]:
            errors = {"period_error": abs(period / 2 / np.pi - 1), "degrees": heading_error(own, period, true)}
        else:
            errors = {"slider_error": slider_error(own[~np.isnan(own), None], true[~np.isnan(own)])}
        values |= {name: max(error, values.get(name, 0)) for name, error in errors.items()}
    return values


def _calibrated(walk: Walk) -> tuple[np.ndarray, np.ndarray]:
    """Accelerations (T + 1, 3) in g, and turns (T, 3) in radians, with the biases of the rest at the start."""
    turns = (walk.actions - walk.actions[:AT_REST].mean(0))[:, [1, 2, 0]] * GYROSCOPE_GAIN
    return (walk.observations - ACCELEROMETER_ZERO) * ACCELEROMETER_GAIN, turns


def ahead_ratio(model: symfactor.Model, walk: Walk) -> float:
    """The mean error after 100 steps, over that of the calibrated equations."""
    starts = np.arange(0, len(walk.actions) - AHEAD, 10)
    accelerations, turns = _calibrated(walk)
    reckoned, steps = accelerations[starts], starts[:, None] + np.arange(AHEAD)
    for step in steps.T:
        reckoned = Rotation.from_rotvec(-turns[step]).apply(reckoned)
    with warnings.catch_warnings(action="ignore", category=symfactor.UnfamiliarWarning):
        ends = (
            model.predict(walk.observations[starts], walk.actions[steps]),
            reckoned / ACCELEROMETER_GAIN + ACCELEROMETER_ZERO,
        )
    ours, theirs = (np.linalg.norm(end - walk.observations[starts + AHEAD], axis=1).mean() for end in ends)
    return float(ours / theirs)


def tilt_error(directions: np.ndarray, walk: Walk) -> float:
    """The median angle in degrees from the motion capture's gravity, after the one rotation that fits best."""
    is_seen = np.isfinite(walk.truth + directions).all(1)
    found, true = (part[is_seen] / np.linalg.norm(part[is_seen], axis=1)[:, None] for part in (directions, walk.truth))
    left, _, right = np.linalg.svd(found.T @ true)
    return float(np.degrees(np.median(np.arccos((found @ left @ right * true).sum(1).clip(-1, 1)))))


def imu_measures(model: symfactor.Model, walk: Walk) -> Values:
    with warnings.catch_warnings(action="ignore", category=symfactor.UnfamiliarWarning):
        latents = model.followed(model.dynamics.tracker(), walk.observations, walk.actions).latents
    values: Values = {"ahead_ratio": ahead_ratio(model, walk), "degrees": tilt_error(latents, walk)}
    if importlib.util.find_spec("imufusion"):
        import imufusion

        ahrs, (accelerations, turns) = imufusion.Ahrs(), _calibrated(walk)
        ahrs.set_settings(imufusion.AhrsSettings(sample_rate=100))
        rates = np.degrees(np.vstack([np.zeros(3), turns]) * 100)
        gravity = [
            ahrs.update_no_magnetometer(*sample).get_gravity() for sample in zip(rates, accelerations, strict=True)
        ]
        values["imufusion_degrees"] = tilt_error(np.array(gravity), walk)
    return values


def _case(name: str, seed: int) -> tuple[list[Walk], Walk | None, list[str]]:
    """The walks to learn from, the one to try the model on, and the true groups."""
    run, others = seed % 6 + 1, [(seed + later) % 6 + 1 for later in range(1, 6)]
    match name:
        case "mouse":
            return [mouse(seed % 2, seed)], mouse(1 - seed % 2, seed + 100), ["SO(2)"]
        case "mouse-shifted":
            return [mouse(seed % 2, seed, MINUTE)], None, []
        case "imu":
            return [imu(other) for other in others], imu(run), ["SO(3)"]
        case "imu-one-run":
            return [imu(run)], imu(others[seed // 6 % 5]), ["SO(3)"]
        case "imu-swapped":
            return [imu(run, others[seed // 6 % 5])], None, []
        case "cells-walls":
            return [cells("s", 10_000, seed, has_walls=True)], None, []
    joints = {"cells-dials": "dd", "cells-dial-slider": "ds"}[name]
    return (
        [cells(joints, 10_000, seed)],
        cells(joints, 3000, seed, 1),
        ["SO(2)" if one == "d" else "R" for one in joints],
    )


def jobs(choices: Choices) -> Iterator[Job]:
    real = {"mouse": 10, "mouse-shifted": 10, "imu": 6, "imu-one-run": 30, "imu-swapped": 30}
    counts = (real if "SYMFACTOR_RECORDINGS_DIR" in os.environ else {}) | {"cells-dials": 10, "cells-dial-slider": 10}
    for name, count in (counts | {"cells-walls": 3}).items():
        yield from (Job(f"{__name__}:run", OWN + name, "ours", seed, name) for seed in choices.seeds_or(count))


def run(job: Job, _: None) -> Measures:
    learnt, tried, groups = _case(job.case, job.seed)
    with tempfile.TemporaryDirectory() as folder:
        log = write_npz(logged(*learnt), Path(folder, "log.npz"))
        timing = time_module("symfactor", ["fit", log, "--out", Path(folder, "run"), "--seed", job.seed])
        model = symfactor.load(Path(folder, "run"))
    structure = model.structure
    is_right = structure.explained and [factor.group for factor in structure.factors] == groups
    values: Values = {"solved": is_right, "wrong": structure.explained and not is_right}
    if is_right and tried:
        values |= (imu_measures if job.case.startswith("imu") else joint_measures)(model, tried)
    details = {"reasons": structure.reasons, "factors": [(one.periods, one.biases) for one in structure.factors]}
    return Measures(values | {"fit_seconds": timing.seconds, "peak_mib": timing.peak_mib}, details=details)


METRICS = ["period_error", "degrees", "imufusion_degrees", "ahead_ratio", "slider_error", "fit_seconds", "peak_mib"]
SUITE = Suite(jobs, [Table("Noisy recordings", METRICS, ["solved", "wrong"])])
