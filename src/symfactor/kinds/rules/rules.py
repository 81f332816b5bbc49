"""What an action does, by the cells round the agent. The rules are the same at every place and in every direction."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symfactor.algebra.permutations import members_of
from symfactor.kinds.rules.agent import REACH, turned
from symfactor.kinds.rules.board import GONE, POSE, Board
from symfactor.kinds.rules.tree import NOTHING, Forest

_SQUARE = np.indices((2 * REACH + 1,) * 2).reshape(2, -1).T - REACH
OFFSETS = np.array(sorted(_SQUARE[np.abs(_SQUARE).sum(1) <= REACH].tolist(), key=lambda to: (*np.abs(to)[::-1], to)))
"""(K, 2) the cells within reach: so many ahead, and so many to the right. The agent's own comes first."""

ACTION, DIRECTION, MOVE, CHANGE, CELLS = range(5)
"""The features that a tree may read. From CELLS on come the cells within reach, the codes, and whether each thing is
anywhere on the board. MOVE is the agent's own outcome, and CHANGE is 1 + the rarest symbol that the step left, or 0."""
END = -1
VANISHES = (0, 0, -1)
"""The move of an agent that leaves the grid."""


class Outcome(NamedTuple):
    """The `states` after a step, and for each (N,): the chance that it is wrong, and whether the episode ends."""

    states: np.ndarray
    doubts: np.ndarray
    ends: np.ndarray


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """For a board with S symbols. Off the grid lies the symbol S.

    A rule may ask whether one of the `things` (P, S) is anywhere: each symbol, and each set of a thing's states.
    """

    board: Board
    things: np.ndarray

    @property
    def symbols(self) -> int:
        return self.things.shape[1]

    @property
    def first_code(self) -> int:
        return CELLS + len(OFFSETS)

    @property
    def first_presence(self) -> int:
        return self.first_code + self.board.codes

    @property
    def count(self) -> int:
        return self.first_presence + len(self.things)

    @cached_property
    def columns(self) -> np.ndarray:
        """(K, 4 · cells) the column of a state at each offset, for each direction and cell; -1 off the grid."""
        sides = np.array(self.board.sides)
        places = np.indices(sides.tolist()).reshape(2, -1).T + turned(OFFSETS[:, None], np.arange(4))[:, :, None]
        places = np.where(self.board.wraps, places % sides, places)
        is_inside = ((places >= 0) & (places < sides)).all(3)
        return np.where(is_inside, POSE + places @ [sides[1], 1], -1).reshape(len(OFFSETS), -1)

    def controlled(self, states: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """A copy of the states, with each symbol as the one of the `classes` (S,) that it counts as."""
        states, own = states.copy(), self.board.cell_columns
        states[:, own] = classes.take(states[:, own], mode="clip")
        return states

    def stances(self, states: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """(N,) a number for the agent's cell and the direction (N,) that counts as ahead."""
        return directions.astype(np.int64) * self.board.cells + self.board.agent_cells(states)

    def target_columns(self, feature: int, stances: np.ndarray) -> np.ndarray:
        """(N,) the column of the state that a cell's or a code's feature reads."""
        if feature < self.first_code:
            return self.columns[feature - CELLS].take(stances)
        return np.full(len(stances), POSE + self.board.cells + feature - self.first_code)

    def read(self, feature: int, states: np.ndarray, rows: np.ndarray, stances: np.ndarray) -> np.ndarray:
        """(n,) a feature from CELLS on, in some rows (n,) of the states with these stances (N,)."""
        if feature >= self.first_presence:
            boards = states[rows, self.board.cell_columns]
            symbols = np.flatnonzero(self.things[feature - self.first_presence]).tolist()
            return np.any([(boards == symbol).any(1) for symbol in symbols], axis=0).view(np.uint8)
        columns = self.target_columns(feature, stances[rows])
        return np.where(columns < 0, np.uint8(self.symbols), states.ravel().take(rows * states.shape[1] + columns))


@dataclass(frozen=True, eq=False)
class Rules:
    """m actions share v verbs. Actions that make the same step in different directions have one verb.

    Attributes:
        verbs, directions: (m,) each action's verb, and the quarter turns from the heading to what it calls ahead.
        moves: (k, 3) what each outcome of MOVE adds: cells ahead, cells to the right, and quarter turns.
        trees: (t, 2) the verb and the target of each root of the `forest`: MOVE first, features, and then END.
        classes: (S,) the symbol that each counts as. What moves by itself counts as the ground that it moves on.
        blank: the one symbol (1,) that fills the grid once the agent is gone, if that is how the game ends; or (0,).
    """

    verbs: np.ndarray
    directions: np.ndarray
    moves: np.ndarray
    trees: np.ndarray
    classes: np.ndarray
    blank: np.ndarray
    forest: Forest

    @property
    def ignores_some(self) -> bool:
        return bool((self.classes != np.arange(len(self.classes))).any())

    def step(self, near: Neighbourhoods, states: np.ndarray, actions: np.ndarray) -> Outcome:
        """Controlled states (N, ·) after an action (N,) each."""
        whole = Outcome(states.copy(), np.zeros(len(states)), np.zeros(len(states), bool))
        for action, rows in enumerate(members_of(actions)):
            for part, own in zip(whole, self.apply(near, states[rows], action), strict=True):
                part[rows] = own
        return whole

    def apply(self, near: Neighbourhoods, states: np.ndarray, action: int) -> Outcome:
        """Controlled states (N, ·) after one action."""
        count, directions = len(states), (states[:, 2] + self.directions[action]) % 4
        stances, after = near.stances(states, directions), states.copy()
        given = [np.full(count, action), directions, np.zeros(count, np.int32), np.zeros(count, np.uint8)]
        doubts, ends = (states[:, 0] == GONE) * 1.0, np.zeros(count, bool)

        def read(feature: int, rows: np.ndarray) -> np.ndarray:
            if feature < CELLS:
                return given[feature][rows]
            # Whether an episode ends goes by what is left on the board, such as no more coins.
            is_later = target == END and feature >= near.first_presence
            return near.read(feature, after if is_later else states, rows, stances)

        for root in np.flatnonzero(self.trees[:, 0] == self.verbs[action]).tolist():
            target = self.trees[root, 1]
            outcomes, own = self.forest.predict(root, read, count)
            doubts, rows = np.maximum(doubts, own), np.flatnonzero((outcomes != NOTHING) & (states[:, 0] != GONE))
            if target == MOVE:
                given[MOVE] = outcomes
                after[rows, :POSE] = _moved(
                    near.board, states[rows, :POSE], self.moves[outcomes[rows]], directions[rows]
                )
            elif target == END:
                ends[rows] = True
            else:
                columns = near.target_columns(target, stances[rows])
                rows, columns = rows[columns >= 0], columns[columns >= 0]
                after[rows, columns] = outcomes[rows] - 1
                if target < near.first_code:
                    given[CHANGE][rows] = np.maximum(given[CHANGE][rows], outcomes[rows])
        if len(self.blank):
            after[after[:, 0] == GONE, near.board.cell_columns] = self.blank
        return Outcome(after, doubts, ends | (after[:, 0] == GONE))

    def arrays(self) -> dict[str, np.ndarray]:
        own = {item.name: getattr(self, item.name) for item in fields(self)}
        return asdict(own.pop("forest")) | own

    @staticmethod
    def restore(arrays: Mapping[str, np.ndarray]) -> "Rules":
        parts: dict[str, Any] = {**arrays, "forest": Forest(*(arrays[item.name] for item in fields(Forest)))}
        return Rules(*(parts[item.name] for item in fields(Rules)))


def _moved(board: Board, poses: np.ndarray, moves: np.ndarray, directions: np.ndarray) -> np.ndarray:
    places, sides = poses[:, :2] + turned(moves[:, :2], directions), np.array(board.sides)
    places = np.where(board.wraps, places % sides, places.clip(0, sides - 1))
    moved = np.column_stack([places, (poses[:, 2] + moves[:, 2]) % 4])
    moved[moves[:, 2] == VANISHES[2]] = GONE, GONE, 0
    return moved
