"""Training a job's method on a world's log, and telling a baseline what it is defined to receive."""

from collections.abc import Sequence

import numpy as np
import xxhash
from scipy.linalg import block_diag

from symfactor.errors import InputError
from symfactor.experiments.jobs import Job, Measures, Values
from symfactor.experiments.suites.common import OURS, PAPER_RECIPES
from symfactor.methods import Told, prepare
from symfactor.methods.run import STEPS
from symfactor.model import Model
from symfactor.recipes.fitting import fit
from symfactor.recipes.paper_settings import preset
from symfactor.structure import Label
from symfactor.training.inputs import Inputs
from symfactor.worlds import FiniteWorld, World
from symfactor.worlds.oracle import representation

_WORDS = {"latent_dim": "d", "groups": "groups", "block_sizes": "block sizes", "representation": "ρ"}
_last_inputs: dict[str, Inputs] = {}


def recipe_of(job: Job) -> tuple[str, dict[str, object], str]:
    """A whole fit's recipe, its changes to the preset `quick` if it starts from that, and its title."""
    if job.method == OURS:
        recipe = job.settings.get("recipe", "fast")
        return recipe, {}, f"ours ({recipe})"
    title, changes = PAPER_RECIPES[job.method]
    return "paper", changes | {"step_scale": (job.settings["steps"] or STEPS) / STEPS}, title


def fit_recipe(job: Job, world: World) -> tuple[Model, str]:
    """A whole fit, and its title."""
    recipe, changes, title = recipe_of(job)
    model = fit(
        world.transitions(),
        seed=job.seed,
        groups=world.truth.groups if job.settings.get("groups") else None,
        recipe=recipe,
        settings=preset("quick").override(**changes) if changes else None,
        device=job.settings["device"],
        time_limit=job.settings.get("time_limit"),
    )
    return model, title


def told_words(facts: Sequence[str]) -> str:
    """Some fields of `Told`, as the tables name them."""
    return ", ".join(_WORDS[name] for name in facts) or "nothing"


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


def inputs_for(world: World) -> Inputs:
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


def judged(job: Job, world: World, faults: Sequence[str] = ()) -> tuple[Model, Measures]:
    """A whole fit, and its verdict beside its `mistakes`. `faults` say why no verdict of verified can be right."""
    model, title = fit_recipe(job, world)
    structure = model.structure
    mistakes = [world.flaw] if world.flaw else [*world.truth.differences(structure, sizes=job.method == OURS), *faults]
    values: Values = {
        "verified": structure.verdict == "verified",
        "not_a_group": structure.verdict == "not-a-group",
        "inconclusive": structure.verdict == "inconclusive",
        "verified_and_wrong": structure.verdict == "verified" and bool(mistakes),
    }
    details = {"reasons": structure.reasons, "route": model.record.evidence.route, "mistakes": mistakes}
    return model, Measures(values, "groups" if job.settings.get("groups") else "nothing", title, details)
