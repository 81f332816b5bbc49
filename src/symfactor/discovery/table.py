"""The log as a table of states, and the rows in it that no group action could give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.data.frames import FrameGraph, distinct
from symfactor.record import Contradiction
from symfactor.structure import Label


@dataclass(frozen=True)
class Clash:
    """Two transitions of one action that share one end and not the other, of `count` such places."""

    action: int
    shares_source: bool
    edges: tuple[int, int]
    count: int


@dataclass(frozen=True)
class StateLog:
    """The E distinct transitions among `size` states. `rows` (E,) gives the first row of the log that holds each."""

    labels: Sequence[Label]
    size: int
    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray
    rows: np.ndarray
    counts: np.ndarray

    @staticmethod
    def of(graph: FrameGraph, states: np.ndarray) -> "StateLog":
        """`states` (F,) says which state each of the graph's frames shows."""
        size, labels = int(states.max()) + 1, graph.data.labels
        sources, actions, targets = states[graph.sources], graph.actions, states[graph.targets]
        first, same, _ = distinct((sources * size + targets) * len(labels) + actions)
        counts = np.bincount(same, graph.counts).astype(np.int64)
        return StateLog(labels, size, sources[first], actions[first], targets[first], graph.rows[first], counts)

    def select(self, edges: np.ndarray) -> "StateLog":
        parts = ("sources", "actions", "targets", "rows", "counts")
        return replace(self, **{part: getattr(self, part)[edges] for part in parts})

    def only(self, actions: Sequence[int]) -> "StateLog":
        """The log of these actions, sorted, as if there were no others."""
        kept = self.select(np.isin(self.actions, actions))
        return replace(kept, labels=[self.labels[a] for a in actions], actions=np.searchsorted(actions, kept.actions))

    def table(self) -> np.ndarray:
        """(m, size) the most frequent outcome of each action in each state, or UNKNOWN."""
        table = np.full((len(self.labels), self.size), UNKNOWN)
        order = np.argsort(self.counts, kind="stable")
        table[self.actions[order], self.sources[order]] = self.targets[order]
        return table

    def clashes(self) -> list[Clash]:
        """For each action, one place where it has two outcomes, or else one where it sends two states to one."""
        found = {}
        for shares_source, ends in ((False, self.targets), (True, self.sources)):
            first, slot, _ = distinct(ends * len(self.labels) + self.actions)
            later = np.flatnonzero(first[slot] != np.arange(len(slot)))
            for action, position in zip(*np.unique(self.actions[later], return_index=True), strict=True):
                places = len(np.unique(slot[later[self.actions[later] == action]]))
                edges = int(first[slot[later[position]]]), int(later[position])
                found[action] = Clash(int(action), shares_source, edges, places)
        return [found[action] for action in sorted(found)]

    def describe(self, clash: Clash) -> Contradiction:
        edges = list(clash.edges)
        first, second = rows = self.rows[edges].tolist()
        if clash.shares_source:
            fault, cause = "has two outcomes from one state", "it is random, or two states look alike"
        elif (self.sources[edges] == self.targets[edges]).any():
            fault, cause = "sends two states to one", "a wall or a trap stops it"
        else:
            fault, cause = "sends two states to one", "it cannot be undone, or two states look alike"
        extent = f", and so at {clash.count - 1:,} more" if clash.count > 1 else ""
        action = f"Action {self.labels[clash.action]!r}"
        return Contradiction(f"{action} {fault} (rows {first} and {second}{extent}): {cause}.", rows)
