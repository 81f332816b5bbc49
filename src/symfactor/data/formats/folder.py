"""A folder of files: an array a file, or an episode a file or a subfolder."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from symfactor.data import limits
from symfactor.data.episodes import PREVIEW_EPISODES, Arrays, Contents
from symfactor.data.formats.table import Table
from symfactor.data.names import natural_order
from symfactor.data.notes import listed
from symfactor.data.rows import Rows
from symfactor.errors import InputError

_DEEPEST = 3

Result = TypeVar("Result")


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """The files of these kinds in the folder, or else in the nearest level of its subfolders that has some."""
    level = [folder]
    for _ in range(_DEEPEST):
        entries = [entry for parent in level for entry in os.scandir(parent) if not entry.name.startswith(".")]
        limits.check_array_count(len(entries), limits.MAX_EPISODE_ARRAYS)
        paths = [Path(entry.path) for entry in entries if entry.is_file()]
        if files := [path for path in paths if path.suffix.lower() in suffixes]:
            return sorted(files, key=lambda path: natural_order(str(path)))
        level = [Path(entry.path) for entry in entries if entry.is_dir()]
    return []


def folder_arrays(folder: Path, files: list[Path], arrays_of: Callable[[Path], Arrays], preview: bool) -> Contents:
    """Every file's arrays, under its name. No file stays open for being listed."""
    chosen = files[:PREVIEW_EPISODES] if preview and files[0].suffix != ".npy" else files
    arrays = {}
    for file in chosen:
        stem = file.relative_to(folder).with_suffix("").as_posix()
        for name in _named(file, arrays_of, file):
            arrays[f"{stem}/{name}".rstrip("/")] = partial(_named, file, _array, arrays_of, file, name)
        limits.check_array_count(len(arrays), limits.MAX_EPISODE_ARRAYS)
    return Contents(arrays, share=len(chosen) / len(files))


def folder_table(files: list[Path], table_of: Callable[[Path], Table], preview: bool) -> Table:
    """The tables one below another."""
    tables, size = list[Table](), 0
    for file in files:
        tables.append(table := _named(file, table_of, file))
        size += sum(column.nbytes for column in table.columns.values())
        limits.check_bytes("The tables", size, limits.MAX_LOADED_BYTES, "Use a part of the log.")
        if different := set(table.columns) ^ set(tables[0].columns):
            raise InputError(f"{file.name} and {files[0].name} differ in the columns {listed(sorted(different))}.")
        if preview and (len(tables) == PREVIEW_EPISODES // 3 or size > limits.PREVIEW_BYTES or table.share < 1):
            break
    lengths = np.array([len(table) for table in tables])
    starts = np.cumsum([0, *lengths])

    def place(row: int) -> str:
        number = int(np.searchsorted(starts, row, "right")) - 1
        return f"{tables[number].place(row - int(starts[number]))} of {files[number].name}"

    filled = [table for table in tables if len(table)] or tables
    columns = {name: _stacked([table.columns[name] for table in filled]) for name in tables[0].columns}
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    return Table(columns, place, notes, (len(tables) - 1 + tables[-1].share) / len(files), lengths[lengths > 0])


def _array(arrays_of: Callable[[Path], Arrays], file: Path, name: str) -> Rows:
    return arrays_of(file)[name]()


def _named(file: Path, read: Callable[..., Result], *arguments: object) -> Result:
    try:
        return read(*arguments)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from error.__cause__


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    if len({part.shape[1:] for part in parts}) > 1 or len({part.dtype == object for part in parts}) > 1:
        # As text, the cells are read alike, and a column that differs is refused only if it is used.
        parts = [
            part if part.dtype == object else np.array([str(row) for row in part.tolist()], object) for part in parts
        ]
    return np.concatenate(parts)
