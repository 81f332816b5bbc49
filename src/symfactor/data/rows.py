"""Arrays (N, …) that are read a few rows at a time, and views of them that copy nothing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from symfactor.data import limits

BLOCK_BYTES = 2**24


class Rows(Protocol):
    """An array (N, …) that may live on disk. A slice or an array of row numbers, in any order, gives an ndarray."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


def row_bytes(rows: Rows) -> int:
    return max(1, math.prod(rows.shape[1:]) * rows.dtype.itemsize)


def total_bytes(rows: Rows) -> int:
    return len(rows) * row_bytes(rows)


def blocks(rows: Rows) -> Iterator[slice]:
    """Slices over every row, each of about `BLOCK_BYTES`."""
    size = max(1, BLOCK_BYTES // row_bytes(rows))
    return (slice(start, min(start + size, len(rows))) for start in range(0, len(rows), size))


def loaded_if_small(rows: Rows) -> Rows:
    return rows[:] if isinstance(rows, LazyRows) and total_bytes(rows) <= limits.SMALL_BYTES else rows


def loaded(name: str, rows: Rows) -> np.ndarray:
    limits.check_loaded(name, total_bytes(rows))
    return rows[:]


def flat(values: np.ndarray) -> np.ndarray:
    """(N, D) from (N, …)."""
    return values.reshape(len(values), math.prod(values.shape[1:]))


def concatenated(parts: Sequence[np.ndarray]) -> np.ndarray:
    """One after another. Numbers stay numbers beside text."""
    return np.concatenate(parts, dtype=object if len({part.dtype.kind in "biuf" for part in parts}) > 1 else None)


def runs(keys: np.ndarray) -> Iterator[slice]:
    """The stretches of equal values in `keys` (N,)."""
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    return map(slice, edges[:-1], edges[1:])


def distinct_texts(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The sorted spellings of values (N, …), and each row's place (N,) among them."""
    # Not np.unique, which can crash the process on strings of variable width.
    texts = [value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value) for value in values.tolist()]
    places = {text: place for place, text in enumerate(sorted(set(texts)))}
    return list(places), np.array([places[text] for text in texts], np.int64)


def is_last(ids: np.ndarray) -> np.ndarray:
    """(N,) whether each row ends a stretch of equal `ids` (N,)."""
    return np.append(ids[1:] != ids[:-1], True)


def stretch_numbers(lengths: np.ndarray) -> np.ndarray:
    """(N,) for each row, which of the stretches of these lengths it lies in."""
    return np.repeat(np.arange(len(lengths)), lengths)


def episode_rows(lengths: Sequence[int]) -> np.ndarray:
    """Among episodes of these lengths laid end to end, the rows that another of the same episode follows."""
    return np.delete(np.arange(sum(lengths)), np.cumsum(lengths) - 1)


class LazyRows(ABC):
    """`Rows` that index like an ndarray. A subclass only reads increasing row numbers."""

    def __init__(self, shape: Sequence[int], dtype: np.dtype) -> None:
        self.shape = tuple(shape)
        self.dtype = np.dtype(dtype)

    @abstractmethod
    def _read(self, rows: np.ndarray) -> np.ndarray:
        """The values at one or more strictly increasing row numbers."""

    def _empty(self, count: int) -> np.ndarray:
        return np.empty((count, *self.shape[1:]), self.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: Any, /) -> np.ndarray:
        if isinstance(key, tuple):
            values = self[key[0]]
            return values[(slice(None),) * (values.ndim - self.ndim + 1) + key[1:]]
        wanted = np.arange(*key.indices(len(self))) if isinstance(key, slice) else np.asarray(key)
        if wanted.dtype == bool:
            wanted = np.flatnonzero(wanted)
        if wanted.size == 0:
            return self._empty(0)
        if wanted.dtype.kind not in "iu" or wanted.min() < -len(self) or wanted.max() >= len(self):
            raise IndexError(f"row numbers must be integers below {len(self)}")
        rows = wanted.ravel().astype(np.int64) % len(self)
        if (rows[1:] > rows[:-1]).all():
            values = self._read(rows)
        else:
            rows, inverse = np.unique(rows, return_inverse=True)
            values = self._read(rows)[inverse]
        return values.reshape(wanted.shape + self.shape[1:])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<{self.dtype} rows of shape {self.shape}, read on demand>"


class SelectedRows(LazyRows):
    """`base[index]`."""

    def __init__(self, base: Rows, index: np.ndarray) -> None:
        super().__init__((len(index), *base.shape[1:]), base.dtype)
        self._base, self._index = base, index

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return self._base[self._index[rows]]


def selected(base: Rows, index: np.ndarray) -> Rows:
    """`base[index]`, which is `base` itself if that is all of it."""
    return base if len(index) == len(base) and (index == np.arange(len(base))).all() else SelectedRows(base, index)


class StackedRows(LazyRows):
    """The parts, one after another."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])
        dtype = np.result_type(*{part.dtype for part in parts})
        super().__init__((int(self._starts[-1]), *parts[0].shape[1:]), dtype)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        values = self._empty(len(rows))
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        for run in runs(owners):
            owner = owners[run.start]
            values[run] = self._parts[owner][rows[run] - self._starts[owner]]
        return values


class MappedRows(LazyRows):
    """A `function` that takes the same rows (n, …) of each of the `bases`, and gives as many."""

    def __init__(self, function: Callable[..., np.ndarray], *bases: Rows) -> None:
        self._function, self._bases = function, bases
        none = function(*(base[:0] for base in bases))
        super().__init__((len(bases[0]), *none.shape[1:]), none.dtype)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        # Another library's array is quickest with a slice.
        key = slice(int(rows[0]), int(rows[-1]) + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
        return self._function(*(base[key] for base in self._bases))
