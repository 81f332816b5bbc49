"""The test of independence: is there anything in the log that foretells what a model calls chance?

Both of its forms give a *surprise*: minus the logarithm of a bound on the p-value, corrected for everything that was
tried. Dependence is found where that passes `SIGNIFICANT`. The bounds assume independent draws. What lasts along a
walk, in the causes and in the effects alike, would break them, and is measured on shifts of the log.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import gammaln

from symfactor.core.clock import check_time
from symfactor.core.statistics import SAMPLE_VALUES, affordable

LEVEL = 1e-4
"""The chance that one question, with all its columns, lags and cells, finds a dependence where there is none."""
SIGNIFICANT = -math.log(LEVEL)
SHIFTS = (0.19, 0.31, 0.43, 0.59, 0.71, 0.83)
"""Shares of the log by which causes are moved against their effects, where they can have had no influence."""
STRETCHES, EFFECTS_AT_ONCE = 240, 256
LAG_EDGES = np.unique(np.r_[:16, np.geomspace(16, 512, 16).round()]).astype(int)
"""Single lags, and then ever wider windows of them."""


def lagged_surprise(causes: np.ndarray, effects: np.ndarray, *, lags: bool = True, least: float = 0.0) -> np.ndarray:
    """(k,) that one of the numbers `causes` (N, c) goes with each of the effects (N, k): then, or at any later row.

    Each stretch of the log votes with its sum of products. Flipping the stretches' signs at random is a block
    permutation whose tail Hoeffding bounds, however heavy the effects' own. A correlation below `least` does not count.
    """
    count = min(len(causes), max(2000, SAMPLE_VALUES // max(1, causes.shape[1] * effects.shape[1])))
    length = max(1, count // STRETCHES)
    count -= count % length
    causes, effects = (_standardised(part[:count]) for part in (causes, effects))
    edges = LAG_EDGES[max(1, count // 8) >= LAG_EDGES] if lags else LAG_EDGES[:2]
    # A slow effect is spread thinly over many lags, and shows in their running sum.
    windows = [*pairwise(range(len(edges))), *((0, end) for end in range(4, len(edges), 4))]
    totals = np.pad(effects, ((1, edges[-1]), (0, 0))).cumsum(0, dtype=np.float64).astype(np.float32)

    def squared_scores(causes: np.ndarray) -> np.ndarray:
        """(windows, c, k)."""
        stretches = causes.reshape(-1, length, causes.shape[1]).mT
        blocks = np.array_split(totals, totals.shape[1] // EFFECTS_AT_ONCE + 1, axis=1)
        return np.concatenate([of_block(stretches, block) for block in blocks], axis=2)

    def of_block(stretches: np.ndarray, block: np.ndarray) -> np.ndarray:
        check_time()
        sums = [stretches @ block[edge : edge + count].reshape(len(stretches), length, -1) for edge in edges]
        scores = []
        for first, last in windows:
            votes = sums[last] - sums[first]
            total, floor = np.square(votes.sum(0)), (least * count) ** 2 * (edges[last] - edges[first])
            scores.append(total * (total > floor) / (np.square(votes).sum(0) + 1e-6))
        return np.array(scores)

    def surprises(scores: np.ndarray) -> np.ndarray:
        return (scores.max((0, 1), initial=0) / 2 - np.log(2 * max(1, scores.size))).clip(0)

    scores = squared_scores(causes)
    if lags and (surprises(scores) > SIGNIFICANT).any():
        shifted = [squared_scores(np.roll(causes, int(share * count), 0)) for share in SHIFTS]
        by_chance = np.mean(shifted, 0)
        scores /= np.maximum(by_chance, by_chance.mean(0)).clip(1)
    return surprises(scores)


def strongest_lagged_cause(causes: np.ndarray, effect: np.ndarray) -> tuple[np.ndarray, int]:
    """(N,) the cause, of (N, c), that goes best with the effect (N,), at its best lag; and how many were tried."""
    count = min(len(causes), affordable((10, causes.shape[1]), 2000, len(causes)))
    lags, length = min(LAG_EDGES[-1], max(1, count // 8)), 1 << int(count + LAG_EDGES[-1]).bit_length()
    spectra = [np.fft.rfft(_standardised(part[:count]), length, axis=0) for part in (causes, effect[:, None])]
    correlations = np.abs(np.fft.irfft(spectra[0].conj() * spectra[1], length, axis=0)[:lags])
    lag, cause = np.unravel_index(correlations.argmax(), correlations.shape)
    return np.roll(causes[:, cause], lag), correlations.size


def cell_surprise(
    causes: np.ndarray, outcomes: np.ndarray, given: np.ndarray, tries: int = 1, *, may_last: bool = False
) -> float:
    """That the `causes` (N,) bear on the `outcomes` (N,) among rows with the same `given` (N,). All are labels.

    A cell holds the rows of one cause within one stratum. The evidence is a Bayes factor for an unknown share of the
    cells having outcomes of their own, which Markov's inequality turns into a p-value. It is one of so many `tries`.
    Chance is a fresh draw in every row, unless the outcomes `may_last` by themselves, as a distractor's do.
    """
    if not len(causes):
        return 0.0
    check_time()
    strata = _numbered(given)
    kinds = _numbered(strata, outcomes)
    shares = np.bincount(kinds)[kinds] / np.bincount(strata)[strata]
    cells = _numbered(strata, _numbered(causes))
    surprise = _log_bayes_factor(cells, kinds, shares) - math.log(tries)
    if surprise <= SIGNIFICANT or not may_last:
        return max(0.0, surprise)
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    starts, lengths = np.repeat(sizes.cumsum() - sizes, sizes), np.repeat(sizes, sizes)
    cell_counts, kind_counts = (np.bincount(strata, 1 / np.bincount(own)[own]) for own in (cells, kinds))
    pearsons = []
    for share in SHIFTS:
        shifted = cells[order[starts + (np.arange(len(order)) - starts + (share * lengths).astype(int)) % lengths]]
        entries = _numbered(shifted, kinds[order])
        pearsons.append((np.bincount(entries)[entries] / np.bincount(shifted)[shifted] / shares[order] - 1).sum())
    # Rows that last count for less, by as much as Pearson's statistic passes its degrees of freedom by chance.
    inflation = max(1.0, np.mean(pearsons) / max(1.0, (cell_counts - 1) @ (kind_counts - 1)))
    return max(0.0, _log_bayes_factor(cells, kinds, shares, 1 / inflation) - math.log(tries))


def quantile_bins(
    values: np.ndarray, edges: Sequence[float] | np.ndarray, given: np.ndarray | None = None
) -> np.ndarray:
    """(N,) labels for the values (N,), by their rank among the rows with the same `given` (N,). Ties share a label."""
    strata = np.zeros(len(values), int) if given is None else _numbered(given)
    keys = strata * len(values) + np.unique(values, return_inverse=True)[1]
    ordered, sizes = np.sort(keys), np.bincount(strata)
    ranks = (np.searchsorted(ordered, keys) + np.searchsorted(ordered, keys, "right")) / 2
    return np.searchsorted(edges, (ranks - (sizes.cumsum() - sizes)[strata]) / sizes[strata])


def log_mixture(ratios: np.ndarray) -> float:
    """The log Bayes factor that an unknown share of the cases, with these log-likelihood ratios, are real."""
    shares = 0.5 ** np.arange(1, len(ratios).bit_length() + 1)
    values, counts = np.unique(ratios.round(9), return_counts=True)
    sums = np.logaddexp(np.log1p(-shares)[:, None], np.log(shares)[:, None] + values) @ counts
    return float(np.logaddexp.reduce(sums) - np.log(len(shares)))


def _log_bayes_factor(cells: np.ndarray, kinds: np.ndarray, shares: np.ndarray, worth: float = 1.0) -> float:
    """Each row (N,), `worth` a draw or less, has a cell, a kind of outcome, and that kind's share of its stratum."""
    entries = _numbered(cells, kinds)
    counts, sizes = worth * np.bincount(entries), worth * np.bincount(cells)
    rows = np.zeros(len(counts), int)
    rows[entries] = np.arange(len(entries))
    factors = []
    # A cell's own chances are drawn round its stratum's: loosely, as by a rule, or closely, as by a faint influence.
    for weight in (0.5, 30.0):
        priors = weight * shares[rows]
        terms = gammaln(priors + counts) - gammaln(priors) - counts * np.log(shares[rows])
        factors.append(np.bincount(cells[rows], terms) + gammaln(weight) - gammaln(weight + sizes))
    return log_mixture(np.logaddexp(*factors) - np.log(2))


def _numbered(*columns: np.ndarray) -> np.ndarray:
    """(N,) a number from 0, without gaps, for each combination of these labels (N,)."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        column = column.astype(np.int64) - column.astype(np.int64).min()
        keys = keys * (column.max() + 1) + column
    if keys.max() > 8 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


def _standardised(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(0)
    return (values / values.std(0).clip(1e-12)).astype(np.float32)
