"""Labels, dimensions and counts as a reader sees them."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby


def shown(label: object, width: int = 80) -> str:
    """A label in about `width` columns. One that is blank or holds control characters is spelt out in quotes."""
    text = str(label)
    if not text or text != text.strip() or not text.isprintable():
        text = repr(text)
    width = max(3, width * len(text[:width]) // columns(text[:width]))
    # Labels of one family differ at either end, so the middle goes.
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def titled(label: object, noun: str, width: int = 80) -> str:
    """As `shown`, where a bare number could be taken for something else: "action 3"."""
    return shown(label, width) if isinstance(label, str) else f"{noun} {label}"


def on_two_lines(text: str, width: int) -> str:
    """Printable text in `width` columns, broken once at a space or a hyphen where that saves cutting it."""
    first, *rest = textwrap.wrap(text, width, break_long_words=False) or [text]
    if not rest or columns(first) > width:
        return shown(text, width)
    return f"{first}\n{shown(text[len(first) :].lstrip(), width)}"


def columns(text: str) -> int:
    """The text's width, with East Asian characters counted twice."""
    return len(text) + sum(unicodedata.east_asian_width(character) == "W" for character in text)


def word(labels: Sequence[object]) -> str:
    """A sequence of actions, with repeats counted: "left ×4, up"."""
    runs = [(shown(label, 30), len(list(run))) for label, run in groupby(labels)]
    text = ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in runs)
    return text if len(runs) <= 4 else f"{len(labels):,} actions"


def spans(numbers: Sequence[int]) -> str:
    """[0, 1, 2, 5] as "0–2, 5"."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def number(value: float, digits: int = 3) -> str:
    """Rounded to `digits` significant digits, with an exponent only where it is very large or small."""
    return f"{float(f'{value:.{digits}g}'):zg}"


def large(count: int) -> str:
    """A whole number that may have thousands of digits."""
    return f"{count:,}" if count < 10**24 else f"{Decimal(count):.3e}"


def counted(count: int, noun: str) -> str:
    return f"{large(count)} {noun}{'' if count == 1 else 's'}"


def abridged(count: int, total: int, noun: str) -> str:
    """The sentence that owns up to showing `count` of `total`; empty when that is all of them."""
    return f"Abridged to {count:,} of {counted(total, noun)}." if count < total else ""


def listed(items: Sequence[object], most: int = 40) -> str:
    """The first `most` items between commas, and how many more there are."""
    return ", ".join(map(str, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def joined(items: Sequence[str], conjunction: str = "and") -> str:
    """["a", "b", "c"] as "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def spreadsheet_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula, also after a separator other than the comma."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", cell) if isinstance(cell, str) else cell
