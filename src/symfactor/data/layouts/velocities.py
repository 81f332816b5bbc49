"""An action may be a velocity. Where steps take different times, its displacement is it times the interval."""

from datetime import datetime

import numpy as np

from symfactor.data.consistency import Moves, Sample
from symfactor.data.episodes.marks import Marks
from symfactor.data.episodes.timeline import Pairs
from symfactor.data.rows import Rows


def over_intervals(
    actions: np.ndarray, marks: Marks, pairs: Pairs, before: Rows, after: Rows, notes: list[str]
) -> tuple[np.ndarray, np.ndarray] | None:
    """The actions (N, n) times their intervals, and which (N,) have one, if the steps agree far better with those."""
    if marks.time is None or actions.dtype.kind not in "fiu" or (times := _as_numbers(marks.time)) is None:
        return None
    sample, best = Sample.of(before, after), None
    velocities, size = actions.reshape(len(actions), -1).astype(float), len(sample)
    for intervals in _intervals(times, marks, pairs):
        known = intervals > 0
        # Regular times leave the actions in the units that the user sends them in.
        if known.mean() < 0.5 or intervals[known].std() < 0.01 * intervals[known].mean() or sample.states is not None:
            continue
        moves = velocities * np.where(known, intervals, 0)[:, None]
        result = sample.compare(Moves.of(moves[:size]), Moves.of(actions[:size]), np.flatnonzero(known[:size]))
        if result.halves_the_misses and (best is None or result.ours < best[0]):
            best = result.ours, moves, known
    if best is None:
        return None
    notes.append(
        "The actions are velocities, and the steps take different times, so each was multiplied by its interval. "
        "To keep them as they are, --ignore the time."
    )
    return best[1:]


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
            return (times - times.min()).astype(float)
        moments = times if times.dtype.kind == "M" else [datetime.fromisoformat(time) for time in times.tolist()]
        return np.array([moment - moments[0] for moment in moments], "m8[ns]") / np.timedelta64(1, "s")
    except (ValueError, TypeError):
        return None
