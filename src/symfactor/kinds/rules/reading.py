"""From a log's frames to states of a board, with the codec that reads them."""

import math
from dataclasses import replace

import numpy as np

from symfactor.algebra.permutations import UNKNOWN, components
from symfactor.core.codes import Codes, codes_of, one_hot_runs
from symfactor.core.statistics import SAMPLE_VALUES
from symfactor.data.frames import FrameGraph
from symfactor.kinds.rules.agent import Agent, Motion, find_agent, is_mirrored, motion_of
from symfactor.kinds.rules.board import Board, SymbolCodec
from symfactor.kinds.rules.experience import Experience
from symfactor.kinds.rules.grid import MOST_SYMBOLS, NO_GRID, Grid, symbols_in
from symfactor.kinds.rules.rules import Neighbourhoods

MOST_CODES = 32


def read_states(grid: Grid, log: FrameGraph) -> tuple[SymbolCodec, Experience] | None:
    """None unless the grid holds an agent among few symbols, and all other columns hold codes or never change."""
    if not (coded := _codes(grid, log)):
        return None
    if grid is NO_GRID:
        symbols, looks = np.zeros((log.frame_count, 1), np.uint8), np.zeros((1, 0), np.float32)
        motion, under = Motion(np.zeros(1, int), np.zeros((len(log.labels), 3), int), [False, False]), np.zeros(1, int)
    else:
        if not ((found := symbols_in(grid, log.frame_chunks())) and (agent := find_agent(found[0], log))):
            return None
        (symbols, looks), motion = found, motion_of(grid, found[0], agent, log)
        under = _under(symbols, agent, motion, log)
        if is_mirrored(grid, motion, log.action_names or list(map(str, log.labels))):
            symbols = symbols.reshape(-1, *grid.sides).swapaxes(1, 2).reshape(len(symbols), -1)
            grid = replace(grid, x_first=not grid.x_first)
            cells = np.where(agent.cells == UNKNOWN, UNKNOWN, agent.symbols[symbols].argmax(1))
            motion = motion_of(grid, symbols, replace(agent, cells=cells), log)
    (codes, values), has_heading = coded, bool(motion.steps[:, 2].any())
    board = Board(grid.sides, motion.wraps, has_heading, len(codes.names))
    codec = SymbolCodec(log.shape, grid, codes, board, looks, motion.headings, under)
    states = codec.states(symbols, values)
    near = Neighbourhoods(
        board, _things(states[:, board.cell_columns], under[motion.headings != UNKNOWN][0], len(looks), log)
    )
    return codec, Experience(log, states, near, motion.steps)


def _things(boards: np.ndarray, ground: int, count: int, log: FrameGraph) -> np.ndarray:
    """(P, S) each symbol, and each set of those that turn into each other in place, as a door's states do."""
    before, after = boards[log.sources], boards[log.targets]
    is_change = (before != after) & (before != ground) & (after != ground)
    sets = components(count, before[is_change], after[is_change])
    return np.vstack([np.eye(count, dtype=bool), np.flatnonzero(np.bincount(sets) > 1)[:, None] == sets])


def has_columns(log: FrameGraph) -> bool:
    """Whether the observation is a vector, and no picture or grid that was laid flat."""
    return len(log.shape) == 1 and all(len(field.shape) < 2 for field in log.fields)


def _codes(grid: Grid, log: FrameGraph) -> tuple[Codes, np.ndarray] | None:
    """Of the columns outside the grid, with their values (F, V)."""
    others = np.setdiff1d(np.arange(math.prod(log.shape)), grid.columns)
    if len(others) * log.frame_count > SAMPLE_VALUES * (1 if grid is NO_GRID else 4):
        return None
    rest = np.concatenate([frames.reshape(len(frames), -1)[:, others] for frames in log.frame_chunks()])
    names = log.column_names or [f"column {column}" for column in range(others.max(initial=-1) + 1)]
    runs = [range(*np.searchsorted(others, [run.start, run.stop])) for run in one_hot_runs(log.fields)]
    codes = codes_of(rest, [names[column] for column in others], [run for run in runs if run])
    values = codes.encode(rest)
    # One code alone is a state's number, of which a rule could only repeat the table.
    if not 2 * (grid is NO_GRID) <= len(codes.names) <= MOST_CODES or values.max(initial=0) >= MOST_SYMBOLS:
        return None
    return (codes, values) if (codes.decode(values) == rest).all() else None


def _under(symbols: np.ndarray, agent: Agent, motion: Motion, log: FrameGraph) -> np.ndarray:
    """(S,) as `SymbolCodec.under`."""
    cells, later = agent.cells[[log.sources, log.targets]]
    worn, left = symbols[log.sources, cells], symbols[log.targets, cells]
    covered, worn_later = symbols[log.sources, later], symbols[log.targets, later]
    is_move, count = (cells != later) & (cells != UNKNOWN), len(agent.symbols)
    # An agent that turns stays on the same ground.
    is_turn = (cells == later) & (motion.headings[worn] != motion.headings[worn_later])
    sets, votes = components(count, worn[is_turn], worn_later[is_turn]), np.zeros((count, count))
    np.add.at(votes, (sets[worn[is_move]], left[is_move]), 1)
    # What it covered counts only for a symbol that it never leaves in, as on the goal.
    is_arrival = is_move & (later != UNKNOWN) & ~votes[sets[worn_later]].any(1)
    np.add.at(votes, (sets[worn_later[is_arrival]], covered[is_arrival]), 1)
    under, taken = np.arange(count), set()
    for symbol in np.flatnonzero(agent.symbols & votes[sets].any(1)).tolist():
        usual = int(votes[sets[symbol]].argmax())
        if (motion.headings[symbol], usual) not in taken:
            under[symbol] = usual
            taken.add((motion.headings[symbol], usual))
    return under
