"""The sites of an observation: each grows from a column to all that its values account for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symfactor.clock import check_time
from symfactor.embed.pieces.values import exact_values, noisy_values

MOST_MARKS = 2400
GLIMPSE = 192
"""Frames that are enough to turn most columns away."""
MOST_FAILURES = 3
"""Columns in a row without clear values, after which the rest are taken for noise. The judge checks that."""
LEAST_POOL, LEAST_CORRELATION, ALIKE = 4, 0.4, 0.85
"""Noisy columns are read together if there are so many, about as well correlated with the first as any is."""


@dataclass(frozen=True, eq=False)
class Site:
    """Its `columns` (c,), and the value (F,) that it shows in each frame."""

    columns: np.ndarray
    values: np.ndarray

    @property
    def size(self) -> int:
        return int(self.values.max()) + 1


def exact_sites(table: np.ndarray, units: np.ndarray) -> list[Site] | None:
    """For the columns (D, F) and their `units` (D,). None unless every column that varies is part of a site."""
    is_free, sites = (table != table[:, :1]).any(1), list[Site]()
    while is_free.any():
        check_time()
        values = exact_values(table[units == units[is_free.argmax()]])
        if values is None or sum(site.size for site in sites) > MOST_MARKS:
            return None
        own = _functions_of(values, table, np.flatnonzero(is_free))
        # A unit goes whole or not at all.
        own = own[np.bincount(units[own], minlength=len(units))[units[own]] == np.bincount(units, is_free)[units[own]]]
        is_free[own] = False
        sites.append(Site(own, values))
    return finest_only(sites)


def noisy_sites(table: np.ndarray, units: np.ndarray, order: np.ndarray, most: int = MOST_MARKS) -> list[Site] | None:
    """The same, from the columns in this `order` until there are `most` marks. Those that stay out may be noise."""
    is_free, sites, failures = (table != table[:, :1]).any(1), list[Site](), 0
    some = slice(None, None, max(1, table.shape[1] // (2 * GLIMPSE)))
    scaled = _scaled(table[:, some])
    while is_free.any() and failures < MOST_FAILURES and sum(site.size for site in sites) < most:
        check_time()
        pool = _pool(order[is_free[order].argmax()], scaled, is_free)
        own = np.flatnonzero(np.isin(units, units[pool]) & is_free)
        values = noisy_values(table[own])
        if values is not None:
            explained = _explained_by(values[some], table[:, some], scaled, own, is_free)
            if len(more := np.flatnonzero(np.isin(units, units[explained]) & is_free)) > len(own):
                finer = noisy_values(table[more])
                own, values = more, values if finer is None or finer.max() < values.max() else finer
            sites.append(Site(own, values))
        is_free[own], failures = False, 0 if values is not None else failures + 1
    return finest_only(sorted(sites, key=lambda site: site.columns[0])) or None


def joined(sites: Sequence[Site]) -> Site | None:
    """One site for them all, unless it would have many values."""
    values = exact_values(np.array([site.values for site in sites]))
    return None if values is None else Site(np.sort(np.concatenate([site.columns for site in sites])), values)


def finest_only(sites: Sequence[Site]) -> list[Site]:
    """A site whose value follows from another's is part of that one."""
    table, is_free, kept = np.array([site.values for site in sites]), np.ones(len(sites), bool), []
    for number in sorted(range(len(sites)), key=lambda number: -sites[number].size):
        if is_free[number]:
            is_free[own := _functions_of(table[number], table, np.flatnonzero(is_free))] = False
            kept.append(Site(np.sort(np.concatenate([sites[other].columns for other in own])), table[number]))
    return sorted(kept, key=lambda site: site.columns[0])


def _functions_of(values: np.ndarray, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those `rows` of the table (D, F) that are equal wherever the `values` (F,) are."""
    twins = np.unique(values, return_index=True)[1][values]
    for count in (4, 32):
        frames = np.linspace(0, len(values) - 1, count + 1, dtype=int)[1:]
        rows = rows[(table[np.ix_(rows, frames)] == table[np.ix_(rows, twins[frames])]).all(1)]
    block = table[rows]
    return rows[(block == block[:, twins]).all(1)]


def _scaled(table: np.ndarray) -> np.ndarray:
    """Each row centred and of length 1, so that their products are correlations."""
    rows = np.subtract(table, table[:, :1], dtype=np.result_type(table.dtype, np.float32))
    rows = (rows / np.abs(rows).max(1, keepdims=True).clip(np.finfo(rows.dtype).tiny)).astype(np.float32)
    rows -= rows.mean(1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def _pool(seed: int, scaled: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    correlations = np.abs(scaled @ scaled[seed]) * is_free
    correlations[seed] = 0
    alike = np.flatnonzero(correlations >= max(LEAST_CORRELATION, ALIKE * correlations.max()))
    return np.append(alike if len(alike) + 1 >= LEAST_POOL else alike[:0], seed)


def _explained_by(
    values: np.ndarray, table: np.ndarray, scaled: np.ndarray, own: np.ndarray, is_free: np.ndarray
) -> np.ndarray:
    """The columns of which the `values` (F,) leave no more than they do of their `own`, or next to nothing."""
    counts = np.bincount(values)
    shares = np.square(scaled @ (np.eye(len(counts), dtype=np.float32)[values] / np.sqrt(counts.clip(1)))).sum(1)
    likely = np.union1d(own, np.flatnonzero(is_free & (shares > 6 * len(counts) / len(values))))
    block = table[likely].astype(np.float64)
    block -= block[:, :1]
    variances = (block / (np.abs(block).max() or 1.0)).var(1)
    left, is_own = variances * (1 - shares[likely]), np.isin(likely, own)
    return likely[is_own | (left - 1.3 * left[is_own].max() <= 0.1 * (variances - left))]
