"""A part of an observation as its source gave it, and the columns that it becomes in a log."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from symfactor.errors import InputError

MAX_ONE_HOT = 1024


@dataclass(frozen=True)
class Field:
    """Categories become one-hot, so that their numbering means nothing.

    Attributes:
        name: its keys with `/` between them, or empty for a whole observation.
        shape: of one value.
        sizes, starts: for numbers that are categories, how many each has and which is the first.
        words: the categories of a column of text.
    """

    name: str
    shape: tuple[int, ...] = ()
    sizes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    words: tuple[str, ...] = ()

    @staticmethod
    def of(stored: dict[str, Any]) -> "Field":
        """From JSON, which has lists for tuples."""
        return Field(stored["name"], *(tuple(stored[key]) for key in ("shape", "sizes", "starts", "words")))

    @property
    def width(self) -> int:
        return len(self.words) or sum(map(_digits, self.sizes)) or math.prod(self.shape)

    def encoded(self, values: np.ndarray) -> np.ndarray:
        """(N, width) for categories (N, *shape). Other numbers stay as they are."""
        if self.words:
            return (np.char.strip(values.astype(str)).reshape(-1, 1) == np.array(self.words)).view(np.uint8)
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


def stored_fields_of(texts: list[str], shape: tuple[int, ...]) -> list[Field]:
    """The fields that a file lists in JSON, unless its observations (…) have since been changed."""
    try:
        fields = [Field.of(json.loads(text)) for text in texts]
        return fields if sum(field.width for field in fields) == math.prod(shape) else []
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError("Its list of the observations' fields is damaged. Write the file again.") from None


def _digits(size: int) -> int:
    """Past the limit, binary digits still keep every state apart."""
    return size if size <= MAX_ONE_HOT else (size - 1).bit_length()
