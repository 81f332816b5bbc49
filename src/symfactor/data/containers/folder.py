"""A folder of files: an array a file, or an episode a file or a subfolder."""

import os
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.contents import Arrays, Contents, Table
from symfactor.data.containers.images import SUFFIXES
from symfactor.data.conventions import USUAL
from symfactor.data.names import natural_order, plain_name
from symfactor.data.notes import listed, located
from symfactor.data.rows import Rows
from symfactor.errors import InputError

_DEEPEST = 4
_PROSE = (".txt", ".log", ".dat", ".json")
"""Suffixes of tables that notes and settings have too."""


def files_in(folder: Path) -> list[Path]:
    """The files in the folder and its subfolders, but no hidden ones, no pictures and no saved runs."""
    level, files = [folder], list[Path]()
    for _ in range(_DEEPEST):
        entries = [entry for parent in level for entry in os.scandir(parent) if not entry.name.startswith(".")]
        files += [Path(entry) for entry in entries if entry.is_file() and not entry.name.lower().endswith(SUFFIXES)]
        limits.check_array_count(len(files), limits.MAX_EPISODE_ARRAYS)
        level = [Path(entry) for entry in entries if entry.is_dir() and not Path(entry, "structure.json").exists()]
    return sorted(files, key=lambda path: natural_order(str(path)))


def episode_files(files: list[Path], holds_actions: Callable[[Path], bool], preview: bool) -> list[Path]:
    """The files that hold actions, and those that are named like them and so were cut short."""
    kinds, faults = set[Path](), dict[Path, InputError]()
    for file in files:
        # A preview of many files that are each named differently takes the rest on trust.
        is_trusted = preview and len(kinds) >= limits.PREVIEW_EPISODES // 3
        try:
            if _kind(file) not in kinds and (is_trusted or holds_actions(file)):
                kinds.add(_kind(file))
        except InputError as error:
            faults[file] = error
    suffixes, stems = {kind.suffix for kind in kinds}, {kind.with_suffix("") for kind in kinds}
    for file, fault in faults.items():
        is_like_them = file.suffix in suffixes or _kind(file).with_suffix("") in stems
        if file.suffix.lower() not in _PROSE and (is_like_them or not kinds):
            raise fault
    return [file for file in files if _kind(file) in kinds]


def _kind(file: Path) -> Path:
    """An episode's name without its number. It is a file, or a folder of .npy files and of groups such as `obs`."""
    if file.suffix == ".npy":
        file = (file.parents[1] if _is_group(file.parent.name) else file.parent) / "*.npy"
    return Path(re.sub(r"\d+", "0", str(file.with_suffix(""))) + file.suffix)


def _is_group(name: str) -> bool:
    return plain_name(name) in f"next {USUAL['observations']} {USUAL['next_observations']}".split()


def folder_arrays(folder: Path, files: list[Path], arrays_of: Callable[[Path], Arrays], preview: bool) -> Contents:
    """Every file's arrays, under its name. No file stays open for being listed."""
    chosen = files[: limits.PREVIEW_EPISODES] if preview and files[0].suffix != ".npy" else files
    stems = Counter(file.with_suffix("") for file in files)
    inner = [file for file in files if file.suffix == ".npy" and not _is_group(file.parent.name)]
    outer = {parent for own in {file.parent for file in inner} for parent in own.parents}
    arrays = {}
    for file in chosen:
        path = file.relative_to(folder)
        stem = (path if stems[file.with_suffix("")] > 1 else path.with_suffix("")).as_posix()
        if file.suffix == ".npy" and file.parent in outer:
            # An episode must not lie within another, so this one gets a group of its own.
            stem = f"{stem.removesuffix(file.stem)}top/{file.stem}"
        for name in arrays_of(file):
            arrays[f"{stem}/{name}".rstrip("/")] = partial(_array, arrays_of, file, name)
        limits.check_array_count(len(arrays), limits.MAX_EPISODE_ARRAYS)
    return Contents(arrays, share=len(chosen) / len(files))


def folder_table(files: list[Path], table_of: Callable[[Path], Table], preview: bool) -> Table:
    """The tables one below another."""
    tables, size = list[Table](), 0
    for file in files:
        tables.append(table := table_of(file))
        size += sum(column.nbytes for column in table.arrays.values())
        limits.check_loaded("The tables", size)
        if different := set(table.arrays) ^ set(tables[0].arrays):
            raise InputError(f"{file.name} and {files[0].name} differ in the columns {listed(sorted(different))}.")
        if preview and (len(tables) == limits.PREVIEW_EPISODES // 3 or size > limits.PREVIEW_BYTES or table.share < 1):
            break
    lengths = np.array([len(next(iter(table.arrays.values()), ())) for table in tables])
    starts = np.cumsum([0, *lengths])

    def place(row: int) -> str:
        number = int(np.searchsorted(starts, row, "right")) - 1
        return f"{tables[number].place(row - int(starts[number]))} of {files[number].name}"

    filled = [table for table, length in zip(tables, lengths, strict=True) if length] or tables
    columns = {name: _stacked([table.arrays[name] for table in filled]) for name in tables[0].arrays}
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    return Table(columns, lengths[lengths > 0], (len(tables) - 1 + tables[-1].share) / len(files), notes, place)


def _array(arrays_of: Callable[[Path], Arrays], file: Path, name: str) -> Rows:
    opener = arrays_of(file)[name]
    with located(file.name):
        return opener()


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    if len({part.shape[1:] for part in parts}) > 1 or len({part.dtype == object for part in parts}) > 1:
        # As text, the cells are read alike, and a column that differs is refused only if it is used.
        parts = [own if own.dtype == object else np.array(list(map(str, own.tolist())), object) for own in parts]
    return np.concatenate(parts)
