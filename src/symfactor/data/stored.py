"""Rows that stay in a file. They are read, never mapped, because mapped pages would count as resident memory."""

import math
import os
import shutil
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from symfactor.data import limits
from symfactor.data.limits import GIB
from symfactor.data.notes import refusing
from symfactor.data.rows import BLOCK_BYTES, LazyRows, Rows, row_bytes, runs, total_bytes
from symfactor.errors import InputError

# Reading over a gap of this size costs about as much as one more call.
GAP_BYTES = 2**14
# Enough for the tall chunks that h5py chooses by itself for a million small images.
CACHE_BYTES = 400 * 2**20


def temporary_room() -> int:
    """The bytes that we allow ourselves in the temporary folder."""
    return shutil.disk_usage(tempfile.gettempdir()).free // 2


class SpanRows(LazyRows):
    """Rows of a store that reads any stretch of consecutive rows at a cost in proportion to its length."""

    def __init__(self, shape: Sequence[int], dtype: np.dtype, read_span: Callable[[int, np.ndarray], None]) -> None:
        super().__init__(shape, dtype)
        self.read_span = read_span

    def _read(self, rows: np.ndarray) -> np.ndarray:
        values, size = self._empty(len(rows)), row_bytes(self)
        far = (np.diff(rows, prepend=rows[0]) - 1) * size > GAP_BYTES
        for run in runs(np.cumsum(far) + rows * size // BLOCK_BYTES):
            first, last = int(rows[run.start]), int(rows[run.stop - 1])
            if last - first == run.stop - run.start - 1:
                self.read_span(first, values[run])
            else:
                values[run] = self.span(first, last + 1)[rows[run] - first]
        return values

    def span(self, start: int, stop: int) -> np.ndarray:
        values = self._empty(stop - start)
        self.read_span(start, values)
        return values


class FlatRows(SpanRows):
    """Rows that lie one after another as bytes, so that `read_span` serves any shape of the same size."""


class RawFile:
    """Arrays at byte offsets in one open file, which closes with this object.

    Without a path the file is temporary. It may then be filled from a `stream`, as far as it is read.
    """

    def __init__(self, path: Path | None = None, stream: Callable[[int], bytes] | None = None) -> None:
        self._file: IO[bytes] = path.open("rb") if path else tempfile.TemporaryFile()  # noqa: SIM115
        self._stream, self._lock = stream, threading.Lock()
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("transitions that are read from disk cannot be copied to another process; read the file there")

    def rows(self, shape: Sequence[int], dtype: np.dtype, offset: int = 0) -> Rows:
        """A C-ordered array that starts `offset` bytes into the file."""
        return FlatRows(shape, dtype, lambda first, out: self._read(offset + first * out[:1].nbytes, out))

    def write(self, offset: int, values: np.ndarray) -> None:
        with self._lock:
            self._file.seek(offset)
            self._file.write(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)

    def _read(self, offset: int, out: np.ndarray) -> None:
        with self._lock:
            file, end = self._file, offset + out.nbytes
            while self._stream and file.seek(0, os.SEEK_END) < end and (block := self._stream(BLOCK_BYTES)):
                file.write(block)
            file.seek(offset)
            if file.readinto(out.reshape(-1).view(np.uint8)) != out.nbytes:  # type: ignore[attr-defined]
                raise InputError("The file ends before its data do. It was cut short; copy or write it again.")


def merged_axes(rows: Rows, axes: int) -> Rows:
    """The array with its first `axes` axes as one."""
    shape = (math.prod(rows.shape[:axes]), *rows.shape[axes:])
    if isinstance(rows, FlatRows):
        return FlatRows(shape, rows.dtype, rows.read_span)
    if isinstance(rows, np.ndarray) or not shape[0]:
        return rows[:].reshape(shape)
    limits.check_loaded("One row of the first axis", row_bytes(rows), "Store the array without chunks.")
    height, inner = max(1, BLOCK_BYTES // 16 // row_bytes(rows)), shape[0] // len(rows)

    def decode(start: int, stop: int) -> np.ndarray:
        return rows[start // inner : stop // inner].reshape(-1, *shape[1:])

    return in_slabs(shape, rows.dtype, height * inner, decode)


class BlockRows(LazyRows):
    """Rows that can only be decoded a block at a time: block i is rows `starts[i]` to `starts[i + 1]`.

    The latest blocks stay in memory. Once more rows have been decoded than there are, blocks are evidently needed
    again, and go to a temporary file, where single rows are cheap.
    """

    def __init__(
        self, starts: np.ndarray, row_shape: Sequence[int], dtype: np.dtype, decode: Callable[[int], np.ndarray]
    ) -> None:
        super().__init__((int(starts[-1]), *row_shape), dtype)
        self._starts, self._decode = starts, decode
        self._recent: OrderedDict[int, np.ndarray] = OrderedDict()
        self._recent_bytes = self._decoded_rows = 0
        self._spill: RawFile | None = None
        self._spilled: set[int] = set()
        self._lock = threading.Lock()

    def _read(self, rows: np.ndarray) -> np.ndarray:
        values = self._empty(len(rows))
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        with self._lock:
            for run in runs(owners):
                values[run] = self._from_block(int(owners[run.start]), rows[run])
        return values

    def _from_block(self, number: int, rows: np.ndarray) -> np.ndarray:
        if self._spill and number in self._spilled:
            return self._spill.rows(self.shape, self.dtype)[rows]
        block = self._recent[number] if number in self._recent else self._add(number)
        self._recent.move_to_end(number)
        return block[rows - self._starts[number]]

    def _add(self, number: int) -> np.ndarray:
        block = np.asarray(self._decode(number), self.dtype)
        self._decoded_rows += len(block)
        if not self._spill and self._decoded_rows > len(self) and total_bytes(self) + GIB < temporary_room():
            self._spill = RawFile()
        if self._spill:
            self._spill.write(int(self._starts[number]) * row_bytes(self), block)
            self._spilled.add(number)
        while self._recent and self._recent_bytes + block.nbytes > CACHE_BYTES:
            self._recent_bytes -= self._recent.popitem(last=False)[1].nbytes
        self._recent[number] = block
        self._recent_bytes += block.nbytes
        return block


def in_slabs(shape: Sequence[int], dtype: np.dtype, height: int, decode: Callable[[int, int], np.ndarray]) -> Rows:
    """`BlockRows` of one `height`. `decode` takes the row at which a block starts, and that before which it stops."""
    starts = np.append(np.arange(0, shape[0], height), shape[0])
    return BlockRows(starts, shape[1:], dtype, lambda number: decode(int(starts[number]), int(starts[number + 1])))


def dataset_rows(dataset: Any) -> Rows:
    """An `h5py.Dataset` of numbers, read in whole chunks."""
    name = (dataset.name or "The dataset").lstrip("/")

    def read_span(first: int, out: np.ndarray) -> None:
        if not dataset:
            raise InputError(f"{name} is read as it is needed, and its file has been closed. Keep the file open.")
        with refusing((OSError,), f"{name} is damaged near row {first:,}"):
            dataset.read_direct(out, np.s_[first : first + len(out)])

    rows = SpanRows(dataset.shape, dataset.dtype, read_span)
    height = min(dataset.chunks[0] if dataset.chunks else 1, max(1, CACHE_BYTES // row_bytes(rows)))
    if height == 1 or height * row_bytes(rows) <= 16 * GAP_BYTES:
        return rows
    return in_slabs(rows.shape, rows.dtype, height, rows.span)


def memmap_rows(array: np.memmap) -> Rows:
    """The array read from its file, where the file is known to hold the same bytes; otherwise the array itself."""
    whole = array
    while isinstance(whole.base, np.memmap):
        whole = whole.base
    if array.mode == "c" or not array.flags.c_contiguous or not array.filename or not Path(array.filename).is_file():
        return array
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    return RawFile(Path(array.filename)).rows(array.shape, array.dtype, offset)
