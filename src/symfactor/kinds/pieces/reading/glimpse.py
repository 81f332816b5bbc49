"""A look at a few rows, which turns most logs away before all of their frames are read."""

import math

import numpy as np

from symfactor.data.frames import FrameGraph
from symfactor.kinds.pieces.reading.sites import scaled_rows, shares_explained, unit_size

ROWS, MOST_VALUES_READ, LEAST_ROWS = 96, 4 * 10**6, 48
MOST_ACTIONS, SEEDS = 3, 5
BINS = 12
JUMP = 0.6
"""The share of its range by which a column must change, as noise alone hardly does."""
MOST_UNEXPLAINED = 0.45
"""What noise may leave unexplained, over the column's change. A piece that moves only now and then leaves about 2."""


def columns_of(graph: FrameGraph, frames: np.ndarray | slice) -> np.ndarray:
    """(D, F) in the log's dtype."""
    return np.ascontiguousarray(graph.frames(frames).reshape(-1, math.prod(graph.shape)).T)


def may_hold_pieces(graph: FrameGraph) -> bool:
    """Whether, for one of a few actions, the columns that it clearly changes show again in others."""
    rows = int(np.clip(MOST_VALUES_READ / 2 / math.prod(graph.shape), LEAST_ROWS, ROWS))
    by_action = sorted((own for own in graph.by_action() if len(own)), key=len, reverse=True)
    # Beside a puzzle, the actions of a dial may be the most frequent.
    for own in by_action[:: math.ceil(len(by_action) / MOST_ACTIONS)]:
        edges = own[:: math.ceil(len(own) / rows)]
        table = columns_of(graph, np.concatenate([graph.sources[edges], graph.targets[edges]]))
        centred = unit_size(table)
        steps = np.abs(np.subtract(*np.split(centred, 2, axis=1)))
        has_jumped = steps.max(1) > JUMP * np.ptp(centred, axis=1)
        # Without noise, any change is clear.
        has_jumped |= steps.any(1) & (np.count_nonzero(steps, axis=1) < len(edges) / 3)
        if not (variances := centred.var(1) * has_jumped).any():
            continue
        changed = np.argsort(-variances)[: (variances > variances.max() / 4).sum()]
        after = scaled_rows(table[:, len(edges) :])
        seeds = np.unique(changed[np.linspace(0, len(changed) - 1, SEEDS).astype(int)])
        if sum(not _shows_again(seed, after) for seed in scaled_rows(table[seeds])) < len(seeds) / 2:
            return True
    return False


def _shows_again(seed: np.ndarray, after: np.ndarray) -> bool:
    """Whether a column (2 N,) before the action accounts for one of those (D, N) after it, far better than it stays."""
    before, moved = np.split(seed, 2)
    values = np.unique(before, return_inverse=True)[1]
    if values.max() > len(before) / 2:
        values = np.digitize(before, np.linspace(before.min(), before.max(), BINS + 1)[1:-1])
    # Many values in few rows explain much by chance.
    left = (1 - shares_explained(values, after).max()) * len(values) / max(1, len(values) - len(set(values.tolist())))
    return bool(left <= MOST_UNEXPLAINED * np.square(moved - before).sum())
