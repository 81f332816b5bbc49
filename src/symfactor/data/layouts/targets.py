"""A robot's actions are often absolute targets. The displacement that one asks for is the target less the state."""

from itertools import product

import numpy as np

from symfactor.data.consistency import FEWEST_ROWS, sample_size
from symfactor.data.notes import Caution, listed
from symfactor.data.rows import Rows, blocks
from symfactor.errors import InputError

_MOST_VALUES, _MOST_ANGLES = 1024, 32
_PERIODS = (2 * np.pi, 360.0)
_LEAST_GAIN = 0.15
_LEAST_CORRELATION = 0.4
"""An arm lags behind its target. In a public log of an SO-101, motion correlated 0.65 to 0.92 with the difference."""


def chosen_displacements(actions: np.ndarray, before: Rows, after: Rows, name: str, notes: list[str]) -> np.ndarray:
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


def found_displacements(actions: np.ndarray, before: Rows, after: Rows, name: str, notes: list[str]) -> np.ndarray:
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
        notes.append(
            Caution(
                f"The action coordinates {listed(sorted({*followed, *rescaled}))} look like absolute targets, but not "
                "enough of them in the units of the state, and all were kept as they are. If they are targets, give "
                "them those units, and name the state with --targets."
            )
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
    wide = np.flatnonzero(np.ptp(here, axis=0) > _PERIODS[0] / 2)[:_MOST_ANGLES].tolist()
    for column, state in product(range(min(asked.shape[1], _MOST_ANGLES)), wide):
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
