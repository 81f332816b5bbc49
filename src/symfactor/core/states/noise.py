"""Telling sensor noise from structure that a model has missed: noise says nothing about the next frame."""

import numpy as np

from symfactor.core.clock import check_time
from symfactor.core.codecs.codec import apply
from symfactor.core.codecs.simple import Projection
from symfactor.core.statistics import evenly, within
from symfactor.core.transition_table import BijectionViolation, TransitionTable
from symfactor.data.frames import FrameGraph

ROUNDING = 1e-3
"""Frames closer than this share of their spread differ by arithmetic, not by state."""
STANDARD_ERRORS = 5.0
"""Standard errors by which a statistic must exceed what noise would give."""
LEAST_CORRELATION = 0.03
PAIRS_SAMPLE = 600
EDGES_SAMPLE, SWAPS = 4000, 24


def is_noise_free(graph: FrameGraph) -> bool:
    """Whether the log comes back to the very same frames, and mostly repeats its outcomes exactly."""
    moving = graph.sources != graph.targets
    arrivals = np.bincount(graph.targets[moving], minlength=graph.frame_count)
    if (arrivals > 1).sum() < max(3, 1e-3 * graph.frame_count) and not arrivals.all():
        return False
    _, slot = np.unique(graph.sources * len(graph.labels) + graph.actions, return_inverse=True)
    trials = np.bincount(slot, graph.counts)
    repeats, pairs = (graph.counts * (graph.counts - 1.0)).sum(), (trials * (trials - 1)).sum()
    return bool(pairs < 20 or repeats >= 0.3 * pairs)


def violations_beyond_noise(log: FrameGraph, projection: Projection, noise_free: bool) -> list[BijectionViolation]:
    """The clashes among the log's very frames, unless all that they set against each other differs by noise alone."""
    clashes = TransitionTable.of(log).violations()
    if not clashes:
        return []

    def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        ends = (apply(projection.standardise, log.frames(frames)) for frames in (first, second))
        return np.linalg.norm(np.subtract(*ends), axis=1)

    moving = np.flatnonzero(log.sources != log.targets)
    moving = moving[evenly(len(moving), PAIRS_SAMPLE)]
    step = np.median(distances(log.sources[moving], log.targets[moving]))
    largest = distances(*np.array([clash.ends for clash in clashes]).T).max()
    return clashes if largest >= (min(ROUNDING, 0.7 * step) if noise_free else 0.7 * step) else []


def hides_structure(features: np.ndarray, states: np.ndarray, graph: FrameGraph) -> bool:
    """Whether what sets a frame (F, p) apart from others of its state (F,) carries over to the next frame."""
    residuals = within(features, states)
    # A transition within one state shares that state's mean between its ends, which would bias both tests.
    usable = states[graph.sources] != states[graph.targets]
    before, after, actions = residuals[graph.sources[usable]], residuals[graph.targets[usable]], graph.actions[usable]
    if _stands_out(np.einsum("ij,ij->i", before, after), np.linalg.norm(before) * np.linalg.norm(after)):
        return True
    starts = states[graph.sources[usable]]
    for action in np.unique(actions):
        check_time()
        # An action may turn the hidden part; then frames that were alike before it are alike after it.
        rows = np.flatnonzero(actions == action)[:PAIRS_SAMPLE]
        apart = np.triu(starts[rows, None] != starts[rows])
        alike_before, alike_after = ((ends[rows] @ ends[rows].T)[apart] for ends in (before, after))
        if _stands_out(alike_before * alike_after, np.linalg.norm(alike_before) * np.linalg.norm(alike_after), 2):
            return True
    return False


def follows_its_source(features: np.ndarray, states: np.ndarray, graph: FrameGraph, rng: np.random.Generator) -> bool:
    """Whether a frame (F, p) departs from its state (F,) more as its source did than other frames of that state do.

    Swapping frames within a state measures chance itself. So this sees in a few dozen rows, and in the actions that
    seem to do nothing, what `hides_structure` needs hundreds for.
    """
    residuals = within(features, states)
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-12)
    edges = rng.permutation(np.flatnonzero(graph.sources != graph.targets))[:EDGES_SAMPLE]
    sources, targets, actions = graph.sources[edges], graph.targets[edges], graph.actions[edges]
    members, sizes = np.argsort(states, kind="stable"), np.bincount(states)
    starts, counts = (np.cumsum(sizes) - sizes)[states[targets]], sizes[states[targets]]
    swapped = members[starts + rng.integers(counts, size=(SWAPS, len(edges)))]
    swapped = np.where(swapped == sources, targets, swapped)
    before = residuals[sources]
    seen, *by_chance = (np.einsum("ij,ij->i", before, residuals[ends]) for ends in (targets, *swapped))
    excess, variances = seen - np.mean(by_chance, 0), np.var(by_chance, 0) * (1 + 2 / SWAPS)
    moving = states[sources] != states[targets]
    for rows in (moving, *(actions == action for action in np.unique(actions))):
        limit = max(STANDARD_ERRORS * np.sqrt(variances[rows].sum()), 2 * LEAST_CORRELATION * rows.sum())
        if rows.sum() >= 6 and abs(excess[rows].sum()) > limit:
            return True
    return False


def _stands_out(products: np.ndarray, largest_sum: np.floating, caution: float = 1) -> bool:
    total = abs(products.sum(dtype=np.float64))
    return bool(total > caution * max(STANDARD_ERRORS * np.linalg.norm(products), LEAST_CORRELATION * largest_sum))
