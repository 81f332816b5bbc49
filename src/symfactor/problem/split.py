"""Which transitions a model learns from, which choose among models, and which only the judge reads."""

import math

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from symfactor.algebra.permutations import sparse_graph
from symfactor.data.frames import FrameGraph

FEW_STATES = 300
"""A network learns so few states by heart, and then knows no more than their table."""
NEARLY_COMPLETE = 0.9
HELD_ROWS, LEAST_SHARE, MOST_SHARE = 250, 0.05, 0.1
"""The test rows, and the validation rows, are as near to this many as these shares of the log allow."""
LEAST_ROWS_TO_VALIDATE = 500
STRETCHES, LABELLED_STRETCH = 120, 8
"""A walk in small steps is cut into so many stretches. An action with a label moves far, so few rows do there."""
RARE_ROWS = 200


def split(log: FrameGraph, by_cycles: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The validation and the test transitions, as masks (E,)."""
    rows = len(log.rows)
    if by_cycles:
        return np.zeros(rows, bool), _closing_cycles(log, rng)
    share = float(np.clip(HELD_ROWS / rows, LEAST_SHARE, MOST_SHARE))
    length = max(1, rows // STRETCHES if log.data.continuous else min(rows // STRETCHES, LABELLED_STRETCH))
    # Whole stretches are held out: a step in the middle of a walk that was learnt from would be no test.
    places = np.repeat(rng.permutation(-(-rows // length)), length)[:rows] * length + length / 2
    test = places < share * rows
    validation = ~test & (places < 2 * share * rows) & (log.data.continuous or rows >= LEAST_ROWS_TO_VALIDATE)
    if not log.data.continuous:
        for own in log.by_action():
            # A rare action keeps most of its rows, and is still tested.
            if len(own) and (test | validation)[own].mean() > 4 * share:
                test[own] = validation[own] = False
            if len(own) >= 4 and not test[own].any():
                chosen = rng.permutation(own)[: math.ceil(share * len(own))]
                test[chosen], validation[chosen] = True, False
    return validation, test


def comes_back(log: FrameGraph) -> bool:
    """Whether the log's transitions close so many cycles that its table of frames is the best evidence there is."""
    return len(log.rows) >= log.frame_count * (1 if log.frame_count <= FEW_STATES else 1.5) or coverage(log) == 1


def coverage(graph: FrameGraph, states: np.ndarray | None = None) -> float:
    """The least share of the frames, or of their `states` (F,), in which some action was seen."""
    states = np.arange(graph.frame_count) if states is None else states
    size = int(states.max()) + 1
    pairs = np.unique(graph.actions * size + states[graph.sources])
    return float(np.bincount(pairs // size, minlength=len(graph.data.labels)).min() / size)


def thinned(graph: FrameGraph, frames: int, rng: np.random.Generator) -> FrameGraph:
    """The graph, or stretches of it with about so many frames and every rare action's rows."""
    if graph.frame_count <= frames:
        return graph
    edges = len(graph.rows)
    share = frames / graph.frame_count if graph.frame_count > 0.9 * edges else frames / 2 / edges
    # Stretches keep walks whole, and read well from disk.
    length = int(np.clip(frames // STRETCHES, 1, 500))
    kept = np.repeat(rng.permutation(edges // length + 1) <= share * edges / length, length)[:edges]
    for own in [] if graph.data.continuous else graph.by_action():
        kept[own[: min(RARE_ROWS, 1 + frames // 1000)]] = True
    return graph.subgraph(np.flatnonzero(kept))


def _closing_cycles(log: FrameGraph, rng: np.random.Generator) -> np.ndarray:
    """(E,) a few transitions of each action that close a cycle. A complete table is exact evidence, and needs none."""
    edges, size, covered = len(log.rows), log.frame_count, coverage(log)
    test = np.zeros(edges, bool)
    if covered == 1:
        return test
    degrees = np.bincount(np.concatenate([log.sources, log.targets]))
    # Where the log is thinnest, it can least spare a transition.
    thinness = rng.random(edges) - np.minimum(degrees[log.sources], degrees[log.targets])
    single = np.unique(log.sources * size + log.targets, return_index=True)[1]
    single = single[np.argsort(-thinness[single])]
    ranks = sparse_graph(size, log.sources[single], log.targets[single], np.arange(1.0, len(single) + 1))
    spare = np.ones(edges, bool)
    spare[single[minimum_spanning_tree(ranks).data.astype(int) - 1]] = False
    rounded = math.floor if covered >= NEARLY_COMPLETE else math.ceil
    for own in log.by_action():
        own = own[spare[own]]
        test[own[np.argsort(thinness[own])[: rounded(LEAST_SHARE * len(own))]]] = True
    # Two of them at one frame could take away each other's evidence.
    chosen = rng.permutation(np.flatnonzero(test))
    owner = np.zeros(size, np.int64)
    owner[np.stack([log.sources[chosen], log.targets[chosen]], 1).ravel()] = chosen.repeat(2)
    test[chosen] = (owner[log.sources[chosen]] == chosen) & (owner[log.targets[chosen]] == chosen)
    return test
