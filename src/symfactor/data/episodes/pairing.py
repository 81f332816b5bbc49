"""From a log's rows to its transitions: which observation follows which, by which action, and without the resets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.data.actions import missing_actions
from symfactor.data.consistency import CLEARLY_LESS, EXAMINED_ROWS, FEWEST_ROWS, Comparison, Moves, Sample
from symfactor.data.episodes.defects import check_copies, placeholders, written_once
from symfactor.data.episodes.marks import Marks, by_lane, consecutive_rows
from symfactor.data.episodes.resets import reset_rows
from symfactor.data.episodes.timeline import CHAINED, Pairs, Timeline
from symfactor.data.notes import Notes
from symfactor.data.options import ReadOptions
from symfactor.data.rows import Rows, is_last, selected
from symfactor.data.text import counted
from symfactor.data.transitions import dropped_actions_note
from symfactor.errors import InputError

LONGEST_LAG = 8


@dataclass(frozen=True)
class Pairing:
    """`actions` (N, …) with their `marks`. Only the rows that are `filled` (N,) are used."""

    actions: np.ndarray
    marks: Marks
    filled: np.ndarray
    options: ReadOptions
    documented: bool
    notes: Notes

    def of_transitions(
        self, before: Rows, after: Rows, rows: Pairs, final_rows: np.ndarray | None, names: Sequence[str]
    ) -> Pairs:
        """Where each action's two observations are known, as `rows`. They stay in the order of the file.

        `final_rows` (N,) are those whose true final observation was logged apart. `names` are those of the columns.
        """
        marks, frames = self.marks, [selected(before, rows.before), selected(after, rows.after)]
        lane = _interleaved(before, after) if marks.lane is None and not self.documented else marks.lane
        order = by_lane(lane, len(self.actions))
        order = order[(self.filled & written_once(frames, self.actions, marks, self.notes))[order]]
        flags = np.zeros(len(order), np.int64) if marks.ends is None else marks.ends[order].astype(np.int64)
        last = np.zeros(len(order), bool) if lane is None else is_last(lane[order])
        if marks.episode is not None and not flags.any():
            flags = (is_last(marks.episode[order]) & ~last).astype(np.int64)
        last[-1] = True
        if final_rows is not None:
            flags, last = np.where(final_rows[order], 0, flags), last | final_rows[order]
        log = Timeline(before, self.actions, after, rows[order], marks, last, flags, has_next=True)
        check_copies(log, names)
        lag = self._given_lag(has_next=True)
        if lag is None:
            lag = _found_lag(log, -LONGEST_LAG, 0, self.notes) if log.is_chained else 0
        kept = self._without_resets(log, lag, self.documented)
        return kept[np.argsort(kept.before, kind="stable")]

    def of_steps(self, frames: Rows) -> Pairs:
        """Where each row is one step, with an observation and an action."""
        empty, marks = missing_actions(self.actions), self.marks
        if marks.ends is not None and not empty[0]:
            # A flag on the last action belongs to the row after it, if that holds only the final observation.
            early = (marks.ends > 0) & np.append(empty[1:], False)
            marks = replace(marks, ends=((marks.ends > 0) & ~early) | np.roll(early, 1))
        once = np.flatnonzero(written_once([frames], self.actions, marks, self.notes))
        order, last, flagged = consecutive_rows(once, marks, self.notes)
        filled, empty = self.filled[order], empty[order]
        last |= ~filled | np.append(~filled[1:], True)
        if not (~last & ~flagged).any():
            raise InputError(
                "There are no transitions: no episode has two rows in a row. Check what marks the episodes."
            )
        before, after = order[~last], order[np.roll(~last, 1)]
        # A pair that a flag cuts is kept for now: the flag may stand a row off the reset.
        ends, flags = np.roll(last, -1)[~last], flagged[~last].astype(np.int64)
        follows = None if marks.ends is None else marks.ends[after] > 0
        log = Timeline(frames, self.actions, frames, Pairs(before, before, after), marks, ends, flags, False, follows)
        first = np.roll(last | flagged, 1) & filled
        lag = self._lag_of_steps(log, self.actions[order[first]], empty[first], empty[~first])
        if lag >= 0 and (dropped := int(((last | flagged) & filled & ~empty).sum())):
            self.notes.append(dropped_actions_note(dropped))
        # Empty cells have shown where the episodes end.
        return self._without_resets(log, lag, self.documented or bool(empty[:-1].any()))

    def _given_lag(self, has_next: bool) -> int | None:
        if self.options.lag is not None:
            return self.options.lag
        return {"from": 0, "to": 0 if has_next else -1}.get(self.options.action_leads)

    def _lag_of_steps(self, log: Timeline, firsts: np.ndarray, empty_firsts: np.ndarray, empty_rest: np.ndarray) -> int:
        """`firsts` are the actions in each episode's first row."""
        if (given := self._given_lag(has_next=False)) is not None:
            return given
        if empty_firsts.all() and not empty_rest.any():
            self.notes.append(
                "Each episode's first row has no action, so a row's action is taken to be the one that led to it."
            )
            return -1
        if empty_firsts.any() or empty_rest.any():
            return _found_lag(log, 1, 0, self.notes)
        # One-hot rows and displacements are seldom all zeros, as Dreamer's dummy is. A label 0 often is.
        is_row = firsts.dtype.kind in "biuf" and firsts.ndim == 2
        is_blank = is_row and not firsts.any() and self.actions[log.rows.after[log.flags == 0]].any(1).all()
        return _found_lag(log, -LONGEST_LAG, -1 if is_blank else 0 if self.documented else None, self.notes)

    def _without_resets(self, log: Timeline, lag: int, hides_none: bool) -> Pairs:
        actions = log.action_rows(lag, len(log.last)) if lag else log.rows.action
        dropped, choice = actions < 0, self.options.resets
        if lag:
            log = replace(log, rows=replace(log.rows, action=np.where(dropped, log.rows.action, actions)))
        if choice != "none":
            dropped |= placeholders(log, self.notes)
        if dropped.any() and choice == "auto" and log.flags.any():
            # The rows beside a flag are odd anyway, so they cannot show which of them is the reset.
            flagged = log.flags > 0
            return log.rows[~(dropped | flagged | log.shifted(flagged, 1))]
        return log.rows[~(dropped | reset_rows(log, choice, hides_none, self.notes))]


