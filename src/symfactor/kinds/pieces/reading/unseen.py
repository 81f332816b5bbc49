"""What an action does to marks on which the log never shows it, where that follows from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symfactor.algebra.completion import complete
from symfactor.algebra.permutations import UNKNOWN, components, orbit_tables
from symfactor.kinds.pieces.reading.looks import Backdrop, Drawn
from symfactor.kinds.pieces.reading.matching import Matching

LEAST_RESTING = 4
"""The values at which an action must be seen to leave a site alone, if the site's other actions change all or none."""
COMPLETION_WORK = 5e7


@dataclass(frozen=True)
class Pieces:
    """Sites that the actions take among one another, and the `moves` (m, A) of their marks, site after site.

    `is_open` (m,) says which of those are guesses, and `is_drawn` whether every mark has a look.
    """

    sites: list[Drawn]
    moves: np.ndarray
    is_open: np.ndarray
    is_drawn: bool = True

    @property
    def sizes(self) -> np.ndarray:
        """(S,) how many values each site has."""
        return np.array([len(site.looks) for site in self.sites])

    @property
    def values(self) -> np.ndarray:
        """(F, S) in each frame."""
        return np.array([site.values for site in self.sites]).T


def settle(sites: Sequence[Drawn], matching: Matching, backdrop: Backdrop) -> list[Pieces]:
    if shared := _changed_alike(sites, matching):
        return [shared]
    site_of, orbits = np.arange(len(sites)).repeat([len(site.looks) for site in sites]), []
    for members, targets in orbit_tables(matching.sites):
        own, marks = [sites[member] for member in members], np.flatnonzero(np.isin(site_of, members))
        known = matching.marks[:, marks]
        table = np.where(known == UNKNOWN, UNKNOWN, np.searchsorted(marks, known))
        places = np.searchsorted(members, site_of[marks])
        actions, sources = np.nonzero(table != UNKNOWN)
        colours = components(len(marks), sources, table[actions, sources])
        if len(np.unique(colours * len(own) + places)) == len(marks):
            orbits.append(_moved(own, targets, [colours[places == place] for place in range(len(own))], backdrop))
        else:
            orbits.append(_changed(own, targets, table, places))
    return orbits


def _changed_alike(sites: Sequence[Drawn], matching: Matching) -> Pieces | None:
    """Columns that say where each piece is: they stay, and an action does the same to a value in any of them."""
    stay = np.arange(len(sites))
    if len(sites) < 3 or (matching.sites != stay).any() or any(site.noise or site.looks.shape[1] > 1 for site in sites):
        return None
    palette, numbers = np.unique(np.concatenate([site.looks for site in sites]).ravel(), return_inverse=True)
    table = np.full((len(matching.marks), len(palette)), UNKNOWN)
    actions, marks = np.nonzero(matching.marks != UNKNOWN)
    table[actions, numbers[marks]] = images = numbers[matching.marks[actions, marks]]
    if (table[actions, numbers[marks]] != images).any() or (np.sort(table) != np.arange(len(palette))).any():
        return None
    looks = palette[:, None]
    whole = [Drawn(site.columns, np.searchsorted(palette, site.looks[site.values, 0]), looks, 0.0) for site in sites]
    return Pieces(
        whole, (table[:, None] + len(palette) * stay[:, None]).reshape(len(table), -1), np.zeros(len(table), bool)
    )


def _moved(sites: list[Drawn], targets: np.ndarray, colours: list[np.ndarray], backdrop: Backdrop) -> Pieces:
    """No piece ever came back to a site as another value. So each has a colour, which it keeps wherever it goes."""
    while sum(_borrow(taker, sites, colours, backdrop) for taker in range(len(sites))):
        pass
    palette = colours[0].tolist() + np.setdiff1d(np.concatenate(colours), colours[0]).tolist()
    numbers = [np.array([palette.index(colour) for colour in own]) for own in colours]
    recoloured = [_renumbered(site, own, len(palette)) for site, own in zip(sites, numbers, strict=True)]
    moves = (targets[:, :, None] * len(palette) + np.arange(len(palette))).reshape(len(targets), -1)
    return Pieces(recoloured, moves, np.zeros(len(targets), bool), min(map(len, colours)) == len(palette))


def _borrow(taker: int, sites: list[Drawn], colours: list[np.ndarray], backdrop: Backdrop) -> bool:
    """Give a site the colours that it lacks and others have, and say whether it got any."""
    before = sum(map(len, colours)), len(np.unique(np.concatenate(colours)))
    for giver in range(len(sites)) if len(colours[taker]) < before[1] else ():
        for value in np.flatnonzero(~np.isin(colours[giver], colours[taker])).tolist():
            pairs = np.array(np.intersect1d(colours[giver], colours[taker], return_indices=True)[1:])
            if pairs.shape[1] < 2 or (own := backdrop.lend(sites[giver], sites[taker], pairs, value)) is None:
                continue
            colour = colours[giver][value]
            if own == len(colours[taker]):
                colours[taker] = np.append(colours[taker], colour)
            elif not any(colour in some and colours[taker][own] in some for some in colours):
                # The log never shows this piece on its way between the two sites.
                colours[:] = [np.where(some == colour, colours[taker][own], some) for some in colours]
    return before != (sum(map(len, colours)), len(np.unique(np.concatenate(colours))))


def _changed(sites: list[Drawn], targets: np.ndarray, table: np.ndarray, places: np.ndarray) -> Pieces:
    """Values change, so each mark is its own case, unless the relations among the actions give it."""
    marks, starts = np.arange(len(places)), np.searchsorted(places, np.arange(len(sites)))
    kept, seen = (np.add.reduceat(found, starts, axis=1) for found in (table == marks, table != UNKNOWN))
    # A swap, too, leaves most values alone.
    if ((kept == 0) | (kept == seen)).all():
        table = np.where(((kept == seen) & (seen >= LEAST_RESTING))[:, places], marks, table)
    if (table == UNKNOWN).any():
        table = complete(table, np.random.default_rng(0), work=COMPLETION_WORK)
    table = np.where(places[table] == targets[:, places], table, UNKNOWN)
    # The best guess must still be a permutation, so every site gets as many values as any has.
    size = max(len(site.looks) for site in sites)
    padded = places * size + marks - starts[places]
    moves = np.full((len(table), len(sites) * size), UNKNOWN)
    moves[:, padded] = np.where(table == UNKNOWN, UNKNOWN, padded[table])
    is_open = (moves == UNKNOWN).any(1)
    for row, goals in zip(moves, targets, strict=True):
        gaps = np.flatnonzero(row == UNKNOWN)
        row[gaps[np.argsort(goals[gaps // size], kind="stable")]] = np.setdiff1d(np.arange(len(row)), row)
    return Pieces([_renumbered(site, np.arange(len(site.looks)), size) for site in sites], moves, is_open)


def _renumbered(site: Drawn, numbers: np.ndarray, size: int) -> Drawn:
    """With these `numbers` for its values, of `size` in all. The others look like nothing that it shows."""
    looks = np.tile(site.looks.min(0) - np.ptp(site.looks, axis=0), (size, 1))
    looks[numbers] = site.looks
    return Drawn(site.columns, numbers[site.values], looks, site.noise)
