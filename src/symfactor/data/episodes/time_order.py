"""Logs with a row a step: which row follows which, without ever crossing the end of an episode."""

import numpy as np

from symfactor.data.episodes.marks import Marks
from symfactor.data.rows import is_last
from symfactor.errors import InputError


def consecutive_rows(rows: np.ndarray, marks: Marks, notes: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `rows` (N,) in the order of time; which of those end an episode for certain, and which others have a flag."""
    episode = np.zeros(rows[-1] + 1, np.int64) if marks.episode is None else marks.episode
    order = rows if marks.lane is None else rows[np.argsort(marks.lane[rows], kind="stable")]
    if marks.step is not None:
        order = order[_time_order(episode[order], marks.step[order], notes)]
    last = is_last(episode[order])
    if marks.episode is not None and last.sum() > len(np.unique(episode)):
        notes.append("An episode's rows do not all stand together. Only neighbouring rows of one episode are paired.")
    flagged = np.zeros(len(rows), bool) if marks.ends is None else marks.ends[order] > 0
    if marks.numbers_episodes:
        # A flag may mark the last action, with the episode's final observation in the row after it.
        flagged &= ~np.append(last[1:], False)
    if marks.step is not None:
        last[:-1] |= _breaks(np.diff(marks.step[order]), ~(last | flagged)[:-1], notes)
    return order, last, flagged & ~last


def _time_order(episode: np.ndarray, step: np.ndarray, notes: list[str]) -> np.ndarray:
    _, first_rows, inverse = np.unique(episode, return_index=True, return_inverse=True)
    order = np.lexsort((step, first_rows[inverse]))
    strides = np.diff(step[order])[np.diff(inverse[order]) == 0]
    if (strides == 0).any() or not _counts_evenly(strides):
        return np.arange(len(step))  # a counter that starts again, or a clock: only the file knows the order
    if (np.diff(order) != 1).any():
        notes.append("The rows were put in the order of their episodes and steps.")
    return order


def _counts_evenly(strides: np.ndarray) -> bool:
    return len(strides) > 0 and np.isclose(strides, strides.min()).mean() > 0.5


def _breaks(strides: np.ndarray, inside: np.ndarray, notes: list[str]) -> np.ndarray:
    """Where the step counter starts again, or skips although it mostly counts evenly."""
    forward = strides[inside & (strides > 0)]
    if inside.sum() > 2 and (strides[inside] == 0).mean() >= 0.5:
        raise InputError(
            "The step counter mostly stands still, as when several environments are logged in turn. "
            "Name the columns that tell them apart with --episode, or leave the counter out with --ignore. "
            "If it is part of the state, name it among the --observations."
        )
    breaks = strides <= 0
    if (inside & breaks).any():
        notes.append(f"The step counter starts again in {(inside & breaks).sum():,} places. Each begins an episode.")
    if _counts_evenly(forward):
        skips = inside & (strides > 1.5 * forward.min())
        if skips.any():
            notes.append(f"The step counter skips in {skips.sum():,} places. No transition crosses those.")
        breaks |= skips
    return breaks
