"""What a log's arrays say about its episodes: flags, episode and environment numbers, and step counters."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from symfactor.data import limits
from symfactor.data.actions import missing_actions
from symfactor.data.consistency import joint, numbered
from symfactor.data.containers.contents import MISSING, Arrays, Place
from symfactor.data.conventions import TIMEOUTS
from symfactor.data.names import Roles, plain_name
from symfactor.data.rows import Rows, total_bytes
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


def loaded(name: str, rows: Rows) -> np.ndarray:
    limits.check_bytes(name, total_bytes(rows), limits.MAX_LOADED_BYTES, "Use a part of the log.")
    return rows[:]


def words(values: np.ndarray) -> list[str]:
    texts = (value.decode("latin-1") if isinstance(value, bytes) else str(value) for value in values.flat)
    return [text.strip().lower() for text in texts]


def read_marks(arrays: Arrays, roles: Roles, lengths: np.ndarray | None, count: int, place: Place) -> Marks:
    """The marks of `count` actions, which lie in stretches of these `lengths`."""

    def column(name: str) -> np.ndarray:
        shape = arrays[name]().shape
        if not shape[0] == math.prod(shape) == count:
            raise InputError(
                f"{name} has the shape {shape}. Give it a value for each of {count:,} actions, or --ignore it."
            )
        return loaded(name, arrays[name]()).ravel()

    lanes = [] if lengths is None else [np.repeat(np.arange(len(lengths)), lengths)]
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
    flags = [_flags(column(name), name, place) for name in roles.find("ends")]
    flags += [_row_before(_flags(column(name), name, place), lane) for name in roles.find("starts")]
    steps = [column(name) for name in roles.find("step") if arrays[name]().shape[0] == count]
    return Marks(
        lane,
        joint(*lanes, *episodes) if episodes else lane,
        sum((flag * np.int32(1 << number % 30) for number, flag in enumerate(flags)), np.zeros(count, np.int32))
        if flags
        else None,
        next((step.astype(float) for step in steps if step.dtype.kind in "iuf" and np.isfinite(step).all()), None),
        bool(roles.find("starts")),
        any(TIMEOUTS.search(plain_name(name)) for name in roles.find("ends")),
        next(clocks(arrays, roles, count), None),
    )


def clocks(arrays: Arrays, roles: Roles, count: int) -> Iterator[np.ndarray]:
    for name in roles.find("time"):
        # A time of no use does no harm.
        with suppress(InputError):
            if (rows := arrays[name]()).shape in ((count,), (count, 1)):
                yield loaded(name, rows).ravel()


def _row_before(flags: np.ndarray, lane: np.ndarray | None) -> np.ndarray:
    if lane is None:
        return np.roll(flags, -1)
    order, moved = np.argsort(lane, kind="stable"), np.empty_like(flags)
    moved[order] = np.roll(flags[order], -1)
    return moved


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
    return np.repeat(np.arange(len(lengths)), lengths.astype(np.int64))


def _flags(values: np.ndarray, name: str, place: Place) -> np.ndarray:
    if values.dtype.kind in "biuf":
        values = np.nan_to_num(values)
        known, flags = (values == 0) | (values == 1), values == 1
    else:
        spelt = words(values)
        flags = np.array([word in _YES for word in spelt], bool)
        known = flags | [word in _NO for word in spelt]
    if not known.all():
        row = int(known.argmin())
        raise InputError(f"{name} has {values[row]!s:.40} in {place(row)}. A flag is true or false, 1 or 0.")
    return flags
