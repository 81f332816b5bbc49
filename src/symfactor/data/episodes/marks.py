"""What a log's arrays say about its episodes, by flags, numbers and step counters; and so which row follows which."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from symfactor.data.actions import missing_actions
from symfactor.data.consistency import joint, numbered
from symfactor.data.containers.contents import MISSING, Arrays, Place
from symfactor.data.conventions import TIMEOUTS
from symfactor.data.names import Roles, plain_name
from symfactor.data.rows import distinct_texts, is_last, loaded, stretch_numbers
from symfactor.errors import InputError

_YES, _NO = {"true", "t", "yes", "y", "1", "1.0"}, {"false", "f", "no", "n", "0", "0.0", "", *MISSING}


@dataclass(frozen=True)
class Marks:
    """Each (N,), or None.

    Attributes:
        lane: a number for each environment, file or group. No episode goes on in another.
        episode: a number for each episode, which also changes with the lane.
        ends: 0, or on an episode's last row a number for its combination of flags.
        has_starts: whether first rows were flagged, which leaves less doubt than a flag for the end.
        has_timeouts: whether the flags cover timeouts, so that none can be hidden.
        time: in the file's own units, or as text.
    """

    lane: np.ndarray | None = None
    episode: np.ndarray | None = None
    ends: np.ndarray | None = None
    step: np.ndarray | None = None
    has_starts: bool = False
    has_timeouts: bool = False
    time: np.ndarray | None = None

    @property
    def numbers_episodes(self) -> bool:
        """Whether the numbers tell episodes apart, and not only environments that each hold many."""
        if self.episode is not self.lane or self.lane is None or self.ends is None:
            return self.episode is not None
        return bool((np.roll(self.lane, -2) != self.lane)[:-2][self.ends[:-2] > 0].all())


def read_marks(arrays: Arrays, roles: Roles, lengths: np.ndarray | None, count: int, place: Place) -> Marks:
    """The marks of `count` actions, which lie in stretches of these `lengths`."""

    def column(name: str) -> np.ndarray:
        shape = arrays[name]().shape
        if not shape[0] == math.prod(shape) == count:
            raise InputError(
                f"{name} has the shape {shape}. Give it a value for each of {count:,} actions, or --ignore it."
            )
        return loaded(name, arrays[name]()).ravel()

    lanes = [] if lengths is None else [stretch_numbers(lengths)]
    lanes += [_ids(column(name), name, place) for name in roles.find("environment")]
    episodes = [_ids(column(name), name, place) for name in roles.find("episode")]
    for name in roles.find("end_rows"):
        lanes.append(_ids_from_ends(loaded(name, arrays[name]()).ravel(), name, count))
    for name in roles.find("splits"):
        lanes.append(_ids_from_ends(np.append(loaded(name, arrays[name]()), count), name, count))
    for name in roles.find("lengths") if lengths is None else ():
        if (sizes := arrays[name]()).dtype.kind in "iu" and len(sizes) < count == loaded(name, sizes).sum():
            lanes.append(_ids_from_ends(np.cumsum(sizes[:]), name, count))
    lane = joint(*lanes) if lanes else None
    flags, order = [_flags(column(name), name, place) for name in roles.find("ends")], by_lane(lane, count)
    for name in roles.find("starts"):
        # The row before a start, in the same lane, is an end.
        flags.append(np.roll(_flags(column(name), name, place)[order], -1)[np.argsort(order)])
    bits = (flag * np.int32(1 << number % 30) for number, flag in enumerate(flags))
    steps = [column(name) for name in roles.find("step") if arrays[name]().shape[0] == count]
    return Marks(
        lane,
        joint(*lanes, *episodes) if episodes else lane,
        sum(bits, np.zeros(count, np.int32)) if flags else None,
        next((step.astype(float) for step in steps if step.dtype.kind in "iuf" and np.isfinite(step).all()), None),
        bool(roles.find("starts")),
        any(TIMEOUTS.search(plain_name(name)) for name in roles.find("ends")),
        read_time(arrays, roles, count),
    )


def read_time(arrays: Arrays, roles: Roles, count: int) -> np.ndarray | None:
    for name in roles.find("time"):
        # A time of no use does no harm.
        with suppress(InputError):
            if (rows := arrays[name]()).shape in ((count,), (count, 1)):
                return loaded(name, rows).ravel()
    return None


def by_lane(lane: np.ndarray | None, count: int) -> np.ndarray:
    """(count,) the rows of one lane after another."""
    return np.arange(count) if lane is None else np.argsort(lane, kind="stable")


def _ids(values: np.ndarray, name: str, place: Place) -> np.ndarray:
    if (missing := missing_actions(values)).any():
        raise InputError(f"{name} is empty in {place(int(missing.argmax()))}. Give every row its episode.")
    return numbered(values)


def _ids_from_ends(ends: np.ndarray, name: str, count: int) -> np.ndarray:
    """From the number of rows up to the end of each episode, or from a flag a row."""
    if len(ends) == count and np.isin(ends, (0, 1)).all():
        return np.append(0, np.cumsum(ends[:-1] == 1))
    lengths = np.diff(ends.astype(np.int64), prepend=0) if ends.dtype.kind in "iuf" else np.array([-1])
    if lengths.sum() != count or (lengths < 0).any():
        raise InputError(
            f"{name} must count up to the {count:,} rows, but ends with {ends[-1] if len(ends) else 'nothing'!s:.40}. "
            "The log was cut short; copy or write it again."
        )
    return stretch_numbers(lengths.astype(np.int64))


def _flags(values: np.ndarray, name: str, place: Place) -> np.ndarray:
    if values.dtype.kind in "biuf":
        values = np.nan_to_num(values)
        known, flags = (values == 0) | (values == 1), values == 1
    else:
        texts, index = distinct_texts(values)
        flags, cleared = (np.array([text.strip().lower() in own for text in texts], bool)[index] for own in (_YES, _NO))
        known = flags | cleared
    if not known.all():
        row = int(known.argmin())
        raise InputError(f"{name} has {values[row]!s:.40} in {place(row)}. A flag is true or false, 1 or 0.")
    return flags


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
