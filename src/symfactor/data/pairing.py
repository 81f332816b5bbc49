"""From a log's rows to its transitions: which observation follows which, by which action, and without the resets."""

from dataclasses import dataclass, replace

import numpy as np

from symfactor.data.actions import missing_actions
from symfactor.data.alignment import leads_to_its_row
from symfactor.data.consistency import Sample
from symfactor.data.marks import Marks
from symfactor.data.options import ReadOptions
from symfactor.data.resets.flagged import reset_rows
from symfactor.data.resets.timeline import Timeline
from symfactor.data.rows import Rows, is_last, selected
from symfactor.data.time_order import consecutive_rows
from symfactor.data.transitions import dropped_actions_note
from symfactor.errors import InputError

_MOST_INTERLEAVED = 256


@dataclass(frozen=True)
class Pairs:
    """For each transition (n,), the row of its observation, of its action and of its next observation."""

    before: np.ndarray
    action: np.ndarray
    after: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Pairs":
        return Pairs(self.before[which], self.action[which], self.after[which])


@dataclass(frozen=True)
class Pairing:
    """`actions` (N, …) with their `marks`. Only the rows that are `filled` (N,) are used."""

    actions: np.ndarray
    marks: Marks
    filled: np.ndarray
    options: ReadOptions
    documented: bool
    notes: list[str]

    def of_transitions(self, before: Rows, after: Rows, rows: Pairs, final_rows: np.ndarray | None = None) -> Pairs:
        """Where each action's two observations are known, as `rows`. They stay in the order of the file.

        `final_rows` (N,) are those whose true final observation was logged apart.
        """
        marks = self.marks
        lane = _interleaved(before, after) if marks.lane is None and not self.documented else marks.lane
        order = np.arange(len(self.actions)) if lane is None else np.argsort(lane, kind="stable")
        order = order[self.filled[order]]
        flags = np.zeros(len(order), np.int64) if marks.ends is None else marks.ends[order].astype(np.int64)
        last = np.zeros(len(order), bool) if lane is None else is_last(lane[order])
        if marks.episode is not None and not flags.any():
            flags = (is_last(marks.episode[order]) & ~last).astype(np.int64)
        last[-1] = True
        if final_rows is not None:
            flags, last = np.where(final_rows[order], 0, flags), last | final_rows[order]
        timed = rows[order]
        log = Timeline(
            selected(before, timed.before), self.actions[order], selected(after, timed.after), last, flags, True
        )
        return rows[np.sort(order[~reset_rows(log, self.options.resets, self.documented, self.notes)])]

    def of_steps(self, frames: Rows) -> Pairs:
        """Where each row is one step, with an observation and an action."""
        empty, marks = missing_actions(self.actions), self.marks
        if marks.ends is not None and not empty[0]:
            # A flag on the last action belongs to the row after it, if that holds only the final observation.
            early = (marks.ends > 0) & np.append(empty[1:], False)
            marks = replace(marks, ends=((marks.ends > 0) & ~early) | np.roll(early, 1))
        order, last, flagged = consecutive_rows(len(self.actions), marks, self.notes)
        filled, empty = self.filled[order], empty[order]
        last |= np.append(~filled[1:], True)
        if not (filled & ~last & ~flagged).any():
            raise InputError(
                "There are no transitions: no episode has two rows in a row. Check what marks the episodes."
            )
        before, after = order[~last], order[np.roll(~last, 1)]
        # A pair that a flag cuts is kept for now: the flag may stand a row off the reset.
        log = Timeline(
            selected(frames, before),
            self.actions[before],
            selected(frames, after),
            np.roll(last, -1)[~last],
            flagged[~last].astype(np.int64),
            False,
            None if marks.ends is None else marks.ends[after] > 0,
            marks.has_starts,
        )
        first = np.roll(last | flagged, 1) & filled
        if self._leads_to_its_row(log, self.actions[after], self.actions[order[first]], empty[first], empty[~first]):
            pairs, log = Pairs(before, after, after), replace(log, actions=self.actions[after])
        else:
            pairs = Pairs(before, before, after)
            if dropped := int(((last | flagged) & filled & ~empty).sum()):
                self.notes.append(dropped_actions_note(dropped))
        # Empty cells have shown where the episodes end.
        return pairs[~reset_rows(log, self.options.resets, self.documented or bool(empty[:-1].any()), self.notes)]

    def _leads_to_its_row(
        self,
        log: Timeline,
        following: np.ndarray,
        firsts: np.ndarray,
        empty_firsts: np.ndarray,
        empty_others: np.ndarray,
    ) -> bool:
        if self.options.action_leads != "auto":
            return self.options.action_leads == "to"
        if empty_firsts.all() and not empty_others.any():
            self.notes.append(
                "Each episode's first row has no action, so a row's action is taken to be the one that led to it."
            )
            return True
        if self.documented or empty_firsts.any() or empty_others.any():
            return False
        size, flagged = len(log.sample), log.flags > 0
        plain = np.flatnonzero(~(flagged | log.shifted(flagged, 1) | log.shifted(flagged, -1))[:size])
        # One-hot rows and displacements are seldom all zeros, as Dreamer's dummy is. A label 0 often is.
        is_row = firsts.dtype.kind in "biuf" and firsts.ndim == 2
        blank = is_row and not firsts.any() and bool(following[~flagged].any(1).all())
        return leads_to_its_row(log.sample, log.actions[:size], following[:size], plain, blank, self.notes)


def _interleaved(before: Rows, after: Rows) -> np.ndarray | None:
    """(N,) each row's environment, if a fixed number of them take turns, as in a buffer that was flattened."""
    if len(before) != len(after) or before.shape != after.shape:
        return None
    sources, targets = Sample.of(before, after, 2048).frames
    strides = range(1, min(_MOST_INTERLEAVED, len(sources) // 8) + 1)
    stride = next((stride for stride in strides if (targets[:-stride] == sources[stride:]).mean() > 0.9), 1)
    return np.arange(len(before)) % stride if stride > 1 else None
