"""The best of a few ways to read a log as pieces on sites."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.permutations import components
from symfactor.data.frames import FrameGraph
from symfactor.kinds.pieces.reading.glimpse import columns_of, may_hold_pieces
from symfactor.kinds.pieces.reading.joining import coarser
from symfactor.kinds.pieces.reading.looks import Backdrop, Drawn
from symfactor.kinds.pieces.reading.matching import MOST_BROKEN, match
from symfactor.kinds.pieces.reading.sites import SAMPLE, Site, exact_sites, noisy_sites, redrawn
from symfactor.kinds.pieces.reading.units import guess_units
from symfactor.kinds.pieces.reading.unseen import Pieces, settle
from symfactor.kinds.pieces.reading.values import noisy_values

STEADY_ROWS = 24
OFTEN = 0.15
"""An action changes a site if it does so this often, compared with the action that does most. Stray rows do less."""


@dataclass(frozen=True)
class Reading:
    """Orbits of sites in the frames of a `graph`, and the `usual` (D,) look of the columns outside them.

    `is_open` (m,) marks the actions that the log does not pin down, and `is_broken` (E,) the rows that do otherwise.
    """

    graph: FrameGraph
    usual: np.ndarray
    orbits: list[Pieces]
    is_open: np.ndarray
    is_broken: np.ndarray

    @property
    def pieces(self) -> Pieces:
        """All the orbits together."""
        starts = np.cumsum([0, *(orbit.moves.shape[1] for orbit in self.orbits)])
        moves = np.hstack([start + orbit.moves for start, orbit in zip(starts, self.orbits, strict=False)])
        sites = [site for orbit in self.orbits for site in orbit.sites]
        return Pieces(sites, moves, self.is_open, all(orbit.is_drawn for orbit in self.orbits))

    @property
    def has_pieces(self) -> bool:
        """Whether an action that is pinned down moves or changes several sites at once."""
        sites = [Site(site.columns, site.values) for site in self.pieces.sites]
        return bool((_changes(sites, self.graph).sum(1) > 1)[~self.is_open].any())

    @property
    def faults(self) -> tuple[int, int]:
        """Sorts readings, the best first."""
        return int(self.is_open.sum() + sum(not orbit.is_drawn for orbit in self.orbits)), int(self.is_broken.sum())


def read_pieces(graph: FrameGraph) -> Reading | None:
    """None where the actions do not permute the values of any sites."""
    if not may_hold_pieces(graph):
        return None
    table, best = columns_of(graph, slice(None)), None
    ends = np.stack([graph.sources, graph.targets])[:, :: len(graph.rows) // SAMPLE + 1]
    for is_exact in (True, False):
        for units in guess_units(table, graph.shape):
            sites = exact_sites(table, units) if is_exact else noisy_sites(table, units, ends)
            if sites and (found := _read(sites, table, graph, is_exact)):
                best = min(best or found, found, key=lambda reading: reading.faults)
                if not best.faults[0]:
                    return best
        if best or _is_repeatable(table, graph):
            break
    return best


def _is_repeatable(table: np.ndarray, graph: FrameGraph) -> bool:
    """Whether there is no noise: the columns that vary all come through some action's rows unchanged."""
    is_varying, is_steady = (table != table[:, :1]).any(1), np.zeros(len(table), bool)
    for edges in graph.by_action():
        if len(edges := edges[:STEADY_ROWS]) == STEADY_ROWS:
            is_steady |= (table[:, graph.sources[edges]] == table[:, graph.targets[edges]]).all(1)
    return bool(is_steady[is_varying].mean() > 0.99)


def _read(sites: list[Site], table: np.ndarray, graph: FrameGraph, is_exact: bool) -> Reading | None:
    """Sites that share no action are read apart, as a dial may need other treatment than the puzzle beside it."""
    if _changes(sites, graph).sum(1).max() < 2:
        return None
    sites = sites if is_exact else redrawn(sites, table)
    changes = _changes(sites, graph)
    usual = table[:, 0].astype(np.float64) if is_exact else table.mean(1, dtype=np.float64)
    is_free = ~np.isin(np.arange(len(table)), np.concatenate([site.columns for site in sites]))
    actions, changed = np.nonzero(changes)
    sets = components(len(sites) + len(changes), changed, len(sites) + actions)[: len(sites)]
    whole = Reading(graph, usual, [], np.zeros(len(changes), bool), np.zeros(len(graph.rows), bool))
    blank = whole
    for members in (np.flatnonzero(sets == number) for number in np.unique(sets)):
        best = None
        for option in coarser([sites[member] for member in members], changes[:, members]):
            option = option if is_exact else [site if site in sites else _read_again(site, table) for site in option]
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
        whole = Reading(
            graph, usual, whole.orbits + best.orbits, whole.is_open | best.is_open, whole.is_broken | best.is_broken
        )
    return whole if whole.is_broken.mean() <= MOST_BROKEN else None


def _read_again(site: Site, table: np.ndarray) -> Site:
    """A frame that was misread in one part of a joined site would be a value of its own."""
    values = noisy_values(table, site.columns)
    common = (np.bincount(site.values) > 2).sum()
    return site if values is None or values.max() + 1 < common else Site(site.columns, values)


def _changes(sites: Sequence[Site], graph: FrameGraph) -> np.ndarray:
    """(m, S) whether each action changes each site."""
    values = np.array([site.values for site in sites], np.int16).T
    differs = values[graph.sources] != values[graph.targets]
    rates = np.array([differs[edges].sum(0) / max(1, len(edges)) for edges in graph.by_action()])
    return rates > OFTEN * rates.max(0)