def _interleaved(before: Rows, after: Rows) -> np.ndarray | None:
    """(N,) each row's environment, if a fixed number of them take turns, as in a buffer that was flattened."""
    if len(before) != len(after) or before.shape != after.shape:
        return None
    sources, targets = Sample.of(before, after, EXAMINED_ROWS).frames
    strides = range(1, len(sources) // 8 + 1)
    stride = next((stride for stride in strides if (targets[:-stride] == sources[stride:]).mean() > CHAINED), 1)
    return np.arange(len(before)) % stride if stride > 1 else None


def _found_lag(log: Timeline, least: int, presumed: int | None, notes: Notes) -> int:
    """By how many rows the observations lag behind the actions; −1 where an action leads to its own row.

    Besides 0, lags from the `least` on are tried. Where the steps do not tell, it is the `presumed` one.
    """
    lags = range(least, LONGEST_LAG + 1)
    results = _comparisons(log, [lag for lag in lags if abs(lag) == 1])
    if any(result.is_significant or result.theirs > result.blind / 2 for result in results.values()):
        results |= _comparisons(log, [lag for lag in lags if abs(lag) > 1])
    better = {lag: result for lag, result in results.items() if result.is_significant}
    if min(better, default=0) < 0 and _next_action_gives_the_step_away(log):
        better = {lag: result for lag, result in better.items() if lag > 0}
    if better:
        lag = min(better, key=lambda lag: better[lag].ours / better[lag].theirs)
        # Where forces act, every earlier action explains a little of the step, and none is the one that made it.
        stands_out = all(better[lag].explained > 3 * results[other].explained for other in results if other != lag)
        if better[lag].halves_the_misses or (better[lag].is_far_better and (stands_out or lag == -1)):
            cure = "--action-leads from overrules this."
            notes.append(f"{_reading(lag)}, since the steps agree far better that way. {cure}")
            return lag
        if lag == -1 and presumed != -1 and better[lag].ours < CLEARLY_LESS * better[lag].theirs:
            raise InputError(
                "The steps agree a little better if a row's action led to its observation than if it leads from it, "
                "and the two give different results. Give --action-leads from or --action-leads to."
            )
    if -1 in results and presumed != 0:
        ours, theirs, blind, _ = results[-1]
        if blind - theirs > 3 * max(blind - ours, 0) or theirs < ours / 2:
            return 0
        if presumed is None and results[-1] != Comparison():
            doubt = "The steps do not show whether a row's action leads from its observation or to it."
            notes.warn(f"{doubt} `from` was taken; if that is wrong, give --action-leads to.")
    if presumed:
        notes.append("Each episode starts with an action of zeros, so actions are taken to lead to their own row.")
    return presumed or 0


def _reading(lag: int) -> str:
    if lag == -1:
        return "A row's action is taken to be the one that led to it"
    return f"The observations are taken to {'lag' if lag > 0 else 'lead'} by {counted(abs(lag), 'row')}"


def _comparisons(log: Timeline, lags: list[int]) -> dict[int, Comparison]:
    """Each reading against the plain one."""
    readings = {lag: _moves_at(log, lag) for lag in lags}
    return {lag: log.sample.compare(moves, _moves_at(log, 0)[0], rows) for lag, (moves, rows) in readings.items()}


def _moves_at(log: Timeline, lag: int) -> tuple[Moves, np.ndarray]:
    """The sample's actions under a lag, and the rows that have one and are not beside a flag."""
    used, moves = log.sampled_actions
    rows = log.action_rows(lag, len(log.sample))
    places = np.searchsorted(used, rows).clip(max=len(used) - 1)
    return moves[places], np.flatnonzero((used[places] == rows) & ~log.beside_flags[: len(rows)])


def _next_action_gives_the_step_away(log: Timeline) -> bool:
    moves, rows = _moves_at(log, -1)
    if len(rows) < FEWEST_ROWS:
        return True
    return log.sample.is_chosen_from_the_outcome(moves, rows) and not _shows_the_action(log, rows[:1000])


def _shows_the_action(log: Timeline, rows: np.ndarray) -> bool:
    """Whether a state holds its row's action, as a joint that has reached its target does. No policy is like that."""
    actions = log.all_actions[log.action_rows(-1, len(log.sample))[rows]]
    if actions.dtype.kind != "f" or len(log.after.shape) > 2:
        return False
    states = log.after[rows].astype(float)
    columns = actions.reshape(len(rows), -1).T
    return bool(np.mean([np.square(states.T - asked).mean(1).min() < asked.var() / 10 for asked in columns]) >= 0.5)
