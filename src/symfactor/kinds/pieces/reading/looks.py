"""What each value of a site looks like, and what a piece would look like at a site where the log never shows it."""

from dataclasses import dataclass

import numpy as np

from symfactor.kinds.pieces.reading.sites import Site

NOISE_FRAMES = 100
MOST_OFFSETS = 40
MOST_PAIRS = 10**6


@dataclass(eq=False)
class Drawn:
    """A site with the `looks` (k, c) of its values in its `columns` (c,), and the standard deviation of its `noise`."""

    columns: np.ndarray
    values: np.ndarray
    looks: np.ndarray
    noise: float

    @staticmethod
    def of(site: Site, table: np.ndarray, is_exact: bool) -> "Drawn":
        firsts = table[np.ix_(site.columns, np.unique(site.values, return_index=True)[1])].T.astype(np.float64)
        if is_exact:
            return Drawn(site.columns, site.values, firsts, 0.0)
        looks = np.array(
            [table[np.ix_(site.columns, site.values == value)].mean(1, float) for value in range(site.size)]
        )
        some = slice(None, None, len(site.values) // NOISE_FRAMES + 1)
        noise = _size((table[site.columns, some].T - looks[site.values[some]]).ravel())
        return Drawn(site.columns, site.values, looks, float(noise))


class Backdrop:
    """The `usual` (D,) look of every column, and which columns are part of no site."""

    def __init__(self, usual: np.ndarray, is_free: np.ndarray) -> None:
        self.usual, self.is_free = usual, is_free

    def lend(self, giver: Drawn, taker: Drawn, pairs: np.ndarray, value: int) -> int | None:
        """The taker's value for the `value` of the giver, given `pairs` (2, n) of their values that are one piece.

        It is added to the taker if it is new. None where the two sites do not show their pieces alike.
        """
        tolerance = 2 * max(giver.noise, taker.noise)
        copied = self._shifted(giver, taker, pairs, tolerance) or self._matched(giver, taker, pairs, value, tolerance)
        if copied is None:
            return None
        sources, columns = copied
        looks, look = self._at(taker, columns), self._at(giver, sources)[value]
        gaps = np.where(np.isin(np.arange(len(looks)), pairs[1]), np.inf, _size(looks - look))
        if gaps.min() <= tolerance:
            return int(gaps.argmin())
        self.is_free[columns] = False
        taker.columns, taker.looks = columns, np.vstack([looks, look])
        return len(looks)

    def _shifted(
        self, giver: Drawn, taker: Drawn, pairs: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The columns of both, if one site is the other moved along the row or across the picture."""
        given, taken = giver.looks[pairs[0]], taker.looks[pairs[1]]
        anchor = np.ptp(given, axis=0).argmax()
        offsets = taker.columns[_size((taken - given[:, anchor, None]).T) <= tolerance] - giver.columns[anchor]
        likeliest = sorted(offsets, key=lambda offset: abs(giver.columns[0] + offset - taker.columns[0]))
        for offset in likeliest[:MOST_OFFSETS]:
            columns = np.union1d(taker.columns, giver.columns + offset)
            if min(columns[0], columns[0] - offset) < 0 or max(columns[-1], columns[-1] - offset) >= len(self.usual):
                continue
            # Under noise, a column that hardly varies may have been given to the site next door.
            columns = columns[is_own := self.is_free[columns] | np.isin(columns, taker.columns)]
            gaps = self._at(giver, columns - offset)[pairs[0]] - self._at(taker, columns)[pairs[1]]
            if _size(gaps.T).max() <= 2 * tolerance and is_own.mean() > 0.9:
                return columns - offset, columns
        return None

    def _matched(
        self, giver: Drawn, taker: Drawn, pairs: np.ndarray, value: int, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The same for columns in any order, if each has a twin at the other site."""
        if len(giver.columns) * len(taker.columns) > MOST_PAIRS:
            return None
        given, columns = giver.looks[pairs[0]].T, taker.columns
        are_twins = _size(taker.looks[pairs[1]].T[:, None] - given) <= tolerance
        for lone in np.flatnonzero(~are_twins.any(0) & (np.abs(giver.looks[value] - given[:, 0]) > tolerance)):
            # It shows this piece alone, so its twin never changed in the log.
            spare = np.flatnonzero(self.is_free & (np.abs(self.usual - given[lone, 0]) <= tolerance))
            if len(spare) != 1 or spare[0] in columns:
                return None
            columns, are_twins = np.append(columns, spare), np.vstack([are_twins, np.arange(len(given)) == lone])
        sources = are_twins.argmax(1)
        differ = np.abs(giver.looks[value] - giver.looks[value, sources, None]) > 2 * tolerance
        if not are_twins.any(1).all() or (are_twins & differ).any():
            return None
        return giver.columns[sources][np.argsort(columns)], np.sort(columns)

    def _at(self, site: Drawn, columns: np.ndarray) -> np.ndarray:
        """(k, len(columns)) the site's values in any columns."""
        places = np.searchsorted(site.columns, columns).clip(max=len(site.columns) - 1)
        return np.where(site.columns[places] == columns, site.looks[:, places], self.usual[columns])


def _size(differences: np.ndarray) -> np.ndarray:
    """The root mean square along the last axis, in any units."""
    unit = np.abs(differences).max() or 1.0
    return unit * np.sqrt(np.square(differences / unit).mean(-1))
