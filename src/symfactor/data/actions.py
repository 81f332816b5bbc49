"""Whatever a user calls actions, as labels or as displacements."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from symfactor.data import limits
from symfactor.data.observations import as_array, check_finite, unpacked
from symfactor.data.options import ActionKind
from symfactor.data.rows import flat
from symfactor.errors import InputError
from symfactor.structure import Label

FEW_LABELS = 256
"""Up to so many different fractions, or tuples such as (1, 0), may be labels if they recur."""
_MOST_SETTINGS = 64
_SETTING = re.compile(r"-?[0-9]{1,9}")
_AS_DISCRETE = "If each distinct value is an action of its own, set the action kind to discrete."


class Actions(NamedTuple):
    """`values` are (N,) labels with their `places` (N,) among the `labels`, or (N, n) float64 displacements."""

    values: np.ndarray
    labels: list[Label]
    places: np.ndarray
    one_hot: bool = False


def action_array(actions: Any, name: str = "actions") -> np.ndarray:
    """The actions as (N,) or (N, n > 1), with numbers and strings in one list kept apart."""
    array = as_array(actions, name)
    if array.dtype.kind == "U" and isinstance(actions, list | tuple):
        array = np.array(actions, dtype=object)
    elif array.dtype == object and array.ndim == 1 and len(array) and isinstance(array[0], list | tuple | np.ndarray):
        array = unpacked(array, name)
    if array.ndim == 0 or 0 in array.shape[1:] or sum(size > 1 for size in array.shape[1:]) > 1:
        raise InputError(f"{name} has the shape {array.shape}. Give labels (N,), or displacements (N, n).")
    width = int(np.prod(array.shape[1:]))
    return array.reshape((len(array),) if width == 1 else (len(array), width))


def missing_actions(array: np.ndarray) -> np.ndarray:
    """(N,) whether a row holds no action at all: NaN, None or an empty string."""
    if array.dtype.kind == "f":
        return np.isnan(array).all(axis=tuple(range(1, array.ndim)))
    if array.dtype == object and array.ndim == 1:
        labels, index = _labels(array)
        return np.array([label is None for label in labels], bool)[index]
    return np.zeros(len(array), bool)


def parse_actions(actions: Any, kind: ActionKind, notes: list[str]) -> Actions:
    """Tell labels from displacements, and number the labels in sorted order."""
    if kind not in get_args(ActionKind):
        raise InputError(f"The action kind must be auto, discrete or continuous, not {kind!r}.")
    array = action_array(actions)
    if array.dtype.kind in "OT":
        array = _from_objects(array)
    if array.dtype.kind == "O" and array.ndim == 2:
        raise InputError("The actions hold integers that are too large. Give them as strings.")
    if array.dtype.kind in "OSU":
        if kind == "continuous":
            raise InputError("Continuous actions must be numbers, but the actions hold text.")
        return _discrete(array)
    if array.dtype.kind not in "biuf":
        raise InputError(f"actions must be integers, strings or real numbers, not {array.dtype}. Convert them.")
    check_finite(array, "actions", range(len(array)))
    if kind == "continuous":
        return _continuous(array)
    whole = array.dtype.kind != "f" or bool(((array == np.round(array)) & (np.abs(array) <= np.float64(2**53))).all())
    if whole and array.dtype.kind in "bf":
        array = array.astype(np.int64)
    if array.ndim == 2 and is_one_hot(array):
        notes.append("The actions are one-hot rows; a label is the number of its column.")
        return _discrete(array.argmax(axis=1))._replace(one_hot=True)
    if kind == "discrete" or (whole and array.ndim == 1):
        return _discrete(array)
    if whole:
        notes.append(f"The actions are rows of whole numbers, read as displacements. {_AS_DISCRETE}")
    elif len(array) > 100 and len(np.unique(array[:10_000], axis=0)) <= 20:
        notes.append(f"The actions take few values, and are read as displacements. {_AS_DISCRETE}")
    return _continuous(array)


def is_one_hot(array: np.ndarray) -> bool:
    """Whether every row along the last axis of an array of numbers is one 1 among 0s."""
    return bool(((array == 0) | (array == 1)).all() and (array.sum(axis=-1) == 1).all())


def as_controls(array: np.ndarray) -> bool:
    """Whether rows (N, n) could be a MultiDiscrete's or a MultiBinary's: codes from 0, in few combinations."""
    if array.ndim != 2 or array.dtype.kind not in "biuf" or array.min() < 0 or array.max() > _MOST_SETTINGS:
        return False
    is_whole = array.dtype.kind != "f" or bool((array == np.round(array)).all())
    return is_whole and not is_one_hot(array) and len(np.unique(array[:50_000], axis=0)) <= limits.MAX_ACTIONS // 2


def control_rows(labels: Sequence[Label]) -> np.ndarray | None:
    """(m, c) the settings of c > 1 controls, if every label spells such a row, as "1,2" does."""
    rows = [str(label).split(",") for label in labels]
    is_rows = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return np.array(rows, np.int64) if is_rows and all(_SETTING.fullmatch(c) for row in rows for c in row) else None


def _continuous(array: np.ndarray) -> Actions:
    values = flat(array.astype(np.float64, copy=False))
    if values.shape[1] > limits.MAX_COORDINATES:
        excess = f"{values.shape[1]:,} coordinates, and the limit is {limits.MAX_COORDINATES}"
        raise InputError(f"The actions have {excess}. Check that this array holds the actions.")
    return Actions(values, list(range(values.shape[1])), np.zeros(len(values), np.int64))


def _discrete(array: np.ndarray) -> Actions:
    if array.dtype == object:
        labels, index = _labels(array)
        order = sorted(range(len(labels)), key=lambda place: (isinstance(labels[place], str), labels[place]))
        distinct, index = np.array(labels, object)[order], np.argsort(order)[index]
    else:
        array = array + array.dtype.type(0) if array.dtype.kind == "f" else array  # -0.0 becomes 0.0
        distinct, index = np.unique(array, axis=0 if array.ndim == 2 else None, return_inverse=True)
    if len(distinct) > limits.MAX_ACTIONS:
        excess = f"{len(distinct):,} distinct actions, and the limit is {limits.MAX_ACTIONS:,}"
        raise InputError(f"There are {excess}. If they are displacements, set the action kind to continuous.")
    if array.dtype.kind == "S":
        distinct = np.char.decode(distinct, "utf-8", "backslashreplace")
    if array.ndim == 2 or array.dtype.kind == "f":
        # A label is an integer or a string, so a row or a fraction is spelt out.
        distinct, places = np.unique([",".join(map(str, np.atleast_1d(row))) for row in distinct], return_inverse=True)
        index = places[index]
    _longest(distinct.tolist())
    return Actions(distinct[index.ravel()], distinct.tolist(), index.ravel())


def _label(value: Any) -> Any:
    """A Python string or number, or None for anything else."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        value = value.decode("utf-8", "backslashreplace")
    if isinstance(value, str):
        return str.__str__(value) or None
    if isinstance(value, float) and not value.is_integer():
        return None if np.isnan(value) else value
    return int(value) if isinstance(value, int | float) else None


