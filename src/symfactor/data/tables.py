"""Writing values for each transition of a log as a table, a few rows at a time."""

import csv
import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from symfactor.data.containers.database import connection, literal
from symfactor.data.files import written_whole
from symfactor.data.rows import LazyRows
from symfactor.data.text import spreadsheet_text
from symfactor.data.transitions import Transitions
from symfactor.data.write import write_array

SUFFIXES = (".csv", ".parquet", ".npz")
Parts = Iterable[tuple[np.ndarray, np.ndarray]]
"""The values (N, K) before and after some transitions, in the log's order."""


def write_table(path: Path, kind: str, names: Sequence[str], log: Transitions, parts: Parts) -> None:
    """The file appears whole or not at all. In an .npz, the values are the arrays `kind` and `next_` + kind."""
    path.parent.mkdir(parents=True, exist_ok=True)
    actions = [f"action_{column}" for column in log.labels] if log.continuous else ["action"]
    header = _distinct([*names, *actions, *(f"next_{name}" for name in names)])
    with written_whole(path) as file, tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        match path.suffix.lower():
            case ".csv":
                _write_csv(file, header, log, parts, for_spreadsheets=True)
            case ".parquet":
                _write_parquet(file, header, log, parts, Path(folder))
            case _:
                _write_npz(file, kind, names, log, parts, Path(folder))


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


def _write_npz(file: IO[bytes], kind: str, names: Sequence[str], log: Transitions, parts: Parts, folder: Path) -> None:
    places, dtype = {kind: folder / "before", f"next_{kind}": folder / "after"}, np.dtype(float)
    with places[kind].open("wb") as before, places[f"next_{kind}"].open("wb") as after:
        for one, other in parts:
            before.write(one.tobytes())
            after.write(other.tobytes())
            dtype = one.dtype
    with zipfile.ZipFile(file, "w") as archive:
        for name, place in places.items():
            write_array(archive, name, _Spooled(place, (len(log), len(names)), dtype))
        write_array(archive, "actions", log.actions.astype(str) if log.actions.dtype == object else log.actions)
        write_array(archive, "names", np.array(names))


class _Spooled(LazyRows):
    """Read in blocks. A memory map would keep every page that it has touched."""

    def __init__(self, path: Path, shape: tuple[int, int], dtype: np.dtype) -> None:
        super().__init__(shape, dtype)
        self._path = path

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return np.array(np.memmap(self._path, self.dtype, "r", shape=self.shape)[rows])
