"""A part of an observation as its source gave it, and the columns that it becomes in a log."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from symfactor.data.observations import column_names
from symfactor.data.rows import distinct_texts
from symfactor.errors import InputError

MAX_ONE_HOT = 1024
_DIGITS = frozenset("0123456789")
_NUMBERED_NAME = re.compile(r"([^\W\d]+[ -]?|bytes )\d+")
_PACKED = re.compile(r"BCJNG[A-Za-z0-9+/=]+")
"""LZ4 in Base64, as RLlib packs a pickle."""


@dataclass(frozen=True)
class Field:
    """Categories become one-hot, so that their numbering means nothing.

    Attributes:
        name: its keys with `/` between them, or empty for a whole observation.
        shape: of one value.
        sizes, starts: for numbers that are categories, how many each has and which is the first.
        words: the categories of a column of text, or the tokens that its `places` hold.
        places, separator: for a state in one string, how many tokens it has and what stands between them.
        columns: the names of its columns, where the source has some.
    """

    name: str
    shape: tuple[int, ...] = ()
    sizes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    words: tuple[str, ...] = ()
    places: int = 0
    separator: str = ""
    columns: tuple[str, ...] = ()

    @staticmethod
    def of(stored: dict[str, Any]) -> "Field":
        """From JSON, which has lists for tuples."""
        given: dict[str, Any] = {key: tuple(part) if isinstance(part, list) else part for key, part in stored.items()}
        return Field(**given)

    @property
    def width(self) -> int:
        return self.places or len(self.words) or sum(map(_digits, self.sizes)) or math.prod(self.shape)

    @property
    def column_names(self) -> list[str]:
        return list(self.columns) or column_names({self.name: self.width})

    def encoded(self, values: np.ndarray) -> np.ndarray:
        """(N, width) for categories (N, *shape). Other numbers stay as they are."""
        if self.words:
            texts, rows = distinct_texts(values.ravel())
            return self._coded([text.strip() for text in texts])[rows]
        if not self.sizes:
            return values
        parts, columns = [], values.reshape(-1, len(self.sizes)).T
        for size, start, column in zip(self.sizes, self.starts, columns, strict=True):
            numbers = column.astype(float) - start if column.dtype.kind in "biuf" else np.full(len(column), np.nan)
            if (numbers != numbers.round().clip(0, size - 1)).any():
                raise InputError(
                    f"{self.name or 'An observation'} lies outside its space: the whole numbers from {start} to "
                    f"{start + size - 1}."
                )
            codes, digits = column.astype(np.int64)[:, None] - start, np.arange(_digits(size))
            parts.append(codes == digits if size <= MAX_ONE_HOT else codes >> digits & 1)
        return np.concatenate(parts, axis=1, dtype=np.uint8, casting="unsafe")

    def _coded(self, texts: list[str]) -> np.ndarray:
        """One-hot rows, or the number of the token in each place: −1 for one that the log lacks."""
        if not self.places:
            return (np.array(texts, "T")[:, None] == np.array(self.words, "T")).view(np.uint8)
        numbers = {word: int(word) if word in _DIGITS else 10 + at for at, word in enumerate(self.words)}
        # Other readers take a string of digits for a number, which loses its leading zeros.
        rows = [_tokens(text.zfill(self.places * text.isdecimal()), self.separator) for text in texts]
        if odd := [text for text, row in zip(texts, rows, strict=True) if len(row) != self.places]:
            raise InputError(f"{self.name or 'An observation'} has {self.places} places, unlike {odd[0]!r:.60}.")
        return np.array([[numbers.get(token, -1) for token in row] for row in rows], np.int16)


def fields_of(names: Sequence[str] | None, stated: Sequence[Field]) -> list[Field]:
    """Those that the source `stated`, and others by the columns' names: `a[0]`, `a[1]` and so on are one field."""
    if not names or any(field.columns for field in stated):
        return list(stated)
    fields, known = [], {field.name: field for field in stated}
    for stem, group in groupby(names, lambda name: re.sub(r"\[\d+\]$", "", name)):
        columns = list(group)
        if len(columns) > 1 and columns == column_names({stem: len(columns)}):
            fields.append(Field(stem, (len(columns),)))
        else:
            fields += map(Field, columns)
    return [known.get(field.name, field) for field in fields]


def named_fields(widths: Mapping[str, int], parts: Mapping[str, list[str]]) -> list[Field]:
    """Vectors with the names of their `parts`. A name that several have, as a joint's, follows that of its vector."""
    counts = Counter(part for name in widths for part in parts.get(name, ()))
    fields = []
    for name, width in widths.items():
        own = [part if counts[part] == 1 else f"{name}[{part}]" for part in parts.get(name, ())]
        fields.append(Field(name, (width,), columns=tuple(own) if len(own) == width else ()))
    return fields


def text_field(name: str, columns: Sequence[np.ndarray]) -> Field:
    """For columns (N,) of text: a column a place if each spells a state out, and otherwise one-hot."""
    texts = {text.strip() for column in columns for text in distinct_texts(column)[0]}
    if spelt := spelt_out(name, texts):
        return spelt
    if len(texts) > MAX_ONE_HOT:
        raise InputError(
            f"{name} holds {len(texts):,} different texts, and the limit is {MAX_ONE_HOT:,}. Give numbers: packed "
            "or pickled values, as RLlib writes them when it compresses columns, are never unpacked."
        )
    return Field(name, words=tuple(sorted(texts)))


def spelt_out(name: str, texts: Collection[str]) -> Field | None:
    """The field of distinct texts that all have one number of letters, digits or tokens, unless they are mere names."""
    first = next(iter(texts), "")
    separator = next((mark for mark in ";,| " if mark in first and all(mark in text for text in texts)), "")
    if len({len(_tokens(text, separator)) for text in texts}) > 1:
        separator = ""  # on a board, a space may be an empty square
    rows = [_tokens(text, separator) for text in texts]
    if len(rows) < 2 or len({len(row) for row in rows}) > 1 or (places := len(rows[0])) < 2:
        return None
    words = sorted({token for row in rows for token in row})
    is_rearranged = places > 2 and all(sorted(row) == sorted(rows[0]) for row in rows)
    if separator:
        is_state = separator != " " or is_rearranged or len(rows) > len(words) + 1
    elif set(words) <= _DIGITS:
        # A float holds 15 digits. Shorter strings may be numbers, which use every digit and start with no zero.
        is_varied = places > 3 and all(len(set(place)) > 1 for place in zip(*rows, strict=True))
        is_no_number = any(text[0] == "0" for text in texts) and len(words) < len(_DIGITS)
        is_state = places > 15 or is_rearranged or (is_varied and is_no_number)
    else:
        is_coded = all(_NUMBERED_NAME.fullmatch(text) for text in texts) or _PACKED.fullmatch(first) is not None
        is_state = is_rearranged or (len(rows) > len(words) and not is_coded)
    if not is_state or len(words) > MAX_ONE_HOT:
        return None
    return Field(name, words=tuple(words), places=places, separator=separator)


def _tokens(text: str, separator: str) -> list[str]:
    return [token.strip() for token in text.strip("[]()").split(separator)] if separator else list(text)


def _digits(size: int) -> int:
    """Past the limit, binary digits still keep every state apart."""
    return size if size <= MAX_ONE_HOT else (size - 1).bit_length()
