"""Ways to join sites that may be only parts of one."""

from collections.abc import Iterator

import numpy as np

from symfactor.kinds.pieces.reading.sites import MOST_MARKS, Site, finest_only, joined


def coarser(sites: list[Site], changes: np.ndarray) -> Iterator[list[Site]]:
    """The sites as they are, and then joined more and more.

    The regions that a pointer sweeps, or the strokes of a digit, are only parts of a site.
    """
    count = 0
    for option in _options(sites, changes):
        if len(option) not in (0, count) and sum(site.size for site in option) <= MOST_MARKS:
            yield option
        count = len(option)


def _options(sites: list[Site], changes: np.ndarray) -> Iterator[list[Site]]:
    yield sites
    yield _fused(sites, changes)
    yield _cells(sites, changes)
    yield [*filter(None, [joined(sites)])]


def _fused(sites: list[Site], changes: np.ndarray) -> list[Site]:
    """Sites joined where they have hardly more values together than each has alone, as a colour's channels do."""
    fused: dict[bytes, list[Site]] = {}
    for site, own in zip(sites, changes.T, strict=True):
        alike = fused.setdefault(own.tobytes(), [])
        for other in list(alike):
            if 3 < _together(site, other) < site.size + other.size and (both := joined([site, other])):
                alike.remove(other)
                site = both
        alike.append(site)
    return finest_only([site for alike in fused.values() for site in alike])


def _cells(sites: list[Site], changes: np.ndarray) -> list[Site]:
    """Sites joined where the same actions change them. A rare value may never have been seen to change by them all."""
    cells: list[tuple[Site, np.ndarray]] = []
    left = list(range(len(sites)))
    while left:
        actions = changes[:, max(left, key=lambda number: changes[:, number].sum())]
        same = [number for number in left if (changes[:, number] == actions).all()]
        if cell := joined([sites[number] for number in same]):
            same = [number for number in left if _together(cell, sites[number]) == cell.size]
            cell = Site(np.sort(np.concatenate([sites[number].columns for number in same])), cell.values)
        cells += [(cell, actions)] if cell else [(sites[number], actions) for number in same]
        left = [number for number in left if number not in same]
    for number in reversed(range(len(cells))):
        cell, actions = cells[number]
        hosts = [
            host for host in range(number) if (actions < cells[host][1]).any() and (actions <= cells[host][1]).all()
        ]
        growth = {host: _together(cells[host][0], cell) - cells[host][0].size for host in hosts}
        host = min(hosts, key=growth.__getitem__, default=None)
        if host is not None and growth[host] < cell.size and (both := joined([cells[host][0], cell])):
            cells[host] = both, cells[host][1]
            del cells[number]
    return finest_only([cell for cell, _ in cells])


def _together(first: Site, second: Site) -> int:
    """How many pairs of values they show."""
    return int(np.count_nonzero(np.bincount(first.values * second.size + second.values)))
