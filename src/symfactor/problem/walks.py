"""The transitions of a graph in the order in which they were walked."""

from collections import defaultdict

import numpy as np

from symfactor.data.frames import FrameGraph, distinct

MOST_CHAINED = 200_000


def walked_edges(graph: FrameGraph) -> np.ndarray:
    """(N,) a transition for each of the graph's rows. Rows that were shuffled or interleaved are chained again."""
    edges = np.searchsorted(graph.rows, graph.sequence).clip(max=len(graph.rows) - 1)
    edges = edges[graph.rows[edges] == graph.sequence]
    if 2 * walk_numbers(graph, edges)[-1] < len(edges) or len(edges) > MOST_CHAINED:
        return edges
    leaving, targets, chained = defaultdict(list), graph.targets.tolist(), []
    for edge, source in zip(edges[::-1].tolist(), graph.sources[edges[::-1]].tolist(), strict=True):
        leaving[source].append(edge)
    is_reached = np.isin(graph.sources[edges], graph.targets)
    for frame in graph.sources[edges[np.argsort(is_reached, kind="stable")]].tolist():
        while leaving[frame]:
            chained.append(leaving[frame].pop())
            frame = targets[chained[-1]]
    return np.array(chained)


def walking_order(graph: FrameGraph) -> np.ndarray:
    """(E,) each transition once, where it was first walked. That is the graph's own order unless rows were shuffled."""
    edges = walked_edges(graph)
    return edges[distinct(edges)[0]]


def walk_numbers(graph: FrameGraph, edges: np.ndarray) -> np.ndarray:
    """(N,) which unbroken walk each of these transitions (N,) belongs to, from 0."""
    return np.cumsum(np.append(False, graph.sources[edges[1:]] != graph.targets[edges[:-1]]))
