"""Choosing transitions: the ones to learn from in a very large log, and the few that a run keeps for its report."""

import math
from collections.abc import Sequence

import numpy as np

from symfactor.data.frames import FrameGraph
from symfactor.record import Sample

MOST_FRAMES = 200_000
MOST_VALUES = 2 * 10**9
SAMPLE_BYTES = 6 * 2**20
WALKS, WALK_STEPS, OPTIONS = 8, 32, 8


def learning_subgraph(graph: FrameGraph, rng: np.random.Generator) -> FrameGraph:
    """The graph, or stretches of it with every rare action's rows, so that learning costs no more as the log grows."""
    frames = int(np.clip(MOST_VALUES / math.prod(graph.data.observation_shape), 60_000, MOST_FRAMES))
    if graph.frame_count <= frames:
        return graph
    edges = len(graph.rows)
    share = frames / graph.frame_count if graph.frame_count > 0.9 * edges else frames / 2 / edges
    # Stretches keep walks whole, and read well from disk.
    kept = np.repeat(rng.random(edges // 500 + 1) < share, 500)[:edges]
    order = np.argsort(graph.actions, kind="stable")
    rank = np.arange(edges) - np.searchsorted(graph.actions[order], graph.actions[order])
    kept[order[rank < 200]] = True
    return graph.subgraph(np.flatnonzero(kept))


def take_sample(graph: FrameGraph, states: np.ndarray | None, rows: Sequence[int], rng: np.random.Generator) -> Sample:
    """The given rows, random walks along the log, and a transition of each action, as far as SAMPLE_BYTES go.

    `states` (F,) lets a walk go on from any frame of the state that it has reached.
    """
    frame_bytes = math.prod(graph.data.observation_shape) * graph.data.observations.dtype.itemsize
    room = int(np.clip(SAMPLE_BYTES // frame_bytes, 24, 1024))
    walks = _walks(graph, states, int(np.clip(room // 40, 2, WALKS)), min(WALK_STEPS, room // 3), rng)
    wanted = [np.flatnonzero(np.isin(graph.rows, rows)), walks[walks >= 0]]
    others = rng.permutation(len(graph.rows))[: 20 * room]
    if not graph.data.continuous:
        others = np.concatenate([others[np.unique(graph.actions[others], return_index=True)[1]], others])
    spare = max(4, (room - sum(map(len, wanted))) // 2)
    edges = np.unique(np.concatenate([*wanted, others[:spare]]))
    part = graph.subgraph(edges)
    frames = part.frames(slice(None))
    frames = frames.astype(np.float64 if frames.itemsize > 8 else frames.dtype.newbyteorder("="))
    walks = np.where(walks >= 0, np.searchsorted(edges, walks), -1)
    return Sample(frames, part.sources, part.targets, part.actions, part.rows, walks)


def _walks(
    graph: FrameGraph, states: np.ndarray | None, count: int, steps: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, steps) edges, -1 after a dead end: the longest of many tries. A step takes a new edge where it can."""
    sources, targets = (ends if states is None else states[ends] for ends in (graph.sources, graph.targets))
    order = np.argsort(sources, kind="stable")
    ordered = sources[order]
    walks = np.full((16 * count, steps), -1)
    walks[:, 0] = rng.integers(len(order), size=len(walks))
    for step in range(1, steps):
        here = targets[walks[:, step - 1]]
        first, last = np.searchsorted(ordered, here), np.searchsorted(ordered, here, side="right")
        going = (walks[:, step - 1] >= 0) & (last > first)
        options = order[rng.integers(first[going, None], last[going, None], (going.sum(), OPTIONS))]
        used = (options[:, :, None] == walks[going, None, :step]).any(2)
        costs = used * (1 + (sources[options] == targets[options]))
        choices = options[np.arange(len(options)), costs.argmin(1)]
        # A self-loop that is the only way on is a dead end.
        walks[going, step] = np.where(costs.min(1) == 2, -1, choices)
    return walks[np.argsort((walks < 0).sum(1), kind="stable")[:count]]
