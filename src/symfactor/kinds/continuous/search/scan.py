"""The scan for waves and spins: which rates and columns are tried, in which order, and when to give up."""

from collections.abc import Iterable
from itertools import chain, combinations, islice

import numpy as np

from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.partition import outside
from symfactor.kinds.continuous.search.candidates import CLEAN_GAIN, GOOD_GAIN, cut_open, is_new
from symfactor.kinds.continuous.search.lines import Line
from symfactor.kinds.continuous.search.space import FunctionSpace
from symfactor.kinds.continuous.search.spins import FoundSO3Block, find_spin
from symfactor.kinds.continuous.search.waves import GENTLE_RATE, LADDER, CircleCharacter, follow, spectral_peaks

PATIENCE = 300
"""The work of a `FunctionSpace` after which the search for waves, or for spins, gives up if it has found no more."""


def waves_and_clear_spins(
    space: FunctionSpace, lines: list[Line], likeness: np.ndarray, moves: Moves
) -> tuple[list[Line | CircleCharacter], np.ndarray, list[FoundSO3Block]]:
    """The waves, cut open where they do not close, each column's rough rate (n,) or else 0, and spins that are plain.

    The columns of a spin have no good wave, so the long search for one is spared them.
    """
    count = space.fitted.steps.shape[1]
    known = [line.rates for line in lines if line.gain > CLEAN_GAIN]
    found: list[Line | CircleCharacter] = []
    rough = np.zeros(count)

    def is_open(column: int) -> bool:
        return outside(np.eye(count)[column], known) >= 0.05

    def follow_all(starts: Iterable[tuple[int, np.ndarray]]) -> None:
        last_find = space.work
        for column, rates in starts:
            if space.work > last_find + PATIENCE:
                break
            if is_open(column) and outside(rates, known) > 0.05 and (wave := follow(space, rates)):
                rough[column] = rough[column] or abs(wave.rates[column])
                found.append(cut_open(wave, moves, space.held))
                if found[-1].gain > GOOD_GAIN and is_new(wave, known):
                    known.append(wave.rates)
                    last_find = space.work

    # Every column's likeliest rates come before any column's long shots.
    columns = np.flatnonzero(space.fitted.steps.any(0)).tolist()
    follow_all((column, GENTLE_RATE * np.eye(count)[column]) for column in columns)
    settled = [column for column in range(count) if not (rough[column] and is_open(column))]
    spins = [spin for spin in more_spins(space, [*lines, *found], rough, likeness, settled, 1) if spin.gain > GOOD_GAIN]
    known += list(np.eye(count)[claimed(spins)])
    peaks = ((c, rates) for c in columns if is_open(c) for rates in spectral_peaks(c, space.fitted, likeness))
    ladder = ((column, rate * np.eye(count)[column]) for column in columns for rate in LADDER)
    follow_all(chain(peaks, ladder))
    return found, rough, spins


def more_spins(
    space: FunctionSpace,
    rivals: list[Line | CircleCharacter],
    rough: np.ndarray,
    likeness: np.ndarray,
    taken: list[int],
    most: int,
) -> list[FoundSO3Block]:
    """Spins among the columns that no line or wave explains cleanly. A spin must explain them clearly better."""
    gains = np.isin(range(len(rough)), taken).astype(float)
    for rival in rivals:
        gains = np.where(np.abs(rival.rates) > 0.3 * np.abs(rival.rates).max(), np.maximum(gains, rival.gain), gains)
    open_columns = [int(i) for i in np.argsort(gains) if gains[i] < CLEAN_GAIN and space.fitted.steps[:, i].any()]
    # Columns with neither a rate nor a gain are most likely dead, and so come last.
    open_columns.sort(key=lambda column: not rough[column])
    spins: list[FoundSO3Block] = []
    trials = chain(combinations(open_columns, 3), combinations(open_columns, 2))
    unclaimed = (trial for trial in map(list, trials) if not any(spin.claims[trial].any() for spin in spins))
    last_find = space.work
    for columns in islice(unclaimed, most):
        if space.work > last_find + PATIENCE:
            break
        spin = find_spin(space, columns, rough[columns] if rough[columns].all() else None, likeness)
        if spin and 1 - spin.gain < 0.5 * (1 - gains[spin.claims].mean()):
            spins.append(spin)
            last_find = space.work
    return spins


def claimed(spins: list[FoundSO3Block]) -> list[int]:
    """The columns that turn these spins."""
    return [int(column) for spin in spins for column in np.flatnonzero(spin.claims)]
