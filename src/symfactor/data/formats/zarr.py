"""The arrays of a Zarr store, version 2 or 3, in a folder or a zip file."""

import json
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.episodes import Arrays
from symfactor.data.formats.faults import needing_extra, refusing
from symfactor.data.rows import BLOCK_BYTES, Rows, loaded_if_small
from symfactor.data.stored import CACHE_BYTES, in_slabs
from symfactor.errors import InputError


def zarr_arrays(path: Path) -> Arrays:
    with needing_extra("robot", "Reading Zarr"):
        import zarr
        from zarr.core.sync import sync
    with _undamaged("The store"):
        kind = zarr.storage.LocalStore if path.is_dir() else zarr.storage.ZipStore
        store = sync(kind.open(path, read_only=True))
        # Only names are listed here, so that an array which is not used can do no harm.
        names = sync(_array_names(store, ""))
    return {name: partial(_rows, store, name) for name in sorted(names)}


async def _array_names(store: Any, group: str) -> list[str]:
    limits.check_nesting(f"{group:.60}", group.count("/"))
    kind = (await _description(store, f"{group}zarr.json")).get("node_type")
    if kind == "array" or await store.exists(f"{group}.zarray"):
        return [group.rstrip("/")]
    if group and not kind and not await store.exists(f"{group}.zgroup"):
        return []
    members = [key async for key in store.list_dir(group) if not key.startswith((".z", "zarr.json"))]
    limits.check_array_count(len(members))
    return [name for key in members for name in await _array_names(store, f"{group}{key}/")]


async def _description(store: Any, key: str) -> dict[str, Any]:
    from zarr.core.buffer import default_buffer_prototype

    text = await store.get(key, default_buffer_prototype())
    return json.loads(text.to_bytes()) if text else {}


def _unpickles(description: dict[str, Any]) -> bool:
    return "pickle" in json.dumps([description.get(key) for key in ("filters", "compressor", "codecs")]).lower()


@contextmanager
def _undamaged(name: str) -> Iterator[None]:
    cure = "It is damaged, or lacks a codec. Write it again."
    # Each codec reports damage in its own way.
    with refusing((Exception,), f"{name} cannot be read", cure), warnings.catch_warnings(action="ignore"):
        yield


def _rows(store: Any, name: str) -> Rows:
    import zarr
    from zarr.core.sync import sync

    with _undamaged(name):
        if any(_unpickles(sync(_description(store, f"{name}/{file}"))) for file in (".zarray", "zarr.json")):
            raise InputError(f"{name} would have to be unpickled. Save it as numbers.")
        array = zarr.open_array(store, path=name, mode="r")
        limits.check_size(name, array.shape, array.dtype)
        chunk = array.shards or array.chunks
        limits.check_bytes(f"A chunk of {name}", math.prod(chunk) * array.dtype.itemsize, limits.MAX_LOADED_BYTES, "")
        if not array.shape or not array.size or array.dtype.kind not in "biuf":
            limits.check_bytes(name, array.nbytes, limits.MAX_LOADED_BYTES, "Use a part of the log.")
            return np.atleast_1d(array[...])
        # Zarr leaves out a chunk of zeros, and reads any missing one as zeros.
        is_measured = array.ndim > 2 or (array.ndim == 2 and array.dtype.kind == "f" and array.shape[1] > 1)
        if is_measured and array.shards is None and chunk[0] >= 8 and chunk[1:] == array.shape[1:]:
            whole = array.shape[0] // chunk[0] + (array.shape[0] % chunk[0] >= 8)
            if array.nchunks_initialized < whole and not _has_rows_of_zeros(array, chunk[0]):
                raise InputError(f"Chunks of {name} are missing. It was cut short; copy or write it again.")
    size = max(1, array.nbytes // array.shape[0])
    height = min(chunk[0] * max(1, BLOCK_BYTES // 4 // (size * chunk[0])), max(1, CACHE_BYTES // 2 // size))

    def decode(start: int, stop: int) -> np.ndarray:
        with _undamaged(name):
            return np.asarray(array[start:stop])

    return loaded_if_small(in_slabs(array.shape, array.dtype, height, decode))


def _has_rows_of_zeros(array: Any, height: int) -> bool:
    """Whether, among the first chunks, one that was written holds a row of zeros too."""
    rows = min(array.shape[0], max(height, limits.SMALL_BYTES * array.shape[0] // array.nbytes))
    used = array[:rows].reshape(rows, -1).any(1)
    return any(part.any() and not part.all() for part in np.split(used, range(height, rows, height)))
