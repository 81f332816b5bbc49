"""Where a lattice lies on the map's figure, in inches. The player places its dot by the same numbers."""

from dataclasses import dataclass

import numpy as np

from symfactor.report.figures.canvas import PANEL_WIDTH
from symfactor.report.lattice import Lattice

LARGEST_CELL, SMALLEST_CELL, WIDE_MAP = 0.6, 0.08, 7.0
CORNER = 0.62 + 0.5j
"""The top left corner of the cells, with room for the rulers."""


@dataclass(frozen=True)
class Plane:
    """`first` is the first cell's centre, `across` and `down` a column's and a row's step, and `extent` the size."""

    lattice: Lattice
    first: complex
    across: complex
    down: complex
    extent: complex

    def offset(self, shifts: np.ndarray) -> np.ndarray:
        return shifts[..., 0] * self.across + shifts[..., 1] * self.down

    def place(self, cells: np.ndarray) -> np.ndarray:
        """The centres of cells (…, 2)."""
        return self.first + self.offset(cells)

    @property
    def cell(self) -> float:
        return min(self.across.real, abs(self.down))


def plane_of(lattice: Lattice) -> Plane:
    (count, rows), slant = lattice.shape, lattice.slant
    height = np.sqrt(0.75) if slant else 1.0
    extent = complex(count + abs(slant) * (rows - 1), height * (rows + bool(slant) / 3))
    room = PANEL_WIDTH - CORNER.real - 0.15
    room = room if room / extent.real >= SMALLEST_CELL else WIDE_MAP - CORNER.real - 0.15
    width = tall = min(LARGEST_CELL, room / extent.real, 1.2 * room / extent.imag)
    if not slant:
        # A long corridor would be a hairline.
        width, tall = max(width, 0.4 / count), max(tall, 0.4 / rows)
    first = CORNER + complex(
        width * (0.5 + max(0, -slant) * (rows - 1)), tall * (extent.imag - height * (rows - 1)) / 2
    )
    down = complex(slant * width, height * tall)
    return Plane(lattice, first, complex(width), down, complex(width * extent.real, tall * extent.imag))
