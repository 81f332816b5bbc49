"""The columns of `Model.coordinates`, each with what a figure needs to know of it."""

import re
from dataclasses import dataclass

from symfactor.data.text import shown
from symfactor.structure import Structure


@dataclass(frozen=True)
class Coordinate:
    """A finite factor, or one of its parts. `factor` is a position in `Structure.factors`; `part` is a part's name."""

    name: str
    group: str
    factor: int
    states: int | None
    part: str = ""

    @property
    def is_heading(self) -> bool:
        return self.part == "heading"

    @property
    def wraps(self) -> bool:
        return bool(re.fullmatch(r"C\d+", self.group))

    @property
    def counts_steps(self) -> bool:
        """Whether it is a dial or an axis. The points of any other group are only numbered."""
        return self.wraps or self.group == "Z"


def coordinates_of(structure: Structure) -> list[Coordinate]:
    """For a model whose actions have labels."""
    names, found = map(shown, structure.coordinate_names), []
    for index, factor in enumerate(structure.factors):
        found += [Coordinate(next(names), part.group, index, part.states, part.name) for part in factor.parts] or [
            Coordinate(next(names), factor.group or "", index, factor.states)
        ]
    return found
