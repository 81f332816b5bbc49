"""Which action's own move leads from one state to another, when actions may slip into each other's moves.

The rows between two states come from each action at a rate that depends only on which move joins them. So the links
fall into kinds, a kind a move, and that works even where an action makes its own move no more often than two others.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from symfactor.algebra.permutations import UNKNOWN
from symfactor.algebra.product import group_means
from symfactor.core.transition_table import TransitionTable
from symfactor.kinds.lattice.kinds import Kinds

CERTAIN = 7.0
"""The log-odds of a move against a jump, for a link that only one move can be."""
LIKELY, SURE = 0.8, 0.999
MOST_SLIPPING = 64
STEADY, CLEAR_LEAD, AGREEING = 0.55, 3, 0.97
"""Where two tries agree so often, the usual outcome is an action's own. The kinds must then mostly say so too."""
SLIDING = 0.04
"""How much more often than a straight action a sliding one must take two states to one."""


@dataclass(frozen=True)
class Links:
    """E guesses that an action's own move leads from a source to a target, among `size` states.

    `odds` (E,) are the log-odds against a jump, and `chances` (E,) the probabilities against any other account.
    `stays` (m, size) says where an action's own move was seen to go nowhere.
    """

    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray
    odds: np.ndarray
    chances: np.ndarray
    stays: np.ndarray

    @property
    def size(self) -> int:
        return self.stays.shape[1]

    @property
    def ends(self) -> np.ndarray:
        """(E,) a number for each pair of a source and a target."""
        return self.sources * self.size + self.targets

    @property
    def arrivals(self) -> np.ndarray:
        """(E,) how many of these links take each one's action to its target, itself included."""
        _, same, counts = np.unique(self.actions * self.size + self.targets, return_inverse=True, return_counts=True)
        return counts[same]

    def __len__(self) -> int:
        return len(self.sources)

    def select(self, which: np.ndarray) -> "Links":
        parts = ("sources", "actions", "targets", "odds", "chances")
        return replace(self, **{part: getattr(self, part)[which] for part in parts})

    def likely(self) -> "Links":
        """At most one for each state and action."""
        return self.select(self.chances >= LIKELY)

    def table(self) -> np.ndarray:
        """(m, size) of the likely links."""
        table, likely = np.full(self.stays.shape, UNKNOWN), self.likely()
        table[likely.actions, likely.sources] = likely.targets
        return table


def links_of(log: TransitionTable) -> Links:
    tries = log.tries()
    shares, is_still = log.counts / tries[log.actions, log.sources], log.sources == log.targets
    stays = np.zeros(tries.shape, bool)
    stays[log.actions[is_still], log.sources[is_still]] = shares[is_still] > 0.5
    moves = log.select(~is_still)
    if (shares < 1).any() and len(log.labels) <= MOST_SLIPPING:
        links = _slipping(moves, tries, stays)
        # Actions that often share a link, as permutations of a few points do, make kinds that are no moves.
        usual, repeats = log.select(2 * log.counts - tries[log.actions, log.sources] >= CLEAR_LEAD), tries[tries > 1]
        is_steady = log.counts @ (log.counts - 1.0) > STEADY * repeats @ (repeats - 1)
        table = np.where(links.stays, np.arange(log.size), links.table())
        found = table[usual.actions, usual.sources]
        if not is_steady or ((found != usual.targets).sum() <= (1 - AGREEING) * len(found)):
            return links
    chances = np.where(shares[~is_still] > 0.5, np.maximum(shares[~is_still], LIKELY), 0)
    links = Links(moves.sources, moves.actions, moves.targets, CERTAIN * shares[~is_still], chances, stays)
    return _without_slides(links)


def _without_slides(links: Links) -> Links:
    """A diagonal that slides along a wall makes a straight action's move, and ends where another of its own does."""
    if not len(links := links.select(links.chances > 0)):
        return links
    arrivals, ends = links.arrivals, np.unique(links.ends, return_inverse=True)[1]
    merging = np.bincount(links.actions, 1 - 1 / arrivals) / np.bincount(links.actions).clip(1)
    least = np.ones(ends.max() + 1)
    np.minimum.at(least, ends, merging[links.actions])
    is_slide, stays = (merging[links.actions] > least[ends] + SLIDING) & (arrivals > 1), links.stays.copy()
    stays[links.actions[is_slide], links.sources[is_slide]] = True
    return replace(links.select(~is_slide), stays=stays)


def _slipping(moves: TransitionTable, tries: np.ndarray, stays: np.ndarray) -> Links:
    ends, link = np.unique(moves.sources * moves.size + moves.targets, return_inverse=True)
    sources, targets = np.divmod(ends, moves.size)
    counts, tries_there = np.zeros((len(ends), len(tries))), tries.T[sources]
    counts[link, moves.actions] = moves.counts
    kinds = Kinds.of(counts, tries_there)
    rates, (members, scores) = kinds.rates, kinds.accounts(counts, tries_there)
    chances = softmax(scores, 1) @ members
    # One move leads from a state to one other.
    for _ in range(3):
        taken = _sums(chances, sources, moves.size)
        chances = softmax(scores + np.log((1 - taken[sources] + chances).clip(0.02)) @ members.T, 1) @ members
    taken = _sums(chances, sources, moves.size)
    chances /= taken[sources].clip(1)
    scores = np.column_stack([scores[:, is_member > 0].max(1) for is_member in members.T])
    own = _own_kinds(rates, chances, np.searchsorted(ends, targets * moves.size + sources), sources, targets)
    odds = (CERTAIN + scores - scores.max(1, keepdims=True))[:, own] * (own >= 0)
    links, actions = np.nonzero(odds > 0)
    # One row that went nowhere may have slipped. So may many, where an action seldom makes its own move.
    missed = tries * np.where(own >= 0, rates[own, np.arange(len(own))], 1)[:, None] > 2.5
    stays = np.where(own[:, None] >= 0, missed & (taken[:, own].T < 1 - LIKELY), stays)
    return Links(sources[links], actions, targets[links], odds[links, actions], chances[links, own[actions]], stays)


def _sums(values: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    return group_means(values, groups, size) * np.bincount(groups, minlength=size)[:, None]


def _own_kinds(
    rates: np.ndarray, chances: np.ndarray, back: np.ndarray, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """(m,) each action's own kind, or -1 if it has none: of those that it often takes, the one it seldom undoes."""
    has_back = (back < len(back)) & (sources[back % len(back)] == targets) & (targets[back % len(back)] == sources)
    opposite = (chances[has_back].T @ chances[back[has_back]]).argmax(1)
    is_usual = (rates >= 0.6 * rates.max(0)) & (rates > 0.5 * rates.max(1, keepdims=True))
    # A kind of a few links has high rates by chance.
    sizes = chances.sum(0)[:, None] * is_usual
    is_usual &= sizes > sizes.max(0) / 4
    scores = np.where(is_usual, 2 * rates - rates[opposite] * has_back.any(), -np.inf)
    return np.where(is_usual.any(0), scores.argmax(0), -1)
