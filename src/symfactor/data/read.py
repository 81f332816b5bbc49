"""`read`: transitions from a path, in whichever format it has."""

import os
import re
from dataclasses import replace
from functools import cache
from itertools import accumulate, chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.contents import Contents
from symfactor.data.containers.folder import episode_files, files_in, folder_arrays, folder_table
from symfactor.data.conventions import ACTION_ARRAY, ACTION_COLUMN
from symfactor.data.layouts.arrays import Layout, array_layout
from symfactor.data.layouts.assembly import assemble, true_factors
from symfactor.data.layouts.columns import TableLayout
from symfactor.data.names import names_actions
from symfactor.data.notes import listed, located
from symfactor.data.options import ReadOptions, read_options
from symfactor.data.rows import LazyRows, Rows
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

_FORMATS = (
    ".npz, HDF5, Zarr, .mat, CSV, TSV, JSON Lines or Parquet, a folder of these or of .npy files, or a Minari or "
    "LeRobot dataset"
)
# A reader is "module:function". One named …_arrays or …_table gives those; any other, a layout.
_SIGNATURES = {
    b"PK": "containers.npy:npz_arrays",
    b"\x89HDF": "containers.hdf5:hdf5_arrays",
    b"PAR1": "containers.database:parquet_table",
}
_TEXT_SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat", ".log"], "containers.text:csv_table"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "containers.text:json_table"),
}
_SUFFIXES = {
    ".npy": "containers.npy:npy_arrays",
    ".npz": "containers.npy:npz_arrays",
    ".mat": "containers.matlab:matlab_arrays",
    **dict.fromkeys([".h5", ".hdf5", ".hdf", ".he5"], "containers.hdf5:hdf5_arrays"),
    **dict.fromkeys([".parquet", ".pq"], "containers.database:parquet_table"),
    **_TEXT_SUFFIXES,
    **{f"{suffix}.gz": name for suffix, name in _TEXT_SUFFIXES.items()},
}
_FOLDER_SIGNS = {
    "meta/info.json": "layouts.lerobot:open_lerobot",
    **dict.fromkeys([".zgroup", "zarr.json"], "containers.zarr:zarr_arrays"),
    **dict.fromkeys(["*.memmap", "storage/meta.json"], "containers.tensordict:tensordict_arrays"),
    **dict.fromkeys(["main_data.hdf5", "data/main_data.hdf5", "data/metadata.json"], "layouts.minari:open_minari"),
    "storage/checkpoint.h5": "containers.tensordict:tensordict_arrays",
    "0/part-0.*": "layouts.minari:open_minari",
}
_RECIPE = 'Convert it as "Other formats" in docs/your-own-data.md shows.'
_REFUSALS = {
    r".*\.(xlsx?|ods)": "This is a workbook. Save its sheet as CSV.",
    r".*\.tfrecords?(-\d+-of-\d+)?|.*\.array_record-.*": f"This is RLDS, or other TensorFlow records. {_RECIPE}",
    r".*\.mcap": f"This is an MCAP recording. {_RECIPE}",
    r".*\.(bag|db3)": f"This is a ROS bag. {_RECIPE}",
    r".*\.pth?": f"This is a PyTorch file, which would have to be unpickled. {_RECIPE}",
    r".*\.(pkl|pickle)": "This would have to be unpickled. Load it yourself, and save its arrays with np.savez.",
    r".*\.(gz|bz2|xz|zst|zip|tar)": "This is an archive. Unpack it first.",
}


def read(path: str | os.PathLike[str], **options: Any) -> Transitions:
    """Read a file of arrays or a table, a folder of these, or a Minari or LeRobot dataset.

    Large arrays stay on disk, so the file must stay in place while the result is in use. The result's `notes` say what
    was chosen or left out.

    Args:
        options: `observations`, `actions`, `next_observations`, `episode`, `ends`, `time`, `factors` and `ignore` name
            arrays or columns. `resets`, `action_leads`, `lag`, `env_axis`, `targets`, `one_episode`, `action_kind`,
            `grid`, `image_size`, `columns`, `separator`, `decimal` and `encoding` settle what the file leaves open.
            docs/your-own-data.md describes each.

    Raises:
        InputError: with the file, the place and the cure.
    """
    return _read(path, options, preview=False)[0]


def read_start(path: str | os.PathLike[str], **options: Any) -> tuple[Transitions, float]:
    """The transitions of as much of a source as is quick to read, and about what share of it that is."""
    location = Path(path).expanduser()
    with located(location):
        sizes = (file.stat().st_size for file in chain([location], location.rglob("*")) if file.is_file())
        is_large = any(total > limits.PREVIEW_BYTES for total in accumulate(sizes))
    return _read(path, options, preview=is_large)


def read_factors(path: str | os.PathLike[str], **options: Any) -> tuple[Rows, np.ndarray] | None:
    """A file's observations (N, …) with their true factors (N, k), or None. `read` keeps these from a learner."""
    settings, location = read_options(options), Path(path).expanduser()
    with located(location):
        return true_factors(_layout(location, settings, preview=False))


def holds_transitions(folder: Path) -> bool:
    """Whether a folder is a source. A run or a sweep is none, whatever arrays and tables it holds."""
    is_ours = any((folder / name).exists() for name in ("structure.json", "checkpoints", "results.csv"))
    return not is_ours and bool(_folder_reader(folder) or any(map(_reader_by_suffix, files_in(folder))))


