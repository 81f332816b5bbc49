"""What a reader tells the user: notes beside the transitions, and other libraries' errors as ours."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from symfactor.data import text
from symfactor.errors import InputError


class Caution(str):
    """A note about something that may make the result wrong. The commands print it as a warning."""


class Notes(list[str]):
    """What the steps of one reading chose, in sentences."""

    def warn(self, note: str) -> None:
        self.append(Caution(note))

    def left_out(self, names: Sequence[str], reason: str) -> None:
        if names:
            cure = "If the observation is incomplete without, name all its parts with --observations"
            self.warn(f"Left out, {reason}: {listed(names)}. {cure}; --ignore silences this.")


def labelled(note: str) -> str:
    return f"{'Warning' if isinstance(note, Caution) else 'Note'}: {note}"


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    return text.listed([f"{name!s:.60}" for name in names], most) or "nothing"


@contextmanager
def located(place: object) -> Iterator[None]:
    """Name the file in any error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__
    except OSError as error:
        raise InputError(f"{place}: It cannot be read ({error.strerror or error}).") from error


@contextmanager
def refusing(errors: tuple[type[Exception], ...], fault: str, cure: str = "Copy or write it again.") -> Iterator[None]:
    """Turn these errors into an `InputError`. A denied permission is no damage, and passes."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except errors as error:
        raise InputError(f"{fault} ({type(error).__name__}: {error!s:.400}). {cure}".rstrip()) from error


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs another package ({error}). Install the extra {extra}: in your clone of symfactor, run "
            f"pip install '.[{extra}]'"
        ) from error
