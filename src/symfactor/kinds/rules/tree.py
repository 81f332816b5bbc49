"""Decision trees over categories, with a branch for each value that was seen. Any other value is a guess.

A tree's score is its description length in nats: the features that it reads, and the outcomes in its leaves.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammaln

from symfactor.algebra.permutations import UNKNOWN, members_of
from symfactor.core.clock import check_time
from symfactor.core.planning.graph import MOST_RISK

NOTHING = 0
"""The outcome that changes nothing."""
FEW_EXCEPTIONS = 6.0
"""So few are told apart even where that does not shorten the description. Their leaves are then guesses."""
RIVAL = -math.log(MOST_RISK)
"""A feature is a rival of the best one unless its description is longer by so many nats."""

Path = tuple[tuple[int, int], ...]
"""The features that lead to a node, each with its value."""


@dataclass(eq=False)
class Node:
    """The likeliest `outcome` of some `rows` of the examples, and the chance of another, its `doubt`."""

    rows: np.ndarray
    outcome: int
    doubt: float
    nats: float
    feature: int = UNKNOWN
    children: dict[int, "Node"] = field(default_factory=dict)
    is_by_heart: bool = False

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, "Node"]]:
        yield path, self
        for value, child in self.children.items():
            yield from child.walk((*path, (self.feature, value)))

    def leaves(self) -> list[tuple[Path, "Node"]]:
        return [(path, node) for path, node in self.walk() if not node.children]


@dataclass(frozen=True, eq=False)
class Examples:
    """N examples with F `features` (N, F), each of which `costs` (F,) so many nats to read.

    Attributes:
        outcomes, weights: (N,).
        own: a feature that any leaf which changes something must have read, or UNKNOWN.
        few: the weight of exceptions that is told apart at any price.
    """

    features: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray
    costs: np.ndarray
    own: int = UNKNOWN
    few: float = FEW_EXCEPTIONS

    def tree(self, first: Sequence[int] = ()) -> Node:
        """The shortest that is found greedily, among those that read these features `first`."""
        return self._grown(np.arange(len(self.outcomes)), first, frozenset(), len(np.unique(self.outcomes)))

    def _grown(self, rows: np.ndarray, first: Sequence[int], read: frozenset[int], kinds: int) -> Node:
        check_time()
        totals = np.bincount(self.outcomes[rows], self.weights[rows])
        exceptions = max(0.0, totals.sum() - totals.max()) * (np.count_nonzero(totals) > 1)
        leaf = Node(rows, int(totals.argmax()), exceptions / totals.sum(), float(_nats(totals[None], kinds)[0]))

        def split(feature: int, cost: float) -> Node:
            parts = self._parts(rows, feature)
            children = {value: self._grown(own, first[1:], read | {feature}, kinds) for value, own in parts.items()}
            nats = cost + sum(child.nats for child in children.values())
            return Node(rows, leaf.outcome, leaf.doubt, nats, feature, children)

        if first:
            return split(first[0], 0.0)
        if exceptions:
            lengths = self._split_lengths(rows, kinds)
            best, *others = np.argsort(lengths, kind="stable").tolist()
            if lengths[best] < leaf.nats or (exceptions <= self.few and np.isfinite(lengths[best])):
                node = split(best, self.costs[best])
                if node.nats < leaf.nats:
                    rivals = [other for other in others if lengths[other] < lengths[best] + RIVAL]
                    return self._hedged(node, rivals)
                if all(len(np.unique(self.outcomes[own.rows])) == 1 for _, own in node.leaves()):
                    return _unsettled(node, leaf)
        if leaf.outcome != NOTHING and self.own not in (UNKNOWN, *read):
            return split(self.own, 0.0)
        return leaf

    def _parts(self, rows: np.ndarray, feature: int) -> dict[int, np.ndarray]:
        return {value: rows[own] for value, own in enumerate(members_of(self.features[rows, feature])) if len(own)}

    def _hedged(self, node: Node, rivals: list[int]) -> Node:
        """Where other features tell the outcomes apart nearly as well, a leaf is sure only where they all agree."""
        for rival in rivals:
            _, firsts, own = np.unique(self.features[node.rows, rival], return_index=True, return_inverse=True)
            if (self.outcomes[node.rows][firsts][own] != self.outcomes[node.rows]).any():
                continue
            for _, leaf in node.leaves():
                leaf.feature, leaf.is_by_heart = rival, True
                parts = self._parts(leaf.rows, rival).items()
                leaf.children = {value: Node(rows, leaf.outcome, leaf.doubt, 0.0) for value, rows in parts}
        return node

    def _split_lengths(self, rows: np.ndarray, kinds: int) -> np.ndarray:
        """(F,) the nats of a split by each feature into leaves; infinite for a feature with one value."""
        features, outcomes = self.features[rows], np.unique(self.outcomes[rows], return_inverse=True)[1]
        varying = np.flatnonzero((features != features[0]).any(0))
        shape = len(varying), int(features.max()) + 1, int(outcomes.max()) + 1
        cells = (np.arange(shape[0]) * shape[1] + features[:, varying]) * shape[2] + outcomes[:, None]
        table = np.bincount(cells.ravel(), self.weights[rows].repeat(shape[0]), math.prod(shape)).reshape(shape)
        is_seen, lengths = table.any(2), np.full(len(self.costs), np.inf)
        sums = np.bincount(np.nonzero(is_seen)[0], _nats(table[is_seen], kinds), len(varying))
        lengths[varying] = self.costs[varying] + sums
        return lengths


def _nats(totals: np.ndarray, kinds: int) -> np.ndarray:
    """(n,) for leaves with these weights (n, k) of each outcome. A leaf is a rule or a die, with equal odds."""
    prior = 1 / kinds
    as_die = gammaln(totals.sum(1) + 1) - (gammaln(totals + prior) - gammaln(prior)).sum(1)
    return math.log(2) + np.where(np.count_nonzero(totals, axis=1) > 1, as_die, math.log(kinds))


def _unsettled(node: Node, leaf: Node) -> Node:
    """A subtree that only learnt its exceptions by heart knows no more than the leaf in its place."""
    for _, own in node.walk():
        own.doubt, own.is_by_heart = leaf.doubt if own.outcome == leaf.outcome else 1.0, True
    node.nats = leaf.nats
    return node


@dataclass(frozen=True, eq=False)
class Forest:
    """The n nodes of several trees: `features`, `outcomes` and `doubts` (n,), and `children` (n, values)."""

    features: np.ndarray
    children: np.ndarray
    outcomes: np.ndarray
    doubts: np.ndarray

    @staticmethod
    def of(roots: Sequence[Node], values: int) -> "Forest":
        """The roots are the first nodes, in their order."""
        nodes, links = list(roots), []
        for number, node in enumerate(nodes):
            links += [(number, value, len(nodes) + at) for at, value in enumerate(node.children)]
            nodes += node.children.values()
        children = np.full((len(nodes), values), UNKNOWN, np.int32)
        for parent, value, child in links:
            children[parent, value] = child
        features, outcomes = np.array([[node.feature, node.outcome] for node in nodes], np.int32).T
        return Forest(features, children, outcomes, np.array([node.doubt for node in nodes]))

    def predict(
        self, root: int, read: Callable[[int, np.ndarray], np.ndarray], count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes and doubts (count,) of one tree. A value without a branch gets its node's outcome, as a guess.

        `read` gives a feature's values in some of the rows.
        """
        outcomes, doubts = np.zeros(count, np.int32), np.zeros(count)
        pending = [(root, np.arange(count))]
        for node, rows in pending:
            if self.features[node] == UNKNOWN:
                outcomes[rows], doubts[rows] = self.outcomes[node], self.doubts[node]
                continue
            children = self.children[node].take(read(int(self.features[node]), rows), mode="clip")
            for child in (np.flatnonzero(np.bincount(children + 1)) - 1).tolist():
                own = rows[children == child]
                if child == UNKNOWN:
                    outcomes[own], doubts[own] = self.outcomes[node], 1.0
                else:
                    pending.append((child, own))
        return outcomes, doubts
