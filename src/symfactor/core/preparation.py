"""A log made ready, once: the rows for the learners, those on which their models are compared, and the test rows."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.core.codecs.codec import encode_frames
from symfactor.core.compression import MOST_COMPONENTS, compress
from symfactor.core.context import FitContext
from symfactor.core.free_columns import free_columns, masked
from symfactor.core.judge.trial import HeldOut
from symfactor.core.rare_frames import at_rare_frames, with_rare_axes
from symfactor.core.split import MOST_TABLE_FRAMES, carried_over, comes_back, split, thinned
from symfactor.core.states.noise import is_noise_free
from symfactor.core.statistics import affordable
from symfactor.core.training_data import MOST_LOST, TrainingData
from symfactor.data.frames import FrameGraph, frame_graph
from symfactor.data.transitions import Transitions

COMPONENTS = 160
ORDERED = (0.8, 0.9, 1.0)
"""The shares of a log, from its start, that a learner of walks, the choice among models and the judge may read."""
LEARNING_VALUES, LEAST_FRAMES, MOST_FRAMES = 2 * 10**9, 60_000, 200_000
"""Learning uses as many frames as hold this many values, within these bounds, whatever the size of the log."""


class Prepared(NamedTuple):
    """`validation` holds every row but the test rows. `test` holds them all, and is for the verdict alone."""

    data: TrainingData
    validation: HeldOut
    test: HeldOut


def prepare(
    transitions: Transitions,
    whole: FrameGraph,
    groups: Partition | None,
    networks: Any,
    context: FitContext,
    *,
    masks: bool = True,
    hurried: bool = False,
) -> Prepared:
    """Split the `whole` graph of the transitions, and compress its training frames. If `hurried`, those are few.

    With `masks`, the columns that change by themselves outside the test rows are held still.
    """
    context.announce("Compressing the frames")

    def repeats_exactly(graph: FrameGraph) -> bool:
        return not (graph.continuous or transitions.from_video) and is_noise_free(graph)

    log, noise_free = whole, repeats_exactly(whole)
    validation, test = split(whole, noise_free, context.rng("split"))
    known = whole.subgraph(np.flatnonzero(~test))
    if mask := free_columns(known, context.rng("columns")) if masks and not hurried else None:
        log = frame_graph(masked(transitions, mask))
        noise_free = repeats_exactly(log)
        validation, test = carried_over(whole, validation, test, log, noise_free and comes_back(log))
    is_table, values = noise_free and comes_back(log), math.prod(log.shape)
    frames = int(np.clip(LEARNING_VALUES / values, LEAST_FRAMES, MOST_FRAMES))
    if hurried:
        frames = affordable((15, values), 16, 2000)
    elif is_table:
        frames = int(np.clip(LEARNING_VALUES / values, MOST_FRAMES, MOST_TABLE_FRAMES))

    def learnable(chosen: np.ndarray, most: int) -> FrameGraph:
        return thinned(log.subgraph(np.flatnonzero(chosen)), most, context.rng("learning"))

    train = learnable(~validation & ~test, frames)
    compressed = compress(train, context.seed_for("projection"), MOST_COMPONENTS if log.continuous else COMPONENTS)
    is_noisy = not (log.continuous or noise_free) and compressed.lost < min(MOST_LOST, compressed.dropped)
    if is_noisy and log.frame_count <= frames:
        # As in a table, the only sight of a state cannot be spared.
        is_held = validation | test
        if is_held.any() and (is_rare := at_rare_frames(compressed, log.subgraph(np.flatnonzero(is_held)))).any():
            is_held[is_held] = ~is_rare
            validation, test, train = validation & is_held, test & is_held, learnable(~is_held, frames)
            compressed = replace(compressed, features=encode_frames(compressed.projection, train))
        compressed = with_rare_axes(compressed, train)
    tuning, tested = learnable(validation, frames // 10), log.subgraph(np.flatnonzero(test))
    is_thinned = log.frame_count > frames
    # A walk that is broken by held-out rows cannot be followed, so such models are held to the end of the log.
    rows = len(log.sequence)
    earlier, longer, ordered = (
        log.until(int(share * rows)) if 2 * log.frame_count < rows else None for share in ORDERED
    )
    data = TrainingData(train, tuning, compressed, noise_free, is_table, is_thinned, groups, networks, context, earlier)
    counts = np.zeros(0, int) if log.continuous else np.bincount(tested.actions, minlength=len(log.labels))
    before_test = HeldOut(log.subgraph(np.flatnonzero(~test)), tuning, counts, known, mask, longer)
    return Prepared(data, before_test, HeldOut(log, tested, counts, whole, mask, ordered))
