"""The arrays of a memory-mapped TensorDict, as TorchRL dumps its buffers: a meta.json and a raw file an array."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.contents import Arrays
from symfactor.data.conventions import COMPACT_BUFFER
from symfactor.data.files import read_json
from symfactor.data.notes import refusing
from symfactor.data.rows import Rows, loaded_if_small
from symfactor.data.stored import RawFile
from symfactor.errors import InputError

_DAMAGE = (KeyError, TypeError, ValueError, AttributeError)


def tensordict_arrays(path: Path) -> Arrays:
    folder = path if (path / "meta.json").is_file() else path / "storage"
    if (folder / "_storage_shape").exists() or (folder / "checkpoint.h5").exists():
        raise InputError(COMPACT_BUFFER)
    with refusing(_DAMAGE, "Its metadata are damaged"):
        filled = _filled(folder) if (folder / "storage_metadata.json").is_file() else None
    files = sorted(folder.rglob("*.memmap"))
    limits.check_array_count(len(files))
    return {file.relative_to(folder).with_suffix("").as_posix(): partial(_rows, file, filled) for file in files}


def _filled(folder: Path) -> int | None:
    """A buffer is as long as it could become, and says apart how many steps or whole trajectories it holds."""
    count = read_json(folder / "storage_metadata.json").get("len")
    batch = read_json(folder / "meta.json").get("shape")
    if not (isinstance(count, int) and isinstance(batch, list) and batch and all(type(size) is int for size in batch)):
        return count
    width, writer = max(1, math.prod(batch[1:])), folder.with_name("writer") / "metadata.json"
    # The cursor counts along the first axis either way.
    is_at_cursor = writer.is_file() and read_json(writer).get("cursor") == count % max(1, batch[0])
    return count if count <= batch[0] and (count % width or is_at_cursor) else count // width


def _rows(file: Path, filled: int | None) -> Rows:
    with refusing(_DAMAGE, f"meta.json does not describe {file.name} as an array of numbers"):
        entry = read_json(file.with_name("meta.json"))[file.stem]
        shape, dtype = [int(size) for size in entry["shape"]] or [1], np.dtype(entry["dtype"].removeprefix("torch."))
        is_whole = dtype.kind in "biuf" and min(shape) >= 0 and file.stat().st_size == math.prod(shape) * dtype.itemsize
        shape[0] = min(shape[0], shape[0] if filled is None else max(0, int(filled)))
    if not is_whole:
        raise InputError(f"{file.name} has not the size that meta.json gives it. Copy or write it again.")
    limits.check_size(file.stem, tuple(shape), dtype)
    return loaded_if_small(RawFile(file).rows(shape, dtype))
