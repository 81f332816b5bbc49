"""Whatever a user calls observations, as checked `Rows` of real numbers."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.notes import Caution
from symfactor.data.rows import LazyRows, MappedRows, Rows, blocks, flat, loaded_if_small, total_bytes
from symfactor.data.stored import dataset_rows, memmap_rows
from symfactor.errors import InputError


def as_array(values: Any, name: str) -> np.ndarray:
    """An ndarray from an array, a list, a data frame, or a torch tensor on any device."""
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [as_array(value, name) for value in values]
    elif hasattr(values, "detach"):
        tensor = values.detach().cpu()
        values = (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()
    try:
        return np.asarray(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"The rows of {name} differ in shape. Give every row the same shape.") from error


def unpacked(values: Any, name: str) -> np.ndarray:
    """The same, where a table's cells may hold lists."""
    array = as_array(values, name)
    return as_array(array.tolist(), name) if array.dtype == object else array


def flat_fields(values: Any, name: str, depth: int = 0) -> dict[str, Any]:
    """The leaves of nested mappings, under names such as `name/key`."""
    if not isinstance(values, Mapping):
        return {name: values}
    limits.check_nesting(name.split("/")[0], depth + 1)
    children = (flat_fields(values[key], f"{name}/{key}", depth + 1) for key in sorted(values, key=str))
    return {path: leaf for child in children for path, leaf in child.items()}


Observed = tuple[Rows, dict[str, int]]
"""Checked rows (N, …) with at least one axis a row; and for vectors, the widths of their named fields."""


def column_names(widths: Mapping[str, int]) -> list[str]:
    return [f"{name}[{at}]" if width > 1 else name for name, width in widths.items() for at in range(width)]


def header_of(values: Any) -> list[Any]:
    """The column names of an Arrow table, a data frame or its row, or a structured array."""
    if names := getattr(getattr(values, "dtype", None), "names", None):
        return list(names)
    if hasattr(values, "column_names"):
        return list(values.column_names)
    if hasattr(values, "columns"):
        return list(values.columns)
    return list(values.index) if hasattr(values, "iloc") else []


def observed(values: Any, name: str, notes: list[str]) -> Observed:
    """Of an array, a data frame, a list of mappings, or a mapping of arrays, whose numeric fields are joined."""
    if isinstance(values, list | tuple) and values and all(isinstance(row, Mapping) for row in values):
        rows = [flat_fields(row, name) for row in values]
        if any(row.keys() != rows[0].keys() for row in rows):
            raise InputError(f"The rows of {name} differ in their fields. Give every row the same fields.")
        fields = {path: [row[path] for row in rows] for path in rows[0]}
    else:
        fields = flat_fields(values, name)
    joined, widths = joined_fields(fields, name, notes, prefix=f"{name}/")
    if name not in fields:
        return joined, widths
    header = header_of(values) if len(getattr(values, "shape", ())) == 2 else []
    widths = dict.fromkeys(map(str, header), 1)
    # A data frame that was given no names numbers its columns.
    is_named = joined.shape[1:] == (len(widths),) and any(isinstance(column, str) for column in header)
    return joined, widths if is_named else {}


def joined_fields(fields: Mapping[str, Any], name: str, notes: list[str], prefix: str = "") -> Observed:
    """One field as it is, or several side by side as vectors, named without the `prefix`. Text is left out."""
    arrays = {path: _as_rows(values, path) for path, values in fields.items()}
    text = [path for path, array in arrays.items() if array.dtype.kind in "SUT"]
    if len(text) == len(arrays):
        raise InputError(f"There are no numbers in {name}{', only text' if text else ''}. Give images or vectors.")
    if text:
        notes.append(Caution(f"Left out, as text: {', '.join(text)}. The numeric fields are used."))
    numeric = {path: _checked(array, path) for path, array in arrays.items() if path not in text}
    check_lengths(numeric, name)
    first, *others = numeric.values()
    if not others and len(first.shape) > 2:
        return first, {}
    joined = MappedRows(_side_by_side, first, *others) if others or len(first.shape) == 1 else first
    limits.check_header(name, joined.shape, joined.dtype)
    widths = {path.removeprefix(prefix): math.prod(array.shape[1:]) for path, array in numeric.items()}
    return loaded_if_small(joined), widths


