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
MAX_ACTIONS = 2048
MAX_COORDINATES = 512
MAX_LABEL_LENGTH = 1000
MAX_NESTING = 16
MAX_ARRAYS = 30_000
# A source may keep each episode's arrays apart.
MAX_EPISODE_ARRAYS = 1_000_000

# Up to here an array is simply loaded, and checked at once.
SMALL_BYTES = 2**27
# `inspect` reads about this much of a table or of episodes.
PREVIEW_BYTES = 2**24
PREVIEW_EPISODES = 300


def size_text(size: float) -> str:
    """A number of bytes, as people read it."""
    power = min(4, int(math.log(max(size, 1), 1024)))
    return f"{size / 1024**power:,.{1 if power else 0}f} {('bytes', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def check_bytes(what: str, size: int, limit: int, cure: str) -> None:
    if size > limit:
        raise InputError(f"{what} takes {size_text(size)}, and the limit is {size_text(limit)}. {cure}")


def check_size(name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse a stored array that is too large, however many of its axes count rows."""
    if shape and shape[0] > MAX_ROWS:
        raise InputError(f"{name} has {shape[0]:,} rows, and the limit is {MAX_ROWS:,}. Use a part of the log.")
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
