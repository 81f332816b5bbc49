"""`fit`: the user's arguments checked, the pipeline run, and its result made a model."""

import math
import os
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from symfactor.core.candidate import Learner
from symfactor.core.codecs.codec import Chain
from symfactor.core.context import FitContext, check_device, silent
from symfactor.core.judge.momentum import momentum
from symfactor.core.judge.verdict import History
from symfactor.core.legal_actions import legal_actions
from symfactor.core.newest_frame import newest_frame
from symfactor.core.planning.tabulation import logged_moves, notes_on
from symfactor.core.planning.untried import missing_moves
from symfactor.core.preparation import prepare
from symfactor.core.reading.reader import Reader
from symfactor.core.record import EXAMPLES, Record
from symfactor.core.sampling import take_sample
from symfactor.core.statistics import affordable
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph, frame_graph
from symfactor.data.groups import check_groups
from symfactor.data.merging import merged
from symfactor.data.text import joined, number
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.kinds.lattice import learner as lattice
from symfactor.kinds.registry import FAST, Chooser
from symfactor.kinds.rules.description import described
from symfactor.model import Model
from symfactor.pipeline import solve
from symfactor.storage import checkpoints
from symfactor.structure import Label, is_cut_off

if TYPE_CHECKING:
    from torch import nn

    from symfactor.recipes.paper_settings import PaperSettings

LIBRARIES = ("symfactor", "torch", "numpy", "scipy", "sympy", "safetensors")
MOST_COLUMNS, LEAST_TRANSITIONS = 32, 16
"""For continuous actions."""
CUDA_WORTHWHILE = 5000
"""Distinct frames below which `auto` stays on the CPU: the fast recipe is done before a GPU has started."""


def fit(
    data: Transitions | Sequence[Transitions],
    *,
    seed: int = 0,
    recipe: str = "fast",
    groups: Sequence[Sequence[Label]] | None = None,
    device: str = "auto",
    settings: "PaperSettings | None" = None,
    encoder: "nn.Module | None" = None,
    decoder: "nn.Module | None" = None,
    progress: Callable[[str, int, int], None] | None = None,
    checkpoint_dir: str | os.PathLike[str] | None = None,
    time_limit: float | None = None,
) -> Model:
    """Find the groups that the actions form, and learn a latent with a block for each. Read the model's verdict.

    Args:
        data: a log, or several of one world.
        recipe: `fast`, or `paper` for the published method with its `settings`.
        groups: a known partition of the action labels, which replaces discovery.
        device: `auto`, `cpu` or `cuda`.
        encoder, decoder: your own networks, (N, …) to (N, d) and back. Copies of them are trained.
        progress: called with the current task, its steps done, and its steps in all or 0.
        checkpoint_dir: a folder for checkpoints. The same call goes on from them, and a different one is refused.
        time_limit: the seconds after which the best model so far is judged and returned, within a fifth more.
    """
    data = merged(data if isinstance(data, Sequence) else [data])
    fitting = Fitting(data, seed, recipe, groups, device, settings, encoder, decoder, progress or silent, time_limit)
    if checkpoint_dir is None:
        return fitting.run(None)
    model = fitting.run(checkpoints.begin(Path(checkpoint_dir), fitting.config, resume=True))
    checkpoints.discard(Path(checkpoint_dir))
    return model


