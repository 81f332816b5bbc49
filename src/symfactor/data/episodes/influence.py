"""Which columns the actions change. Such a column is part of the state, whatever it is called."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from symfactor.data.consistency import CONVINCING, Moves, code_length, joint, numbered
from symfactor.data.rows import Rows, is_last


def evidence_of_change(before: np.ndarray, after: np.ndarray, moves: Moves) -> float:
    """In nats, how much the actions tell of the way from one value (n, …) to the next: its direction, or its end."""
    old, new = numbered(np.concatenate([before, after])).reshape(2, -1)
    direction = np.sign(new - old) + 1
    gains = [code_length(direction) - code_length(direction, causes) for causes in moves.classes]
    if _repeats(old):
        gains += [code_length(new, old) - code_length(new, old, causes) for causes in moves.classes]
    return max(gains)


def _repeats(values: np.ndarray) -> bool:
    return 4 * len(np.unique(values)) <= len(values)


class Influence:
    """For a log's first `actions` (n, …), beside the columns that are `observed` beyond doubt and those that number
    its episodes."""

    def __init__(self, actions: np.ndarray, observed: Sequence[Rows], episodes: Sequence[Rows]) -> None:
        self._count, self._actions, self._observed = len(actions), actions, observed
        order = np.argsort(episode := self._joint(episodes), kind="stable")
        followed = np.flatnonzero(~is_last(episode[order]))
        self.rows, self.next_rows = order[followed], order[followed + 1]

    def _joint(self, columns: Sequence[Rows]) -> np.ndarray:
        parts = (numbered(column[: self._count]) for column in columns if len(column) >= self._count)
        return joint(np.zeros(self._count, int), *parts)

    @cached_property
    def _moves(self) -> Moves:
        return Moves.of(self._actions)

    @cached_property
    def _states(self) -> np.ndarray:
        return self._joint(self._observed)

    def changes(self, given: Rows, partner: Rows | None = None) -> bool:
        """Whether the actions change a column (n, …), whose next values may be in a `partner`, and it keeps them."""
        column, moves = given[: self._count], self._moves
        if partner is not None:
            return len(column) > 0 and evidence_of_change(column, partner[: len(column)], moves) > CONVINCING
        # Numbers keep their order, and so do dates.
        values = numbered(column)
        before, after = values[self.rows], values[self.next_rows]
        if not len(before) or _counts(before, after, moves[self.rows]):
            return False
        # An action may lead from its row or to it.
        readings = moves[self.rows], moves[self.next_rows]
        evidence = [evidence_of_change(before, after, reading) for reading in readings]
        return max(evidence) > CONVINCING and not self._only_reports(values, readings[np.argmax(evidence)])

    def _only_reports(self, values: np.ndarray, moves: Moves) -> bool:
        """Whether the rest of a row tells the values (n,) better than their own past does, as it tells "blocked"."""
        if not _repeats(values):
            return False
        old, new = values[self.rows], values[self.next_rows]
        reports = [
            code_length(new, causes[rows], *known)
            for rows in (self.rows, self.next_rows)
            for causes in self._moves.classes
            for known in ([], [self._states[rows]])
        ]
        own = min(code_length(new, old, causes) for causes in moves.classes)
        return min(code_length(new, self._states[self.next_rows]), *reports) <= own


def _counts(before: np.ndarray, after: np.ndarray, moves: Moves) -> bool:
    """Whether numbers (k,) only rise or start again, under every action. A slow action moves a clock too."""
    if ((after < before) & (after > before.min())).any():
        return False
    return moves.labels is None or len(np.unique(moves.labels[after != before])) == len(np.unique(moves.labels))
