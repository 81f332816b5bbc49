"""Is the controlled part found among distractors, and does the encoder read frames that it has never seen?"""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import adjusted_rand_score

from symfactor.algebra.product import group_means
from symfactor.experiments.clusterers import k_means_states
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.learners import judged
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import OURS, PAPER_WORLDS, settings_for
from symfactor.model import Model
from symfactor.training import FitContext
from symfactor.worlds import FiniteWorld
from symfactor.worlds.distractors import DistractedWorld
from symfactor.worlds.variants import without_combinations

_DIALS = ("dials-and-battery", "dials-and-clock", "dials-and-drift")
DISTRACTED = (*_DIALS, "flatland-light", "flatland-photo", "coil-and-stranger")
SHAKY = ("flatland-shaky", "coil-shaky", "flatland-clutter")
AFFECTED = "dials-and-drain"
BASELINES = ("pca-k-means", "multi-step-inverse")
FRESH, UNSEEN_SHARE = 2000, 1 / 3
NOISE_FRAMES, PATCH = 100, 20


def distractor_jobs(choices: Choices) -> Iterator[Job]:
    chosen = choices.methods_among([OURS, *BASELINES])
    for world in choices.worlds_among([*DISTRACTED, AFFECTED], DISTRACTED[:2]):
        for method in chosen or ([OURS] if world == AFFECTED else [OURS, *BASELINES]):
            yield from _jobs(choices, "on_fresh_frames" if method == OURS else "baseline", world, method, "one walk")


def encoder_jobs(choices: Choices) -> Iterator[Job]:
    for world in choices.worlds_among(SHAKY, SHAKY[:1]):
        yield from _jobs(choices, "on_fresh_frames", world, OURS, "fresh frames")
    for world in choices.worlds_among(PAPER_WORLDS, ["coil2"]):
        yield from _jobs(choices, "on_new_combinations", world, OURS, "new combinations")


def _jobs(choices: Choices, task: str, world: str, method: str, case: str) -> Iterator[Job]:
    settings = settings_for(choices)
    return (Job(f"{__name__}:{task}", world, method, seed, case, settings=settings) for seed in choices.seeds_or())


def on_fresh_frames(job: Job, world: DistractedWorld) -> Measures:
    model, measures = judged(job, world, ["the actions affect the battery"] if job.world == AFFECTED else [])
    values = measures.values
    values["uncontrolled"] = model.structure.uncontrolled
    if not measures.details["mistakes"]:
        frames, factors = world.sample(FRESH)
        values |= _readings(model, frames, factors, job.seed)
        values["agreement"] = _agreement(np.unique(model.coordinates(frames), axis=0, return_inverse=True)[1], factors)
    return measures


def on_new_combinations(job: Job, world: FiniteWorld) -> Measures:
    world = without_combinations(world, UNSEEN_SHARE, job.seed)
    model, measures = judged(job, world)
    if not measures.details["mistakes"]:
        is_new = ~np.isin(np.arange(len(world.frames)), world.edges.sources)
        measures.values["right"] = are_right(model.coordinates(world.frames), world.factors, ~is_new)[is_new].mean()
    return measures


def baseline(job: Job, world: DistractedWorld) -> Measures:
    context, (frames, factors) = FitContext(job.seed, job.settings["device"]), world.sample(FRESH)
    states, trains = len(world.controlled.table), job.method == "multi-step-inverse"
    clusters = k_means_states(world.transitions(), frames, states, context, inverse_model=trains)
    return Measures({"agreement": _agreement(clusters, factors)}, "the number of states")


def are_right(coordinates: np.ndarray, factors: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """(N,) whether the coordinates (N, K) give each true factor (N, K), as they do on the known frames (N,)."""
    is_right, coordinates = np.asarray((coordinates >= 0).all(1)), coordinates.clip(0)
    for true in factors.T:
        ones, guesses = np.eye(true.max() + 1)[true], []
        for found in coordinates.T.astype(int):
            guesses.append(group_means(ones[is_known], found[is_known], found.max() + 1).argmax(1)[found] == true)
        is_right &= max(guesses, key=lambda guess: guess[is_known].sum())
    return is_right


def _readings(model: Model, frames: np.ndarray, factors: np.ndarray, seed: int) -> Values:
    values: Values = {"familiar": model.familiar(frames).mean()}
    if frames.ndim <= 2:
        return values | {"right": are_right(model.coordinates(frames), factors, np.ones(len(frames), bool)).mean()}
    rng = np.random.default_rng(seed)
    strangers = rng.integers(256, size=(NOISE_FRAMES, *frames.shape[1:]), dtype=np.uint8), np.zeros_like(frames[:1])
    changed = perturbed(frames, rng)
    coordinates, is_plain = model.coordinates(np.concatenate([frames, changed])), np.repeat([True, False], len(frames))
    is_right = are_right(coordinates, np.tile(factors, (2, 1)), is_plain)
    return values | {
        "strangers_familiar": max(model.familiar(some).mean() for some in strangers),
        "familiar_and_wrong": (model.familiar(changed) & ~is_right[~is_plain]).mean(),
        "right": is_right[is_plain].mean(),
    }


def perturbed(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pictures (N, H, W, 3) that in turn are dimmed, noisy, shifted by up to 3 pixels, or partly covered."""
    changed = frames.copy()
    for number, frame in enumerate(changed):
        y, x = rng.integers(np.subtract(frame.shape[:2], PATCH))
        match number % 4:
            case 0:
                frame[:] = frame * rng.uniform(0.1, 0.7)
            case 1:
                frame[:] = (frame + 40 * rng.standard_normal(frame.shape)).clip(0, 255)
            case 2:
                frame[:] = np.roll(frame, rng.integers(-3, 4, size=2), (0, 1))
            case 3:
                frame[y : y + PATCH, x : x + PATCH] = rng.integers(256, size=3)
    return changed


def _agreement(clusters: np.ndarray, factors: np.ndarray) -> float:
    return float(adjusted_rand_score(np.unique(factors, axis=0, return_inverse=True)[1].ravel(), clusters.ravel()))


_COUNTS = ["verified", "verified_and_wrong"]
_READINGS = ["right", "familiar", "strangers_familiar", "familiar_and_wrong", "job_cpu_seconds"]
DISTRACTORS = Suite(distractor_jobs, [Table("Distractors", ["agreement", "uncontrolled", *_READINGS], _COUNTS)])
ENCODER = Suite(encoder_jobs, [Table("The encoder on new frames", _READINGS, _COUNTS)])
