"""From a drawn walk to a table of states. A move that is blocked only at times may hang on a hidden switch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from symfactor.algebra.permutations import UNKNOWN, spanning_tree, sparse_graph
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import distinct
from symfactor.kinds.hidden.switches import Switch, Trials, events_of
from symfactor.kinds.hidden.walk import END, Walk
from symfactor.structure import Label

LEAST_RARE, RARE_SHARE = 4, 0.03
"""A second outcome needs a cause if it has so many rows, and this share of them beyond twice the noise."""
WELL_SEEN = 25


@dataclass(frozen=True, eq=False)
class StateMap:
    """n states with their usual moves. Each has one of the `views`, and is a `cell` with the switch in a `layer`.

    `by_cell` holds the moves between the cells, with every door open.
    """

    table: TransitionTable
    by_cell: TransitionTable
    views: np.ndarray
    cells: np.ndarray
    layers: np.ndarray


def state_map(walk: Walk, path: np.ndarray, labels: Sequence[Label], noise: float) -> tuple[StateMap, np.ndarray]:
    """For the cell (N,) of each moment, or UNKNOWN. With the cells (c,) that were kept, as the path numbers them."""
    kept = np.unique(path[path != UNKNOWN])
    visited = _renumbered(path, kept)
    kept = kept[_sure_cells(_table(walk, visited, labels), _tallies(visited, walk.views, len(kept)).argmax(1), noise)]
    path = _renumbered(path, kept)
    table, looks = _table(walk, path, labels), _tallies(path, walk.views, len(kept))
    usual, mixed = table.select(table.is_usual()), table.select(_is_mixed(table, noise))
    plain = StateMap(usual, usual, looks.argmax(1), np.arange(len(kept)), np.zeros(len(kept), int))
    trials = _trials(walk, path, mixed, looks, noise)
    return (trials and _with_switch(plain, walk, path, mixed, trials, noise)) or plain, kept


def _sure_cells(table: TransitionTable, views: np.ndarray, noise: float) -> np.ndarray:
    """The cells, which usually show these views (c,), that are no mistake of the survey.

    A stray move is one. So may be a step that kept the view, and was perhaps blocked. What lies behind a few such steps
    counts only if a step that changed the view joins it to the rest of the map.
    """
    usual = table.select(table.is_usual() | _is_mixed(table, noise))
    busiest, moves = (
        int(np.bincount(usual.sources, usual.counts).argmax()),
        usual.select(usual.sources != usual.targets),
    )
    is_sure = (moves.counts >= LEAST_RARE) | (views[moves.sources] != views[moves.targets])
    sure = sparse_graph(table.size, moves.sources[is_sure], moves.targets[is_sure])
    parts = connected_components(sure, directed=False)[1]
    # A part that was often visited is a room behind a corridor, and no short stray.
    is_anchored = (parts == parts[busiest]) | (
        np.bincount(parts, np.bincount(usual.sources, usual.counts, table.size))[parts] > WELL_SEEN
    )
    return np.sort(spanning_tree(moves.select(is_anchored[moves.targets]).outcomes(), busiest)[0])


def _renumbered(path: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.where(np.isin(path, kept), np.searchsorted(kept, path), UNKNOWN)


def _is_step(walk: Walk, path: np.ndarray) -> np.ndarray:
    return (walk.actions != END) & (path != UNKNOWN) & (np.roll(path, -1) != UNKNOWN)


def _table(walk: Walk, path: np.ndarray, labels: Sequence[Label], size: int = 0) -> TransitionTable:
    steps, size = np.flatnonzero(_is_step(walk, path)), size or int(path.max()) + 1
    firsts, _, counts = distinct((path[steps] * size + path[steps + 1]) * walk.count + walk.actions[steps])
    steps = steps[firsts]
    return TransitionTable(labels, size, path[steps], walk.actions[steps], path[steps + 1], walk.rows[steps], counts)


def _tallies(states: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """(size, values) among the moments whose state (N,) is known."""
    tallies = np.zeros((size, values.max() + 1), np.int32)
    np.add.at(tallies, (states[states != UNKNOWN], values[states != UNKNOWN]), 1)
    return tallies


def _pairs(table: TransitionTable, cells: int = 0) -> np.ndarray:
    """(E,) a number for each move's state and action; for its cell, if each layer has so many."""
    return table.sources % (cells or table.size) * len(table.labels) + table.actions


