"""Is the true map found from views that look alike, and is none found where there is none?"""

import importlib.util
import signal
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np

import symfactor
from benchmarks.look_alikes import OneLayout, Room
from symfactor.data.write import write_npz
from symfactor.experiments.jobs import OWN, Job, Measures, Values
from symfactor.experiments.stopwatch import time_module
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.exceptions import is_same_coordinate
from symfactor.structure import coordinate_groups

WALKS, WALK_STEPS, RIVAL_SECONDS = 10, 300, 30
CASES = {
    "room-6x8": (Room, 5000),
    "room-20x20": (partial(Room, (20, 20), 16), 40_000),
    "room-50x50": (partial(Room, (50, 50), 16), 500_000),
    "misread": (partial(Room, (7, 7), 6, noise=0.05), 10_000),
    "maze": (partial(Room, (12, 12), walls=0.2), 50_000),
    "switch": (partial(Room, symbols=6, switch="enter"), 20_000),
    "empty": (partial(OneLayout, "Empty-8x8", anywhere=False), 20_000),
    "four-rooms": (partial(OneLayout, "FourRooms"), 60_000),
} | {f"room-6x8-{steps}": (Room, steps) for steps in (500, 750, 1000, 1500, 2000)}


def random_room(layout: int) -> tuple[Room, int]:
    rng = np.random.default_rng([layout, 1])
    kind = rng.choice(["room", "maze", "torus", "dial", "heading", "items", "switch"])
    settings = {
        "room": {"sides": tuple(rng.integers(4, 10, 2)), "noise": rng.choice([0, 0.03])},
        "maze": {"sides": tuple(rng.integers(6, 10, 2)), "walls": 0.15},
        "torus": {"sides": (), "dials": tuple(rng.integers(3, 13, 2))},
        "dial": {"sides": tuple(rng.integers(3, 6, rng.integers(1, 3))), "dials": (rng.integers(3, 8),)},
        "heading": {"sides": tuple(rng.integers(3, 7, 2)), "headings": rng.choice([4, 6])},
        "items": {"sides": (rng.integers(3, 7),), "items": True},
        "switch": {"sides": (6, rng.integers(3, 6)), "switch": rng.choice(["enter", "press"])},
    }[kind]
    room = Room(symbols=rng.integers(4, 11), episode=rng.choice([None, None, 400]), layout=layout, **settings)
    return room, 150 * int(np.prod(room.sizes)) * (1 + 2 * bool(room.switch)) + 2000


def structureless(seed: int, steps: int = 5000) -> symfactor.Transitions:
    """Random symbols, a random automaton that shows few symbols, or a room's walk with its actions or rows shuffled."""
    rng = np.random.default_rng(seed)
    log = symfactor.collect(Room(layout=seed), steps, seed=seed)
    before, actions, after = log.observations[:], log.actions, log.next_observations[:]
    if seed % 4 == 0:
        order = rng.permutation(steps)
        return symfactor.Transitions(before[order], actions[order], after[order])
    if seed % 4 == 1:
        return symfactor.Transitions(before, rng.permutation(actions), after)
    states, table = [0], rng.integers(40, size=(40, 4))
    for action in actions:
        states.append(table[states[-1], action])
    views = np.eye(4)[rng.integers(4, size=40)[states] if seed % 4 == 2 else rng.integers(4, size=steps + 1)]
    return symfactor.Transitions(views[:-1], actions, views[1:])


def jobs(choices: Choices) -> Iterator[Job]:
    for name in CASES:
        for seed in choices.seeds_or(10):
            yield Job(f"{__name__}:run", OWN + name, "ours", seed, name)
    for name, count in (("random", 100), ("structureless", 52)):
        yield from (Job(f"{__name__}:run_{name}", OWN + name, "ours", seed, name) for seed in choices.seeds_or(count))
    for name in ["room-6x8", "room-20x20", "maze"] if importlib.util.find_spec("aalpy") else []:
        yield from (Job(f"{__name__}:run_aalpy", OWN + name, "aalpy", seed, name) for seed in choices.seeds_or(10)[:2])


