"""What a source may hold. Readers check these from headers, before they allocate."""

import math

import numpy as np

from symfactor.errors import InputError

GIB = 2**30

MAX_ROWS = 100_000_000
MAX_OBSERVATION_VALUES = 2**25
MAX_ARRAY_BYTES = 1024 * GIB
MAX_LOADED_BYTES = 2 * GIB
MAX_UNPACKED_BYTES = 32 * GIB
MAX_TEXT_BYTES = GIB
MAX_JSON_BYTES = 2**28
MAX_ACTIONS = 2048
MAX_COORDINATES = 512
MAX_LABEL_LENGTH = 1000
MAX_NESTING = 16
MAX_ARRAYS = 30_000
# A source may keep each episode's arrays apart.
MAX_EPISODE_ARRAYS = 1_000_000
# Deflate cannot pack tighter than the first, nor any of HDF5's filters real data than the second.
BEST_DEFLATE_RATIO, BEST_RATIO = 1032, 100_000

# Up to here an array is simply loaded, and checked at once.
SMALL_BYTES = 2**27
# A reader decides by so many first rows, and `inspect` reads no more of them, nor of bytes or episodes.
SAMPLE_ROWS = 50_000
PREVIEW_BYTES = 2**24
PREVIEW_EPISODES = 300


def size_text(size: float) -> str:
    """A number of bytes, as people read it."""
    power = min(4, int(math.log(max(size, 1), 1024)))
    return f"{size / 1024**power:,.{1 if power else 0}f} {('bytes', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def check_bytes(what: str, size: int, limit: int, cure: str) -> None:
    if size > limit:
        raise InputError(f"{what} takes {size_text(size)}, and the limit is {size_text(limit)}. {cure}")


def check_loaded(what: str, size: int, cure: str = "Use a part of the log.") -> None:
    """Refuse what would have to be in memory at once."""
    check_bytes(what, size, MAX_LOADED_BYTES, cure)


def check_rows(name: str, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{name} has {count:,} rows, and the limit is {MAX_ROWS:,}. Use a part of the log.")


def check_size(name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse a stored array that is too large, however many of its axes count rows."""
    check_rows(name, shape[0] if shape else 0)
    check_bytes(name, math.prod(shape) * dtype.itemsize, MAX_ARRAY_BYTES, "Use a part of the log.")


def check_header(name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse an array (N, …) whose shape alone is past the limits."""
    check_size(name, shape, dtype)
    if (values := math.prod(shape[1:])) > MAX_OBSERVATION_VALUES:
        raise InputError(
            f"A row of {name} has {values:,} values, and the limit is {MAX_OBSERVATION_VALUES:,}. Scale it down."
        )


def check_nesting(what: str, depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"{what} is nested more than {MAX_NESTING} levels deep. Flatten it.")


def check_array_count(count: int, limit: int = MAX_ARRAYS) -> None:
    if count > limit:
        raise InputError(f"There are more than {limit:,} arrays or columns. Keep only those of the transitions.")
