"""The best of a few ways to read a log as pieces on sites."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.permutations import components
from symfactor.data.frames import FrameGraph
from symfactor.embed.pieces.looks import Backdrop, Drawn
from symfactor.embed.pieces.matching import MOST_BROKEN, match
from symfactor.embed.pieces.sites import GLIMPSE, MOST_MARKS, Site, exact_sites, finest_only, joined, noisy_sites
from symfactor.embed.pieces.units import guess_units
from symfactor.embed.pieces.unseen import Orbit, settle

OFTEN = 0.15
"""An action changes a site if it does so this often, compared with the action that does most. Stray rows do less."""


@dataclass(frozen=True)
class Reading:
    """Orbits of sites in the frames of a `graph`, and the `usual` (D,) look of the columns outside them.

    `is_open` (m,) marks the actions that the log does not pin down, and `is_broken` (E,) the rows that do otherwise.
    """

    graph: FrameGraph
    usual: np.ndarray
    orbits: list[Orbit]
    is_open: np.ndarray
    is_broken: np.ndarray

    @property
    def faults(self) -> tuple[int, int]:
        """Sorts readings, the best first."""
        return int(self.is_open.sum() + sum(not orbit.is_drawn for orbit in self.orbits)), int(self.is_broken.sum())


def read_pieces(graph: FrameGraph) -> Reading | None:
    """None unless some action is seen to move or change several sites at once."""
    shape, spread = graph.data.observation_shape, np.linspace(0, graph.frame_count - 1, GLIMPSE).astype(int)
    glimpse = _columns(graph, np.unique(spread))
    table, best = None, None
    for is_exact in (True, False):
        has_sites = False
        for units in guess_units(glimpse, shape):
            # A glimpse turns most logs away before all of their frames are read.
            if not _shows_values(glimpse, units, is_exact):
                continue
            table = _columns(graph, slice(None)) if table is None else table
            sites = exact_sites(table, units) if is_exact else noisy_sites(table, units, _by_promise(table, graph))
            has_sites |= bool(sites)
            if sites and (found := _read(sites, table, graph, is_exact)):
                best = min(best or found, found, key=lambda reading: reading.faults)
                if not best.faults[0]:
                    return best
        if has_sites:
            break
    return best


def _columns(graph: FrameGraph, frames: np.ndarray | slice) -> np.ndarray:
    """(D, F) in the log's dtype."""
    return np.ascontiguousarray(graph.frames(frames).reshape(-1, math.prod(graph.data.observation_shape)).T)


def _shows_values(glimpse: np.ndarray, units: np.ndarray, is_exact: bool) -> bool:
    if is_exact:
        ranked = np.sort(glimpse[:: len(glimpse) // 500 + 1], axis=1)
        return bool(np.median(np.count_nonzero(ranked[:, 1:] != ranked[:, :-1], axis=1)) < GLIMPSE / 4)
    return noisy_sites(glimpse, units, np.argsort(-_unit_size(glimpse).var(1)), most=1) is not None


def _by_promise(table: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(D,) the columns, first those that vary most, and above all in a way that outlasts a transition."""
    some = slice(None, None, len(graph.rows) // GLIMPSE + 1)
    ends = _unit_size(table[:, np.concatenate([graph.sources[some], graph.targets[some]])])
    before, after = np.split(ends - ends.mean(1, keepdims=True), 2, axis=1)
    return np.argsort(-(before * (after + before / 3)).sum(1))


def _unit_size(table: np.ndarray) -> np.ndarray:
    changes = np.subtract(table, table[:, :1], dtype=np.result_type(table.dtype, np.float32))
    return changes / (np.abs(changes).max() or 1.0)


def _read(sites: list[Site], table: np.ndarray, graph: FrameGraph, is_exact: bool) -> Reading | None:
    """Sites that share no action are read apart, as a dial may need other treatment than the puzzle beside it."""
    changes = _changes(sites, graph)
    if changes.sum(1).max() < 2:
        return None
    usual = table[:, 0].astype(np.float64) if is_exact else table.mean(1, dtype=np.float64)
    is_free = ~np.isin(np.arange(len(table)), np.concatenate([site.columns for site in sites]))
    actions, changed = np.nonzero(changes)
    sets = components(len(sites) + len(changes), changed, len(sites) + actions)[: len(sites)]
    whole = Reading(graph, usual, [], np.zeros(len(changes), bool), np.zeros(len(graph.rows), bool))
    blank, has_pieces = whole, False
    for members in (np.flatnonzero(sets == number) for number in np.unique(sets)):
        best = None
        for option in _coarser([sites[member] for member in members], changes[:, members]):
            if (matching := match(option, graph)) is None:
                continue
            orbits = settle(
                [Drawn.of(site, table, is_exact) for site in option], matching, Backdrop(usual, is_free.copy())
            )
            is_open = np.any([matching.is_open, *(orbit.is_open for orbit in orbits)], 0) & changes[:, members].any()
            found = replace(blank, orbits=orbits, is_open=is_open, is_broken=matching.is_broken)
            best = min(best or found, found, key=lambda reading: reading.faults)
            if not best.faults[0]:
                break
        if best is None:
            return None
        kept = [Site(site.columns, site.values) for orbit in best.orbits for site in orbit.sites]
        has_pieces |= bool((_changes(kept, graph).sum(1) > 1)[~best.is_open].any())
        whole = Reading(
            graph, usual, whole.orbits + best.orbits, whole.is_open | best.is_open, whole.is_broken | best.is_broken
        )
    return whole if has_pieces and whole.is_broken.mean() <= MOST_BROKEN else None


def _changes(sites: Sequence[Site], graph: FrameGraph) -> np.ndarray:
    """(m, S) whether each action changes each site."""
    values = np.array([site.values for site in sites], np.int16).T
    differs = values[graph.sources] != values[graph.targets]
    rates = np.array([differs[edges].sum(0) / max(1, len(edges)) for edges in graph.by_action()])
    return rates > OFTEN * rates.max(0)


def _coarser(sites: list[Site], changes: np.ndarray) -> Iterator[list[Site]]:
    """The sites as they are, then joined where the same actions change them, then as one.

    The regions that a pointer sweeps, or the strokes of a digit, are only parts of a site.
    """
    cells, left = [], list(range(len(sites)))
    while left:
        seed = max(left, key=lambda number: changes[:, number].sum())
        same = [number for number in left if (changes[:, number] == changes[:, seed]).all()]
        if cell := joined([sites[number] for number in same]):
            # A rare value may never have been seen to change by some of its actions.
            for number in [
                other for other in left if other not in same and (changes[:, other] <= changes[:, seed]).all()
            ]:
                if (more := joined([cell, sites[number]])) and more.size <= cell.size + 1:
                    cell, same = more, [*same, number]
        cells += [cell] if cell else [sites[number] for number in same]
        left = [number for number in left if number not in same]
    count = 0
    for option in (sites, finest_only(cells), [*filter(None, [joined(sites)])]):
        if len(option) not in (0, count) and sum(site.size for site in option) <= MOST_MARKS:
            yield option
        count = len(option)
