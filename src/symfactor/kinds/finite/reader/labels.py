"""Which of the frames' labels a classifier may learn from, by what their transitions say."""

import numpy as np

from symfactor.algebra.product import Product
from symfactor.data.frames import FrameGraph

VOTING_STEPS = 12


def trusted_frames(product: Product, labels: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """The frames all of whose transitions agree with the tables."""
    wrong = ~product.agrees(labels, graph.sources, graph.actions, graph.targets)
    return np.setdiff1d(np.arange(len(labels)), np.concatenate([graph.sources[wrong], graph.targets[wrong]]))


def voted(product: Product, labels: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(F, K + 1) each frame's point as most frames within a few steps have it, carried there by the tables."""
    labels, (before, after) = labels.copy(), np.full((2, len(labels)), -1)
    before[graph.targets] = after[graph.sources] = np.arange(len(graph.rows))
    for factor, points in zip(product.factors, labels.T, strict=False):
        forwards = np.tile(np.arange(factor.points), (len(graph.labels), 1))
        forwards[factor.actions] = factor.table
        votes = [points.copy()]
        for edges, ends, table in ((before, graph.sources, forwards), (after, graph.targets, forwards.argsort(1))):
            carried = votes[0]
            for _ in range(VOTING_STEPS):
                is_known = (edges >= 0) & (carried[ends[edges]] >= 0)
                votes.append(carried := np.where(is_known, table[graph.actions[edges], carried[ends[edges]]], -1))
        support = np.array([((np.array(votes) == vote) & (vote >= 0)).sum(0) for vote in votes])
        points[:] = np.array(votes)[support.argmax(0), np.arange(len(points))]
    return labels
