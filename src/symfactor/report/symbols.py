"""Symbols as coloured cells: those of a grid, and those at the sites of a puzzle."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.codecs.codec import apply
from symfactor.data.frames import frame_graph
from symfactor.data.images import is_image
from symfactor.data.transitions import Transitions
from symfactor.kinds.pieces.codec import PieceCodec, Sites
from symfactor.kinds.pieces.dynamics import PieceDynamics, pieces_and_orbits
from symfactor.kinds.rules.agent import DIRECTIONS, find_grid
from symfactor.kinds.rules.board import SymbolCodec
from symfactor.kinds.rules.reading import read_states
from symfactor.model import Model
from symfactor.report.figures.canvas import RULE, WRONG
from symfactor.report.pictures import LONGEST_SIDE, Painter

MOST_VALUES = 5000
"""A larger observation is a picture, and is not searched for symbols."""
LARGEST_TILE, SMALLEST_TILE = 16, 3
GROUND, SOLID = "#fafbfd", "#5a6370"
SYMBOL_COLOURS = [GROUND, SOLID, *colormaps["tab20"]([4, 2, 0, 16, 8, 10, 18, 12, 5, 3, 1, 17, 9, 11, 19, 13])]


class SymbolPainter(Painter):
    """Each symbol has a colour, and the agent is a red arrow or disc. Pictures of tiles stay as they are."""

    def __init__(self, frames: np.ndarray, codec: SymbolCodec) -> None:
        self.codec, self.tiles = codec, _tiles(codec)
        super().__init__(frames, "Each symbol of the grid has a colour of its own, and the agent is red.")

    def paint(self, observations: np.ndarray) -> np.ndarray:
        symbols = apply(self.codec.symbols, observations).reshape(-1, *self.codec.board.sides)
        cells = self.tiles[symbols].transpose(0, 2, 3, 1, 4, 5)
        return cells.reshape(len(cells), cells.shape[1] * cells.shape[2], -1, 3)


class SitePainter(Painter):
    """Each site of a puzzle is a cell, in the colour of what it shows."""

    def __init__(self, frames: np.ndarray, sites: Sites, dynamics: PieceDynamics) -> None:
        self.sites, self.cells = sites, site_cells(*sorted_sites(dynamics))
        looks = [sites.looks[:size, sites.owners == site] for site, size in enumerate(sites.sizes)]
        # Sites number their values in their own ways, so a colour goes by the look, to within half a contrast.
        unit = min(np.abs(np.diff(own, axis=0)).max(1).min(initial=np.inf) for own in looks)
        names = [[tuple(look) for look in np.rint((own - sites.looks.min()) / unit).tolist()] for own in looks]
        ranks = {name: rank for rank, name in enumerate(sorted(set().union(*names)))}
        palette = colormaps["tab10"] if len(ranks) <= 10 else colormaps["turbo"].resampled(len(ranks))
        self.colours = [palette([ranks[name] for name in own], bytes=True)[:, :3] for own in names]
        legend = "Each site that varies is a cell in the colour of what it shows. The sites of a piece touch."
        super().__init__(frames, legend)

    def paint(self, observations: np.ndarray) -> np.ndarray:
        side = int(np.clip(LONGEST_SIDE // (self.cells.real.max() + 1), SMALLEST_TILE + 1, LARGEST_TILE))
        left, top = np.rint(side * np.array([self.cells.real, self.cells.imag])).astype(int) + 1
        pictures = np.full((len(observations), top.max() + side, left.max() + side, 3), 255, np.uint8)
        for x, y, colours, values in zip(left, top, self.colours, self.sites.encode(observations).T, strict=True):
            pictures[:, y : y + side - 1, x : x + side - 1] = colours[values, None, None]
        return pictures


def sorted_sites(dynamics: PieceDynamics) -> tuple[np.ndarray, np.ndarray]:
    """Each site's piece (S,), and its orbit (S,), or -1 for a site that never moves."""
    pieces, orbits = pieces_and_orbits(dynamics.site_moves)
    is_moved = np.bincount(orbits)[orbits][pieces] > 1
    return pieces, np.where(is_moved, np.searchsorted(np.unique(orbits[pieces][is_moved]), orbits[pieces]), -1)


