"""A library's errors as ours: a package that is missing, or a file that is damaged."""

from collections.abc import Iterator
from contextlib import contextmanager

from symfactor.errors import InputError


@contextmanager
def refusing(errors: tuple[type[Exception], ...], fault: str, cure: str) -> Iterator[None]:
    """Turn these errors into an `InputError`. A denied permission is no damage, and passes."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except errors as error:
        raise InputError(f"{fault} ({type(error).__name__}: {error!s:.200}). {cure}") from error


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs another package ({error}). Install the extra {extra}: in your clone of symfactor, run "
            f"pip install '.[{extra}]'"
        ) from error
