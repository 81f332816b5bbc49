"""What a reader tells the user, beside the transitions."""

from collections.abc import Iterable

from symfactor.data import text


class Caution(str):
    """A note about something that may make the result wrong. The commands print it as a warning."""


def labelled(note: str) -> str:
    return f"{'Warning' if isinstance(note, Caution) else 'Note'}: {note}"


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    return text.listed([f"{name!s:.60}" for name in names], most) or "nothing"


def left_out(names: Iterable[str], reason: str) -> Caution:
    return Caution(
        f"Left out, {reason}: {listed(names)}. If the observation is incomplete without, name all its parts with "
        "--observations; --ignore silences this."
    )
