"""What a container hands on: named arrays, or a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from symfactor.data.rows import Rows

# An array is opened only when it gets a role, so what else a file holds does no harm.
Arrays = Mapping[str, Callable[[], Rows]]
Place = Callable[[int], str]
Member = TypeVar("Member", Callable[[], Rows], np.ndarray)

MISSING = frozenset({"na", "n/a", "nan", "null", "none", "nil", "<na>", "#n/a", "missing", "-", "--", "?", "\\n"})
"""How people and programs write that a cell has no value, in lower case."""


def row_place(row: int) -> str:
    """The `Place` of a source that has no lines."""
    return f"row {row} (counted from 0)"


@dataclass(frozen=True)
class Contents(Generic[Member]):
    """The arrays of a source, or the columns of a table.

    Attributes:
        lengths: the number of actions in each stretch of rows that belong together, where the source keeps such apart.
        share: the part of the source that they hold, which only a preview leaves below 1.
        notes: on what was chosen or left out.
        place: says where a row stands in the file.
    """

    arrays: Mapping[str, Member]
    lengths: np.ndarray | None = None
    share: float = 1.0
    notes: Sequence[str] = ()
    place: Place = row_place


Table = Contents[np.ndarray]
"""Its columns are numeric arrays (N, …), or text as `cells` describes it."""
