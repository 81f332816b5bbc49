"""The one way into a model: observations in any form that its log could have had, as the log's own array."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symfactor.data.actions import is_one_hot
from symfactor.data.fields import Field, fields_of
from symfactor.data.notes import listed
from symfactor.data.observations import (
    as_array,
    check_finite,
    check_lengths,
    flat_fields,
    header_of,
    observed,
    unpacked,
)
from symfactor.errors import InputError

_MISSING = object()


class ObservationForms:
    """For a log of observations of this `shape`, with these `names` of columns and the `fields` of its source.

    `names` is None for a run that was saved before names were kept.
    """

    def __init__(self, shape: tuple[int, ...], names: Sequence[str] | None, fields: Sequence[Field]) -> None:
        self.shape, self.kept_names = shape, names is not None
        self.fields = fields_of(names, fields)
        self._is_named = any(field.name for field in self.fields)

    def resized(self, given: Any) -> "tuple[tuple[int, ...], ObservationForms] | None":
        """If the widest array in these observations has another shape than the log's: that, and the forms for it."""
        widest = max(self.fields, key=lambda field: field.width, default=Field("", self.shape))
        is_listed = isinstance(given, list | tuple) and given and self._parts(given) is None
        part = given[0] if is_listed and self._parts(given[0]) is not None else given
        if (parts := self._parts(part)) is not None:
            part = self._find(parts, widest.name)
        if part is _MISSING or len(widest.shape) < 2 or widest.sizes:
            return None
        shape = unpacked(part, "observations").shape[-len(widest.shape) :]
        if shape == widest.shape or len(shape) < len(widest.shape):
            return None
        fields = [replace(field, shape=shape, columns=()) if field is widest else field for field in self.fields]
        whole = shape if len(self.shape) > 1 else (sum(field.width for field in fields),)
        return shape, ObservationForms(whole, [], fields)

    def batch(self, given: Any, name: str = "observations") -> np.ndarray:
        """(N, …). A data frame's row, a mapping or an environment's observation may be a single one."""
        return checked_rows(name, self._array(given, name, is_single=False), self.shape)

    def one(self, given: Any, name: str) -> np.ndarray:
        """(1, …)."""
        array = np.atleast_1d(self._array(given, name, is_single=True))
        if array.shape not in (self.shape, (1, *self.shape)):
            raise InputError(f"{name} must be one observation of shape {self.shape}, not {array.shape}.")
        return checked_rows(name, array.reshape(1, *self.shape), self.shape)

    def _array(self, given: Any, name: str, *, is_single: bool) -> np.ndarray:
        if (parts := self._parts(given)) is not None:
            return self._joined(parts, name)
        if isinstance(given, list | tuple) and given and self._parts(given[0]) is not None:
            return np.concatenate([self.one(row, f"Row {number} of {name}") for number, row in enumerate(given)])
        array = unpacked(given, name)
        if array.shape[1:] == self.shape or (is_single and array.shape == self.shape):
            return array
        if len(self.fields) == 1 and (field := self.fields[0]).name == "":
            if field.sizes and array.shape == self.shape and len(array) > 2 and is_one_hot(array[None]):
                raise InputError(f"{name} could be one one-hot row, or many numbers. Pass x[None], or x[:, None].")
            return _encoded(field, array).reshape(-1, *self.shape) if _fits(array, field) else array
        if len(self.fields) == 1 and (array.shape == self.fields[0].shape or self.fields[0].words):
            return _encoded(self.fields[0], array).reshape(-1, *self.shape)
        has_categories = any(field.sizes or field.words for field in self.fields)
        if has_categories and array.ndim in (1, 2) and array.shape[-1] == len(self.fields):
            return self._joined({field.name: array[..., at] for at, field in enumerate(self.fields)}, name)
        return array

    def _parts(self, given: Any) -> Mapping[Any, Any] | None:
        """The named parts of whatever has names."""
        if isinstance(given, Mapping):
            return given
        if isinstance(given, tuple) and hasattr(given, "_asdict") and self._is_named and not self._is_tuple(given):
            return given._asdict()
        if isinstance(given, tuple):
            return dict(enumerate(given)) if self._is_tuple(given) else None
        # A data frame that was given no names numbers its columns, and then they go by position.
        header = header_of(given)
        is_named = any(isinstance(key, str) for key in header) or {*map(str, header)} == {f.name for f in self.fields}
        if not (header and is_named and self._is_named):
            return None
        return {key: given[key] for key in header}

    def _is_tuple(self, given: tuple) -> bool:
        """Whether this is an observation of a Tuple space, or a vector environment's batch of them."""
        heads = {field.name.split("/")[0] for field in self.fields}
        is_batch_of_tuples = given and isinstance(given[0], tuple) and any(field.name == "0" for field in self.fields)
        is_encoded = (len(given),) == self.shape and len(given) != len(heads)
        return bool(heads) and all(map(str.isdecimal, heads)) and not (is_batch_of_tuples or is_encoded)

    def _joined(self, parts: Mapping[Any, Any], name: str) -> np.ndarray:
        if not self._is_named:
            return self._only_field(parts, name)
        found = {field.name: rows for field in self.fields if (rows := self._field(parts, field, name)) is not None}
        names = [field.name for field in self.fields]
        if missing := [key for key in names if key not in found]:
            difference = f"The log has {listed(names)}, and this has {listed(parts)}"
            raise InputError(f"{name} lacks {listed(missing)}. {difference}.")
        check_lengths(found, name)
        return np.hstack(list(found.values())).reshape(-1, *self.shape)

    def _only_field(self, parts: Mapping[Any, Any], name: str) -> np.ndarray:
        """Where the log names nothing, the order of several fields would be a guess."""
        arrays = [unpacked(part, name) for part in flat_fields(parts, name).values()]
        numeric = [array for array in arrays if array.dtype.kind in "biuf"]
        if len(numeric) == 1:
            return numeric[0][None] if numeric[0].shape in (self.shape, ()) else numeric[0]
        if self.kept_names:
            raise InputError(f"The log names no columns, so {listed(parts)} cannot be matched. Give one array.")
        return observed(parts, name, [])[0][:]

    def _field(self, parts: Mapping[Any, Any], field: Field, name: str) -> np.ndarray | None:
        """(N, width) from the field itself, or from each of its columns."""
        if (value := self._find(parts, field.name)) is not _MISSING:
            if not _fits(array := unpacked(value, field.name), field):
                raise InputError(f"{field.name} in {name} has the shape {array.shape}, and {field.shape} in the log.")
            return _encoded(field, array)
        columns = [self._find(parts, column) for column in field.column_names]
        if any(column is _MISSING for column in columns):
            return None
        return unpacked([unpacked(column, field.name) for column in columns], field.name).reshape(field.width, -1).T

    def _find(self, parts: Mapping[Any, Any], path: str) -> Any:
        """A file's columns may all stand under one name, as `obs/x` and `obs/y` do, which can be left out."""
        owner, _, rest = path.partition("/")
        if (value := _at(parts, path)) is _MISSING and all(f.name.startswith(f"{owner}/") for f in self.fields):
            return _at(parts, rest)
        return value


