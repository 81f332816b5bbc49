"""The sites of an observation: each grows from a column to all that its values account for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.clock import check_time
from symfactor.data.frames import chunks
from symfactor.kinds.pieces.reading.values import exact_values, noisy_values

MOST_MARKS, MOST_NOISY_SITES = 2400, 400
SAMPLE = 500
"""Frames that are enough to tell which columns vary together."""
MISREAD = 0.02
BEYOND_CHANCE = 36
"""Six standard errors, squared."""
FAINT, FLEETING = 6.0, 0.25
"""A column is noise if it varies less than so many times a site's noise, and its ends correlate less than this."""
MOST_FAILURES = 3
"""Columns in a row without clear values, after which the rest are taken for noise. The judge checks that."""
LEAST_POOL, LEAST_CORRELATION, ALIKE = 4, 0.4, 0.85
"""Noisy columns are read together if there are so many, about as well correlated with the first as any is."""


@dataclass(frozen=True, eq=False)
class Site:
    """Its `columns` (c,), and the value (F,) that it shows in each frame."""

    columns: np.ndarray
    values: np.ndarray

    @cached_property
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


def noisy_sites(table: np.ndarray, units: np.ndarray, ends: np.ndarray) -> list[Site] | None:
    """The same under noise, given the frames (2, N) at the `ends` of some transitions. Columns may stay out."""
    columns, sites, failures, noise = _NoisyColumns(table, units), list[Site](), 0, 0.0
    lasting = np.einsum("ij,ij->i", *(scaled_rows(table[:, frames]) for frames in ends))
    # The likeliest seeds vary much, and in a way that outlasts a transition.
    order = np.argsort(-columns.variances * (lasting + 1 / 3))
    while (is_seed := columns.is_free & ((columns.variances > FAINT * noise) | (lasting > FLEETING))).any():
        check_time()
        own, values = _pooled_values(order[is_seed[order].argmax()], table, columns.scaled, units, columns.is_free)
        failures = failures + 1 if values is None else 0
        if values is not None:
            site = columns.grown(Site(own, values), sites)
            sites = [other for other in sites if other.columns[0] not in site.columns] + [site]
            own, noise = site.columns, max(noise, columns.noise_of(site))
        columns.is_free[own] = False
        if failures == MOST_FAILURES or len(sites) > MOST_NOISY_SITES:
            break
    return finest_only(sites) if 0 < len(sites) <= MOST_NOISY_SITES else None


