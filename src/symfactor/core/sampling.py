"""The few transitions that a run keeps for its report."""

import math
from collections.abc import Sequence

import numpy as np

from symfactor.core.record import Sample
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph

SAMPLE_BYTES = 6 * 2**20
FEWEST_FRAMES, MOST_FRAMES = 24, 1024
FEWEST_WALKS, MOST_WALKS, WALK_STEPS = 2, 8, 32
FRAMES_A_WALK = 40
"""A walk's own frames, and some to spare for single transitions."""
FEWEST_SINGLES = 4
TRIES, OPTIONS = 16, 8
"""The walks begun for each that is kept, and the edges among which a step chooses."""


def take_sample(graph: FrameGraph, data: TrainingData, states: np.ndarray | None, rows: Sequence[int]) -> Sample:
    """The given rows, random walks along the log, and a transition of each action, as far as SAMPLE_BYTES go.

    `states` (F,), for the training frames, lets a walk go on from any frame of the state that it has reached.
    """
    rng = data.context.rng("sample")
    walked = graph if states is None else data.train
    frame_bytes = math.prod(graph.shape) * graph.dtype.itemsize
    room = int(np.clip(SAMPLE_BYTES // frame_bytes, FEWEST_FRAMES, MOST_FRAMES))
    count = int(np.clip(room // FRAMES_A_WALK, FEWEST_WALKS, MOST_WALKS))
    walks = _walks(walked, states, count, min(WALK_STEPS, room // (FEWEST_WALKS + 1)), rng)
    walks = np.where(walks >= 0, np.searchsorted(graph.rows, walked.rows[walks]), -1)
    wanted = [np.flatnonzero(np.isin(graph.rows, rows)), walks[walks >= 0]]
    others = rng.permutation(len(graph.rows))
    # Frames that were not learnt from show best how familiar a new one will look.
    others = others[np.argsort(np.isin(graph.rows[others], data.train.rows), kind="stable")][: 20 * room]
    if not graph.continuous:
        others = np.concatenate([others[np.unique(graph.actions[others], return_index=True)[1]], others])
    spare = max(FEWEST_SINGLES, (room - sum(map(len, wanted))) // 2)
    edges = np.unique(np.concatenate([*wanted, others[:spare]]))
    part = graph.subgraph(edges)
    frames = part.frames(slice(None))
    # safetensors holds neither long doubles nor another byte order.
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
    walks = np.full((TRIES * count, steps), -1)
    walks[:, 0] = rng.integers(len(order), size=len(walks))
    for step in range(1, steps):
        here = targets[walks[:, step - 1]]
        first, last = np.searchsorted(ordered, here), np.searchsorted(ordered, here, side="right")
        going = (walks[:, step - 1] >= 0) & (last > first)
        options = order[rng.integers(first[going, None], last[going, None], (going.sum(), OPTIONS))]
        used = (options[:, :, None] == walks[going, None, :step]).any(2)
        is_idle = used & (sources[options] == targets[options])
        choices = options[np.arange(len(options)), (used.astype(int) + is_idle).argmin(1)]
        # A self-loop that is the only way on is a dead end.
        walks[going, step] = np.where(is_idle.all(1), -1, choices)
    return walks[np.argsort((walks < 0).sum(1), kind="stable")[:count]]
