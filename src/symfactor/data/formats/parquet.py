"""Parquet tables. A column may hold numbers, text, lists of numbers, or a struct of these."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.formats.columns import TableLayout
from symfactor.data.formats.table import as_text, connection, literal
from symfactor.data.options import ReadOptions

_INTEGERS = {f"{sign}{name}" for sign in ("", "u") for name in ("tinyint", "smallint", "integer", "bigint")}
_NUMBERS = {*_INTEGERS, "boolean", "float", "double", "decimal"}


def open_parquet(path: Path, options: ReadOptions) -> TableLayout:
    with connection("It is damaged, cut short or not Parquet. Copy or write it again.") as database:
        sizes = (
            "select count(distinct column_id), sum(num_values), sum(total_uncompressed_size) from parquet_metadata(?)"
        )
        count, values, size = database.execute(sizes, [literal(path)]).fetchall()[0]
        limits.check_array_count(count)
        unpacked = max(8 * (values or 0), size or 0)
        limits.check_bytes("Unpacked, the table", unpacked, limits.MAX_LOADED_BYTES, "Save it as HDF5 or .npz.")
        table = database.read_parquet(literal(path), hive_partitioning=False)
        leaves = dict(_leaves(list(zip(table.columns, table.types, strict=True)), "", "", 1))
        fetched = table.select(", ".join(f"{sql} as c{n}" for n, sql in enumerate(leaves.values()))).fetchnumpy()
    columns = {name: _column(np.ma.asarray(column)) for name, column in zip(leaves, fetched.values(), strict=True)}
    return TableLayout(path, columns, _place, options, [])


def _place(row: int) -> str:
    return f"row {row} (counted from 0)"


def _leaves(fields: list[tuple[str, Any]], name: str, sql: str, depth: int) -> Iterator[tuple[str, str]]:
    """The name of each column, with structs opened, and the SQL that selects it."""
    for key, kind in fields:
        quoted = sql + '"' + key.replace('"', '""') + '"'
        inner, levels = kind, depth
        while inner.id in ("list", "array"):
            inner, levels = inner.children[0][1], levels + 1
        limits.check_nesting(f"The column {name}{key}", levels)
        if kind.id == "struct":
            yield from _leaves(kind.children, f"{name}{key}/", f"{quoted}.", depth + 1)
        elif inner.id in _NUMBERS:
            yield name + key, quoted
        else:
            yield name + key, "null::varchar" if inner.id == "blob" else f"{quoted}::varchar"


def _column(column: np.ma.MaskedArray) -> np.ndarray:
    missing = np.ma.getmaskarray(column)
    if column.dtype != object:
        if missing.any() and column.dtype.kind in "iu":
            return as_text(np.ma.array(column.data.astype(str), mask=missing))
        return np.ma.filled(column.astype(float), np.nan) if missing.any() else column.data
    if missing.all() or isinstance(column.data[missing.argmin()], str):
        return as_text(column)
    rows = [None if absent else _nested(cell) for cell, absent in zip(column.data, missing, strict=True)]
    shapes = {row.shape for row in rows if row is not None}
    if len(shapes) > 1:
        # As text, such a column is refused only if it is used.
        return np.array([None if row is None else str(row.ravel().tolist()) for row in rows], object)
    blank = np.full(shapes.pop(), np.nan)
    if missing.any():
        limits.check_bytes("A column", blank.nbytes * len(rows), limits.MAX_LOADED_BYTES, "Remove its empty rows.")
    return np.stack([blank if row is None else row for row in rows])


def _nested(cell: Any) -> np.ndarray:
    if cell.dtype != object:
        return np.ma.filled(cell.astype(float), np.nan) if np.ma.is_masked(cell) else np.asarray(cell)
    parts = [np.array(np.nan) if part is None else _nested(part) for part in as_text(cell)]
    return np.stack(parts) if len({part.shape for part in parts}) == 1 else np.full(len(parts), np.nan)
