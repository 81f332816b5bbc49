"""Which transitions a model learns from, which choose among models, and which only the judge reads."""

import math

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from symfactor.algebra.permutations import sparse_graph
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import FrameGraph, distinct

FEW_STATES = 300
"""A network learns so few states by heart, and then knows no more than their table."""
NEARLY_COMPLETE = 0.9
HELD_ROWS, LEAST_SHARE, MOST_SHARE = 250, 0.05, 0.1
"""The test rows, and the validation rows, are as near to this many as these shares of the log allow."""
LEAST_ROWS_TO_VALIDATE = 500
STRETCHES, LABELLED_STRETCH = 120, 8
"""A walk in small steps is cut into so many stretches. An action with a label moves far, so few rows do there."""
RARE_ROWS = 200
MOST_TABLE_FRAMES = 10**6


def split(log: FrameGraph, noise_free: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The validation and the test transitions, as masks (E,)."""
    rows = len(log.rows)
    table = TransitionTable.of(log) if noise_free else None
    # In a log with walls that never comes back, too, the only sight of a state cannot be spared.
    if table and (comes_back(log) or {violation.shares_source for violation in table.violations()} == {False}):
        return np.zeros(rows, bool), _closing_cycles(log, table, rng)
    share = float(np.clip(HELD_ROWS / rows, LEAST_SHARE, MOST_SHARE))
    length = max(1, rows // STRETCHES if log.continuous else min(rows // STRETCHES, LABELLED_STRETCH))
    # Whole stretches are held out: a step in the middle of a walk that was learnt from would be no test.
    places = np.repeat(rng.permutation(-(-rows // length)), length)[:rows] * length + length / 2
    test = places < share * rows
    validation = ~test & (places < 2 * share * rows) & (log.continuous or rows >= LEAST_ROWS_TO_VALIDATE)
    if not log.continuous:
        for own in log.by_action():
            # A rare action keeps most of its rows, and is still tested.
            if len(own) and (test | validation)[own].mean() > 4 * share:
                test[own] = validation[own] = False
            if len(own) >= 4 and not test[own].any():
                chosen = rng.permutation(own)[: math.ceil(share * len(own))]
                test[chosen], validation[chosen] = True, False
    return validation, test


def carried_over(
    whole: FrameGraph, validation: np.ndarray, test: np.ndarray, merged: FrameGraph, is_table: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The same split (E,) for a graph of the same rows in which more frames are alike, as with some columns masked.

    A transition is held out if all of its rows are. A table keeps every state, and needs no validation.
    """
    before, after = (np.searchsorted(graph.rows, graph.sequence) for graph in (whole, merged))
    is_held, test = (np.bincount(after, ~chosen[before]) == 0 for chosen in (validation | test, test))
    if not is_table:
        return is_held & ~test, test
    is_known = np.isin(np.arange(merged.frame_count), [merged.sources[~test], merged.targets[~test]])
    return np.zeros_like(test), test & is_known[merged.sources] & is_known[merged.targets]


def comes_back(log: FrameGraph) -> bool:
    """Whether the log's transitions close so many cycles that its table of frames is the best evidence there is."""
    return len(log.rows) >= log.frame_count * (1 if log.frame_count <= FEW_STATES else 1.5) or coverage(log) == 1


def coverage(graph: FrameGraph, states: np.ndarray | None = None) -> float:
    """The least share of the frames, or of their `states` (F,), in which some action was seen."""
    states = np.arange(graph.frame_count) if states is None else states
    size = int(states.max()) + 1
    pairs = np.unique(graph.actions * size + states[graph.sources])
    return float(np.bincount(pairs // size, minlength=len(graph.labels)).min() / size)


def thinned(graph: FrameGraph, frames: int, rng: np.random.Generator) -> FrameGraph:
    """The graph, or stretches of it with about so many frames and every rare action's rows."""
    if graph.frame_count <= frames:
        return graph
    edges = len(graph.rows)
    share = frames / graph.frame_count if graph.frame_count > 0.9 * edges else frames / 2 / edges
    # Stretches keep walks whole, and read well from disk.
    length = int(np.clip(frames // STRETCHES, 1, 500))
    kept = np.repeat(rng.permutation(edges // length + 1) <= share * edges / length, length)[:edges]
    for own in [] if graph.continuous else graph.by_action():
        kept[own[: min(RARE_ROWS, 1 + frames // 1000)]] = True
    return graph.subgraph(np.flatnonzero(kept))


def _closing_cycles(log: FrameGraph, table: TransitionTable, rng: np.random.Generator) -> np.ndarray:
    """(E,) a few moves that close a cycle, each with all its outcomes. A complete table of permutations needs none."""
    edges, size, covered, violations = len(log.rows), log.frame_count, coverage(log), table.violations()
    test = np.zeros(edges, bool)
    if covered == 1 and not violations:
        return test
    degrees = np.bincount(np.concatenate([log.sources, log.targets]))
    # Where the log is thinnest, it can least spare a transition.
    thinness = rng.random(edges) - np.minimum(degrees[log.sources], degrees[log.targets])
    single = np.unique(log.sources * size + log.targets, return_index=True)[1]
    single = single[np.argsort(-thinness[single])]
    ranks = sparse_graph(size, log.sources[single], log.targets[single], np.arange(1.0, len(single) + 1))
    spare = np.ones(edges, bool)
    spare[single[minimum_spanning_tree(ranks).data.astype(int) - 1]] = False
    pairs = distinct(log.sources * len(log.labels) + log.actions)[1]
    if violations:
        # No group could foretell a wall, a pit or the end of a walk, so the test is on the moves between those.
        spare &= ~np.isin(log.rows, [violation.rows for violation in violations])
        is_move = table.is_usual() & (log.sources != log.targets) & np.isin(log.targets, log.sources)
        is_move[is_move] = ~table.select(is_move).violating()
        own = np.flatnonzero(is_move & ~np.isin(pairs, pairs[~spare]))
        test[own[np.argsort((thinness + edges * table.violating())[own])[: round(LEAST_SHARE * len(own))]]] = True
    else:
        rounded = math.floor if covered >= NEARLY_COMPLETE else math.ceil
        for own in log.by_action():
            own = own[spare[own]]
            test[own[np.argsort(thinness[own])[: rounded(LEAST_SHARE * len(own))]]] = True
    # Two of them at one frame could take away each other's evidence.
    chosen = rng.permutation(np.flatnonzero(test))
    owner = np.zeros(size, np.int64)
    owner[np.stack([log.sources[chosen], log.targets[chosen]], 1).ravel()] = chosen.repeat(2)
    test[chosen] = (owner[log.sources[chosen]] == chosen) & (owner[log.targets[chosen]] == chosen)
    return np.isin(pairs, pairs[test])
