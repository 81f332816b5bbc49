"""The time limit of a fit. It is ambient, so that a loop deep in the algebra can heed it without an argument."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

TRAINING_SHARE = 0.7
"""Training ends after this share of the time, so that what it has learnt can still become a model."""


class TimeUpError(Exception):
    """The time limit has passed. The pipeline catches this, and judges its best model so far."""


@dataclass
class _Span:
    start: float
    seconds: float
    was_cut: bool = False


_spans = ContextVar[tuple[_Span, ...]]("spans", default=())


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Allow so many seconds from now, in place of any limit outside."""
    token = _spans.set((*_spans.get(), _Span(time.monotonic(), seconds)))
    try:
        yield
    finally:
        _spans.reset(token)


def seconds_left(share: float = 1.0) -> float:
    """Until this share of the time has passed."""
    if not (spans := _spans.get()):
        return math.inf
    return spans[-1].start + share * spans[-1].seconds - time.monotonic()


def is_late() -> bool:
    """Whether training should stop, and no other attempt begin. Ask only with work left: a yes counts as a cut."""
    return _cuts_at(TRAINING_SHARE)


def check_time() -> None:
    if _cuts_at(1.0):
        raise TimeUpError


def was_cut() -> bool:
    """Whether any work was left undone for want of time, under this limit or one inside it."""
    return any(span.was_cut for span in _spans.get()[-1:])


def _cuts_at(share: float) -> bool:
    if seconds_left(share) >= 0:
        return False
    for span in _spans.get():
        span.was_cut = True
    return True
