"""The arrays of a Zarr store, version 2 or 3, in a folder or a zip file."""

import json
import math
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.contents import Arrays
from symfactor.data.conventions import ACTION_ARRAY
from symfactor.data.notes import needing_extra, refusing
from symfactor.data.rows import BLOCK_BYTES, Rows, loaded_if_small, runs
from symfactor.data.stored import CACHE_BYTES, in_slabs
from symfactor.errors import InputError

_SMALL_ROW = 256
_DOUBT = 0.01
"""A chance that is too small to explain rows of the fill value."""

Node = Path | zipfile.Path


def zarr_arrays(path: Path) -> Arrays:
    with needing_extra("robot", "Reading Zarr"):
        import zarr
    with _undamaged("The store"):
        root: Node = path if path.is_dir() else zipfile.Path(path)
        store = path if path.is_dir() else zarr.storage.ZipStore(path, mode="r")
        # Only names are listed here, so that an array which is not used can do no harm.
        return {name: partial(_rows, store, name, root / name) for name in sorted(_array_names(root, ""))}


def _array_names(node: Node, group: str) -> list[str]:
    limits.check_nesting(f"{group:.60}", group.count("/"))
    descriptions = _descriptions(node)
    if any("shape" in own for own in descriptions):
        return [group.rstrip("/")]
    if group and not descriptions:
        return []
    members = [member for member in node.iterdir() if member.is_dir()]
    limits.check_array_count(len(members))
    return [name for member in members for name in _array_names(member, f"{group}{member.name}/")]


def _descriptions(node: Node) -> list[dict[str, Any]]:
    files = (node / name for name in (".zgroup", ".zarray", "zarr.json"))
    return [json.loads(file.read_bytes()) for file in files if file.is_file()]


@contextmanager
def _undamaged(name: str) -> Iterator[None]:
    cure = "It is damaged, or lacks a codec. Write it again."
    # Each codec reports damage in its own way.
    with refusing((Exception,), f"{name} cannot be read", cure), warnings.catch_warnings(action="ignore"):
        yield


def _rows(store: Any, name: str, node: Node) -> Rows:
    import zarr

    with _undamaged(name):
        codecs = [own.get(key) for own in _descriptions(node) for key in ("filters", "compressor", "codecs")]
        if "pickle" in json.dumps(codecs).lower():
            raise InputError(f"{name} would have to be unpickled. Save it as numbers.")
        array = zarr.open_array(store, path=name, mode="r")
        limits.check_size(name, array.shape, array.dtype)
        chunk = array.shards or array.chunks
        limits.check_loaded(f"A chunk of {name}", math.prod(chunk) * array.dtype.itemsize, "")
        if not array.shape or not array.size or array.dtype.kind not in "biuf":
            limits.check_loaded(name, array.nbytes)
            return np.atleast_1d(array[...])
        if lost := _lost_chunk(array, node):
            raise InputError(
                f"The chunk {lost} of {name} is missing, and the rows around it show that it was not empty. Copy it "
                "again; or, if it was, write it with the setting write_empty_chunks."
            )
    size = max(1, array.nbytes // array.shape[0])
    height = min(chunk[0] * max(1, BLOCK_BYTES // 4 // (size * chunk[0])), max(1, CACHE_BYTES // 2 // size))

    def decode(start: int, stop: int) -> np.ndarray:
        with _undamaged(name):
            return np.asarray(array[start:stop])

    return loaded_if_small(in_slabs(array.shape, array.dtype, height, decode))


def _lost_chunk(array: Any, node: Node) -> str | None:
    """Zarr reads a missing chunk as its fill value, and a writer may leave out one that holds nothing else."""
    chunk = array.shards or array.chunks
    grid = [-(-size // step) for size, step in zip(array.shape, chunk, strict=True)]
    limits.check_array_count(math.prod(grid), limits.MAX_ROWS // 10)
    for place in np.ndindex(*grid[1:]):
        names = [array.metadata.encode_chunk_key((number, *place)) for number in range(grid[0])]
        is_written = np.array([(node / name).exists() for name in names])
        columns = tuple(slice(at * step, (at + 1) * step) for at, step in zip(place, chunk[1:], strict=True))
        if not is_written.all() and (number := _implausible(array, columns, chunk, is_written)) is not None:
            return names[number]
    return None


def _implausible(array: Any, columns: tuple[slice, ...], chunk: tuple[int, ...], is_written: np.ndarray) -> int | None:
    """The first of the missing chunks of some columns that is unlike the rows that were written."""
    height, width = chunk[0], math.prod(chunk[1:])
    if not is_written.any():
        # A flag may never be set, and a joint may never move. Whole vectors and the actions are not like that.
        is_vector = chunk[1:] == array.shape[1:] and width > 1 and array.dtype.kind != "b"
        return 0 if is_vector or (array.ndim == 1 and ACTION_ARRAY.fullmatch(array.basename)) else None

    def is_fill(start: int, stop: int) -> np.ndarray:
        rows = array[(slice(max(start, 0), stop), *columns)]
        return (rows == (array.fill_value or 0)).reshape(len(rows), -1).all(1) if len(rows) else np.zeros(0, bool)

    first = int(is_written.argmax())
    count = max(1, min(limits.SAMPLE_ROWS, BLOCK_BYTES // (width * array.dtype.itemsize)) // height)
    fills = is_fill(first * height, (first + count) * height)
    written = fills[np.repeat(is_written[first : first + count], height)[: len(fills)]]
    longest = max((run.stop - run.start for run in runs(written) if written[run.start]), default=0)
    # A few small rows may be all fill by chance, if some are.
    share = written.mean() if height > 1 or width > _SMALL_ROW else 1.0
    for gap in (run for run in runs(is_written) if not is_written[run.start]):
        start, stop = gap.start * height, min(gap.stop * height, array.shape[0])
        rows = min(height, stop - start)
        is_chance = max(share, (rows < height and width <= _SMALL_ROW) / 2) ** rows * len(is_written) > _DOUBT
        if 2 * longest >= rows or is_chance:
            continue
        sides = [side for side in (is_fill(start - height, start)[::-1], is_fill(stop, stop + height)) if len(side)]
        reaches = [int(side.argmin()) for side in sides]
        if min(reaches) == 0 or share ** sum(reaches) > _DOUBT:
            return gap.start
    return None