class _NoisyColumns:
    """The columns (D, F), their `variances` in one unit, and which are still free to join a site."""

    def __init__(self, table: np.ndarray, units: np.ndarray) -> None:
        self.table, self.units, self.some = table, units, slice(None, None, table.shape[1] // SAMPLE + 1)
        self.scaled, self.variances = scaled_rows(table[:, self.some]), unit_size(table[:, self.some]).var(1)
        self.is_free = (table != table[:, :1]).any(1)

    def noise_of(self, site: Site) -> float:
        """The variance that its values leave in a column."""
        shares = shares_explained(site.values[self.some], self.scaled[site.columns])
        return float(np.mean((1 - shares).clip(0) * self.variances[site.columns]))

    def grown(self, site: Site, earlier: Sequence[Site]) -> Site:
        """With all that its values account for, which may show more values, and so account for more."""
        while True:
            values = site.values[self.some]
            shares = shares_explained(values, self.scaled)
            excess = (1 - 1.1 * shares) * self.variances - 1.3 * self.noise_of(site)
            is_clear = self._in_units(shares > _by_chance(site, len(values))) > 0
            fits = self.is_free & is_clear & (self._in_units(excess) <= 0)
            # While values are still missing they pass for noise, and another site's columns would fit as well.
            is_plain = self._in_units(shares > shares[site.columns].max() / 2) > 0
            parts = [other.columns for other in earlier if _nearly_follows(other, site.values)]
            more = np.unique(np.concatenate([site.columns, np.flatnonzero(fits & is_plain), *parts]))
            found = noisy_values(self.table, more) if len(more) > len(site.columns) else None
            if found is None or found.max() < site.size:
                values = site.values if found is None or found.max() + 1 < site.size else found
                return Site(np.union1d(more, np.flatnonzero(fits)), values)
            site = Site(more, found)

    def _in_units(self, values: np.ndarray) -> np.ndarray:
        """(D,) the sum over each column's unit."""
        return np.bincount(self.units, values)[self.units]


def redrawn(sites: list[Site], table: np.ndarray) -> list[Site]:
    """With each noisy column (D, F) at the site that explains it best, even if only a rare value lights it."""
    owners, chance = [], np.array([[_by_chance(site, table.shape[1])] for site in sites])
    for part in chunks(len(table), table.shape[1:]):
        scaled = scaled_rows(table[part])
        shares = np.array([shares_explained(site.values, scaled) for site in sites]) - chance
        owners.append(np.where(shares.max(0) > 0, shares.argmax(0), UNKNOWN))
    columns = (np.flatnonzero(np.concatenate(owners) == number) for number in range(len(sites)))
    return [Site(own, site.values) for own, site in zip(columns, sites, strict=True) if len(own)]


def _by_chance(site: Site, frames: int) -> float:
    """The most of a column's variance that the site's values may explain, if the two have nothing in common."""
    return (3 * site.size + BEYOND_CHANCE) / frames


def _pooled_values(
    seed: int, table: np.ndarray, scaled: np.ndarray, units: np.ndarray, is_free: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Free columns that vary as the `seed` does, and the values (F,) that they take together if those are clear."""
    correlations = np.abs(scaled @ scaled[seed]) * is_free
    correlations[seed] = 0
    own, values = np.zeros(0, np.int64), None
    # Under strong noise it takes more pixels: those of a flat colour are all alike, and those of a pattern are not.
    for least in (np.inf, max(LEAST_CORRELATION, ALIKE * correlations.max()), LEAST_CORRELATION):
        alike = np.flatnonzero(correlations >= least)
        pool = np.append(alike if len(alike) + 1 >= LEAST_POOL else alike[:0], seed)
        if values is None and len(more := np.flatnonzero(np.isin(units, units[pool]) & is_free)) > len(own):
            own, values = more, noisy_values(table, more)
    return own, values


def scaled_rows(table: np.ndarray) -> np.ndarray:
    """Each row centred and of length 1, so that their products are correlations."""
    rows = np.subtract(table, table[:, :1], dtype=np.result_type(table.dtype, np.float32))
    if rows.dtype != np.float32 or table.dtype.kind == "f":
        rows = (rows / np.abs(rows).max(1, keepdims=True).clip(np.finfo(rows.dtype).tiny)).astype(np.float32)
    rows -= rows.mean(1, keepdims=True)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-12)[:, None]
    return rows


def unit_size(table: np.ndarray) -> np.ndarray:
    """Each row centred, and all of them in one unit in which no square overflows."""
    rows = np.subtract(table, table[:, :1], dtype=np.result_type(table.dtype, np.float32))
    rows /= max(rows.max(), -rows.min()) or 1.0
    return rows - rows.mean(1, keepdims=True)


def shares_explained(values: np.ndarray, scaled: np.ndarray) -> np.ndarray:
    """(D,) the share of the variance of each of the `scaled` rows (D, F) that lies between the `values` (F,)."""
    counts = np.bincount(values)
    return np.square(scaled @ (np.eye(len(counts)) / np.sqrt(counts.clip(1))).astype(np.float32)[values]).sum(1)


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
            columns = np.sort(np.concatenate([sites[other].columns for other in own]))
            kept.append(Site(columns, table[number]) if len(own) > 1 else sites[number])
    return sorted(kept, key=lambda site: site.columns[0])


def _functions_of(values: np.ndarray, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those `rows` of the table (D, F) that are equal wherever the `values` (F,) are."""
    twins = np.unique(values, return_index=True)[1][values]
    for count in (4, 32):
        frames = np.linspace(0, len(values) - 1, count + 1, dtype=int)[1:]
        rows = rows[(table[np.ix_(rows, frames)] == table[np.ix_(rows, twins[frames])]).all(1)]
    block = table[rows]
    return rows[(block == block[:, twins]).all(1)]


def _nearly_follows(site: Site, values: np.ndarray) -> bool:
    counts = np.bincount(values * site.size + site.values, minlength=(values.max() + 1) * site.size)
    misses = len(values) - counts.reshape(-1, site.size).max(1).sum()
    return bool(misses <= MISREAD * (len(values) - np.bincount(site.values).max()))
