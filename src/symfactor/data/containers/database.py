"""Tables through DuckDB, which stays in memory and off the network; and Parquet, which needs nothing more.

A column may hold numbers, text, lists of numbers, or a struct of these.
"""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from symfactor.data import limits
from symfactor.data.containers.contents import Table
from symfactor.data.options import ReadOptions
from symfactor.errors import InputError

_SETTINGS: dict = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}

_INTEGERS = {f"{sign}{name}" for sign in ("", "u") for name in ("tinyint", "smallint", "integer", "bigint")}
_NUMBERS = {*_INTEGERS, "hugeint", "boolean", "float", "double", "decimal"}
_CURE = "It is damaged, cut short or not Parquet. Copy or write it again."


@contextmanager
def connection(cure: str) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with duckdb.connect(config=_SETTINGS) as database:
            database.execute("set enable_progress_bar = false")
            yield database
    except (duckdb.Error, RuntimeError, UnicodeError) as error:
        # The file that DuckDB names may be a temporary copy.
        fault = re.sub(r' in file "[^"]*"', "", str(error).splitlines()[0])
        raise InputError(f"The table cannot be read ({fault:.200}). {cure}") from error


def literal(path: Path) -> str:
    """The path, so that DuckDB reads neither a pattern nor an address into it."""
    return glob.escape(str(path.absolute()))


def as_text(column: np.ndarray) -> np.ndarray:
    """A column of strings from DuckDB, with None where it is null."""
    return np.where(np.ma.getmaskarray(column), np.array(None), np.ma.getdata(column).astype(object))


def parquet_table(path: Path, options: ReadOptions, preview: bool) -> Table:
    if not preview:
        return Table(columns_of([path]))
    with connection(_CURE) as database:
        rows = database.execute("select num_rows from parquet_file_metadata(?)", [literal(path)]).fetchall()[0][0]
        size = _unpacked_size(database, [path], lambda name: True)
    most = max(100, min(limits.SAMPLE_ROWS, rows * 2 * limits.PREVIEW_BYTES // max(size, 1)))
    return Table(columns_of([path], most_rows=most), share=min(1.0, most / max(rows, 1)))


def columns_of(
    files: Sequence[Path], wanted: Callable[[str], object] = bool, most_rows: int | None = None
) -> dict[str, np.ndarray]:
    """The `wanted` columns of the files, one below another."""
    with connection(_CURE) as database:
        if most_rows is None:
            size = _unpacked_size(database, files, wanted)
            limits.check_loaded("Unpacked, the table", size, "Save it as HDF5 or .npz.")
        table = database.read_parquet([literal(file) for file in files], hive_partitioning=False)
        return fetched_columns(table if most_rows is None else table.limit(most_rows), wanted)


def fetched_columns(table: Any, wanted: Callable[[str], object] = bool) -> dict[str, np.ndarray]:
    found = _leaves(list(zip(table.columns, table.types, strict=True)), "", "", 1)
    leaves = {name: sql for name, sql in found if wanted(name)}
    fetched = table.select(", ".join(f"{sql} as c{n}" for n, sql in enumerate(leaves.values()))).fetchnumpy()
    return {name: _column(np.ma.asarray(column)) for name, column in zip(leaves, fetched.values(), strict=True)}


def blobs_of(file: Path, name: str, skipped: int, count: int) -> list[bytes]:
    """Some rows of a column of files, as Hugging Face's `datasets` stores pictures."""
    with connection(_CURE) as database:
        column = database.read_parquet(literal(file), hive_partitioning=False).select(f'{_quoted(name)}."bytes"')
        return [row[0] or b"" for row in column.limit(count, skipped).fetchall()]


def _unpacked_size(database: Any, files: Sequence[Path], wanted: Callable[[str], object]) -> int:
    sizes = "select path_in_schema, sum(num_values), sum(total_uncompressed_size) from parquet_metadata(?) group by 1"
    columns = database.execute(sizes, [[literal(file) for file in files]]).fetchall()
    limits.check_array_count(len(columns))
    return sum(max(8 * (values or 0), size or 0) for path, values, size in columns if wanted(path.split(", ")[0]))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _leaves(fields: list[tuple[str, Any]], name: str, sql: str, depth: int) -> Iterator[tuple[str, str]]:
    """The name of each column, with structs opened, and the SQL that selects it."""
    for key, kind in fields:
        quoted = sql + _quoted(key)
        inner, levels = kind, depth
        while inner.id in ("list", "array"):
            inner, levels = inner.children[0][1], levels + 1
        limits.check_nesting(f"The column {name}{key}", levels)
        if kind.id == "struct":
            yield from _leaves(kind.children, f"{name}{key}/", f"{quoted}.", depth + 1)
        elif inner.id in _NUMBERS:
            yield name + key, quoted
        elif str(kind) == "JSON":
            yield name + key, f"{quoted} ->> '$'"  # values of several types, each as its text
        else:
            yield name + key, f"'bytes ' || hash({quoted})" if inner.id == "blob" else f"{quoted}::varchar"


def _column(column: np.ma.MaskedArray) -> np.ndarray:
    missing = np.ma.getmaskarray(column)
    if column.dtype != object:
        if missing.any() and column.dtype.kind in "iu":
            return as_text(np.ma.array(column.data.astype(str), mask=missing))
        return np.ma.filled(column.astype(float), np.nan) if missing.any() else column.data
    if missing.all() or isinstance(column.data[missing.argmin()], str):
        return as_text(column)
    kinds = () if missing.any() else {(type(cell), cell.shape, cell.dtype.hasobject) for cell in column.data}
    if kinds and kinds == {(np.ndarray, column.data[0].shape, False)}:
        # The usual case, quickly: lists of numbers of one length, with none missing.
        return np.concatenate(column.data).reshape(len(column), -1)
    rows = [None if absent else _nested(cell) for cell, absent in zip(column.data, missing, strict=True)]
    shapes = {row.shape for row in rows if row is not None}
    if len(shapes) > 1:
        # As text, such a column is refused only if it is used.
        return np.array([None if row is None else str(row.ravel().tolist()) for row in rows], object)
    blank = np.full(shapes.pop(), np.nan)
    if missing.any():
        limits.check_loaded("A column", blank.nbytes * len(rows), "Remove its empty rows.")
    return np.stack([blank if row is None else row for row in rows])


def _nested(cell: Any) -> np.ndarray:
    if cell.dtype != object:
        return np.ma.filled(cell.astype(float), np.nan) if np.ma.is_masked(cell) else np.asarray(cell)
    parts = [np.array(np.nan) if part is None else _nested(part) for part in as_text(cell)]
    return np.stack(parts) if len({part.shape for part in parts}) == 1 else np.full(len(parts), np.nan)
