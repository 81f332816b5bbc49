"""Actions that are no displacements yet: a robot's absolute targets, and velocities over irregular intervals."""

from datetime import datetime
from itertools import product

import numpy as np

from symfactor.data.consistency import (
    EXAMINED_COLUMNS,
    FEWEST_ROWS,
    Comparison,
    Moves,
    Sample,
    left_out_errors,
    sample_size,
)
from symfactor.data.episodes.marks import Marks, by_lane
from symfactor.data.episodes.timeline import Pairs
from symfactor.data.layouts.arrays import Layout
from symfactor.data.notes import Notes, listed
from symfactor.data.rows import Rows, blocks
from symfactor.errors import InputError

_MOST_VALUES = 1024
_PERIODS = (2 * np.pi, 360.0)
_LEAST_GAIN = 0.15
_LEAST_CORRELATION = 0.4
"""An arm lags behind its target. In a public log of an SO-101, motion correlated 0.65 to 0.92 with the difference."""
WINDOW, MOST_POINTS, CLEARLY_LESS = 32, 6, 0.85
PAUSE = 30.0
"""A step that takes so many times the usual is a pause in the recording, and no transition."""


def chosen_displacements(actions: np.ndarray, before: Rows, after: Rows, name: str, notes: Notes) -> np.ndarray:
    """The `actions` (N, n) or (N,) less the state (N, n) that the user named."""
    width, size = int(np.prod(actions.shape[1:])), int(np.prod(before.shape[1:]))
    if actions.dtype.kind not in "biufO" or size != width:
        raise InputError(f"--targets needs a number of state for each of the actions' {width}, and {name} has {size}.")
    try:
        asked, here, steps = _first_rows(actions, before, after)
    except ValueError as error:
        raise InputError("--targets needs actions that are numbers, and these hold text.") from error
    notes.append(f"The actions are taken for targets of {name}, and turned into displacements.")
    periods = {column: _period(asked[:, column], here[:, column], steps[:, column]) for column in range(width)}
    return _less(actions, before, dict(enumerate(range(width))), periods)


def found_displacements(actions: np.ndarray, before: Rows, after: Rows, name: str, notes: Notes) -> np.ndarray:
    """The same, if the state (N, …) is seen to follow at least half of the actions' coordinates. Else the actions."""
    if len(actions) < FEWEST_ROWS or np.prod(before.shape[1:]) > _MOST_VALUES:
        return actions
    asked, here, steps = _first_rows(actions, before, after)
    with np.errstate(all="ignore"):
        followed, rescaled = _followed(asked, here, steps)
        periods = _followed_round(asked[:_MOST_VALUES], here[:_MOST_VALUES], steps[:_MOST_VALUES], followed)
    moving = np.flatnonzero(asked.std(0) > 0).tolist()
    if not (followed or rescaled):
        return actions
    if 2 * len(followed) < len(moving):
        notes.warn(
            f"The action coordinates {listed(sorted({*followed, *rescaled}))} look like absolute targets, but not "
            "enough of them in the units of the state, and all were kept as they are. If they are targets, give "
            "them those units, and name the state with --targets."
        )
        return actions
    others = [column for column in moving if column not in followed]
    which = f"The action coordinates {listed(followed)}" if others else "The actions"
    notes.append(
        f"{which} are absolute targets, which {name} follows. Each was turned into the target less the state; "
        "--targets none keeps them."
    )
    return _less(actions, before, followed, periods)


