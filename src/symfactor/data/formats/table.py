"""A table as its readers hand it on."""

from dataclasses import dataclass, field

import numpy as np

from symfactor.data.marks import Place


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
