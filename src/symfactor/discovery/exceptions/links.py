"""Which action's own move leads from one state to another, when actions may slip into each other's moves.

The rows between two states come from each action at a rate that depends only on which move joins them. So the links
fall into kinds, a kind a move, and that works even where an action makes its own move no more often than two others.
"""

from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.clock import check_time
from symfactor.problem.transition_table import TransitionTable

CERTAIN = 7.0
"""The log-odds of a move against a jump, for a link that only one move can be."""
LIKELY, SURE = 0.8, 0.999
STRAY = 1e-4
"""The rate at which an action takes a link that it never slips into."""
ROUNDS, SAMPLE, MOST_SLIPPING = 25, 3000, 64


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
    tries = np.zeros((len(log.labels), log.size))
    np.add.at(tries, (log.actions, log.sources), log.counts)
    shares, is_still = log.counts / tries[log.actions, log.sources], log.sources == log.targets
    stays = np.zeros(tries.shape, bool)
    stays[log.actions[is_still], log.sources[is_still]] = shares[is_still] > 0.5
    moves = log.select(~is_still)
    if (shares == 1).all() or len(log.labels) > MOST_SLIPPING:
        chances = np.where(shares[~is_still] > 0.5, np.maximum(shares[~is_still], LIKELY), 0)
        return Links(moves.sources, moves.actions, moves.targets, CERTAIN * shares[~is_still], chances, stays)
    return _slipping(moves, tries, stays)


def _slipping(moves: TransitionTable, tries: np.ndarray, stays: np.ndarray) -> Links:
    ends, link = np.unique(moves.sources * moves.size + moves.targets, return_inverse=True)
    sources, targets = np.divmod(ends, moves.size)
    counts, tries_there = np.zeros((len(ends), len(tries))), tries.T[sources]
    counts[link, moves.actions] = moves.counts
    rates = _rates_of_kinds(counts, tries_there)
    scores = _scores(counts, tries_there, rates)
    chances = _chances(scores)
    # One move leads from a state to one other.
    taken = np.zeros((moves.size, len(rates)))
    for _ in range(3):
        taken[:] = 0
        np.add.at(taken, sources, chances)
        chances = _chances(scores + np.log((1 - taken[sources] + chances).clip(0.02)))
    taken[:] = 0
    np.add.at(taken, sources, chances)
    chances /= taken[sources].clip(1)
    own = _own_kinds(rates, chances, np.searchsorted(ends, targets * moves.size + sources), sources, targets)
    odds = (CERTAIN + scores - scores.max(1, keepdims=True))[:, own] * (own >= 0)
    links, actions = np.nonzero(odds > 0)
    # One row that went nowhere may have slipped. So may many, where an action seldom makes its own move.
    missed = tries * np.where(own >= 0, rates[own, np.arange(len(own))], 1)[:, None] > 2.5
    stays = np.where(own[:, None] >= 0, missed & (taken[:, own].T < 1 - LIKELY), stays)
    return Links(sources[links], actions, targets[links], odds[links, actions], chances[links, own[actions]], stays)


def _rates_of_kinds(counts: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """(K, m) the rate at which each action takes a link of each kind, from links' counts and tries (L, m)."""
    best_known = np.argsort(-tries.sum(1), kind="stable")[:SAMPLE]
    # A rare action is in few of the best-known links.
    some = np.union1d(best_known, np.argsort(-counts, axis=0, kind="stable")[: SAMPLE // 100])
    counts, tries = counts[some], tries[some]
    by_majority = np.eye(counts.shape[1])[(counts / (tries + 1)).argmax(1)]
    fits = [_refined(counts, tries, start) for start in (by_majority, _far_apart(counts, tries))]
    return max(fits, key=lambda rates: np.logaddexp.reduce(_scores(counts, tries, rates), 1).sum() - 2 * rates.size)


def _far_apart(counts: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """(L, K) a first sorting of the links: each new kind starts from the link that the others fit worst."""
    own = counts / tries.clip(1)
    fits = (counts * np.log(own + STRAY) - tries * own).sum(1)
    rates = own[[counts.sum(1).argmax()]]
    while len(rates) < counts.shape[1]:
        if (misfits := fits - _scores(counts, tries, rates + 0.02).max(1) - 0.02 * tries.sum(1)).max() < CERTAIN:
            break
        rates = np.vstack([rates, own[misfits.argmax()]])
    return _chances(_scores(counts, tries, rates + 0.02))


def _refined(counts: np.ndarray, tries: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The rates after expectation maximisation from these `chances` (L, K), each kind once."""
    for _ in range(ROUNDS):
        check_time()
        chances = chances[:, chances.sum(0) > 0.5]
        rates = chances.T @ counts / (chances.T @ tries).clip(1e-9)
        apart = np.abs(rates[:, None] - rates).sum(2) / (rates[:, None] + rates).sum(2)
        rates = rates[~np.tril(apart < 0.12, -1).any(1)]
        chances = _chances(_scores(counts, tries, rates))
    return rates


def _scores(counts: np.ndarray, tries: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(L, K) Poisson log-likelihoods."""
    return counts @ np.log(rates + STRAY).T - tries @ rates.T


def _chances(scores: np.ndarray) -> np.ndarray:
    return np.exp(scores - np.logaddexp.reduce(scores, 1, keepdims=True))


def _own_kinds(
    rates: np.ndarray, chances: np.ndarray, back: np.ndarray, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """(m,) each action's own kind, or -1 if it has none: of those that it often takes, the one it seldom undoes."""
    has_back = (back < len(back)) & (sources[back % len(back)] == targets) & (targets[back % len(back)] == sources)
    opposite = (chances[has_back].T @ chances[back[has_back]]).argmax(1)
    is_usual = (rates >= 0.6 * rates.max(0)) & (rates > 0.5 * rates.max(1, keepdims=True))
    scores = np.where(is_usual, 2 * rates - rates[opposite] * has_back.any(), -np.inf)
    return np.where(is_usual.any(0), scores.argmax(0), -1)
