"""`read`: transitions from a path, in whichever format it has."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate, chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.assembly import assemble
from symfactor.data.episodes import Contents
from symfactor.data.factors import true_factors
from symfactor.data.formats.folder import files_in, folder_arrays, folder_table
from symfactor.data.layouts import Layout, array_layout
from symfactor.data.options import ReadOptions, read_options
from symfactor.data.rows import LazyRows, Rows
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

_FORMATS = ".npz, HDF5, Zarr, CSV, TSV or Parquet, a folder of these or of .npy files, or a Minari or LeRobot dataset"
# A reader is "module:function" within `formats`. One named …_arrays or …_table gives those; any other, a layout.
_SIGNATURES = {b"PK": "npy:npz_arrays", b"\x89HDF": "hdf5:hdf5_arrays", b"PAR1": "parquet:parquet_table"}
_SUFFIXES = {
    ".npy": "npy:npy_arrays",
    ".npz": "npy:npz_arrays",
    **dict.fromkeys([".h5", ".hdf5", ".hdf", ".he5"], "hdf5:hdf5_arrays"),
    **dict.fromkeys([".parquet", ".pq"], "parquet:parquet_table"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat", ".log"], "csv:csv_table"),
}
_FOLDER_SIGNS = {
    "meta/info.json": "lerobot:open_lerobot",
    **dict.fromkeys([".zgroup", "zarr.json"], "zarr:zarr_arrays"),
    **dict.fromkeys(["*.memmap", "storage/meta.json"], "tensordict:tensordict_arrays"),
    **dict.fromkeys(["main_data.hdf5", "data/main_data.hdf5", "data/metadata.json"], "minari:open_minari"),
    "0/part-0.*": "minari:open_minari",
}


def read(path: str | os.PathLike[str], **options: Any) -> Transitions:
    """Read .npz, HDF5, Zarr, CSV, TSV or Parquet, a folder of these or of .npy files, or a Minari or LeRobot dataset.

    Large arrays stay on disk, so the file must stay in place while the result is in use. The result's `notes` say what
    was chosen or left out.

    Args:
        options: `observations`, `actions`, `next_observations`, `episode`, `ends`, `factors` and `ignore` name arrays
            or columns. `resets`, `action_leads`, `lag`, `env_axis`, `targets`, `one_episode`, `action_kind`,
            `grid`, `image_size`, `columns`, `separator`, `decimal` and `encoding` settle what the file leaves open.
            docs/your-own-data.md describes each.

    Raises:
        InputError: with the file, the place and the cure.
    """
    return _read(path, options, preview=False)[0]


def read_start(path: str | os.PathLike[str], **options: Any) -> tuple[Transitions, float]:
    """The transitions of as much of a source as is quick to read, and about what share of it that is."""
    location = Path(path).expanduser()
    with _located(location):
        sizes = (file.stat().st_size for file in chain([location], location.rglob("*")) if file.is_file())
        is_large = any(total > limits.PREVIEW_BYTES for total in accumulate(sizes))
    return _read(path, options, preview=is_large)


def read_factors(path: str | os.PathLike[str], **options: Any) -> tuple[Rows, np.ndarray] | None:
    """A file's observations (N, …) with their true factors (N, k), or None. `read` keeps these from a learner."""
    settings, location = read_options(options), Path(path).expanduser()
    with _located(location):
        return true_factors(_layout(location, settings, preview=False))


def holds_transitions(folder: Path) -> bool:
    """Whether a folder is a source. A run or a sweep is none, whatever arrays and tables it holds."""
    is_ours = any((folder / name).exists() for name in ("structure.json", "checkpoints", "results.csv"))
    return not is_ours and bool(_folder_reader(folder) or files_in(folder, set(_SUFFIXES)))


def _read(path: str | os.PathLike[str], options: dict[str, Any], preview: bool) -> tuple[Transitions, float]:
    settings, location = read_options(options), Path(path).expanduser()
    with _located(location):
        layout = _layout(location, settings, preview)
        data = assemble(layout)
    if isinstance(data.observations, LazyRows):
        data.observations = _LocatedRows(data.observations, Path(path))
    if isinstance(data.next_observations, LazyRows):
        data.next_observations = _LocatedRows(data.next_observations, Path(path))
    return data, layout.share


def _layout(path: Path, options: ReadOptions, preview: bool) -> Layout:
    files: list[Path] = []
    if not (name := _folder_reader(path) if path.is_dir() else _file_reader(path)):
        name, files = _episode_files(path)
    # Each format's library is imported only for its own files.
    reader: Callable[..., Any] = resolve_name(f"{__package__}.formats.{name}")
    if name.endswith("_arrays"):
        contents = folder_arrays(path, files, reader, preview) if files else Contents(reader(path))
        return array_layout(contents, options, preview)
    if name.endswith("_table"):
        from symfactor.data.formats.columns import TableLayout

        if not files:
            return TableLayout(path.parent, reader(path, options, preview), options)
        return TableLayout(path, folder_table(files, lambda file: reader(file, options, preview), preview), options)
    return reader(path, options, preview)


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


def _folder_reader(folder: Path) -> str | None:
    if any(folder.glob("*.npy")):
        return None
    return next((name for sign, name in _FOLDER_SIGNS.items() if any(folder.glob(sign))), None)


def _episode_files(folder: Path) -> tuple[str, list[Path]]:
    """The reader and the files of the kind that a folder has most of; or of its .npy files, if it has any."""
    files = files_in(folder, set(_SUFFIXES))
    if not files:
        raise InputError(f"This folder holds no file of transitions. Give {_FORMATS}.")
    kinds = [[file for file in files if file.suffix.lower() == suffix] for suffix in _SUFFIXES]
    chosen = kinds[0] or max(kinds, key=len)
    return _SUFFIXES[chosen[0].suffix.lower()], chosen


def _file_reader(path: Path) -> str:
    if not path.is_file():
        raise InputError("This is not a regular file." if path.exists() else "There is no such file. Check the path.")
    if path.name == "main_data.hdf5" and (path.with_name("metadata.json").is_file() or path.parent.name == "data"):
        return "minari:open_minari"
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError("The file is empty. Copy or write it again.")
    suffix = path.suffix.lower()
    if path.name.lower().endswith(".zarr.zip"):
        return "zarr:zarr_arrays"
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError("This is a workbook. Save its sheet as CSV.")
    if suffix in (".gz", ".bz2", ".xz", ".zst", ".zip", ".tar"):
        raise InputError("This is an archive. Unpack it first.")
    if suffix in (".pt", ".pth", ".pkl", ".pickle"):
        raise InputError("This would have to be unpickled. Load it yourself, and save its arrays with np.savez.")
    if start.startswith(b"\x93NUMPY") or suffix == ".npy":
        raise InputError("This is a single array. Give the folder of observations.npy and actions.npy, or an .npz.")
    by_signature = next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)
    if name := _SUFFIXES.get(suffix, by_signature):
        return name
    raise InputError(f"Its format is unknown. Give {_FORMATS}.")
