"""The paper's comparison on SO(2) × SO(2), with and without action noise, and discovery of other Lie groups."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from symfactor.errors import InputError
from symfactor.experiments import plots
from symfactor.experiments.jobs import Job, Measures
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import OURS, QUICK_STEPS
from symfactor.metrics.joints import dial_error, place_error, slider_error
from symfactor.structure import Structure
from symfactor.worlds import World
from symfactor.worlds.continuous import ContinuousWorld
from symfactor.worlds.joints import Dial, Rover, Slider

BASELINES = ("gma-vae", "sobdrl", "hae")
COMPARED = ("arm-stand-in", "arm-stand-in-noisy", "coil-turntables")
DISCOVERED = (
    "body-and-dial",
    "slider-and-dials",
    "stops-and-dial",
    "unicycle",
    "differential-drive",
    "mixed-dials",
    "mixed-joints",
)
NEW_TRANSITIONS = 1_000
SCORED_STATES = 4_000

Encode = Callable[[np.ndarray], np.ndarray]
Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]


def jobs(choices: Choices) -> Iterator[Job]:
    methods = [name.casefold() for name in choices.methods]
    if unknown := sorted(set(methods) - {OURS, *BASELINES}):
        raise InputError(f"The suite continuous has no method {unknown[0]!r}. It has {', '.join([OURS, *BASELINES])}.")
    for world in choices.worlds_or([*COMPARED, *DISCOVERED], COMPARED[:2]):
        for seed in choices.seeds_or():
            for method in methods or ([OURS] if world in DISCOVERED else [OURS, *BASELINES]):
                steps = {} if method == OURS else {"steps": choices.steps or (QUICK_STEPS if choices.quick else None)}
                yield Job(f"{__name__}:run", world, method, seed, settings={"device": choices.device, **steps})


def run(job: Job, world: World) -> Measures:
    if not isinstance(world, ContinuousWorld):
        raise InputError(f"The suite continuous needs a world with continuous actions, and {world.name} has labels.")
    if job.method != OURS:
        encode, predict, title, told = _fit_baseline(job, world)
        return Measures(_measures(encode, predict, world), told, title)
    from symfactor.fitting import fit

    model = fit(world.transitions(), seed=job.seed, device=job.settings["device"])
    differences = world.truth.differences(model.structure)
    values = _measures(model.encode, model.predict, world) | {
        "right_structure": not differences,
        "verified": model.structure.verdict == "verified",
        "explained": model.structure.explained,
        "period_error": _period_error(model.structure, world),
        "coordinate_error": coordinate_error(model.coordinates, model.structure, world),
    }
    return Measures(
        values, title="ours (fast)", details={"differences": differences, "reasons": model.structure.reasons}
    )


def _measures(encode: Encode, predict: Predict, world: ContinuousWorld) -> dict[str, float | None]:
    """Prediction on new transitions, whose actions are applied exactly, and disentanglement."""
    from symfactor.metrics.disentanglement import independence

    new = replace(world, seed=world.seed + 10_000, count=NEW_TRANSITIONS, driver=replace(world.driver, noise=0.0))
    data = new.transitions()
    after = np.asarray(data.next_observations, np.float32)
    missed = np.square(predict(np.asarray(data.observations), data.actions) - after).mean(0).sum()
    observations, factors = world.sample(SCORED_STATES, world.seed)
    return {"unexplained": missed / after.var(0).sum(), "independence": independence(encode(observations), factors)}


def coordinate_error(coordinates: Encode, structure: Structure, world: ContinuousWorld) -> float | None:
    """The worst among the dials, sliders and poses, on new states: in radians, or over the joint's spread."""
    rng = np.random.default_rng(world.seed)
    states = [joint.draw(NEW_TRANSITIONS, rng) for joint in world.joints]
    found, periods, errors = coordinates(world.see(states)), list[float | None](), []
    for factor in structure.factors:
        whole = factor.periods[:1] if factor.group == "SO(2)" else [None] * (factor.group_dimension or 1)
        periods += [part.period for part in factor.parts] or whole
    for joint, own in (
        piece for whole, state in zip(world.joints, states, strict=True) for piece in whole.pieces(state)
    ):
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
    gears = np.abs(world.move(start, 1e-6 * np.eye(len(world.wiring))[columns]) - start).max(0) / 1e-6
    return gears[gears > 0]


def _fit_baseline(job: Job, world: ContinuousWorld) -> tuple[Encode, Predict, str, str]:
    """A baseline with the networks and the budget of the finite ones, told the displacements in radians."""
    import torch

    from symfactor.experiments.learners import told_words
    from symfactor.methods.base import Setup, Told
    from symfactor.methods.inputs import prepare
    from symfactor.methods.lie_baselines import CONTINUOUS_METHODS, small_steps_first
    from symfactor.methods.run import STEPS, TRANSITIONS_A_BATCH
    from symfactor.networks.codec import apply
    from symfactor.training import FitContext, resolve_device, train

    kind, context = CONTINUOUS_METHODS[job.method], FitContext(job.seed, resolve_device(job.settings["device"]))
    sizes = [factor.dimension or 0 for factor in world.truth.factors]
    if not all(sizes):
        raise InputError(f"{kind.title} is told the smallest blocks, which {world.name} does not know.")
    groups = [[int(column) for column in group] for group in world.truth.groups]
    inputs, radians = prepare(world.transitions(), seed=job.seed), 2 * np.pi / torch.tensor(world.turns)
    with context.seeded("weights"):
        method = kind(Setup(inputs.networks, 0, len(radians), told=Told(sum(sizes), groups, sizes).only(kind.told)))
    whole, front = inputs.sample(context.device), inputs.front
    whole = replace(whole, actions=whole.actions * radians.to(whole.actions))
    steps = job.settings["steps"] or STEPS
    batches = small_steps_first(whole, method, TRANSITIONS_A_BATCH, steps)
    train(method, batches, method.schedule(steps), context, kind.title)
    with torch.no_grad():
        method.settle(whole)
    method.cpu()

    def encode(observations: np.ndarray) -> np.ndarray:
        return apply(lambda part: method.encode(front.encode(part)), observations)

    def predict(observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        matrices = apply(lambda part: method.matrices_for((part * radians).float()), actions)
        moved = np.einsum("nij,nj->ni", matrices, encode(observations))
        return apply(lambda part: front.decode(method.decode(part)), moved, inputs.graph.data.observation_shape)

    return encode, predict, kind.title, f"{told_words(kind.told)}, units"


SUITE = Suite(
    jobs,
    tables=[
        Table(
            "Continuous actions",
            ["period_error", "coordinate_error", "independence", "unexplained"],
            counts=["right_structure", "verified", "explained"],
        )
    ],
    plots=[plots.bars("unexplained", ["unexplained"], log=True), plots.bars("independence", ["independence"])],
)
