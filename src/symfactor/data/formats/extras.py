"""Readers whose libraries are optional."""

from collections.abc import Iterator
from contextlib import contextmanager

from symfactor.errors import InputError


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs another package ({error}). Install symfactor with its {extra} extra: "
            f"pip install 'symfactor[{extra}]'."
        ) from error
