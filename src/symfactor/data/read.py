"""`read`: transitions from a path, in whichever format it has."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from symfactor.data.layouts import Layout
from symfactor.data.options import read_options
from symfactor.data.rows import LazyRows, Rows
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

_FORMATS = ".npz, HDF5, CSV, TSV or Parquet, a Minari dataset's folder, or a folder of .npy files"
_SIGNATURES = {b"PK": "npy:open_npz", b"\x89HDF": "hdf5:open_hdf5", b"PAR1": "parquet:open_parquet"}
_SUFFIXES = {
    ".npz": "npy:open_npz",
    ".parquet": "parquet:open_parquet",
    ".pq": "parquet:open_parquet",
    **dict.fromkeys([".h5", ".hdf5", ".hdf", ".he5"], "hdf5:open_hdf5"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], "csv:open_csv"),
}


def read(path: str | os.PathLike[str], **options: Any) -> Transitions:
    """Read .npz, HDF5, CSV, TSV or Parquet, a Minari dataset's folder, or a folder of .npy files.

    Large arrays stay on disk, so the file must stay in place while the result is in use.

    Args:
        options: `observations`, `actions`, `next_observations`, `episode`, `ends`, `factors` and `ignore` name arrays
            or columns; `one_episode`, `action_kind`, `grid`, `separator`, `decimal` and `encoding` settle what the
            file leaves open. docs/your-own-data.md describes each.

    Raises:
        InputError: with the file, the place and the cure.
    """
    with _opened(path, options) as layout:
        data = layout.transitions()
    if isinstance(data.observations, LazyRows):
        data.observations = _LocatedRows(data.observations, Path(path))
    if isinstance(data.next_observations, LazyRows):
        data.next_observations = _LocatedRows(data.next_observations, Path(path))
    return data


def read_factors(path: str | os.PathLike[str], **options: Any) -> tuple[Rows, np.ndarray] | None:
    """A file's observations (N, …) with their true factors (N, k), or None. `read` keeps these from a learner."""
    with _opened(path, options) as layout:
        return layout.true_factors()


@contextmanager
def _opened(path: str | os.PathLike[str], options: dict[str, Any]) -> Iterator[Layout]:
    settings, location = read_options(options), Path(path).expanduser()
    with _located(location):
        # Each format's library is imported only for its own files.
        yield resolve_name(f"{__package__}.formats.{_reader_name(location)}")(location, settings)


@contextmanager
def _located(location: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from error.__cause__
    except OSError as error:
        raise InputError(f"{location}: It cannot be read ({error.strerror or error}).") from error


class _LocatedRows(LazyRows):
    """Rows that name their file in a fault that shows only when they are read."""

    def __init__(self, base: Rows, location: Path) -> None:
        super().__init__(base.shape, base.dtype)
        self._base, self._location = base, location

    def _read(self, rows: np.ndarray) -> np.ndarray:
        with _located(self._location):
            return self._base[rows]


def holds_transitions(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in ("*.npy", "metadata.json", "data/metadata.json"))


def _reader_name(path: Path) -> str:
    if path.is_dir():
        if not holds_transitions(path):
            raise InputError(f"This folder holds no .npy files and no Minari dataset. Give {_FORMATS}.")
        return "npy:open_npy_folder" if any(path.glob("*.npy")) else "minari:open_minari"
    if not path.is_file():
        raise InputError("This is not a regular file." if path.exists() else "There is no such file. Check the path.")
    if path.name == "main_data.hdf5" and path.with_name("metadata.json").is_file():
        return "minari:open_minari"
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError("The file is empty. Copy or write it again.")
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError("This is a workbook. Save its sheet as CSV.")
    if suffix in (".gz", ".bz2", ".xz", ".zst", ".zip", ".tar"):
        raise InputError("This is an archive. Unpack it first.")
    if suffix in (".pt", ".pth", ".pkl", ".pickle"):
        raise InputError("This would have to be unpickled. Load it yourself, and give it to symfactor.Transitions.")
    if start.startswith(b"\x93NUMPY"):
        raise InputError("This is a single array. Give the folder of observations.npy and actions.npy, or an .npz.")
    by_signature = next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)
    if name := _SUFFIXES.get(suffix, by_signature):
        return name
    raise InputError(f"Its format is unknown. Give {_FORMATS}.")
