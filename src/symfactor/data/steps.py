"""Logs with a row a step: which row follows which, without ever crossing the end of an episode."""

from dataclasses import dataclass, replace

import numpy as np

from symfactor.data.actions import missing_actions
from symfactor.data.transitions import dropped_actions_note
from symfactor.errors import InputError


@dataclass(frozen=True)
class Marks:
    """What a log says about its episodes, each (N,) or None: episode numbers, last-row flags and step counters."""

    episode: np.ndarray | None = None
    ends: np.ndarray | None = None
    step: np.ndarray | None = None


def _consecutive_rows(count: int, marks: Marks, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the order of time (N,), and whether each of those is the last of its episode (N,)."""
    episode = np.zeros(count, np.int64) if marks.episode is None else marks.episode
    order = np.arange(count) if marks.step is None else _time_order(episode, marks.step, notes)
    last = np.append(episode[order][1:] != episode[order][:-1], True)
    if marks.episode is not None and last.sum() > len(np.unique(episode)):
        notes.append("An episode's rows do not all stand together. Only neighbouring rows of one episode are paired.")
    if marks.ends is not None:
        ends = marks.ends[order]
        # A flag may mark the last action, with the episode's final observation in the row after it.
        final_follows = np.append(last[1:], False) & (marks.episode is not None)
        last |= ends & ~final_follows
    if marks.step is not None:
        last[:-1] |= _breaks(np.diff(marks.step[order]), ~last[:-1], notes)
    return order, last


def step_rows(actions: np.ndarray, marks: Marks, notes: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each transition, the rows of its observation, of its action and of its next observation."""
    empty = missing_actions(actions)
    if marks.ends is not None and not empty[0]:
        # A flag on the last action belongs to the row after it, if that holds only the final observation.
        early = marks.ends & np.append(empty[1:], False)
        marks = replace(marks, ends=(marks.ends & ~early) | np.roll(early, 1))
    order, last = _consecutive_rows(len(actions), marks, notes)
    empty, first = empty[order], np.roll(last, 1)
    before, after = order[~last], order[np.roll(~last, 1)]
    if not len(before):
        raise InputError("There are no transitions: no episode has two rows in a row. Check what marks the episodes.")
    if empty[first].all() and not empty[~first].any():
        notes.append("Each episode's first row has no action, so a row's action is taken to be the one that led to it.")
        return before, after, after
    if dropped := int((last & ~empty).sum()):
        notes.append(dropped_actions_note(dropped))
    return before, before, after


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
