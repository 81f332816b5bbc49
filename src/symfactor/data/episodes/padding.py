"""Rows that were never filled: the end of a buffer, or the padding of episodes to one length."""

from contextlib import suppress

import numpy as np

from symfactor.data import limits
from symfactor.data.consistency import sample_size
from symfactor.data.containers.contents import Arrays
from symfactor.data.names import Roles
from symfactor.data.rows import Rows, SelectedRows, blocks, total_bytes
from symfactor.data.text import counted
from symfactor.errors import InputError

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
    roles.release("filled")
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
