"""The log as a table of states, and the rows in it that no group action could give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.data.frames import FrameGraph, distinct
from symfactor.structure import Label


def least_arrivals(states: int) -> float:
    """What an end needs: five, and one more for each doubling of the states, as single rows leave ends by chance."""
    return 5 + float(np.log2(states))


@dataclass(frozen=True)
class BijectionViolation:
    """Two `rows` of one action that share one end and not the other, of `count` such places.

    `ends` are the two states that differ. `stands_still` says that one of the rows goes nowhere.
    """

    action: int
    shares_source: bool
    rows: list[int]
    ends: list[int]
    stands_still: bool
    count: int


@dataclass(frozen=True)
class TransitionTable:
    """The E distinct transitions among `size` states. `rows` (E,) gives the first row of the log that holds each."""

    labels: Sequence[Label]
    size: int
    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray
    rows: np.ndarray
    counts: np.ndarray

    @staticmethod
    def of(graph: FrameGraph, states: np.ndarray | None = None) -> "TransitionTable":
        """`states` (F,) says which state each of the graph's frames shows. Without it, each frame is a state."""
        labels, actions = graph.labels, graph.actions
        if states is None or np.bincount(states).max() == 1:
            ends = (graph.sources, graph.targets) if states is None else (states[graph.sources], states[graph.targets])
            size = graph.frame_count if states is None else int(states.max()) + 1
            return TransitionTable(labels, size, ends[0], actions, ends[1], graph.rows, graph.counts)
        size, sources, targets = int(states.max()) + 1, states[graph.sources], states[graph.targets]
        first, same, _ = distinct((sources * size + targets) * len(labels) + actions)
        counts = np.bincount(same, graph.counts).astype(np.int64)
        return TransitionTable(labels, size, sources[first], actions[first], targets[first], graph.rows[first], counts)

    def select(self, edges: np.ndarray) -> "TransitionTable":
        parts = ("sources", "actions", "targets", "rows", "counts")
        return replace(self, **{part: getattr(self, part)[edges] for part in parts})

    def only(self, actions: Sequence[int]) -> "TransitionTable":
        """The table of these actions, sorted, as if there were no others."""
        kept = self.select(np.isin(self.actions, actions))
        return replace(kept, labels=[self.labels[a] for a in actions], actions=np.searchsorted(actions, kept.actions))

    def tries(self) -> np.ndarray:
        """(m, size) the rows of each action in each state."""
        tries = np.zeros((len(self.labels), self.size))
        np.add.at(tries, (self.actions, self.sources), self.counts)
        return tries

    def outcomes(self) -> np.ndarray:
        """(m, size) the most frequent outcome of each action in each state, or UNKNOWN."""
        table = np.full((len(self.labels), self.size), UNKNOWN)
        order = np.argsort(self.counts, kind="stable")
        table[self.actions[order], self.sources[order]] = self.targets[order]
        return table

    def is_usual(self) -> np.ndarray:
        """(E,) whether a transition has its action's most frequent outcome."""
        return self.outcomes()[self.actions, self.sources] == self.targets

    def modal_outcome_rate(self) -> float:
        """The share of the rows whose transition is the usual one."""
        return float(np.average(self.is_usual(), weights=self.counts))

    def ending(self) -> np.ndarray:
        """(E,) whether a transition leads to a state that the log reaches again and again, and never goes on from."""
        is_end = np.bincount(self.targets, self.counts, self.size) >= least_arrivals(self.size)
        is_end[self.sources] = False
        return is_end[self.targets]

    def violating(self) -> np.ndarray:
        """(E,) whether a transition shares an end with another of its action."""
        slots = [distinct(ends * len(self.labels) + self.actions) for ends in (self.sources, self.targets)]
        return np.any([counts[slot] > 1 for _, slot, counts in slots], 0)

    def violations(self) -> list[BijectionViolation]:
        """For each action, one place where it has two outcomes, or else one where it sends two states to one."""
        found = {}
        for shares_source, shared, other in ((False, self.targets, self.sources), (True, self.sources, self.targets)):
            first, slot, counts = distinct(shared * len(self.labels) + self.actions)
            later = np.flatnonzero(first[slot] != np.arange(len(slot)))
            places = np.bincount(self.actions[first[counts > 1]])
            for action, position in zip(*np.unique(self.actions[later], return_index=True), strict=True):
                edges = [first[slot[later[position]]], later[position]]
                rows, ends, still = self.rows[edges].tolist(), other[edges], (shared[edges] == other[edges]).any()
                found[action] = BijectionViolation(
                    int(action), shares_source, rows, ends.tolist(), bool(still), int(places[action])
                )
        return [found[action] for action in sorted(found)]
