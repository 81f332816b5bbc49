"""A switch that no view shows: which events throw it, and how it stands along a walk."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symfactor.algebra.permutations import UNKNOWN

LEAST_CHANGES, MOST_TRIALS, MOST_ERRORS = 4, 2000, 0.03


class Trials(NamedTuple):
    """The `moments` (k,) at which a switch would show, as at a door, and whether it `is_on` (k,) at each."""

    moments: np.ndarray
    is_on: np.ndarray


def events_of(sources: np.ndarray, actions: np.ndarray, targets: np.ndarray, size: int, count: int) -> np.ndarray:
    """(3, k) what each of k moves among `size` cells is a case of: its action, entering a cell, and both together."""
    entries = np.where(sources != targets, count + targets, UNKNOWN)
    return np.stack([actions, entries, count + size + sources * count + actions])


@dataclass(frozen=True)
class Switch:
    """The events that turn it `on` and `off`. One that does both toggles it."""

    on: int
    off: int

    @staticmethod
    def find(events: np.ndarray, stretches: np.ndarray, trials: Trials, noise: float) -> "Switch | None":
        """By the events (3, N) between one trial and the next in the same unbroken stretch (N,)."""
        moments = trials.moments
        gaps = np.flatnonzero(stretches[moments[:-1]] == stretches[moments[1:]])[:MOST_TRIALS]
        before, after = trials.is_on[gaps], trials.is_on[gaps + 1]
        # The last event never comes. Of the others, only whether they come and how often is odd matters.
        counts = np.zeros((len(gaps), events.max() + 2), np.uint8)
        for row, gap in enumerate(gaps.tolist()):
            between = events[:, moments[gap] : moments[gap + 1]]
            totals = np.bincount(between[between != UNKNOWN], minlength=counts.shape[1])
            counts[row] = np.minimum(totals, 2 + totals % 2)
        changes = before != after
        toggling = ((counts % 2 == 1) != changes[:, None]).sum(0)
        switch, errors = Switch(*[int(toggling.argmin())] * 2), toggling.min()

        on, off = (_setter(counts[before != value], after[before != value] == value) for value in (True, False))
        has_on, has_off = counts[:, on] > 0, counts[:, off] > 0
        setting = ((has_on | (before & ~has_off)) != after)[~(has_on & has_off)].sum()
        if on != off and setting < errors:
            switch, errors = Switch(on, off), setting
        allowed = (MOST_ERRORS + 2 * noise) * min(len(gaps), 4 * changes.sum())
        return switch if changes.sum() >= LEAST_CHANGES and errors <= allowed else None

    def after(self, events: np.ndarray, is_on: bool) -> np.ndarray:
        """(k,) how it stands after each of some moves with these events (3, k)."""
        return ~(events == self.off).any(0) if is_on else np.asarray((events == self.on).any(0))

    def along(self, events: np.ndarray, stretches: np.ndarray, trials: Trials) -> np.ndarray:
        """(N,) at each moment: as it was last set, or else as the trials of its stretch show; or UNKNOWN."""
        turns_on, turns_off = self.after(events, is_on=False), ~self.after(events, is_on=True)
        parities = np.append(0, np.cumsum(turns_on & turns_off)[:-1]) % 2
        settings = np.where(turns_on ^ turns_off, np.arange(len(parities)), UNKNOWN)
        last = np.append(UNKNOWN, np.maximum.accumulate(settings)[:-1])
        was_set = (last != UNKNOWN) & (stretches[last] == stretches)
        moments, is_on = (part[~was_set[trials.moments]] for part in trials)
        votes = np.bincount(stretches[moments], 2 * (is_on ^ parities[moments]) - 1, stretches[-1] + 1)[stretches]
        return np.select([was_set, votes != 0], [turns_on[last], (votes > 0) ^ parities], UNKNOWN)


def _setter(counts: np.ndarray, is_set: np.ndarray) -> int:
    """Among the events with these counts (k, ·), the one that comes before each change and least often without one."""
    missing, idle = (counts[is_set] == 0).sum(0), (counts[~is_set] > 0).sum(0)
    return int((2 * missing + idle).argmin()) if is_set.any() else counts.shape[1] - 1