def _read(path: str | os.PathLike[str], options: dict[str, Any], preview: bool) -> tuple[Transitions, float]:
    settings, location = read_options(options), Path(path).expanduser()
    with located(location):
        layout = _layout(location, settings, preview)
        data = assemble(layout)
    data.observations, data.next_observations = (
        _LocatedRows(rows, Path(path)) if isinstance(rows, LazyRows) else rows
        for rows in (data.observations, data.next_observations)
    )
    return data, layout.share


def _layout(path: Path, options: ReadOptions, preview: bool) -> Layout:
    if not (name := _folder_reader(path) if path.is_dir() else _file_reader(path)):
        return _folder_layout(path, options, preview)
    opened = _opened(name, path, options, preview)
    if name.endswith("_arrays"):
        return array_layout(Contents(opened), options, preview)
    return TableLayout(path.parent, opened, options) if name.endswith("_table") else opened


def _opened(name: str, path: Path, options: ReadOptions, preview: bool) -> Any:
    """Each format's library is imported only for its own files."""
    reader = resolve_name(f"{__package__}.{name}")
    return reader(path) if name.endswith("_arrays") else reader(path, options, preview)


def _folder_layout(folder: Path, options: ReadOptions, preview: bool) -> Layout:
    """Of a folder with an array a file, or an episode a file or a subfolder."""
    found = files_in(folder)
    readable = [file for file in found if _reader_by_suffix(file)]

    def opened(file: Path) -> Any:
        with located(file.name):
            return _opened(_reader_by_suffix(file), file, options, preview)

    table_of = cache(opened)

    def is_table(file: Path) -> bool:
        return _reader_by_suffix(file).endswith("_table")

    def holds_actions(file: Path) -> bool:
        if is_table(file):
            return names_actions(table_of(file).arrays, options, ACTION_COLUMN)
        return names_actions([name or file.stem for name in opened(file)], options, ACTION_ARRAY)

    files = episode_files([file for file in readable if file.suffix != ".json"], holds_actions, preview)
    if not files and (refusal := next(filter(None, map(_refusal, sorted(set(found) - set(readable)))), None)):
        raise InputError(refusal)
    # A .json file more often holds settings, or describes a dataset, than an episode.
    files = files or episode_files([file for file in readable if file.suffix == ".json"], holds_actions, preview)
    if not (files := files or [file for file in readable if not is_table(file)] or readable):
        raise InputError(f"This folder holds no file of transitions. Give {_FORMATS}.")
    arrays, tables = ([file for file in files if is_table(file) == wanted] for wanted in (False, True))
    if arrays and len(tables) > 1:
        kinds = f"arrays ({arrays[0].name}) and tables ({tables[0].name})"
        raise InputError(f"Both {kinds} hold actions. Give a folder of one kind.")
    others = [file.relative_to(folder).as_posix() for file in sorted(set(found) - set(arrays or tables))]
    notes = [f"These files were not read, as they are no episodes of the log: {listed(others)}."] * bool(others)
    if arrays:
        return array_layout(replace(folder_arrays(folder, arrays, opened, preview), notes=notes), options, preview)
    table = folder_table(tables, table_of, preview)
    return TableLayout(folder, replace(table, notes=[*table.notes, *notes]), options)


class _LocatedRows(LazyRows):
    """Rows that name their file in a fault that shows only when they are read."""

    def __init__(self, base: Rows, location: Path) -> None:
        super().__init__(base.shape, base.dtype)
        self._base, self._location = base, location

    def _read(self, rows: np.ndarray) -> np.ndarray:
        with located(self._location):
            return self._base[rows]


def _folder_reader(folder: Path) -> str | None:
    if any(folder.glob("*.npy")):
        return None
    return next((name for sign, name in _FOLDER_SIGNS.items() if any(folder.glob(sign))), None)


def _reader_by_suffix(path: Path) -> str:
    return _SUFFIXES.get("".join(path.suffixes[-2:]).lower()) or _SUFFIXES.get(path.suffix.lower(), "")


def _refusal(path: Path) -> str | None:
    return next((text for pattern, text in _REFUSALS.items() if re.fullmatch(pattern, path.name.lower())), None)


def _file_reader(path: Path) -> str:
    if not path.is_file():
        raise InputError("This is not a regular file." if path.exists() else "There is no such file. Check the path.")
    if path.name == "main_data.hdf5" and (path.with_name("metadata.json").is_file() or path.parent.name == "data"):
        return "layouts.minari:open_minari"
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError("The file is empty. Copy or write it again.")
    if path.name.lower().endswith(".zarr.zip"):
        return "containers.zarr:zarr_arrays"
    if start.startswith(b"\x93NUMPY") or path.suffix.lower() == ".npy":
        raise InputError("This is a single array. Give the folder of observations.npy and actions.npy, or an .npz.")
    if name := _reader_by_suffix(path):
        return name
    if refusal := _refusal(path):
        raise InputError(refusal)
    for signature, name in _SIGNATURES.items():
        if start.startswith(signature):
            return name
    raise InputError(f"Its format is unknown. Give {_FORMATS}.")
