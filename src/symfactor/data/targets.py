"""A robot's actions are often absolute targets. The displacement that one asks for is the target less the state."""

import numpy as np

from symfactor.data.consistency import sample_size
from symfactor.data.notes import Caution, listed
from symfactor.data.rows import Rows, blocks
from symfactor.errors import InputError

_FEWEST_ROWS = 30
_MOST_VALUES = 1024
_LEAST_CORRELATION = 0.4
"""An arm lags behind its target. In a public log of an SO-101, motion correlated 0.65 to 0.92 with the difference."""


def chosen_displacements(actions: np.ndarray, state: Rows, name: str, notes: list[str]) -> np.ndarray:
    """The `actions` (N, n) or (N,) less the `state` (N, n) that the user named."""
    width, size = int(np.prod(actions.shape[1:])), int(np.prod(state.shape[1:]))
    if actions.dtype.kind not in "biufO" or size != width:
        raise InputError(f"--targets needs a number of state for each of the actions' {width}, and {name} has {size}.")
    notes.append(f"The actions are taken for targets of {name}, and turned into displacements.")
    return _less(actions, state, dict(enumerate(range(width))))


def found_displacements(actions: np.ndarray, before: Rows, after: Rows, name: str, notes: list[str]) -> np.ndarray:
    """The same, if the state (N, …) is seen to follow at least half of the actions' coordinates. Else the actions."""
    rows = slice(sample_size(before))
    if actions.dtype.kind != "f" or len(actions) < _FEWEST_ROWS or np.prod(before.shape[1:]) > _MOST_VALUES:
        return actions
    asked = actions[rows].reshape(rows.stop, -1).astype(float)
    # A few values are labels, or steps of a few sizes.
    if asked.shape[1] > _MOST_VALUES or len(np.unique(asked[:1000])) <= 20:
        return actions
    here, there = (frames[rows].reshape(rows.stop, -1).astype(float) for frames in (before, after))
    with np.errstate(all="ignore"):
        followed = _followed(asked, here, there - here)
    moving = np.flatnonzero(asked.std(0) > 0).tolist()
    if not followed:
        return actions
    if 2 * len(followed) < len(moving):
        notes.append(
            Caution(
                f"The action coordinates {listed(followed)} look like absolute targets, and the others do not. All "
                "were kept as they are. If they are targets, name the state with --targets."
            )
        )
        return actions
    others = [column for column in moving if column not in followed]
    which = f"The action coordinates {listed(followed)}" if others else "The actions"
    notes.append(
        f"{which} are absolute targets, which {name} follows. Each was turned into the target less the state; "
        "--targets none keeps them."
    )
    return _less(actions, before, followed)


def _followed(asked: np.ndarray, here: np.ndarray, steps: np.ndarray) -> dict[int, int]:
    """For the coordinates of the action that are targets, the coordinate of the state that follows each.

    Its step must be clearly better explained by the difference than by the action alone, or the state alone.
    """
    asked, here, steps = (values - values.mean(0) for values in (asked, here, steps))
    of_asked, of_here, of_steps = np.square(asked).sum(0)[:, None], np.square(here).sum(0), np.square(steps).sum(0)
    with_asked, with_here = asked.T @ steps, (here * steps).sum(0)
    differences = of_asked + of_here - 2 * asked.T @ here
    correlations = np.nan_to_num((with_asked - with_here) / np.sqrt(differences * of_steps))
    alone = np.nan_to_num(np.maximum(with_asked**2 / of_asked, with_here**2 / of_here) / of_steps, nan=1)
    gains = correlations**2 - alone
    # A state that wraps around falls back as if it had a target, and two free weights explain that better than one.
    both = (with_asked**2 * of_here + with_here**2 * of_asked - 2 * with_asked * with_here * (asked.T @ here)) / (
        (of_asked * of_here - (asked.T @ here) ** 2) * of_steps
    )
    follows = (
        (correlations > _LEAST_CORRELATION + 3 / np.sqrt(len(steps)))
        & (gains > 0.15)
        & (correlations**2 > 0.8 * np.nan_to_num(both))
    )
    follows &= (with_asked > 0) | (differences < of_asked)
    best = np.where(follows, correlations, 0).argmax(1)
    return {column: int(state) for column, state in enumerate(best) if follows[column, state]}


def _less(actions: np.ndarray, state: Rows, followed: dict[int, int]) -> np.ndarray:
    try:
        moves = actions.astype(float).reshape(len(actions), -1)
    except ValueError as error:
        raise InputError("--targets needs actions that are numbers, and these hold text.") from error
    for block in blocks(state):
        moves[block, list(followed)] -= state[block].reshape(block.stop - block.start, -1)[:, list(followed.values())]
    return moves.reshape(actions.shape)
