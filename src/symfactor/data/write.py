"""Writing transitions as an .npz that `read` and `np.load` open, or values for each of them as a table."""

import csv
import io
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from symfactor.data import limits
from symfactor.data.conventions import FIELDS_KEY, KIND_KEY, NAMES_KEY
from symfactor.data.files import written_whole
from symfactor.data.rows import Rows, blocks, total_bytes
from symfactor.data.stored import RawFile
from symfactor.data.text import joined, spreadsheet_text
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

TABLE_SUFFIXES = (".csv", ".parquet", ".npz")
Parts = Iterable[tuple[np.ndarray, np.ndarray]]
"""The values (N, K) before and after some transitions, in the log's order."""


def check_target(path: str | os.PathLike[str], overwrite: bool = False, suffixes: Sequence[str] = (".npz",)) -> Path:
    """Refuse a place that cannot be written, before any work is spent on the data."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file, such as transitions.npz.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: transitions are written as {joined(suffixes, 'or')}. Give a name that ends so.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or give --overwrite to replace it.")
    return path


def write_npz(
    data: Transitions,
    path: str | os.PathLike[str],
    overwrite: bool = False,
    *,
    extra: Mapping[str, np.ndarray] | None = None,
) -> Path:
    """Write the three arrays, and any `extra` ones. The file appears whole or not at all."""
    path = check_target(path, overwrite)
    arrays: dict[str, Rows] = {
        **(extra or {}),
        "observations": data.observations,
        "actions": data.actions,
        "next_observations": data.next_observations,
    }
    if data.continuous and not (data.actions % 1).any():
        arrays[KIND_KEY] = np.array(["continuous"])
    if data.column_names:
        arrays[NAMES_KEY] = np.array(data.column_names)
    if data.source_fields:
        arrays[FIELDS_KEY] = np.array([json.dumps(asdict(field)) for field in data.source_fields])
    if data.action_names and not data.continuous and (numbers := np.array(data.labels)).min() >= 0:
        named = dict(zip(data.labels, data.action_names, strict=True))
        arrays["action_names"] = np.array([named.get(number, "") for number in range(numbers.max() + 1)])
    if data.allowed is not None and all(isinstance(label, int) and label >= 0 for label in data.labels):
        arrays["action_mask"] = mask = np.zeros((len(data), int(max(data.labels)) + 1), bool)
        mask[:, np.array(data.labels)] = data.allowed
    # Large arrays stay uncompressed, so that they can be read in place. Images gain most from compression.
    limit = limits.GIB if data.observations.dtype == np.uint8 else limits.SMALL_BYTES
    small = total_bytes(data.observations) <= limit
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as file:
        _write_arrays(file, arrays, zipfile.ZIP_DEFLATED if small else zipfile.ZIP_STORED)
        check_target(path, overwrite)  # a file may have appeared there meanwhile
    return path


def _write_arrays(file: IO[bytes], arrays: Mapping[str, Rows], compression: int) -> None:
    with zipfile.ZipFile(file, "w", compression, compresslevel=1) as archive:
        for name, rows in arrays.items():
            rows = rows[:].astype(str) if rows.dtype == object else rows  # labels of both kinds are never pickled
            header = {"descr": npy.dtype_to_descr(rows.dtype), "shape": tuple(map(int, rows.shape))}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, header | {"fortran_order": False})
                member.writelines(rows[block].tobytes() for block in blocks(rows))


def write_table(path: Path, kind: str, names: Sequence[str], log: Transitions, parts: Parts) -> None:
    """The file appears whole or not at all. In an .npz, the values are the arrays `kind` and `next_` + kind."""
    actions = [f"action_{column}" for column in log.labels] if log.continuous else ["action"]
    header = _distinct([*names, *actions, *(f"next_{name}" for name in names)])
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as file, tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        match path.suffix.lower():
            case ".csv":
                _write_csv(file, header, log, parts, for_spreadsheets=True)
            case ".parquet":
                _write_parquet(file, header, log, parts, Path(folder))
            case _:
                before, after = _spooled(parts, (len(log), len(names)), Path(folder))
                arrays = {kind: before, f"next_{kind}": after, "actions": log.actions, "names": np.array(names)}
                _write_arrays(file, arrays, zipfile.ZIP_STORED)


def _distinct(names: list[str]) -> list[str]:
    """A coordinate may have the name of another column, in some letter case."""
    taken: dict[str, str] = {}
    for name in names:
        while name.casefold() in taken:
            name += "_"
        taken[name.casefold()] = name
    return list(taken.values())


def _write_csv(file: IO[bytes], header: list[str], log: Transitions, parts: Parts, *, for_spreadsheets: bool) -> bool:
    """Text is quoted, so that a label such as 007 stays text. Returns whether the values are whole numbers."""
    as_text, done, is_whole = spreadsheet_text if for_spreadsheets else lambda cell: cell, 0, False
    stream = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    writer, labels = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC), [as_text(label) for label in log.labels]
    writer.writerow(map(as_text, header))
    for before, after in parts:
        rows, is_whole = slice(done, done := done + len(before)), before.dtype.kind == "i"
        actions = log.actions[rows].tolist() if log.continuous else [[labels[at]] for at in log.action_index[rows]]
        writer.writerows(
            [*one, *action, *other] for one, action, other in zip(before.tolist(), actions, after.tolist(), strict=True)
        )
    stream.detach()
    return is_whole


def _write_parquet(file: IO[bytes], header: list[str], log: Transitions, parts: Parts, folder: Path) -> None:
    from symfactor.data.containers.database import connection, literal

    with (folder / "rows.csv").open("wb") as rows:
        is_whole = _write_csv(rows, header, log, parts, for_spreadsheets=False)
    has_words = any(isinstance(label, str) for label in log.labels)
    actions = ["DOUBLE"] * len(log.labels) if log.continuous else ["VARCHAR" if has_words else "BIGINT"]
    values = ["BIGINT" if is_whole else "DOUBLE"] * ((len(header) - len(actions)) // 2)
    with connection("Write a .csv or an .npz file.") as database:
        columns = dict(zip(header, [*values, *actions, *values], strict=True))
        table = database.read_csv(literal(folder / "rows.csv"), columns=columns, header=True, auto_detect=False)
        table.write_parquet(str(folder / "rows.parquet"))
    with (folder / "rows.parquet").open("rb") as written:
        shutil.copyfileobj(written, file)


def _spooled(parts: Parts, shape: tuple[int, int], folder: Path) -> list[Rows]:
    """The values before and after, each of this `shape`, kept on disk."""
    places = folder / "before", folder / "after"
    with places[0].open("wb") as before, places[1].open("wb") as after:
        for one, other in parts:
            before.write(one.tobytes())
            after.write(other.tobytes())
    return [RawFile(place).rows(shape, one.dtype) for place in places]
