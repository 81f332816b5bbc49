"""An action may be a velocity. Where steps take different times, its displacement is it times the interval."""

from datetime import datetime

import numpy as np

from symfactor.data.consistency import FEWEST_ROWS, Comparison, Moves, Sample, left_out_errors
from symfactor.data.episodes.marks import Marks
from symfactor.data.episodes.timeline import Pairs
from symfactor.data.layouts.arrays import Layout
from symfactor.data.rows import Rows
from symfactor.errors import InputError

WINDOW, MOST_POINTS, CLEARLY_LESS = 32, 6, 0.85
PAUSE = 30.0
"""A step that takes so many times the usual is a pause in the recording, and no transition."""


def over_intervals(
    actions: np.ndarray, layout: Layout, pairs: Pairs, before: Rows, after: Rows
) -> tuple[np.ndarray, np.ndarray] | None:
    """The actions (N, n) times their intervals, and which (N,) have one.

    That is, if the user named the time, or the steps agree far better with those.
    """
    marks, is_asked = layout.marks, bool(layout.options.time)
    if marks.time is None or actions.dtype.kind not in "fiu" or (times := _as_numbers(marks.time)) is None:
        if is_asked:
            raise InputError("--time needs a number or an ISO date in every row, and actions that are numbers.")
        return None
    if is_asked and not np.isfinite(times).all():
        raise InputError(f"--time has no finite value in {layout.place(int(np.isfinite(times).argmin()))}. Fill it in.")
    sample, readings = Sample.of(before, after), []
    velocities, size = actions.reshape(len(actions), -1).astype(float), len(sample)
    for intervals in _intervals(times, marks, pairs):
        if (intervals > 0).mean() < 0.5:
            continue
        known = (intervals > 0) & (intervals < PAUSE * np.median(intervals[intervals > 0]))
        # Regular times leave the actions in the units that the user sends them in.
        if not is_asked and (intervals[known].std() < 0.01 * intervals[known].mean() or sample.states is not None):
            continue
        moves = velocities * np.where(known, intervals, 0)[:, None]
        result = sample.compare(Moves.of(moves[:size]), Moves.of(actions[:size]), np.flatnonzero(known[:size]))
        if result.halves_the_misses:
            readings.append((result.ours, moves, known, ""))
        elif is_asked or result.explained < 0.5:
            # A raw sensor's offset would turn each late sample into a movement. As a constant, it is learnt.
            level = (
                moves + np.median(velocities, 0) * (intervals[known].mean() - np.where(known, intervals, 0))[:, None]
            )
            is_level = _wins_over_windows(sample, level, moves, known)
            if is_asked or _wins_over_windows(sample, level if is_level else moves, velocities, known):
                offset = " The part of it that is their median was multiplied by the mean interval, as it is an offset."
                readings.append((np.inf, level if is_level else moves, known, offset * is_level))
    if not readings:
        if is_asked:
            raise InputError(
                "The times of --time do not rise from row to row. Name the right column, or sort the rows."
            )
        return None
    _, moves, known, remark = min(readings, key=lambda reading: reading[0])
    layout.notes.append(
        f"The actions are velocities, so each was multiplied by its interval.{remark}"
        + " To keep them as they are, --ignore the time." * (not is_asked)
    )
    return moves, known


def _wins_over_windows(sample: Sample, one: np.ndarray, other: np.ndarray, known: np.ndarray) -> bool:
    """Whether one reading of the actions (N, n) foretells better than the other, where single steps are only noise."""
    if (count := len(sample) // WINDOW) < FEWEST_ROWS:
        return False
    before, after = (ends[: count * WINDOW, -MOST_POINTS:].reshape(count, WINDOW, -1) for ends in sample.points)
    is_whole = (before[:, 1:] == after[:, :-1]).all((1, 2)) & known[: count * WINDOW].reshape(count, -1).all(1)
    if is_whole.sum() < FEWEST_ROWS:
        return False
    places, misses = np.pad(before + after, ((0, 0), (0, 0), (0, 1)), constant_values=1), []
    for moves in (one, other, other[:, :0]):
        own = moves[: count * WINDOW]
        own = np.column_stack([(own - own.mean(0)) / own.std(0).clip(1e-300), np.ones(len(own))])
        causes = np.einsum("wti,wtj->wij", own.reshape(count, WINDOW, -1), places).reshape(count, -1)
        misses.append(left_out_errors(causes[is_whole], (after[:, -1] - before[:, 0])[is_whole]))
    result = Comparison.of(np.array(misses))
    return result.is_significant or (result.ours < CLEARLY_LESS * result.theirs and result.explained > 0)


def _intervals(times: np.ndarray, marks: Marks, pairs: Pairs) -> list[np.ndarray]:
    """Each step's duration (N,), or NaN: if a row's time was taken before its action, and if after."""
    order = np.arange(len(times)) if marks.lane is None else np.argsort(marks.lane, kind="stable")
    gaps = np.diff(times[order])
    if marks.episode is not None:
        gaps[np.diff(marks.episode[order]) != 0] = np.nan
    if marks.ends is not None:
        gaps[marks.ends[order[:-1]] > 0] = np.nan
    places = np.argsort(order)[pairs.action]
    return [np.append(gaps, np.nan)[places], np.append(np.nan, gaps)[places]]


def _as_numbers(times: np.ndarray) -> np.ndarray | None:
    """Numbers as they are, and dates in seconds."""
    try:
        if times.dtype.kind in "iuf":
            return (times - times.min() if times.dtype.kind != "f" else times).astype(float)
        moments = times if times.dtype.kind == "M" else [datetime.fromisoformat(time) for time in times.tolist()]
        return np.array([moment - moments[0] for moment in moments], "m8[ns]") / np.timedelta64(1, "s")
    except (ValueError, TypeError):
        return None
