"""Where an observation holds a grid, and the symbols in its cells."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.core.codecs.codec import Codec
from symfactor.data.fields import Field

LEAST_CELLS, MOST_CELLS, LONGEST_SIDE = 4, 4096, 250
MOST_SYMBOLS = 250
LARGEST_VALUE, OFFSET = 1e7, 1e3
MOST_MARGIN = 2
"""The pixels by which a picture may pass a whole number of tiles, as with a closing grid line."""


@dataclass(frozen=True, eq=False)
class Grid(Codec, kind="grid"):
    """Observations (N, …) to the values (N, cells, C) of each cell. Cell (x, y) has the number x · height + y.

    Attributes:
        start, shape: the first column of the array that holds the grid, and its shape (·, ·, ·).
        channels_first: whether that is (channels, ·, ·), and not (·, ·, channels).
        tile: the side of a cell in pixels, or 1.
        x_first: whether x is the first of the two axes.
    """

    start: int
    shape: Sequence[int]
    channels_first: bool = False
    tile: int = 1
    x_first: bool = False

    @cached_property
    def columns(self) -> np.ndarray:
        """(width, height, C) the columns of the flat observation in each cell."""
        array = self.start + np.arange(math.prod(self.shape)).reshape(self.shape)
        array = np.moveaxis(array, 0, -1) if self.channels_first else array
        (rows, top), (across, left) = (divmod(side, self.tile) for side in array.shape[:2])
        array = array[top // 2 :, left // 2 :][: rows * self.tile, : across * self.tile]
        tiles = array.reshape(rows, self.tile, across, self.tile, array.shape[2]).swapaxes(1, 2)
        cells = tiles.reshape(rows, across, self.tile**2 * array.shape[2])
        return cells if self.x_first else cells.swapaxes(0, 1)

    @property
    def sides(self) -> tuple[int, int]:
        return self.columns.shape[0], self.columns.shape[1]

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        columns = self.columns.reshape(math.prod(self.sides), self.columns.shape[2])
        return inputs.reshape(len(inputs), math.prod(inputs.shape[1:])).take(columns, axis=1)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """To flat observations (N, size) that end with the grid's array, and are 0 outside its cells."""
        flat = np.zeros((len(outputs), self.start + math.prod(self.shape)), outputs.dtype)
        flat[:, self.columns.ravel()] = outputs.reshape(len(outputs), self.columns.size)
        return flat

    def resized(self, shape: Sequence[int]) -> "Grid | None":
        """For an array of another shape, if that holds cells like these."""
        grid = replace(self, shape=[*shape, 1][:3])
        is_alike = len(shape) in (2, 3) and grid.columns.shape[2] == self.columns.shape[2]
        return grid if is_alike and min(grid.sides) > 0 and max(grid.sides) <= LONGEST_SIDE else None


NO_GRID = Grid(0, [1, 1, 0])
"""One cell without values, for observations that are columns of codes alone."""


def possible_grids(shape: tuple[int, ...], fields: Sequence[Field]) -> Iterator[Grid]:
    """Each way to cut an observation, or its widest field, into cells. A flat array gives strips of one row."""
    start, axes = 0, list(shape)
    if len(shape) == 1 and fields:
        widest = int(np.argmax([field.width for field in fields]))
        field, start = fields[widest], sum(field.width for field in fields[:widest])
        if field.width >= LEAST_CELLS:
            axes = [*field.shape, field.width // math.prod(field.shape)] if len(field.shape) > 1 else [field.width]
        else:
            start = 0
    axes = [size for size in axes if size > 1]
    if len(axes) == 1:
        for cells in (count for count in range(LEAST_CELLS, MOST_CELLS + 1) if axes[0] % count == 0):
            yield Grid(start, [1, cells, axes[0] // cells])
            if cells < axes[0]:
                yield Grid(start, [axes[0] // cells, 1, cells], channels_first=True)
    elif len(axes) in (2, 3):
        for channels_first in (False, True)[: len(axes) - 1]:
            first, second = axes[channels_first:][:2]
            for tile in range(1, min(first, second) // 2 + 1):
                cells = (first // tile) * (second // tile)
                is_tiled = first % tile == second % tile <= min(MOST_MARGIN, tile // 3)
                if is_tiled and LEAST_CELLS <= cells <= MOST_CELLS and max(first, second) // tile <= LONGEST_SIDE:
                    yield Grid(start, [*axes, 1][:3], channels_first, tile)


def symbols_in(grid: Grid, parts: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray] | None:
    """The symbol (F, cells) in each cell of some chunks of frames, and their looks (S, C), the commonest first.

    None if they are too many.
    """
    numbers: dict[int, int] = {}
    looks, symbols = list[np.ndarray](), []
    for frames in parts:
        cells = grid.encode(frames).reshape(len(frames) * math.prod(grid.sides), -1)
        size = float(np.abs(cells).max(initial=0)) if cells.itemsize > 2 else 0.0
        # Symbols are told apart in single precision.
        if size > LARGEST_VALUE or size > OFFSET * float(np.ptp(cells.astype(float)) if size else 0):
            return None
        values = cells if cells.dtype.kind in "biu" else (cells.astype(np.float32) + np.float32(0)).view(np.int32)
        hashes = keys(values)
        if len(found := np.unique(hashes)) > MOST_SYMBOLS:
            return None
        for key in (key for key in found.tolist() if key not in numbers):
            numbers[key] = len(looks)
            looks.append(cells[np.argmax(hashes == key)].astype(np.float32))
        if len(looks) > MOST_SYMBOLS:
            return None
        own = np.array([numbers[key] for key in found.tolist()], np.uint8)
        symbols.append(own[np.searchsorted(found, hashes)].reshape(len(frames), -1))
    joined = np.concatenate(symbols)
    order = np.argsort(-np.bincount(joined.ravel()), kind="stable")
    return np.argsort(order).astype(np.uint8)[joined], np.array(looks)[order]
