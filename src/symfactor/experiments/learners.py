"""Training a job's method on a world's log, and telling a baseline what it is defined to receive."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import xxhash
from scipy.linalg import block_diag

from symfactor.dynamics import FiniteDynamics
from symfactor.errors import InputError
from symfactor.experiments.jobs import Job
from symfactor.methods import Told, find_method, fit_method, prepare
from symfactor.methods.inputs import Inputs
from symfactor.model import Model
from symfactor.structure import Label
from symfactor.worlds import FiniteWorld, World
from symfactor.worlds.oracle import representation

_WORDS = {"latent_dim": "d", "groups": "groups", "block_sizes": "block sizes", "representation": "ρ"}
_last_inputs: dict[str, Inputs] = {}


@dataclass(frozen=True)
class Baseline:
    """A trained method, with the members that the metrics use. Without `models_actions` its matrices are empty."""

    encode: Callable[[np.ndarray], np.ndarray]
    decode: Callable[[np.ndarray], np.ndarray]
    dynamics: FiniteDynamics
    models_actions: bool
    weight: float


@dataclass(frozen=True)
class Learner:
    model: Model | Baseline
    title: str
    told: str


def fit_ours(job: Job, world: World) -> Learner:
    from symfactor.pipeline import fit

    settings = job.settings
    groups = world.truth.groups if settings.get("groups") else None
    model = fit(world.transitions(), seed=job.seed, groups=groups, recipe=settings["recipe"], device=settings["device"])
    return Learner(model, f"ours ({settings['recipe']})", "groups" if groups else "nothing")


def fit_baseline(job: Job, world: World) -> Learner:
    method = find_method(job.method)
    inputs = _inputs(world)
    labels = inputs.graph.data.labels
    told = told_for(world, labels) if method.told else Told()
    settings = job.settings
    fitted = fit_method(method, inputs, told=told, seed=job.seed, steps=settings["steps"], device=settings["device"])
    matrices = np.empty((len(labels), 0, 0)) if fitted.matrices is None else fitted.matrices
    dynamics = FiniteDynamics(labels, matrices)
    model = Baseline(fitted.encode, fitted.decode, dynamics, fitted.matrices is not None, fitted.method.weight)
    facts = ", ".join(_WORDS[name] for name in method.told)
    return Learner(model, method.title or job.method, facts or ("nothing" if model.models_actions else "images only"))


def told_for(world: World, labels: Sequence[Label] | None = None) -> Told:
    """Every fact that a baseline may declare, with the smallest blocks. `labels` are the log's, if it lacks some."""
    if not isinstance(world, FiniteWorld):
        raise InputError(
            f"This method is told the world's groups, which needs a listed world. {world.name} is sampled."
        )
    labels = world.labels if labels is None else labels
    blocks = []
    for part in world.truth.groups:
        matrices = representation(world.table[:, [world.labels.index(label) for label in part]])
        by_label = dict(zip(part, matrices, strict=True))
        blocks.append([by_label.get(label, np.eye(matrices.shape[1])) for label in labels])
    sizes = [len(block[0]) for block in blocks]
    groups = [[labels.index(label) for label in part if label in labels] for part in world.truth.groups]
    return Told(sum(sizes), groups, sizes, np.array([block_diag(*parts) for parts in zip(*blocks, strict=True)]))


def _inputs(world: World) -> Inputs:
    """Jobs come world by world, so keeping the last compressed log saves most of them that work."""
    if not isinstance(world, FiniteWorld):
        return prepare(world.transitions())
    digest = xxhash.xxh3_128(repr((world.labels, world.noise, world.frames.shape)).encode())
    for array in (world.frames, world.edges.sources, world.edges.actions, world.edges.targets):
        digest.update(np.ascontiguousarray(array).data)
    key = digest.hexdigest()
    if key not in _last_inputs:
        _last_inputs.clear()
        _last_inputs[key] = prepare(world.transitions())
    return _last_inputs[key]