def _side_by_side(*fields: np.ndarray) -> np.ndarray:
    return np.hstack([flat(field) for field in fields])


def check_lengths(fields: Mapping[str, Rows], name: str) -> None:
    if len({len(rows) for rows in fields.values()}) > 1:
        lengths = ", ".join(f"{path} has {len(rows):,}" for path, rows in fields.items())
        raise InputError(f"The fields of {name} must have the same number of rows, but {lengths}.")


def check_finite(values: np.ndarray, name: str, rows: np.ndarray | range) -> None:
    """Refuse NaN and infinity; `rows` are the row numbers that the user knows `values` by."""
    if values.dtype.kind != "f" or (finite := np.isfinite(values)).all():
        return
    place = np.unravel_index(np.argmin(finite), values.shape)
    what = "NaN" if np.isnan(values[place]) else "an infinite value"
    raise InputError(f"{name} has {what} in row {rows[int(place[0])]} (counted from 0). Remove or repair that row.")


def _as_rows(values: Any, name: str) -> Rows:
    if isinstance(values, LazyRows):
        return values
    dtype, shape = getattr(values, "dtype", None), getattr(values, "shape", None) or ()
    is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf" and len(shape) > 0
    if is_numeric and (h5py := sys.modules.get("h5py")) and isinstance(values, h5py.Dataset):
        return dataset_rows(values)
    if is_numeric and total_bytes(values) > limits.SMALL_BYTES:
        if isinstance(values, np.memmap):
            return memmap_rows(values)
        if len(shape) > 1 and not isinstance(values, np.ndarray):
            return MappedRows(np.asarray, values)  # another library may make or fetch its rows on demand
    if (array := unpacked(values, name)).ndim == 0:
        raise InputError(f"{name} must be an array with a row for each step, not a single {type(values).__name__}.")
    return array


def _checked(rows: Rows, name: str) -> Rows:
    if rows.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers. Give the real and imaginary parts as two values.")
    if rows.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {rows.dtype}. Remove missing values, and convert it.")
    if math.prod(rows.shape[1:]) == 0:
        raise InputError(f"{name} has the shape {rows.shape}, so its rows are empty. Give images or vectors.")
    limits.check_header(name, rows.shape, rows.dtype)
    rows = loaded_if_small(rows)
    if isinstance(rows, LazyRows):
        return rows if rows.dtype.kind in "iu" and rows.dtype.isnative else _CheckedRows(rows, name)
    if rows.dtype.kind == "f":
        for block in blocks(rows):
            check_finite(rows[block], name, range(block.start, block.stop))
    if rows.dtype == _usable(rows.dtype):
        return rows
    return _CheckedRows(rows, name) if total_bytes(rows) > limits.SMALL_BYTES else rows[:].astype(_usable(rows.dtype))


def _usable(dtype: np.dtype) -> np.dtype:
    """The nearest type that NumPy subtracts and torch accepts."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return np.dtype(np.float64) if dtype.itemsize > 8 else dtype.newbyteorder("=")


class _CheckedRows(LazyRows):
    """Rows too large to scan in advance, checked as they are read. A fit reads them all before it trains."""

    def __init__(self, base: Rows, name: str) -> None:
        super().__init__(base.shape, _usable(base.dtype))
        self._base, self._name = base, name

    def _read(self, rows: np.ndarray) -> np.ndarray:
        values = self._base[rows].astype(self.dtype, copy=False)
        check_finite(values, self._name, rows)
        return values