def run(job: Job, _: None) -> Measures:
    make, steps = CASES[job.case]
    with tempfile.TemporaryDirectory() as folder:
        log = write_npz(symfactor.collect(make(layout=job.seed), steps, seed=job.seed), Path(folder, "log.npz"))
        timing = time_module("symfactor", ["fit", log, "--out", Path(folder, "run"), "--seed", job.seed])
        model = symfactor.load(Path(folder, "run"))
    values = measures(model, make(layout=job.seed)) | {"fit_seconds": timing.seconds, "peak_mib": timing.peak_mib}
    return Measures(values, details={"reasons": model.structure.reasons})


def run_random(job: Job, _: None) -> Measures:
    room, steps = random_room(job.seed)
    model = symfactor.fit(symfactor.collect(room, steps, seed=job.seed), seed=job.seed)
    return Measures(measures(model, room), details={"reasons": model.structure.reasons, "groups": room.groups})


def run_structureless(job: Job, _: None) -> Measures:
    is_explained = symfactor.fit(structureless(job.seed), seed=job.seed).structure.explained
    return Measures({"explained": is_explained, "wrong": is_explained})


def walk(env: gymnasium.Env, seed: int, steps: int = WALK_STEPS) -> tuple[list, list[int], list]:
    """A new walk's observations, actions and true states. In MiniGrid it takes the three actions that move."""
    observations, states, actions = [env.reset(seed=1000 + seed)[0]], [env.state], []
    count = 3 if isinstance(env, OneLayout) else env.action_space.n
    for action in np.random.default_rng(seed).integers(count, size=steps).tolist():
        observation, _, terminated, _, _ = env.step(action)
        observations, states, actions = [*observations, observation], [*states, env.state], [*actions, action]
        if terminated:
            break
    return observations, actions, states


def measures(model: symfactor.Model, env: gymnasium.Env) -> Values:
    """A model is solved if its groups are true, and so are all the coordinates that `track` gives."""
    if not model.structure.explained:
        return {"explained": False, "solved": False, "wrong": False}
    walks = [walk(env, seed) for seed in range(WALKS)]
    with warnings.catch_warnings(action="ignore", category=symfactor.UnfamiliarWarning):
        found = np.vstack([model.track(observations, actions) for observations, actions, _ in walks])
    is_known, true = (found >= 0).all(1), np.vstack([states for *_, states in walks])
    found, true = found[is_known], true[is_known]
    groups = [name for factor in model.structure.factors for name in coordinate_groups(factor)]
    is_right = sorted(groups) == sorted(env.groups) and _are_same(found, true)
    # A hexagon's axes are any two of three.
    for group, values in zip(env.groups, true.T, strict=False):
        if group.startswith("C") or (group == "Z" and env.groups[2:3] != ["C6"]):
            is_right &= any(is_same_coordinate(column, values, group) for column in found.T)
    return {"explained": True, "solved": is_right, "wrong": not is_right, "known": is_known.mean()}


def _are_same(found: np.ndarray, true: np.ndarray) -> bool:
    return len({len(np.unique(rows, axis=0)) for rows in (found, true, np.hstack([found, true]))}) == 1


def run_aalpy(job: Job, _: None) -> Measures:
    """AALpy's passive state merging on the same walk. The true number of states counts as solved."""
    from aalpy.learning_algs import run_GSM

    def give_up(*_: object) -> None:
        raise TimeoutError

    make, steps = CASES[job.case]
    log, states = symfactor.collect(room := make(layout=job.seed), steps, seed=job.seed), None
    trace = [
        int(log.observations[:1].argmax()),
        *zip(log.actions.tolist(), log.next_observations[:].argmax(1).tolist(), strict=True),
    ]
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(RIVAL_SECONDS)
    start = time.perf_counter()
    with suppress(TimeoutError):
        states = len(run_GSM([trace], output_behavior="moore", data_format="io_traces").states)
    signal.alarm(0)
    return Measures(
        {"solved": states == room.is_free.sum(), "states": states, "fit_seconds": time.perf_counter() - start}
    )


COUNTS = ["explained", "solved", "wrong"]
SUITE = Suite(jobs, [Table("Maps from views that look alike", ["known", "states", "fit_seconds", "peak_mib"], COUNTS)])
