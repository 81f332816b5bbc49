"""What a logging loop got wrong: rows of zeros, rows written twice, fields changed in place, typing slips."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from symfactor.data import limits
from symfactor.data.consistency import (
    CONVINCING,
    EXAMINED_COLUMNS,
    EXAMINED_ROWS,
    FEWEST_ROWS,
    Moves,
    Sample,
    joint,
    numbered,
    sample_size,
)
from symfactor.data.containers.contents import Arrays
from symfactor.data.episodes.influence import evidence_of_change
from symfactor.data.episodes.marks import Marks, by_lane
from symfactor.data.episodes.timeline import CHAINED, Timeline
from symfactor.data.names import Roles
from symfactor.data.notes import listed
from symfactor.data.rows import Rows, SelectedRows, blocks, distinct_texts, total_bytes
from symfactor.data.text import counted
from symfactor.errors import InputError

_RARE_SPELLING = 0.1
"""Of the rows of a label's commonest spelling, the share below which another may be a typing slip."""
_FEWEST_UNFILLED = 16
"""Fewer rows of zeros than this may be an agent that stays in a state of zeros."""


def filled_rows(
    arrays: Arrays, roles: Roles, frames: list[Rows], actions: np.ndarray, lengths: np.ndarray | None, notes: list[str]
) -> np.ndarray:
    """(N,) False for the padding of stretches of these `lengths`. `frames` have a row an action."""
    filled = None if lengths is None else _declared(arrays, roles, actions, lengths)
    if filled is None:
        filled = _before_zeros(frames, actions, np.array([len(actions)]) if lengths is None else lengths)
    if not filled.all():
        notes.append(
            f"{counted((~filled).sum(), 'row')} went as the unfilled end of a buffer, or the padding of episodes. "
            "--resets none keeps them."
        )
    return filled


