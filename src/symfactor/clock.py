"""The time limit of a fit. It is ambient, so that a loop deep in the algebra can heed it without an argument."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

TRAINING_SHARE = 0.7
"""Training ends after this share of the time, so that what it has learnt can still become a model."""

_span = ContextVar("span", default=(0.0, math.inf))


class TimeUpError(Exception):
    """The time limit has passed. The pipeline catches this, and judges its best model so far."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Allow so many seconds from now, in place of any limit outside."""
    token = _span.set((time.monotonic(), seconds))
    try:
        yield
    finally:
        _span.reset(token)


def seconds_left() -> float:
    start, seconds = _span.get()
    return start + seconds - time.monotonic()


def is_late() -> bool:
    """Whether training should stop, and no other attempt begin."""
    start, seconds = _span.get()
    return time.monotonic() - start > TRAINING_SHARE * seconds


def check_time() -> None:
    if seconds_left() < 0:
        raise TimeUpError