class Fitting:
    """One fit, with its arguments checked and its log read. `config` says what a resumed fit must repeat."""

    def __init__(
        self,
        data: Transitions,
        seed: int,
        recipe: str,
        groups: Sequence[Sequence[Label]] | None,
        device: str,
        settings: "PaperSettings | None",
        encoder: "nn.Module | None" = None,
        decoder: "nn.Module | None" = None,
        progress: Callable[[str, int, int], None] = silent,
        time_limit: float | None = None,
        seconds_spent: float = 0.0,
    ) -> None:
        _check_arguments(data, seed, recipe, settings, device, time_limit)
        self.time_limit = math.inf if time_limit is None else float(time_limit)
        self.deadline = time.monotonic() + self.time_limit - seconds_spent
        self.data, self.seed, self.device, self.progress = data, int(seed), device, progress
        self.recipe: Sequence[Chooser] = FAST if data.allowed is None or data.allowed.all() else (_walls_first,)
        if recipe == "paper":
            from symfactor.recipes.paper import paper
            from symfactor.recipes.paper_settings import preset

            self.recipe = paper(settings := settings or preset(), data)
        self.groups = None if groups is None else sorted(sorted(part) for part in check_groups(groups, data.labels))
        progress("Reading the transitions", 0, 0)
        # The paper's recipe and the user's own networks get the observations as they are.
        self.newest = newest_frame(data) if recipe == "fast" and encoder is None and decoder is None else None
        self.log = self.newest.of_log(data) if self.newest else data
        self.graph: FrameGraph = frame_graph(self.log)
        if data.continuous and (count := len(self.graph.rows)) < LEAST_TRANSITIONS:
            raise InputError(
                f"Continuous actions need at least {LEAST_TRANSITIONS} different transitions, not {count}."
            )
        self.networks = None
        if encoder is not None or decoder is not None:
            from symfactor.training.networks.custom import wrap

            self.networks = wrap(encoder, decoder, self.graph.frames(slice(3)))
        is_small = self.graph.frame_count < CUDA_WORTHWHILE and recipe == "fast" and self.networks is None
        if device == "auto" and is_small:
            self.device = "cpu"
        self.config: dict[str, Any] = {
            "data": self.graph.fingerprint,
            "recipe": recipe,
            "seed": self.seed,
            "groups": self.groups and [[data.labels[action] for action in part] for part in self.groups],
            "settings": settings and settings.stored(),
            "own_networks": self.networks is not None,
        }

    def run(self, checkpoint_folder: Path | None) -> Model:
        log, context = self.log, FitContext(self.seed, self.device, self.progress, checkpoint_folder)
        prepare_log = partial(prepare, log, self.graph, self.groups, self.networks, context)
        seconds = self.deadline - time.monotonic()
        candidate, (data, _, rows), structure, evidence = solve(prepare_log, self.recipe, seconds, self.time_limit)
        codec = Chain([rows.mask, candidate.codec]) if rows.mask else candidate.codec
        device = "cuda" if codec.to_cpu() else "cpu"
        shown = [row for contradiction in evidence.contradictions for row in contradiction.rows]
        sample = take_sample(rows.log, data, candidate.frame_states, shown)
        reader = Reader(codec, sample.frames, has_states=True)
        moves, legal = logged_moves(candidate, structure, data, rows, reader), legal_actions(self.graph, reader)
        untried = missing_moves(candidate, data, rows.log, reader, moves) if structure.explained else None
        structure, codes = described(structure, candidate, data, rows.log, reader)
        versions = {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES}
        config = self.config | {
            "device": device if self.device == "auto" else self.device,
            "one_hot_actions": log.one_hot,
            "action_names": log.action_names,
            "from_rates": log.from_rates or None,
            "newest_frame": self.newest and asdict(self.newest),
            "column_names": self.data.column_names,
            "variables": codes and asdict(codes),
            "source_fields": [asdict(field) for field in log.source_fields],
        }
        record = Record(config, versions, len(log), log.observation_shape, evidence, sample, moves, legal, untried)
        notes = [
            *map(str, log.notes),
            *([self.newest.note] if self.newest else []),
            *structure.notes,
            *([] if candidate.dynamics.holds_in_new_states else notes_on(moves, structure)),
        ]
        if not structure.explained and not is_cut_off(structure) and not data.shared(momentum):
            notes += _moves_to_try(Model(structure, codec, candidate.dynamics, record), self.data)
        return Model(replace(structure, notes=notes), codec, candidate.dynamics, record)


def _moves_to_try(model: Model, log: Transitions) -> list[str]:
    """A sentence with the first untried moves whose observations stand in the log's first rows."""
    early = slice(affordable((4, *log.observation_shape), 100, 50_000))
    untried = model.untried(4 * EXAMPLES)
    named: list[str] = []
    for side, frames in (("", log.observations[early]), ("next ", log.next_observations[early])):
        for observation, action in untried:
            is_same = np.isclose(frames, observation).reshape(len(frames), -1).all(1)
            step = f"[{', '.join(map(number, action))}]" if model.continuous else repr(action)
            named += [f"{step} from the {side}observation in row {is_same.argmax():,}"] * bool(is_same.any())
        if named:
            return [
                f"To learn most, try {joined(named[:EXAMPLES])}. `model.untried` lists more, and `explore` tries them."
            ]
    return []


def _walls_first(data: TrainingData, history: History) -> Iterator[Learner]:
    """For a log whose action mask forbids moves: its rows alone may fit a group without walls."""
    yield from lattice.learners(data, history)
    if not any(one.passed for one in history):
        yield from (learner for choose in FAST if choose is not lattice.learners for learner in choose(data, history))


def _check_arguments(
    data: Transitions, seed: object, recipe: str, settings: object, device: str, time_limit: object
) -> None:
    if not isinstance(seed, Integral):
        raise InputError(f"The seed must be an integer, not {seed!r}.")
    if recipe not in ("fast", "paper"):
        raise InputError(f"Unknown recipe {recipe!r}. Choose fast or paper.")
    if settings is not None and recipe != "paper":
        raise InputError("Settings are a PaperSettings for the paper recipe. The fast recipe has none.")
    check_device(device)
    if device == "cuda":
        from symfactor.training import resolve_device

        resolve_device(device)
    if data.continuous and (columns := len(data.labels)) > MOST_COLUMNS:
        raise InputError(f"Continuous actions may have at most {MOST_COLUMNS} columns, and these have {columns}.")
    if time_limit is not None and (
        isinstance(time_limit, bool) or not isinstance(time_limit, Real) or not float(time_limit) > 0
    ):
        raise InputError(f"The time limit must be a number of seconds above 0, not {time_limit!r}.")
