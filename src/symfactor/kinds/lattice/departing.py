"""The rows that depart from the group, sorted by kind: counted for the structure, and located for the reasons."""

import numpy as np

from symfactor.core.claims import Claims
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.core.transition_table import TransitionTable
from symfactor.kinds.lattice.chart import Chart, Kind, Source
from symfactor.structure import Exceptions, coordinate_groups, quoted

LEAST_PITS = 4


class Departing:
    """`is_off_map` (m, n) marks the group's moves to places that the log never showed.

    Attributes:
        members, first_columns: for each factor, its actions as a mask (m,), and the first of its coordinates.
    """

    def __init__(self, log: TransitionTable, chart: Chart, claims: Claims, is_off_map: np.ndarray) -> None:
        self.log, self.chart, self.claims = log, chart, claims
        self.members = [np.array([label in factor.actions for label in log.labels]) for factor in claims.factors]
        self.first_columns = np.cumsum([0, *(len(coordinate_groups(factor)) for factor in claims.factors)])[:-1]
        kinds, is_own = chart.kinds[log.actions, log.sources], chart.moves[log.actions, log.sources] == log.targets
        is_own &= chart.sources[log.actions, log.sources] == Source.LOGGED
        group_ends = (np.arange(log.size) * log.size + chart.moves)[chart.kinds == Kind.GROUP]
        is_near = np.isin(log.sources * log.size + log.targets, group_ends)
        is_slip, odd = ~is_own & (is_near | (log.sources == log.targets)), log.select(~is_own)
        slips_into = (chart.moves.T[odd.sources] == odd.targets[:, None]) & (chart.slips[:, :-1] > 0)[odd.actions]
        is_slip[~is_own] |= slips_into.any(1)
        # An other action with random outcomes hits on a move of the group now and then.
        is_slip &= (kinds != Kind.OTHER) | (is_slip & (kinds != Kind.OTHER)).any()
        is_jump = np.where(is_own, kinds == Kind.JUMP, ~is_slip & (kinds != Kind.OTHER))
        self.is_random = bool((~is_own).any())
        self.blocked, self.slips = log.select(is_own & (kinds == Kind.BLOCKED)), log.select(is_slip)
        # A log of legal moves shows no wall but by what it leaves out.
        self.is_avoided = (chart.kinds == Kind.BLOCKED) & (chart.visits > 0) & (not len(self.blocked.rows))
        self.others = log.select((kinds == Kind.OTHER) & (log.sources != log.targets))
        # Few bits say that a diagonal slides along a wall, or that a pit ends the walk or sends it back to its start.
        is_pit = is_jump & is_off_map[log.actions, log.sources]
        is_fall = is_pit & chart.is_terminal[log.targets]
        is_pit &= np.bincount(log.targets, is_pit, log.size)[log.targets] >= LEAST_PITS
        self.jumps, self.falls = log.select(is_jump), log.select(is_fall)
        self.far_jumps = log.select(is_jump & ~is_near & ~is_fall & ~is_pit)
        self.is_guessed = chart.is_guessed & ~np.isin(np.arange(log.size), self.falls.targets)

    def exceptions(self) -> Exceptions:
        pairs = len(np.unique(self.jumps.sources * len(self.log.labels) + self.jumps.actions))
        slip_rate = float(self.slips.counts.sum() / self.log.counts.sum())
        return Exceptions(
            len(self.blocked.rows) or int(self.is_avoided.sum()), pairs, slip_rate, self._labels(self.others)
        )

    def reasons(self) -> list[Contradiction]:
        counts, found = self.exceptions(), []
        if self.is_avoided.any():
            message = f"{counts.blocked:,} moves are never taken, as by a policy of legal moves, and count as blocked."
            found.append(Contradiction(message, []))
        elif counts.blocked:
            what = "moves are blocked, as by walls" if counts.blocked > 1 else "move is blocked, as by a wall"
            found.append(self._located(f"{counts.blocked:,} {what}", self.blocked))
        if counts.jumps:
            what = "moves jump to other places" if counts.jumps > 1 else "move jumps to another place"
            layers = self.chart.layers[[self.jumps.sources, self.jumps.targets]]
            ending = ", or to another layer" * bool((layers[0] != layers[1]).any())
            found.append(self._located(f"{counts.jumps:,} {what} than the group's{ending}", self.jumps))
        if counts.slip_rate:
            share = f"{100 * counts.slip_rate:.2g}% of the rows"
            found.append(self._located(f"{share} slip, and have the outcome of another action or of none", self.slips))
        if counts.other_actions:
            is_one = len(counts.other_actions) == 1
            noun, verb = (
                ("action", "belongs to no group, and is") if is_one else ("actions", "belong to no group, and are")
            )
            first = self._first(self.others).rows.tolist()
            message = f"The {noun} {quoted(counts.other_actions, 20)} {verb} kept as a table (rows {quoted(first)})."
            found.append(Contradiction(message, first))
        return found or [self._located("The axes end where the walks do", self.log.select(self.log.ending()))]

    def notes(self) -> list[str]:
        chart, notes = self.chart, []
        if layers := int(chart.layers.max()):
            notes.append(
                f"The states lie in {layers + 1:,} layers, which no move of the group joins. The layers share their "
                "coordinates as their walls, their looks and the moves between them agree best."
            )
        if len(self.falls.rows):
            notes.append(
                f"Walks end in one frame at several places (rows {quoted(self._first(self.falls).rows.tolist())}). "
                "It has the coordinates of one of them, and the other moves to it count as jumps."
            )
        if self.is_guessed.any():
            rows = np.unique(self.log.rows[self.is_guessed[self.log.targets] | self.is_guessed[self.log.sources]])
            notes.append(
                f"The coordinates of {self.is_guessed.sum():,} of the states are a best guess, as the log hardly "
                f"shows them (rows {quoted(rows.tolist(), EXAMPLES)})."
            )
        for number, factor in enumerate(self.claims.factors):
            if not all(map(all, self.ends_seen(number))):
                notes.append(f"The log shows only one end of an axis of {quoted(factor.actions)}. It may be longer.")
        return notes

    def ends_seen(self, factor: int) -> list[list[bool]]:
        """At each end of each of a factor's axes, whether one of its actions was refused there, or the walk ended."""
        groups = enumerate(coordinate_groups(self.claims.factors[factor]), self.first_columns[factor])
        return [self._ends_seen(column, self.members[factor]) for column, group in groups if group == "Z"]

    def _ends_seen(self, column: int, actions: np.ndarray) -> list[bool]:
        chart, values = self.chart, self.chart.coordinates[:, column]
        is_refused = (chart.sources == Source.LOGGED) & np.isin(
            chart.kinds, [Kind.BLOCKED, Kind.JUMP]
        ) | self.is_avoided
        steps = np.where(chart.kinds == Kind.GROUP, values[chart.moves] - values, 0)[actions]
        seen = []
        for end, outward in ((values.min(), (steps < 0).any(1)), (values.max(), (steps > 0).any(1))):
            is_there = (values == end) & (chart.visits > 0)
            is_final = chart.is_terminal[is_there].all() and chart.visits[is_there].sum() >= 3
            seen.append(bool(is_refused[actions][outward][:, is_there].any() or is_final))
        return seen

    def _labels(self, rows: TransitionTable) -> list[int | str]:
        return [self.log.labels[action] for action in np.unique(rows.actions)]

    def _first(self, rows: TransitionTable) -> TransitionTable:
        """The earliest few, of different actions where there are several."""
        order = np.argsort(rows.rows)
        is_later = ~np.isin(np.arange(len(order)), np.unique(rows.actions[order], return_index=True)[1])
        return rows.select(np.sort(order[np.argsort(is_later, kind="stable")[:EXAMPLES]]))

    def _located(self, what: str, rows: TransitionTable) -> Contradiction:
        first, examples = self._first(rows), []
        for source, action, target, row in zip(first.sources, first.actions, first.targets, first.rows, strict=True):
            start, end = (f"({', '.join(map(str, self.chart.coordinates[state]))})" for state in (source, target))
            where = f"at {start}" if source == target else f"from {start} to {end}"
            where += " in another layer" * bool(self.chart.layers[source] != self.chart.layers[target])
            examples.append(f"action {self.log.labels[action]!r} {where} in row {row}")
        if len(rows.rows) > len(examples):
            return Contradiction(
                f"{what}, among the actions {quoted(self._labels(rows), 20)}. For example: {'; '.join(examples)}.",
                first.rows.tolist(),
            )
        return Contradiction(f"{what}: {'; '.join(examples)}.", first.rows.tolist())