def _is_common(counts: np.ndarray, totals: np.ndarray, noise: float) -> np.ndarray:
    return (counts >= LEAST_RARE) & (counts > (RARE_SHARE + 2 * noise) * totals)


def _is_mixed(table: TransitionTable, noise: float) -> np.ndarray:
    """(E,) the moves of a state and an action that has two outcomes, both too common for mistakes."""
    pairs = distinct(_pairs(table))[1]
    is_common = _is_common(table.counts, np.bincount(pairs, table.counts)[pairs], noise)
    return is_common & (np.bincount(pairs, is_common)[pairs] > 1)


def _trials(walk: Walk, path: np.ndarray, mixed: TransitionTable, looks: np.ndarray, noise: float) -> Trials | None:
    """At the busiest door, or else in the cell that most often has a second view."""
    if len(mixed.rows):
        is_door = path * walk.count + walk.actions == _pairs(mixed)[mixed.counts.argmax()]
        moments = np.flatnonzero(is_door & _is_step(walk, path))
        return Trials(moments, path[moments] != path[moments + 1])
    second = np.sort(looks, axis=1)[:, -2]
    cell = (second * _is_common(second, looks.sum(1), noise)).argmax()
    if not _is_common(second, looks.sum(1), noise)[cell]:
        return None
    moments = np.flatnonzero(path == cell)
    return Trials(moments, walk.views[moments] != looks[cell].argmax())


def _with_switch(
    plain: StateMap, walk: Walk, path: np.ndarray, mixed: TransitionTable, trials: Trials, noise: float
) -> StateMap | None:
    size, is_step = plain.table.size, _is_step(walk, path)
    stretches = np.append(0, np.cumsum(~is_step)[:-1])
    events = np.where(is_step, events_of(path, walk.actions, np.roll(path, -1), size, walk.count), UNKNOWN)
    if not (switch := Switch.find(events, stretches, trials, noise)):
        return None
    layers = switch.along(events, stretches, trials)
    states = np.where((path != UNKNOWN) & (layers != UNKNOWN), path + size * layers, UNKNOWN)
    seen = _table(walk, states, mixed.labels, 2 * size)
    parts = [seen.select(seen.is_usual() & np.isin(_pairs(seen, size), _pairs(mixed)))]
    # What the switch was not seen to affect is the same in both layers.
    shared = plain.table.select(~np.isin(_pairs(plain.table), _pairs(mixed)))
    events = events_of(shared.sources, shared.actions, shared.targets, size, walk.count)
    for is_on in (False, True):
        targets = shared.targets + size * switch.after(events, is_on)
        parts.append(replace(shared, sources=shared.sources + size * is_on, targets=targets))
    looks = _tallies(states, walk.views, 2 * size)
    table, kept = _reached(_joined(parts), looks.sum(1).reshape(2, size))
    views = np.where(looks[kept].max(1) >= LEAST_RARE, looks[kept].argmax(1), plain.views[kept % size])
    by_cell = _joined([shared, mixed.select(mixed.sources != mixed.targets)])
    return StateMap(table, by_cell, views, kept % size, kept // size)


def _reached(table: TransitionTable, visits: np.ndarray) -> tuple[TransitionTable, np.ndarray]:
    """The table of the states (n,) that were visited (2, cells) again, or that each layer's busiest one leads to."""
    starts = visits.argmax(1) + np.arange(2) * visits.shape[1]
    reached = np.concatenate([spanning_tree(table.outcomes(), start)[0] for start in starts])
    kept = np.union1d(reached, np.flatnonzero(visits > 1))
    table = table.select(np.isin(table.sources, kept) & np.isin(table.targets, kept))
    sources, targets = np.searchsorted(kept, [table.sources, table.targets])
    return replace(table, size=len(kept), sources=sources, targets=targets), kept


def _joined(tables: list[TransitionTable]) -> TransitionTable:
    parts = ("sources", "actions", "targets", "rows", "counts")
    joined = (np.concatenate([getattr(table, part) for table in tables]) for part in parts)
    return TransitionTable(tables[0].labels, tables[0].size, *joined)
