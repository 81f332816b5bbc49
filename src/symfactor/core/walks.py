"""The transitions of a graph in the order in which they were walked."""

from array import array

import numpy as np

from symfactor.data.frames import FrameGraph, distinct


def logged_rows(graph: FrameGraph, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Those (N,) of the log's first rows that the graph holds, and their transitions (N,) in it."""
    edges = np.searchsorted(graph.rows, graph.sequence[:most]).clip(max=len(graph.rows) - 1)
    rows = np.flatnonzero(graph.rows[edges] == graph.sequence[:most])
    return rows, edges[rows]


def walked_edges(graph: FrameGraph) -> np.ndarray:
    """(N,) a transition for each of the graph's rows. Rows that were shuffled or interleaved are chained again."""
    edges = logged_rows(graph)[1]
    return edges if 2 * walk_numbers(graph, edges)[-1] < len(edges) else _chained(graph, edges)


def _chained(graph: FrameGraph, edges: np.ndarray) -> np.ndarray:
    """Each walk begins at a frame that nothing reaches, if one is left, and takes the first row on from each frame."""
    sources, counts = graph.sources[edges], np.bincount(graph.sources[edges], minlength=graph.frame_count)
    beginnings = sources[np.argsort(np.isin(sources, graph.targets), kind="stable")]
    # Views give plain numbers as quickly as lists do, in a fraction of the memory.
    leaving, targets = edges[np.argsort(sources, kind="stable")].data, np.ascontiguousarray(graph.targets).data
    firsts, lasts, chained = (counts.cumsum() - counts).data, counts.cumsum().data, array("q")
    for frame in beginnings.data:
        while firsts[frame] < lasts[frame]:
            chained.append(edge := leaving[firsts[frame]])
            firsts[frame] += 1
            frame = targets[edge]
    return np.array(chained)


def walking_order(graph: FrameGraph) -> np.ndarray:
    """(E,) each transition once, where it was first walked. That is the graph's own order unless rows were shuffled."""
    edges = walked_edges(graph)
    return edges[distinct(edges)[0]]


def walk_numbers(graph: FrameGraph, edges: np.ndarray) -> np.ndarray:
    """(N,) which unbroken walk each of these transitions (N,) belongs to, from 0."""
    return np.cumsum(np.append(False, graph.sources[edges[1:]] != graph.targets[edges[:-1]]))
