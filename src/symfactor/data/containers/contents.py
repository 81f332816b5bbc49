"""What a container hands on: named arrays, or a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from symfactor.data.rows import Rows

# An array is opened only when it gets a role, so what else a file holds does no harm.
Arrays = Mapping[str, Callable[[], Rows]]
Place = Callable[[int], str]

MISSING = frozenset({"na", "n/a", "nan", "null", "none", "nil", "<na>", "#n/a", "missing", "-", "--", "?", "\\n"})
"""How people and programs write that a cell has no value, in lower case."""


def row_place(row: int) -> str:
    """The `Place` of a source that has no lines."""
    return f"row {row} (counted from 0)"


@dataclass(frozen=True)
class Contents:
    """The arrays of a source.

    Attributes:
        lengths: the number of actions in each stretch of rows that belong together, where the source keeps such apart.
        share: the part of the source that they hold, which only a preview leaves below 1.
        notes: on the files that were left out.
    """

    arrays: Arrays
    lengths: np.ndarray | None = None
    share: float = 1.0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    """`columns` are numeric arrays (N, …), or text as `cells` describes it.

    Attributes:
        place: says where a row stands in the file.
        share: the part of the source that it holds, which only a preview leaves below 1.
        lengths: the rows of each file, where it comes from several.
    """

    columns: dict[str, np.ndarray]
    place: Place
    notes: list[str] = field(default_factory=list)
    share: float = 1.0
    lengths: np.ndarray | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))
