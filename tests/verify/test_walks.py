"""The order in which a log's rows were walked."""

import numpy as np
import pytest

from symfactor import Transitions
from symfactor.core.walks import walk_numbers, walked_edges
from symfactor.data.frames import frame_graph


@pytest.mark.parametrize("rows", [300, 210_000])
def test_shuffled_rows_are_chained_into_their_walks(rows):
    times = np.random.default_rng(0).permutation(rows)
    frames = (times + times // (rows // 3))[:, None].astype(float)
    graph = frame_graph(Transitions(frames, times % 2, frames + 1))
    edges = walked_edges(graph)
    walks = walk_numbers(graph, edges)
    assert np.bincount(walks).tolist() == [rows // 3] * 3
    assert (np.diff(times[graph.rows[edges]])[np.diff(walks) == 0] == 1).all()


def test_rows_of_one_walk_keep_their_order():
    states = np.random.default_rng(0).integers(4, size=101)[:, None]
    graph = frame_graph(Transitions(states[:-1], states[1:, 0], states[1:]))
    assert np.array_equal(graph.rows[walked_edges(graph)], graph.sequence)