def _declared(arrays: Arrays, roles: Roles, actions: np.ndarray, lengths: np.ndarray) -> np.ndarray | None:
    """By an array of lengths, a mask, or the action −1; if that leaves at most one piece of every stretch."""
    steps = np.arange(len(actions)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    readings = []
    with suppress(InputError):
        for name in roles.find("lengths"):
            if (given := arrays[name]()).shape == lengths.shape and given.dtype.kind in "iuf":
                readings.append(steps < np.repeat(given[:], lengths))
        for name in roles.find("filled"):
            if (given := arrays[name]()).shape in (steps.shape, (len(steps), 1)) and given.dtype.kind in "biuf":
                readings.append(given[:].ravel() != 0)
    if actions.ndim == 1 and actions.dtype.kind in "if" and len(lengths) > 4:
        readings.append(~(actions < 0))  # a missing action is no padding
    for filled in readings:
        pieces = np.bincount(np.cumsum(steps == 0), filled & (~np.roll(filled, 1) | (steps == 0)))
        if pieces.max() == 1 and not filled.all():
            return filled
    roles.take("filled", [])
    return None


def _before_zeros(frames: list[Rows], actions: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    filled, stops = np.ones(len(actions), bool), np.cumsum(lengths)
    if actions.dtype.kind not in "biuf":
        return filled
    acting = np.where(actions.reshape(len(actions), -1).any(1), np.arange(1, len(actions) + 1), 0)
    starts = np.maximum(np.maximum.accumulate(acting)[stops - 1], stops - lengths)
    is_large = total_bytes(frames[0]) > limits.SMALL_BYTES
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        if stop - start >= (_FEWEST_UNFILLED if is_large else 1):
            filled[max(_end_of_values(rows, start, stop) for rows in frames) : stop] = False
    if filled.all() or not filled.any():
        return np.ones(len(actions), bool)
    seen = frames[0][np.flatnonzero(filled)[: sample_size(frames[0])]]
    longest = np.add.reduceat(~filled, stops - lengths).max()
    if longest < _FEWEST_UNFILLED and not seen.reshape(len(seen), -1).any(1).all():
        return np.ones(len(actions), bool)
    return filled


def _end_of_values(rows: Rows, start: int, stop: int) -> int:
    """The row after the last, from `start` to `stop`, that is not all zeros. A block of zeros ends the search."""
    if rows[stop - 1 : stop].any():
        return stop
    tail, end = SelectedRows(rows, np.arange(start, stop)), start
    for block in blocks(tail):
        if not len(used := np.flatnonzero(tail[block].reshape(block.stop - block.start, -1).any(1))):
            break
        end = start + block.start + int(used[-1]) + 1
    return end


def _are_zeros(rows: Rows) -> np.ndarray:
    return np.concatenate([~rows[block].reshape(block.stop - block.start, -1).any(1) for block in blocks(rows)])


def placeholders(log: Timeline, notes: list[str]) -> np.ndarray:
    """(N,) the rows with an observation of zeros, if episodes start with one that is no state of the world."""
    sample, none = log.sample, np.zeros(len(log.last), bool)
    from_zeros = _are_zeros(sample.before)
    if len(sample) < FEWEST_ROWS or not 0 < from_zeros.mean() < CHAINED:
        return none
    to_zeros, flagged = _are_zeros(sample.after), log.flags > 0
    ordinary = ~from_zeros & ~(flagged | log.shifted(flagged, 1))[: len(sample)]
    leaving = from_zeros & ~to_zeros
    # Only a reset leads to a placeholder. If the log does not start so too, the zeros are where some episodes end.
    is_reached = (to_zeros & (ordinary if from_zeros[0] else ~from_zeros)).any()
    if is_reached or not (leaving.any() and ordinary.any()):
        return none
    # No step leads there, but a true start may be like that too. It does not leap, or repeat the moves of others.
    is_false = sample.step_lengths[leaving] > 2 * np.quantile(sample.step_lengths[ordinary], 0.99)
    if sample.states is not None and log.moves.labels is not None:
        arrivals = joint(log.moves.labels, sample.states[1])
        is_false |= np.isin(arrivals[leaving], arrivals[ordinary & (sample.states[0] != sample.states[1])])
    if is_false.mean() < 0.75:
        return none
    rows = _are_zeros(log.before) | _are_zeros(log.after)
    notes.append(
        f"Episodes start with an observation of zeros, which is no state of the world. {counted(rows.sum(), 'row')} "
        "went; --resets none keeps them."
    )
    return rows


def written_once(frames: Sequence[Rows], actions: np.ndarray, marks: Marks, notes: list[str]) -> np.ndarray:
    """(N,) False for a row that repeats the one before in its time, its action and its `frames` (N, …)."""
    once = np.ones(len(actions), bool)
    clocks = [clock for clock in (marks.time, marks.step) if clock is not None] or _observed_clocks(frames[0])
    order = by_lane(marks.lane, len(actions))
    keys = [*clocks, *([] if marks.episode is None else [marks.episode])]
    if not clocks or not len(ties := np.flatnonzero(np.all([key[order[1:]] == key[order[:-1]] for key in keys], 0))):
        return once
    first, second = order[ties], order[ties + 1]
    alike = [np.equal(*numbered(actions[np.append(first, second)]).reshape(2, -1))]
    alike += [np.equal(*Sample(SelectedRows(rows, first), SelectedRows(rows, second)).frames) for rows in frames]
    # A coarse clock gives true steps one time too, and then a repeat may be a second push against a wall.
    if (is_copy := np.all(alike, axis=0)).mean() >= CHAINED:
        once[second[is_copy]] = False
        notes.append(f"{counted(is_copy.sum(), 'row')} went for repeating the row before, at the same time.")
    return once


def _observed_clocks(frames: Rows) -> list[np.ndarray]:
    """The first column (N,) of vectors that mostly rises and never falls, if any does: a clock under another name."""
    if len(frames.shape) != 2 or len(frames) < FEWEST_ROWS or frames.shape[1] > EXAMINED_COLUMNS:
        return []
    steps = np.diff(frames[:EXAMINED_ROWS].astype(float), axis=0)
    columns = np.flatnonzero((steps >= 0).all(0) & ((steps > 0).mean(0) > 1 / 3))
    return [np.concatenate([frames[block][:, column] for block in blocks(frames)]) for column in columns[:1]]


def check_copies(log: Timeline, names: Sequence[str]) -> None:
    """Refuse columns that the environment changed after they were logged, so that they show a later step."""
    size = min(len(log.sample), EXAMINED_ROWS)
    before, after = (rows[:size].reshape(size, -1) for rows in (log.before, log.after))
    gaps = after[:-1] != before[1:]
    moving = (before != after).any(0)
    sound = moving & (gaps.sum(0) <= (1 - CHAINED) * (before != after).sum(0))
    rows = np.flatnonzero(~gaps[:, sound].any(1) & ~(log.last | (log.flags > 0))[: size - 1])
    if len(rows) < size / 2 or (moving.any() and not sound.any()):
        return
    counts = gaps[rows].sum(0)
    changed = []
    for column in np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), EXAMINED_COLUMNS)]:
        # Between two rows, only a field that was changed in place can depend on the later one's action.
        ends = after[rows, column], before[rows + 1, column]
        earlier, later = (evidence_of_change(*ends, log.moves[rows + offset]) for offset in (0, 1))
        if later > max(earlier, 0) + CONVINCING:
            changed.append(names[column] if names else f"column {column}")
    if changed:
        raise InputError(
            f"In {listed(sorted(changed))} of the observations, a row's next observation is not the next row's "
            "observation: the environment changed the values in place after they were logged. Log a "
            "copy.deepcopy of each observation, or leave the field out with --observations."
        )


