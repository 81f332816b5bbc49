"""Buffers of several environments side by side or of episodes of one length."""

import math
from contextlib import suppress
from functools import cache, partial

import numpy as np

from symfactor.data import limits
from symfactor.data.consistency import CLEARLY_LESS, Moves, Sample, sample_size
from symfactor.data.containers.contents import Arrays
from symfactor.data.conventions import USUAL
from symfactor.data.episodes.pairing import LONGEST_LAG
from symfactor.data.names import Roles, plain_name
from symfactor.data.notes import Notes
from symfactor.data.rows import Rows, SelectedRows, loaded_if_small
from symfactor.data.stored import merged_axes
from symfactor.errors import InputError


def unrolled(
    arrays: Arrays, lengths: np.ndarray | None, roles: Roles, choice: str, notes: Notes
) -> tuple[Arrays, np.ndarray | None]:
    """Arrays (steps, environments, …) or (environments, steps, …) as one environment after another, with the
    `lengths` of their stretches."""
    frames, actions = (arrays[roles.find(role)[0]]() for role in ("observations", "actions"))
    for name in roles.find("starts")[:1]:
        # Once it has trained, a rollout buffer has unrolled all but its flags and rewards.
        if len(shape := arrays[name]().shape) == 2 and shape[0] < len(actions) == shape[0] * shape[1]:
            starts = {name: partial(_one_after_another, arrays, name, 1, shape[1])}
            return {**arrays, **starts}, np.full(shape[1], shape[0])
    is_possible = min(len(frames.shape), len(actions.shape)) > 1 and 0 not in actions.shape
    is_possible = is_possible and np.subtract(frames.shape[:2], actions.shape[:2]).tolist() in ([0, 0], [0, 1], [1, 0])
    if choice == "auto" and not (is_possible and _has_lanes(arrays, roles, frames, actions, notes)):
        return arrays, lengths
    if not is_possible:
        raise InputError(f"--env-axis needs two common axes, but the shapes are {frames.shape} and {actions.shape}.")
    axis = _env_axis(arrays, roles, frames, actions) if choice == "auto" else int(choice)
    count, steps = actions.shape[axis], actions.shape[1 - axis]
    if lengths is not None and (axis == 0 or len(frames) > steps):
        raise InputError("Each episode holds several environments, in a way that cannot be joined. Give one file.")
    if count > 1:
        lanes = f"{count:,} environments or episodes, of {steps:,} steps each"
        notes.append(f"Axis {axis} of the arrays is taken to count {lanes}. --env-axis overrules this.")
    flat = {name: cache(partial(_one_after_another, arrays, name, axis, count)) for name in arrays}
    return flat, np.tile([steps] if lengths is None else lengths, count)


def _has_lanes(arrays: Arrays, roles: Roles, frames: Rows, actions: Rows, notes: Notes) -> bool:
    """Flags and rewards have one value a step, so their shape tells."""
    for name in [*roles.find("ends"), *roles.find("starts"), *roles.matching("(.*/)?rewards?")][:1]:
        with suppress(InputError):
            if actions.shape[1] > 1:
                return (shape := arrays[name]().shape)[:2] == actions.shape[:2] and math.prod(shape[2:]) == 1
    if len(actions.shape) > 2:
        return True
    # Without either, rows of labels may also be several controls, beside observations that have as many parts.
    if actions.shape[1] == 1:
        return len(frames.shape) > 4
    if actions.dtype.kind == "f" and (np.nan_to_num(actions[: sample_size(actions)]) % 1).any():
        return False
    if frames.shape[:2] != actions.shape[:2]:
        return "next_observations" not in roles.taken and (len(frames.shape) > 2 or frames.shape[1] > 16)
    if len(frames.shape) == 2:
        return False
    axis = _env_axis(arrays, roles, frames, actions)
    if (miss := _miss(arrays, roles, axis, by_chain=False)) > 0.5:
        notes.warn(f"If axis {axis} of the arrays counts environments, give --env-axis {axis}.")
    return miss <= 0.5


def _env_axis(arrays: Arrays, roles: Roles, frames: Rows, actions: Rows) -> int:
    if frames.shape[:2] != actions.shape[:2]:
        return int(len(frames) > len(actions))
    longer = int(len(actions) >= actions.shape[1])
    if min(actions.shape[:2]) == 1:
        return longer
    misses = [_miss(arrays, roles, axis, by_chain=True) for axis in (0, 1)]
    return int(np.argmin(misses)) if min(misses) < CLEARLY_LESS * max(misses) else longer


def _miss(arrays: Arrays, roles: Roles, axis: int, by_chain: bool) -> float:
    """With environments along this axis: the share of rows that break their chain, or else `_left_open`."""
    names = [roles.find(role)[:1] for role in ("observations", "actions", "next_observations")]
    stored = [arrays[name[0]]() for name in names if name]
    count, steps = stored[1].shape[axis], stored[1].shape[1 - axis]
    frames, actions, *after = (merged_axes(rows, 2) for rows in stored)
    if frames.dtype.kind not in "biuf" or steps < 2:
        return 1.0
    # Rows from the start of the file, so that little of it is read.
    first = np.arange(min(sample_size(frames), limits.SAMPLE_ROWS // 4, len(actions) - (count if axis else 1)))
    first = first[(axis == 1) | (first % steps < steps - 1)]
    following = first + (count if axis else 1)
    if after and by_chain:
        ends = Sample(SelectedRows(after[0], first), SelectedRows(frames, following)).frames
        return float((ends[0] != ends[1]).mean())
    return _left_open(frames, actions, first, following)


def follows_its_actions(frames: Rows, actions: np.ndarray) -> bool:
    """Whether the actions tell much of how each row differs from the next, as in a log in the order of time."""
    first = np.arange(sample_size(frames) - 1)
    readings = (np.roll(actions[: len(first) + 1], lag, axis=0) for lag in range(0, LONGEST_LAG + 1, 2))
    return len(first) >= 100 and any(_left_open(frames, moves, first, first + 1) < 0.7 for moves in readings)


def _left_open(frames: Rows, actions: Rows, first: np.ndarray, following: np.ndarray) -> float:
    """Of what the observation leaves open about the next one, the share that either row's action leaves open too."""
    sample = Sample(SelectedRows(frames, first), SelectedRows(frames, following))
    result = sample.compare(Moves.of(actions[first]), Moves.of(actions[following]), np.arange(len(first)))
    return min(result.ours, result.theirs) / result.blind if result.blind else 1.0


def _one_after_another(arrays: Arrays, name: str, axis: int, count: int) -> Rows:
    rows = arrays[name]()
    if rows.shape == (count,) and plain_name(name) in USUAL["lengths"].split():
        return rows
    if len(rows.shape) < 2 or rows.shape[axis] != count:
        raise InputError(f"{name} has the shape {rows.shape}, with no axis {axis} of {count:,}. Give --ignore.")
    flat = merged_axes(rows, 2)
    if axis == 0 or count == 1:
        return flat
    order = np.arange(len(flat)).reshape(-1, count).T.ravel()
    return flat[order] if isinstance(flat, np.ndarray) else loaded_if_small(SelectedRows(flat, order))