def _first_rows(actions: np.ndarray, before: Rows, after: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The actions (n, k), the state (n, l) and its steps (n, l)."""
    size = sample_size(before)
    asked, here, there = (rows[:size].reshape(size, -1).astype(float) for rows in (actions, before, after))
    return asked, here, there - here


def _wrapped(angles: np.ndarray, period: float) -> np.ndarray:
    return angles - period * np.round(angles / period) if period else angles


def _period(asked: np.ndarray, here: np.ndarray, steps: np.ndarray) -> float:
    """2π or 360 if a state (n,) goes the short way round to its target (n,), and otherwise 0."""
    periods = [period for period in _PERIODS if period / 2 < np.abs(asked - here).max() and np.ptp(asked) <= period]

    def agreement(period: float) -> float:
        with np.errstate(all="ignore"):
            return float(_own(_wrapped(asked - here, period), _wrapped(steps, period)))

    # A state that reaches each target at once agrees either way. Then short steps and whole turns tell an angle.
    for period in periods:
        lead, turns = round(agreement(period) - agreement(0), 3), np.abs(asked - here) / period
        if lead > 0 or (lead == 0 and (turns > 0.75).sum() > (np.abs(turns - 0.5) < 0.1).sum()):
            return period
    return 0.0


def _followed_round(
    asked: np.ndarray, here: np.ndarray, steps: np.ndarray, followed: dict[int, int]
) -> dict[int, float]:
    """The period of each target that is an angle. `followed` gains those that only show as angles."""
    periods = {}
    wide = np.flatnonzero(np.ptp(here, axis=0) > _PERIODS[0] / 2)[:EXAMINED_COLUMNS].tolist()
    for column, state in product(range(min(asked.shape[1], EXAMINED_COLUMNS)), wide):
        if period := _period(asked[:, column], here[:, state], steps[:, state]):
            own = here[:, [state]]
            nearest = own + _wrapped(asked[:, [column]] - own, period)
            is_displacement = _is_a_displacement(asked[:, column], own[:, 0], _wrapped(steps[:, [state]], period), 0)
            if not is_displacement and _followed(nearest, own, _wrapped(steps[:, [state]], period))[0]:
                followed[column], periods[column] = state, period
    return periods


def _followed(asked: np.ndarray, here: np.ndarray, steps: np.ndarray) -> tuple[dict[int, int], list[int]]:
    """The coordinate of the state that follows each target among the action's; and the targets in other units.

    The state's step must be clearly better explained by the difference than by the action alone, or the state alone.
    """
    with_action, with_state, between = _correlations(asked, steps), _own(here, steps), _correlations(asked, here)
    of_action, of_state = asked.std(0)[:, None], here.std(0)
    spread = np.sqrt(of_action**2 + of_state**2 - 2 * between * of_action * of_state)
    with_difference = np.nan_to_num((with_action * of_action - with_state * of_state) / spread)
    alone = np.maximum(with_action**2, with_state**2)
    both = np.nan_to_num((with_action**2 + with_state**2 - 2 * with_action * with_state * between) / (1 - between**2))
    least, enough = (_LEAST_CORRELATION + 3 / np.sqrt(len(steps))) ** 2, alone + _LEAST_GAIN * (1.02 - alone)
    # A state that wraps around falls back as if it had a target, and two free weights explain that better than one.
    fits = np.where(with_difference > 0, with_difference**2, 0)
    fits[(fits <= np.maximum(least, enough)) | (fits < 0.8 * both)] = 0
    followed = {
        column: int(state)
        for column, state in enumerate(fits.argmax(1))
        if fits[column, state] and not _is_a_displacement(asked[:, column], here[:, state], steps, int(state))
    }
    is_rescaled = (both > np.maximum(least, enough)) & (between > 0.8) & (fits == 0)
    return followed, np.flatnonzero(is_rescaled.any(1) & ~fits.any(1)).tolist()


def _is_a_displacement(asked: np.ndarray, follower: np.ndarray, steps: np.ndarray, place: int) -> bool:
    """A velocity or a record of the last action follows the action too, but the rest then moves by the action itself.

    So does a state between close walls, whenever it meets none.
    """
    as_asked, as_target = (np.isclose(steps[:, place], way, 1e-3, 0).mean() for way in (asked, asked - follower))
    if as_asked > max(0.1, as_target):
        return True
    by_action, by_difference = _correlations(np.abs(np.c_[asked, asked - follower]), np.abs(steps))
    return bool((by_action > np.maximum(by_difference, 0) + _LEAST_GAIN + 3 / np.sqrt(len(steps))).any())


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(k, l) between the columns of (n, k) and of (n, l); 0 for one that is constant."""
    return _scores(first).T @ _scores(second) / len(first)


def _own(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (_scores(first) * _scores(second)).mean(0)


def _scores(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num((values - values.mean(0)) / values.std(0), posinf=0, neginf=0)


def _less(actions: np.ndarray, state: Rows, followed: dict[int, int], periods: dict[int, float]) -> np.ndarray:
    moves = actions.astype(float).reshape(len(actions), -1)
    for block in blocks(state):
        moves[block, list(followed)] -= state[block].reshape(block.stop - block.start, -1)[:, list(followed.values())]
    for column, period in periods.items():
        moves[:, column] = _wrapped(moves[:, column], period)
    return moves.reshape(actions.shape)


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
    order = by_lane(marks.lane, len(times))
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