def respelt(actions: np.ndarray, before: Rows, after: Rows, notes: list[str]) -> np.ndarray:
    """The labels (N,), with a rare `UP` as `up` unless it acts differently."""
    if actions.ndim > 1 or actions.dtype.kind not in "OSUT":
        return actions
    labels, index = distinct_texts(actions)
    _, firsts, counts = np.unique(index, return_index=True, return_counts=True)
    spellings = defaultdict(list)
    for number in np.argsort(-counts, kind="stable"):
        spellings[unicodedata.normalize("NFKC", labels[number]).strip().rstrip(".").casefold()].append(number)
    for usual, *others in spellings.values():
        for rare in (other for other in others if counts[other] < _RARE_SPELLING * counts[usual]):
            rows = [np.flatnonzero(index == number)[:EXAMINED_ROWS] for number in (rare, usual)]
            if not _act_differently(before, after, *rows):
                spelt, meant = labels[rare], labels[usual]
                notes.append(f"{spelt!r} in {counted(counts[rare], 'row')} is taken for the action {meant!r}.")
                actions = np.where(index == rare, actions[firsts[usual]], actions).astype(actions.dtype)
    return actions


def _act_differently(before: Rows, after: Rows, rare: np.ndarray, usual: np.ndarray) -> bool:
    """Whether the `rare` rows stand out among the `usual` ones, as the rows of one action."""
    rows = np.append(rare, usual)
    sample = Sample.of(SelectedRows(before, rows), SelectedRows(after, rows))
    if len(sample) < 2 * len(rare):
        return True
    rows, moves = np.arange(len(sample)), Moves.of(np.zeros(len(sample)))
    misses, floor = sample.misses(moves, rows, by_table=True), 0.0
    if sample.states is None or np.isnan(misses[: len(rare)]).all():
        misses, floor = sample.misses(moves, rows, by_table=False), sample.step_lengths.mean() / 4
    return bool(np.nanmean(misses[: len(rare)]) > max(floor, np.nanquantile(misses[len(rare) :], 0.9)))
