"""A group action on pieces, as step 2 finds it. Actions go by position, and a frame is the marks that it shows."""

from dataclasses import dataclass, field

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.kinds.pieces.group.shifts import Dials


@dataclass(frozen=True, eq=False)
class Cell:
    """Some `marks` (k,), of which a frame shows one of a few `patterns` (p, k).

    With `sizes`, the patterns are the points of a torus, in order.
    """

    marks: np.ndarray
    patterns: np.ndarray
    sizes: list[int] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Moving:
    """Actions that carry patterns from cell to cell: each leaves in cell i what was in cell `moves[action, i]`."""

    actions: list[int]
    cells: list[Cell]
    moves: np.ndarray


@dataclass(frozen=True, eq=False)
class Turning:
    """Commuting actions that shift the tori of their cells, which are the `dials` one after another."""

    actions: list[int]
    cells: list[Cell]
    dials: Dials


@dataclass(frozen=True, eq=False)
class Puzzle:
    """`mechanisms` that share no action and no mark, and the `statics` that no action changes."""

    mechanisms: list[Moving | Turning]
    statics: list[Cell]

    @property
    def parts(self) -> Partition:
        """The actions of each mechanism. Those that turn may split further."""
        return [mechanism.actions for mechanism in self.mechanisms]
