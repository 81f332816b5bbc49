"""The `fast` recipe for a log that rarely comes back to a state: the three steps on a learnt latent."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np

from symfactor.discovery.checks import WORST_ROW, measure
from symfactor.discovery.coverage import ask_for_more, not_finest, thin_actions, too_large
from symfactor.discovery.distance import action_distances
from symfactor.discovery.exclusive import exclusive_directions
from symfactor.discovery.latent import ClosedLatent, best_directions
from symfactor.discovery.reading import FEW_DIRECTIONS, Reading, read_product
from symfactor.discovery.residuals import Residuals, merges_states
from symfactor.discovery.table import StateLog
from symfactor.networks.codec import Chain, Codec
from symfactor.recipes.best_effort import least_squares_outcome
from symfactor.recipes.blocks import exact_blocks
from symfactor.recipes.coding import coders
from symfactor.recipes.corrections import corrected
from symfactor.recipes.outcome import Outcome
from symfactor.recipes.sharpening import sharpen
from symfactor.recipes.task import Task
from symfactor.recipes.trunks import Trunk, coding_trunk, plain_trunk, trained_trunks
from symfactor.recipes.verdict import judged, judged_on_rows
from symfactor.record import Check, Evidence
from symfactor.training import DivergedError

SHARPENING = (1500, 2000, 4000)
SHARP_ENOUGH = 0.975
HELD_OUT_SHARE = 0.1
LEAST_HELD_OUT = 30
MOST_MISREAD = 0.005
MOST_STRUCTURE = 0.01
"""The share of variance that a model may miss and that is not noise."""


def fit_learnt(task: Task, may_train: bool) -> Iterator[Outcome]:
    """One checked outcome for each attempt at step 1, the cheapest first."""
    held_out = _held_out(task)
    if held_out.sum() < LEAST_HELD_OUT:
        return
    held_rows, task = task.graph.rows[held_out], task.only(np.flatnonzero(~held_out))
    plain = [] if task.networks else [plain_trunk(task)]
    detailed = cache(task.in_detail)
    for number, trunk in enumerate(chain(plain, trained_trunks(task) if may_train else []), 1):
        try:
            latents = trunk.latents(task.context.device)
            if reading := _step_two(task, trunk, latents, may_train, number):
                for outcome in _step_three(detailed(), trunk, reading, held_rows, number):
                    yield outcome
                # Another latent can only help where this one missed something.
                if all(check.passed for check in outcome.evidence.checks if check.name == _MISSED):
                    return
            elif not trunk.is_plain:
                codec = Chain([trunk.inputs.front, trunk.codec.cpu()])
                yield judged(least_squares_outcome(task.graph, codec, latents, latents.shape[1]), [_NO_PRODUCT])
        except DivergedError:
            continue


def _step_two(task: Task, trunk: Trunk, latents: np.ndarray, may_train: bool, attempt: int) -> Reading | None:
    """Read the product from the latents (F, d), sharpening them for as long as that is needed and helps."""
    inputs = task.compressed.features if trunk.reads_features else latents
    best, error = None, np.inf
    for number, steps in enumerate([*(SHARPENING if may_train else ()), 0], 1):
        task.context.announce("Step 2, reading the groups from the latent")
        reading = read_product(latents, task.graph, task.groups, task.rng(f"reading {attempt}.{number}"))
        if reading and reading.product.parts and (best is None or reading.merit > best.merit):
            best = reading
        if not steps or (best and best.agreement > SHARP_ENOUGH):
            break
        closed = best_directions(latents, task.graph)
        if trunk.is_plain and number == 1 and not 0 < closed.dim <= FEW_DIRECTIONS:
            exclusive = exclusive_directions(latents, task.graph)
            closed = exclusive if exclusive.dim and not 0 < closed.dim < 2 * exclusive.dim else closed
        error, last_error = np.trace(closed.errors) / max(1, closed.dim), error
        if not 1e-5 < error < 0.75 * last_error:
            break
        stage = f"Step 1, sharpening {closed.dim} directions, attempt {attempt}, round {number}"
        latents = sharpen(closed, inputs, task.graph, steps, task.context, stage)
    return None if best is None or too_large(best.product, task.graph.data.labels) else best


_MISSED = "unexplained variance that is not noise"
_NO_PRODUCT = (
    "No learnt latent fell into states that the actions permute. The world may be no group, or the log too short or "
    "too noisy: more transitions of every action would help."
)


def _step_three(task: Task, trunk: Trunk, reading: Reading, held_rows: np.ndarray, attempt: int) -> Iterator[Outcome]:
    """Exact blocks, and networks that land on them: a checked outcome after each promising round of training."""
    graph, product, statics = task.graph, reading.product, reading.statics
    blocks = exact_blocks(product, graph.data.labels, task.compressed.features, statics.shape[1])
    dynamics = replace(blocks.dynamics, static_tolerance=blocks.gap / 2 if statics.size else 0.0)
    evidence, factors = _evidence(trunk, reading.closed), blocks.structure.factors
    trunk = coding_trunk(task, trunk)
    if not trunk.reads_features and trunk.route not in evidence.route:
        evidence = replace(evidence, route=f"{evidence.route}, then {trunk.route}")
    for coder, labels in coders(trunk, product, product.labels, statics, task.context, f"Step 3, attempt {attempt}"):
        codec: Codec = Chain([trunk.inputs.front, copy.deepcopy(coder), blocks.codebook()])
        measured = measure(codec, dynamics, factors, task.whole, task.units, task.context)
        broken = measured.equivariance > WORST_ROW * blocks.gap**2
        unseen = Check(
            "held-out transitions not predicted", broken[np.isin(task.whole.rows, held_rows)].mean(), MOST_MISREAD
        )
        residuals = Residuals(codec, task.whole, task.units)
        missed = Check(_MISSED, residuals.structured_share(), MOST_STRUCTURE)
        is_close = broken.any() and unseen.passed and missed.passed and trunk.reads_features
        if is_close and (better := corrected(task, copy.deepcopy(coder), product, blocks, broken, missed.value)):
            codec, edges = better
            again = measure(codec, dynamics, factors, task.whole.subgraph(edges), task.units, task.context)
            measured = measured.revised(edges, again)
        doubts = _doubts(task, reading, labels, residuals, held_rows)
        outcome = judged(Outcome(blocks.structure, codec, dynamics, evidence), doubts, [unseen, missed])
        yield judged_on_rows(outcome, measured, blocks.gap)


def _doubts(task: Task, reading: Reading, states: np.ndarray, residuals: Residuals, held_rows: np.ndarray) -> list[str]:
    """What keeps the product from being certain, where `states` (F, K + 1) are the frames' final labels."""
    graph, product, labels = task.graph, reading.product, task.graph.data.labels
    doubts = residuals.doubts_about(sorted(set(range(len(labels))).difference(*product.parts)))
    doubts += thin_actions(product, StateLog.of(graph, np.arange(graph.frame_count)))
    doubts += not_finest(product, labels) if task.groups else []
    if untested := sorted(set(range(len(labels))) - set(graph.data.action_index[held_rows].tolist())):
        doubts.append(ask_for_more(labels, untested, "has too few to hold any out"))
    if not reading.statics.size and merges_states(task.compressed.features, states, graph):
        doubts.append("Frames that differ by more than noise were given the same state, so something is still missed.")
    return doubts


def _evidence(trunk: Trunk, closed: ClosedLatent) -> Evidence:
    sample = np.pad(closed.latents[:512], ((0, 0), (0, 1)), constant_values=1) / np.sqrt(closed.dim)
    entangled = closed.matrices[:, :-1, :-1].astype(np.float32)
    return Evidence(trunk.route, [], [], action_distances(closed.matrices, sample), entangled, "step 1's latent")


def _held_out(task: Task) -> np.ndarray:
    """(E,) short stretches of the log, so that in a walk their frames too are unseen, and a few rows of each action."""
    rng, actions = task.rng("held out"), task.graph.actions
    held = np.repeat(rng.random(len(actions) // 8 + 1) < HELD_OUT_SHARE, 8)[: len(actions)]
    for action in range(len(task.graph.data.labels)):
        rows = np.flatnonzero(actions == action)
        if held[rows].mean() > 0.3:
            held[rows] = False
        held[rng.permutation(rows)[: min(2, len(rows) // 4)]] = True
    return held
