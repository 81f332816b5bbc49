"""The coordinates of a state: the agent's pose, the codes, and the things on the board that the actions change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import UNKNOWN
from symfactor.kinds.rules.agent import symbol_counts
from symfactor.kinds.rules.board import GONE, POSE, Board, SymbolCodec
from symfactor.kinds.rules.experience import Experience
from symfactor.kinds.rules.factors import moved_blocks
from symfactor.kinds.rules.rules import Rules
from symfactor.structure import Variable

PLACE, COUNT, WORN = range(3)
"""A symbol's coordinate: 1 + the cell of the only one, or 0; how many are in sight; whether the agent shows as it."""


@dataclass(frozen=True, eq=False)
class Things:
    """What each coordinate reads.

    Attributes:
        blocks, codes: which of the pose's three numbers, and which of the codes, are coordinates.
        symbols: (T, 2) each thing's symbol, and PLACE, COUNT or WORN.
        layouts: (4, ·) for each heading, a state from which coordinates give every logged one; or none, (0, ·).
    """

    blocks: np.ndarray
    codes: np.ndarray
    symbols: np.ndarray
    layouts: np.ndarray

    def coordinates(self, board: Board, states: np.ndarray) -> np.ndarray:
        """(N, K)."""
        rows, cells = np.arange(len(states)), board.agent_cells(states)
        boards = states[:, board.cell_columns].copy()
        under, boards[rows, cells] = boards[rows, cells], GONE
        columns = [*states[:, self.blocks].T, *states[:, POSE + board.cells + self.codes].T]
        for symbol, kind in self.symbols.tolist():
            is_it = (under == symbol)[:, None] if kind == WORN else boards == symbol
            columns.append((1 + is_it.argmax(1)) * is_it.any(1) if kind == PLACE else is_it.sum(1))
        found = np.array(columns, np.int64).reshape(len(columns), len(states)).T
        return np.where(states[:, :1] == GONE, UNKNOWN, found)

    def states_at(self, board: Board, coordinates: np.ndarray) -> np.ndarray:
        """(N, ·) in the log's one layout. Rows that no state has give some other."""
        pose, codes, places = np.hsplit(coordinates, np.cumsum([len(self.blocks), len(self.codes)]))
        states = self.layouts[pose[:, 2] % 4 if board.has_heading else np.zeros(len(pose), int)]
        states[:, self.blocks], states[:, POSE + board.cells + self.codes] = pose, codes
        states[:, :POSE] %= np.array([*board.sides, 4], np.uint8)
        for (symbol, kind), own in zip(self.symbols.tolist(), places.T, strict=True):
            rows = np.flatnonzero((own > 0) & (own <= board.cells) & (kind == PLACE))
            states[rows, POSE - 1 + own[rows]] = symbol
        return states


def find_things(experience: Experience, rules: Rules, codec: SymbolCodec) -> Things:
    board, log = codec.board, experience.log
    states = experience.near.controlled(experience.states, rules.classes)
    own = board.cell_columns
    # What the agent covers with its last step, such as a goal, is not thereby a thing that moves.
    goes_on = experience.goes_on
    before, after = states[log.sources[goes_on], own], states[log.targets[goes_on], own]
    changed = np.union1d(before[before != after], after[before != after])
    is_single = symbol_counts(codec.shown(states), len(codec.looks)).max(0) <= 1
    kinds = np.where(codec.headings != UNKNOWN, WORN, np.where(is_single, PLACE, COUNT))
    # The commonest of many is the ground that the others lie on.
    ground = changed[kinds[changed] == COUNT][:1]
    symbols = np.array(sorted(np.setdiff1d(changed, ground), key=lambda symbol: codec.looks[symbol].tolist()), int)
    codes = [code for code, values in enumerate(states[:, own.stop :].T) if not _follows(values, states[:, 2])]
    blocks = moved_blocks(board, experience.steps)
    things = Things(np.array(blocks, int), np.array(codes, int), np.column_stack([symbols, kinds[symbols]]), states[:0])
    return _with_layout(things, board, states[states[:, 0] != GONE], ground)


def _follows(values: np.ndarray, headings: np.ndarray) -> bool:
    return len(np.unique(keys(np.column_stack([values, headings])))) == len(np.unique(headings))


def _with_layout(things: Things, board: Board, states: np.ndarray, ground: np.ndarray) -> Things:
    """If the coordinates say all that differs between the log's states."""
    own, placed = board.cell_columns, things.symbols[things.symbols[:, 1] == PLACE, 0]
    layouts = states[[np.argmax(states[:, 2] == heading) for heading in range(4)]]
    layouts[:, own] = states[0, own]
    layouts[:, own][np.isin(layouts[:, own], placed)] = [*ground, states[0, own][board.agent_cells(states)[0]]][0]
    fixed = replace(things, layouts=layouts)
    return fixed if (fixed.states_at(board, things.coordinates(board, states)) == states).all() else things


def variables_of(things: Things, experience: Experience, codec: SymbolCodec, names: Sequence[str]) -> list[Variable]:
    """`names` are the symbols'."""
    log, titles = experience.log, {PLACE: "place of {}", COUNT: "number of {}", WORN: "agent as {}"}
    values = things.coordinates(codec.board, experience.states)[:, len(things.blocks) :]
    named = [codec.codes.names[code] for code in things.codes]
    named += [titles[kind].format(names[symbol]) for symbol, kind in things.symbols.tolist()]
    is_known = experience.states[:, 0] != GONE
    changes = (values[log.sources] != values[log.targets]) & (is_known[log.sources] & is_known[log.targets])[:, None]
    return [
        Variable(name, np.unique(own[is_known]).tolist(), [log.labels[a] for a in np.unique(log.actions[changed])])
        for name, own, changed in zip(named, values.T, changes.T, strict=True)
    ]
