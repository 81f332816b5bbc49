"""A state as bytes, and as a latent. The agent is lifted off its grid, so that a plain move changes its pose alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.codecs.codec import Codec
from symfactor.core.codes import Codes
from symfactor.kinds.rules.grid import MOST_SYMBOLS, Grid

POSE = 3
GONE = 255
"""The x and y of an agent that is not on the grid."""


@dataclass(frozen=True, eq=False)
class Board(Codec, kind="board"):
    """States (N, 3 + cells + codes) to latents. A state is x, y, the heading, each cell's symbol and each code.

    The latent has a block of two dimensions for each axis and for the heading, if there are such, and then the rest of
    the state as it is. An axis is (position, 1), and one that `wraps` is a circle, as the heading is.
    """

    sides: Sequence[int]
    wraps: Sequence[bool]
    has_heading: bool
    codes: int

    @property
    def cells(self) -> int:
        return math.prod(self.sides)

    @property
    def cell_columns(self) -> slice:
        """Of a state."""
        return slice(POSE, POSE + self.cells)

    @property
    def periods(self) -> list[int]:
        """For each block of the latent: its number of positions if it is a circle, or else 0."""
        axes = [side * wraps for side, wraps in zip(self.sides, self.wraps, strict=True)]
        return axes * (self.cells > 1) + [4] * self.has_heading

    @property
    def first(self) -> int:
        """Where the part of a state begins that a latent holds as it is."""
        return POSE + (self.cells == 1)

    @property
    def latent_dim(self) -> int:
        return 2 * len(self.periods) + POSE + self.cells + self.codes - self.first

    def agent_cells(self, states: np.ndarray) -> np.ndarray:
        """(N,) and 0 for an agent that is gone."""
        return np.where(states[:, 0] == GONE, 0, states[:, 0].astype(np.int64) * self.sides[1] + states[:, 1])

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        latents = np.empty((len(inputs), self.latent_dim))
        latents[:, 2 * len(self.periods) :] = inputs[:, self.first :]
        for block, period in enumerate(self.periods):
            values = inputs[:, block].astype(float)
            turns = np.exp(2j * np.pi * values / period) if period else values + 1j
            turns *= inputs[:, 0] != GONE
            latents[:, 2 * block], latents[:, 2 * block + 1] = turns.real, turns.imag
        return latents

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        states = np.zeros((len(outputs), POSE + self.cells + self.codes), np.uint8)
        states[:, self.first :] = (outputs[:, 2 * len(self.periods) :] + 0.5).clip(0, MOST_SYMBOLS)
        for block, period in enumerate(self.periods):
            first, second = outputs[:, 2 * block], outputs[:, 2 * block + 1]
            if period:
                states[:, block] = np.rint(np.arctan2(second, first) * period / (2 * np.pi)) % period
            else:
                states[:, block] = np.rint(first).clip(0, self.sides[block] - 1)
        if self.periods:
            states[np.hypot(outputs[:, 0], outputs[:, 1]) < 0.5, :POSE] = GONE, GONE, 0
        return states


@dataclass(frozen=True, eq=False)
class SymbolCodec(Codec, kind="symbols"):
    """Observations (N, *shape) to latents, by the nearest of S symbols in each cell and the other columns' `codes`.

    Attributes:
        looks: (S, C).
        headings: (S,) of the agent's symbols, and UNKNOWN for the others.
        under: (S,) what the board holds in the cell of each symbol. For the agent's, that is what it leaves behind, or
            else the symbol itself, where another with the same heading leaves the same.
    """

    is_exact = True

    shape: Sequence[int]
    grid: Grid
    codes: Codes
    board: Board
    looks: np.ndarray
    headings: np.ndarray
    under: np.ndarray

    @cached_property
    def other_columns(self) -> np.ndarray:
        return np.setdiff1d(np.arange(math.prod(self.shape)), self.grid.columns)

    @cached_property
    def worn(self) -> np.ndarray:
        """(4, S) the agent's symbol for each heading and each symbol under it."""
        own = np.flatnonzero(self.headings != UNKNOWN)
        worn = np.repeat((self.headings == np.arange(4)[:, None]).argmax(1)[:, None], len(self.looks), 1)
        worn[self.headings[own], self.under[own]] = own
        return worn

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return self.board.encode(self.states(self.symbols(inputs), self.code_values(inputs)))

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        states = self.board.decode(outputs)
        flat = self.grid.decode(self.looks.take(self.shown(states), axis=0))
        if len(self.other_columns):
            flat = np.pad(flat, ((0, 0), (0, math.prod(self.shape) - flat.shape[1])))
            flat[:, self.other_columns] = self.codes.decode(states[:, POSE + self.board.cells :])
        return flat.reshape(len(flat), *self.shape)

    def symbols(self, observations: np.ndarray) -> np.ndarray:
        """(N, cells)."""
        looks = self.looks.astype(float) - self.looks[0]
        scores = (self.grid.encode(observations) - self.looks[0].astype(float)) @ looks.T
        return (scores - np.square(looks).sum(1) / 2).argmax(2).astype(np.uint8)

    def code_values(self, observations: np.ndarray) -> np.ndarray:
        """(N, codes)."""
        flat = observations.reshape(len(observations), math.prod(self.shape))
        return self.codes.encode(flat[:, self.other_columns])

    def states(self, symbols: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """From the symbols (N, cells) that frames show, and their codes (N, ·)."""
        rows, is_agent = np.arange(len(symbols)), (self.headings != UNKNOWN)[symbols]
        cells = is_agent.argmax(1)
        pose = np.column_stack([*np.divmod(cells, self.board.sides[1]), self.headings[symbols[rows, cells]]])
        pose[~is_agent[rows, cells]] = GONE, GONE, 0
        parts = pose, self.under.astype(np.uint8)[symbols], codes.clip(0, MOST_SYMBOLS)
        return np.concatenate(parts, axis=1, dtype=np.uint8, casting="unsafe")

    def shown(self, states: np.ndarray) -> np.ndarray:
        """(N, cells) the symbols of the states' frames."""
        symbols = states[:, self.board.cell_columns].clip(max=len(self.looks) - 1)
        rows = np.flatnonzero(states[:, 0] != GONE)
        cells = self.board.agent_cells(states)[rows]
        symbols[rows, cells] = self.worn[states[rows, 2], symbols[rows, cells]]
        return symbols

    def resized(self, array: Sequence[int], shape: Sequence[int]) -> "SymbolCodec | None":
        """For observations of another `shape`, whose grid is an `array` of this shape."""
        if self.board.cells == 1 or not (grid := self.grid.resized(array)):
            return None
        codec = replace(self, shape=shape, grid=grid, board=replace(self.board, sides=grid.sides))
        return codec if len(codec.other_columns) == len(self.other_columns) else None