def _labels(array: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """`_label` of each distinct object, and each object's position among these."""
    values = array.ravel().tolist()
    positions: dict[Any, int] = {}
    try:
        index = [positions.setdefault(value, len(positions)) for value in values]
    except TypeError:  # lists and arrays have no hash
        return [_label(value) for value in values], np.arange(len(values))
    return [_label(value) for value in positions], np.array(index, np.int64)


def _from_objects(array: np.ndarray) -> np.ndarray:
    """Python objects as numbers or as strings; still objects where these are mixed, or long."""
    labels, index = _labels(array)
    if None in labels:
        place = int(np.argmax(index == labels.index(None)))
        raise InputError(
            f"actions has {array.flat[place]!r:.60} in row {place * len(array) // array.size} (counted from 0), "
            "which is no label. Give every row an integer or a string."
        )
    strings = [label for label in labels if isinstance(label, str)]
    longest = _longest(strings)
    # NumPy's strings would give every row the room of the longest.
    if array.ndim == 1 and (0 < len(strings) < len(labels) or 4 * longest * len(index) > limits.SMALL_BYTES):
        return np.array([label if isinstance(label, int) else str(label) for label in labels], object)[index]
    return np.array(labels)[index].reshape(array.shape)


def _longest(labels: list[Any]) -> int:
    """The length of the longest string among them, which must be within the limit."""
    length = max((len(label) for label in labels if isinstance(label, str)), default=0)
    if length > limits.MAX_LABEL_LENGTH:
        excess = f"{length:,} characters, and the limit is {limits.MAX_LABEL_LENGTH:,}"
        raise InputError(f"An action label has {excess}. Shorten it.")
    return length