def site_cells(pieces: np.ndarray, orbits: np.ndarray) -> np.ndarray:
    """(S,) column + i · row. Each orbit has rows of its own, in which a piece is an upright stack of its sites."""
    cells, top = np.zeros(len(pieces), complex), 0.0
    across = max(12 * bool(orbits.max() >= 0), math.ceil(math.sqrt(len(pieces))))
    for orbit in np.unique(orbits):
        numbers = np.unique(pieces[orbits == orbit], return_inverse=True)[1]
        depths, (rows, columns) = np.tril(numbers[:, None] == numbers, -1).sum(1), np.divmod(numbers, across)
        cells[orbits == orbit] = 1.25 * columns + 1j * (top + depths + (depths.max() + 1.25) * rows)
        top = cells.imag.max() + 1.75
    return cells


def painter_of(model: Model) -> Painter:
    pieces, shape = model.codec.stage(PieceCodec), model.record.observation_shape
    if pieces and isinstance(model.dynamics, PieceDynamics) and model.structure.explained and not is_image(shape):
        # A board with one value a square is a picture already.
        is_board = len(shape) == 2 and max(shape) < 4 * min(shape) and math.prod(shape) > 16
        if not is_board or np.bincount(sorted_sites(model.dynamics)[0]).max() > 1:
            return SitePainter(model.record.sample.frames, pieces.sites, model.dynamics)
    frames, codec = model.record.sample.frames, model.codec.stage(SymbolCodec) or _found_in_sample(model)
    is_symbolic = codec and codec.board.cells > 1 and codec.grid.tile == 1
    return SymbolPainter(frames, codec) if codec and is_symbolic else Painter(frames)


def tiles_of(codec: SymbolCodec, painter: Painter) -> np.ndarray:
    """(S, side, side, 3) a picture of each symbol."""
    if codec.grid.tile == 1:
        return _tiles(codec)
    side, channels = codec.grid.tile, codec.looks.shape[1] // codec.grid.tile**2
    levels = ((codec.looks - painter.low.min()) * 255 / painter.span.max()).clip(0, 255).astype(np.uint8)
    return levels.reshape(-1, side, side, channels)[..., [0, 1, 2] if channels > 2 else [0, 0, 0]]


def _tiles(codec: SymbolCodec) -> np.ndarray:
    side = int(np.clip(LONGEST_SIDE // max(codec.board.sides), SMALLEST_TILE, LARGEST_TILE))
    is_agent = codec.headings != UNKNOWN
    # The ground that the agent usually stands on is the palest.
    ground = codec.under[is_agent][0]
    order = np.lexsort((is_agent, np.arange(len(is_agent)) != ground))
    ranks = np.where(is_agent[codec.under], 0, np.argsort(order)[codec.under])
    tiles = np.tile(to_rgba_array(SYMBOL_COLOURS)[ranks % len(SYMBOL_COLOURS), None, None], (side, side, 1))
    if side > SMALLEST_TILE:
        tiles[:, 0] = tiles[:, :, 0] = to_rgba_array(RULE)
    down, across = (np.indices((side, side)) - side / 2) / side
    for symbol in np.flatnonzero(is_agent):
        (right, below), has_heading = DIRECTIONS[codec.headings[symbol]], codec.board.has_heading
        ahead, aside = right * across + below * down, right * down - below * across
        is_arrow = (ahead > -0.35) & (2 * np.abs(aside) < 0.42 - ahead)
        tiles[symbol, is_arrow if has_heading else np.hypot(down, across) < 0.36] = to_rgba_array(WRONG)
    return (255 * tiles[..., :3]).astype(np.uint8)


def _found_in_sample(model: Model) -> SymbolCodec | None:
    """For a model of another kind, whose observations are a grid all the same."""
    sample, config = model.record.sample, model.record.config
    is_whole = math.prod(sample.frames.shape[1:]) <= MOST_VALUES and not (sample.frames % 1).any()
    if model.continuous or model.newest or not is_whole or not len(sample.rows):
        return None
    data = Transitions(sample.frames[sample.sources], sample.actions, sample.frames[sample.targets])
    data.column_names, data.source_fields = config.get("column_names") or [], model.forms.fields
    if len(data.labels) == len(model.actions):
        data.action_names = config.get("action_names") or list(map(str, model.actions))
    log = frame_graph(data)
    reading = (grid := find_grid(log)) and read_states(grid, log)
    return reading[0] if reading else None
