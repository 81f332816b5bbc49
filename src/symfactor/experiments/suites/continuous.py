"""The paper's comparison on SO(2) × SO(2), with and without action noise, and discovery of other Lie groups."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch

from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.experiments import plots
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.learners import fit_recipe, told_words
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import OURS
from symfactor.methods import Told, fit_method
from symfactor.methods.lie_baselines import CONTINUOUS_METHODS
from symfactor.metrics import independence
from symfactor.metrics.joints import dial_error, place_error, slider_error
from symfactor.structure import Structure
from symfactor.worlds import World
from symfactor.worlds.continuous import ContinuousWorld
from symfactor.worlds.joints import TURN, Dial, Linkage, Rover, Slider

BASELINES = tuple(CONTINUOUS_METHODS)
COMPARED = ("arm-stand-in", "arm-stand-in-noisy", "coil-turntables", "coil-turntables-noisy")
_MIXED = ("mixed-dials", "mixed-joints")
DISCOVERED = ("body-and-dial", "slider-and-dials", "stops-and-dial", "unicycle", "differential-drive", *_MIXED)
NEW_TRANSITIONS = 1_000
SCORED_STATES = 4_000
LEAST_READ = 0.99
_NEW_SEED = 10_000
"""Added to the world's seed for the new transitions, so that they are not the log's."""
_NUDGE = 1e-6

Encode = Callable[[np.ndarray], np.ndarray]
Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]


def jobs(choices: Choices) -> Iterator[Job]:
    methods = choices.methods_among([OURS, *BASELINES])
    for world in choices.worlds_or([*COMPARED, *DISCOVERED], COMPARED[:2]):
        for seed in choices.seeds_or():
            for method in methods or ([OURS] if world in DISCOVERED else [OURS, *BASELINES]):
                steps = {} if method == OURS else {"steps": choices.training_steps}
                yield Job(f"{__name__}:run", world, method, seed, settings={"device": choices.device, **steps})


def run(job: Job, world: World) -> Measures:
    if not isinstance(world, ContinuousWorld):
        raise InputError(f"The suite continuous needs a world with continuous actions, and {world.name} has labels.")
    return _of_ours(job, world) if job.method == OURS else _of_baseline(job, world)


def _of_ours(job: Job, world: ContinuousWorld) -> Measures:
    model, title = fit_recipe(job, world)
    differences = world.truth.differences(model.structure)
    values = _measures(model.encode, model.predict, world) | {
        "right_structure": not differences,
        "verified": model.structure.verdict == "verified",
        "explained": model.structure.explained,
        "period_error": _period_error(model.structure, world),
        "coordinate_error": coordinate_error(model.coordinates, model.structure, world),
    }
    return Measures(values, title=title, details={"differences": differences, "reasons": model.structure.reasons})


def _of_baseline(job: Job, world: ContinuousWorld) -> Measures:
    """It is told the columns' units, by being given the displacements in radians."""
    kind, sizes = CONTINUOUS_METHODS[job.method], [factor.dimension or 0 for factor in world.truth.factors]
    if not all(sizes):
        raise InputError(f"{kind.title} is told the smallest blocks, which {world.name} does not know.")
    told = Told(sum(sizes), [[int(column) for column in group] for group in world.truth.groups], sizes)
    log, radians = world.transitions(), (TURN / torch.tensor(world.turns)).numpy()
    displacements = log.actions.astype(np.float32) * radians
    data = Transitions(log.observations, displacements, log.next_observations, action_kind="continuous")
    fitted = fit_method(kind, data, told=told, seed=job.seed, **job.settings)
    values = _measures(fitted.encode, lambda frames, actions: fitted.predict(frames, actions * radians), world)
    values["merit"] = (values["independence"] or 0.0) - (values["unexplained"] or 0.0)
    return Measures(values, f"{told_words(kind.told)}, units", kind.title)


def _measures(encode: Encode, predict: Predict, world: ContinuousWorld) -> Values:
    """Prediction on new transitions, whose actions are applied exactly, and disentanglement."""
    new = replace(world, seed=world.seed + _NEW_SEED, count=NEW_TRANSITIONS, driver=replace(world.driver, noise=0.0))
    data = new.transitions()
    after = np.asarray(data.next_observations, np.float32)
    missed = np.square(predict(np.asarray(data.observations), data.actions) - after).mean(0).sum()
    observations, factors = world.sample(SCORED_STATES, world.seed)
    return {"unexplained": missed / after.var(0).sum(), "independence": independence(encode(observations), factors)}


def coordinate_error(coordinates: Encode, structure: Structure, world: ContinuousWorld) -> float | None:
    """The worst among the dials, sliders and poses, on new states: in radians, or over the joint's spread.

    It is π, the worst there is, if the model refuses to read more than a few of them.
    """
    rng = np.random.default_rng(world.seed)
    states = [joint.draw(NEW_TRANSITIONS, rng) for joint in world.joints]
    found, periods, errors = coordinates(world.see(states)), list[float | None](), []
    if (is_read := ~np.isnan(found).any(1)).mean() < LEAST_READ:
        return np.pi
    found = found[is_read]
    for factor in structure.factors:
        whole = factor.periods[:1] if factor.group == "SO(2)" else [None] * (factor.group_dimension or 1)
        periods += [part.period for part in factor.parts] or whole
    joints = [part for joint in world.joints for part in (joint.joints if isinstance(joint, Linkage) else [joint])]
    for joint, own in Linkage(joints, []).pieces(np.hstack(states)[is_read]):
        if isinstance(joint, Dial | Rover):
            errors.append(dial_error(found, periods, own[:, -1]))
        if isinstance(joint, Rover):
            errors.append(place_error(found, own[:, :2]))
        if isinstance(joint, Slider):
            errors.append(slider_error(found, own[:, 0]))
    return min(max(errors), np.pi) if errors and found.size else None


def _period_error(structure: Structure, world: ContinuousWorld) -> float | None:
    """The largest relative error among the periods that were reported: a column's, or a part's in its own column."""
    errors = []
    for factor in structure.factors:
        columns = [int(column) for column in factor.actions]
        for part in (part for part in factor.parts if part.period):
            turns = np.abs(part.steps) * np.array(world.turns)[columns] / part.period
            errors.append(min(abs(turns.max() / gear - 1) for gear in _strongest_gears(world, columns)))
        pairs = [] if factor.parts else zip(columns, factor.periods, strict=True)
        errors += [abs(period / world.turns[column] - 1) for column, period in pairs if period]
    return max(errors, default=None)


def _strongest_gears(world: ContinuousWorld, columns: list[int]) -> np.ndarray:
    """For each number of the state, the most that a radian of any of the columns adds to it."""
    start = np.concatenate([joint.landmarks(3)[1:2] for joint in world.joints], 1).repeat(len(columns), 0)
    gears = np.abs(world.linkage.move(start, _NUDGE * np.eye(len(world.wiring))[columns]) - start).max(0) / _NUDGE
    return gears[gears > 0]


_ERRORS = ["period_error", "coordinate_error", "independence", "unexplained"]
SUITE = Suite(
    jobs,
    [Table("Continuous actions", _ERRORS, counts=["right_structure", "verified", "explained"])],
    [plots.bars("unexplained", ["unexplained"], log=True), plots.bars("independence", ["independence"])],
)
