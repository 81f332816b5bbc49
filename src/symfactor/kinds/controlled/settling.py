"""What a view lets through of the rest blurs its clusters. The transitions say how to mend them."""

import numpy as np
from scipy.sparse import csr_array

from symfactor.algebra.permutations import components
from symfactor.algebra.product import group_means
from symfactor.core.clock import check_time
from symfactor.core.neighbours import nearest, square_distances
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import FrameGraph, distinct

ROUNDS, RIVALS = 6, 3
ALIKE = 0.6
"""The overlap of their outcomes from which two clusters are one state."""
STRAY = 1e-3
IDLE, BUSIER, MOST_LEFT = 0.01, 3.0, 0.4
SAMPLE, CLEARLY_NEARER = 10_000, 0.8
LITTER_RUN, MOST_LITTER = 3, 0.05
DISTANCE_WEIGHT = 3.0
"""Nats for each factor e in a frame's squared distance. A frame right on its centre stays, whatever its rows say."""


def settled(states: np.ndarray, features: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(F,) with twin clusters joined, and each frame (F, k) between two clusters put where its transitions fit."""
    for _ in range(ROUNDS):
        check_time()
        joined = _drop_spurious_clusters(_joined(states, graph), features, graph)
        states, earlier = distinct(_moved(joined, features, graph))[1], states
        if np.array_equal(states, earlier):
            break
    return states


def stand_apart(states: np.ndarray, features: np.ndarray) -> bool:
    """Whether every frame is so much nearer to its state than to any other that an odd row is no misreading."""
    some, centres = slice(None, None, len(states) // SAMPLE + 1), group_means(features, states)
    distances = square_distances(features[some].astype(float), centres.astype(float))
    own = distances[np.arange(len(distances)), states[some]]
    distances[np.arange(len(distances)), states[some]] = np.inf
    return bool((own < CLEARLY_NEARER**2 * distances.min(1)).all())


def agreeing_frames(states: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(F,) whether all of a frame's transitions have their action's usual outcome."""
    is_odd = TransitionTable.of(graph, states).outcomes()[graph.actions, states[graph.sources]] != states[graph.targets]
    return ~np.isin(np.arange(len(states)), [graph.sources[is_odd], graph.targets[is_odd]])


def misses_a_factor(states: np.ndarray, features: np.ndarray, graph: FrameGraph) -> bool:
    """Whether an action keeps the states, though they leave much of the view out, or it changes that rest most."""
    left = features - group_means(features, states)[states]
    changes = np.square(left[graph.targets] - left[graph.sources]).sum(1)
    sizes, moving = group_means(np.c_[changes, states[graph.targets] != states[graph.sources]], graph.actions).T
    is_idle = moving < IDLE
    if is_idle.any() and left.var(0).sum() > MOST_LEFT * features.var(0).sum():
        return True
    return bool(is_idle.all() or (sizes[is_idle] > BUSIER * sizes[~is_idle].max()).any())


def _drop_spurious_clusters(states: np.ndarray, features: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """A cluster that is the usual outcome of nothing outside it gathers odd frames of other states."""
    table = TransitionTable.of(graph, states)
    usual, is_litter = table.outcomes()[table.actions, table.sources], np.zeros(table.size, bool)
    for _ in range(LITTER_RUN):
        is_litter = ~np.isin(np.arange(table.size), usual[~is_litter[table.sources] & (usual != table.sources)])
    if not 0 < is_litter[states].mean() < MOST_LITTER:
        return states
    kept, states = np.flatnonzero(~is_litter), states.copy()
    states[is_litter[states]] = kept[nearest(features[is_litter[states]], group_means(features, states)[kept])[0]]
    return distinct(states)[1]


def _joined(states: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """Clusters from which the actions lead to the same places are one."""
    size, moves = states.max() + 1, len(graph.labels)
    sources, outcomes = states[graph.sources], graph.actions * size + states[graph.targets]
    tries = np.bincount(sources * moves + graph.actions, minlength=size * moves).reshape(size, moves)
    roots = csr_array((1 / tries[sources, graph.actions], (sources, outcomes)), (size, size * moves)).sqrt()
    seen = (tries > 0).astype(np.float32)
    overlaps = (roots @ roots.T).toarray() / (seen @ seen.T).clip(min(3, moves))
    return components(size, *np.nonzero(overlaps > ALIKE))[states]


def _moved(states: np.ndarray, features: np.ndarray, graph: FrameGraph) -> np.ndarray:
    size, centres, actions = states.max() + 1, group_means(features, states), graph.actions
    slots = states[graph.sources] * len(graph.labels) + actions
    counts = csr_array((np.ones(len(slots)), (slots, states[graph.targets])), (size * len(graph.labels), size))
    is_odd = counts[slots, states[graph.targets]] - 1 < counts.sum(1)[slots] / 4
    states, usual = states.copy(), np.median(np.square(features - centres[states]).sum(1)) + 1e-30
    # Sources and targets take turns, or both ends of a row might give way.
    for frames in (np.unique(ends[is_odd]) for ends in (graph.targets, graph.sources)):
        distances = square_distances(features[frames], centres).clip(0)
        rivals = np.column_stack([states[frames], np.argsort(distances, axis=1)[:, :RIVALS]])
        costs = DISTANCE_WEIGHT * np.log(np.take_along_axis(distances, rivals, 1) + usual)
        for rival, cost in zip(rivals.T, costs.T, strict=True):
            for ends in (graph.sources, graph.targets):
                edges = np.flatnonzero(np.isin(ends, frames))
                places = np.searchsorted(frames, ends[edges])
                before = rival[places] if ends is graph.sources else states[graph.sources[edges]]
                after = rival[places] if ends is graph.targets else states[graph.targets[edges]]
                np.add.at(cost, places, _surprise(counts, before * len(graph.labels) + actions[edges], after))
        states[frames] = rivals[np.arange(len(frames)), costs.argmin(1)]
    return states


def _surprise(counts: csr_array, slots: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """(E,) in nats. An outcome that was seen only once may be the very row in question, so it counts as unseen."""
    seen = counts[slots, outcomes] if len(slots) else np.zeros(0)
    return -np.log((seen - 1).clip(0) / counts.sum(1)[slots].clip(1) + STRAY)