def checked_rows(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    """(N, *shape) finite real numbers."""
    array = as_array(values, name)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {array.dtype}.")
    if array.ndim == 1 and shape == (1,):
        array = array[:, None]
    if array.ndim == 0 or array.shape[1:] != shape:
        wanted = ", ".join(["N", *map(str, shape)])
        raise InputError(f"{name} must have shape ({wanted}), not {array.shape}. For a single one, pass x[None].")
    check_finite(array, name, range(len(array)))
    return array


def _encoded(field: Field, array: np.ndarray) -> np.ndarray:
    """(N, width) for one value of the field, or a batch of them."""
    return field.encoded(array.reshape(-1, math.prod(field.shape)))


def _fits(array: np.ndarray, field: Field) -> bool:
    """Whether this is one value of the field, or a batch of them."""
    if len(field.shape) > 1:
        return field.shape in (array.shape, array.shape[1:])
    return math.prod(field.shape) in (array.size, math.prod(array.shape[1:]))


def _at(parts: Any, path: str) -> Any:
    """The value at a path of keys in nested mappings and tuples. An exact name comes before one in another case."""
    if not isinstance(parts, Mapping | tuple | list):
        return _MISSING
    keyed = {str(key): part for key, part in (parts.items() if isinstance(parts, Mapping) else enumerate(parts))}
    if path in keyed:
        return keyed[path]
    for key, part in keyed.items():
        if path.startswith(f"{key}/") and (found := _at(part, path.removeprefix(f"{key}/"))) is not _MISSING:
            return found
    alike = [part for key, part in keyed.items() if key.strip().casefold() == path.strip().casefold()]
    return alike[0] if len(alike) == 1 else _MISSING
