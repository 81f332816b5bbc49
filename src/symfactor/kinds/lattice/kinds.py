"""Links between states, sorted into kinds by how often each action takes them: a mixture of Poisson rates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from symfactor.core.clock import check_time

STRAY, ROUGH = 1e-4, 0.02
"""The rate at which an action takes a link that it never slips into, and how far one link's own rates may be off."""
COINCIDENCE, MISFIT = 5.0, 7.0
"""The log-odds against two moves leading to the same state, and those by which a link calls for a kind of its own."""
ALIKE = 0.12
ROUNDS, SAMPLE, MOST_PAIRED = 25, 3000, 12


@dataclass(frozen=True)
class Kinds:
    """`rates` (K, m) at which each action takes a link of each kind, and the kinds' `shares` (K,) of the links.

    A link has `counts` (L, m), the rows of each action along it, and `tries` (L, m), those from its source.
    """

    rates: np.ndarray
    shares: np.ndarray

    @staticmethod
    def of(counts: np.ndarray, tries: np.ndarray) -> "Kinds":
        best_known = np.argsort(-tries.sum(1), kind="stable")[:SAMPLE]
        # A rare action is in few of the best-known links.
        some = np.union1d(best_known, np.argsort(-counts, axis=0, kind="stable")[: SAMPLE // 100])
        counts, tries = counts[some], tries[some]
        usual = _refined(counts, tries, np.eye(counts.shape[1])[(counts / (tries + 1)).argmax(1)])
        starts = usual.rates, (counts / tries.clip(1))[[counts.sum(1).argmax()]]
        fits = [usual, *(_refined(counts, tries, _far_apart(counts, tries, rates)) for rates in starts)]
        return max(fits, key=lambda kinds: logsumexp(kinds.accounts(counts, tries)[1], 1).sum() - 2 * kinds.rates.size)

    def accounts(self, counts: np.ndarray, tries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which kinds (A, K) each account of a link holds, and their log-probabilities (L, A). Two may end alike."""
        members = np.eye(len(self.rates))
        if len(members) <= MOST_PAIRED:
            members = np.vstack([members, members[np.array(np.triu_indices(len(members), 1))].sum(0)])
        priors = members @ np.log(self.shares / self.shares.max()) - COINCIDENCE * (members.sum(1) - 1)
        return members, _scores(counts, tries, members @ self.rates) + priors + np.log(self.shares.max())


def _far_apart(counts: np.ndarray, tries: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(L, K) a first sorting of the links, from these rates on: each new kind starts from the one that fits worst."""
    own = counts / tries.clip(1)
    fits = (counts * np.log(own + STRAY) - tries * (own + ROUGH)).sum(1)
    while len(rates) < counts.shape[1]:
        if (misfits := fits - _scores(counts, tries, rates + ROUGH).max(1)).max() < MISFIT:
            break
        rates = np.vstack([rates, own[misfits.argmax()]])
    return softmax(_scores(counts, tries, rates + ROUGH), 1)


def _refined(counts: np.ndarray, tries: np.ndarray, chances: np.ndarray) -> Kinds:
    """By expectation maximisation from these `chances` (L, K), with each kind once."""
    for _ in range(ROUNDS):
        check_time()
        chances = chances[:, chances.sum(0) >= min(0.5, chances.sum(0).max())]
        rates = chances.T @ counts / (chances.T @ tries).clip(1e-9)
        apart = np.abs(rates[:, None] - rates).sum(2) / (rates[:, None] + rates).sum(2)
        is_first = ~np.tril(apart < ALIKE, -1).any(1)
        kinds = Kinds(rates[is_first], chances.sum(0)[is_first] / chances.sum())
        chances = softmax(kinds.accounts(counts, tries)[1], 1)[:, : is_first.sum()]
    return kinds


def _scores(counts: np.ndarray, tries: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(L, K) Poisson log-likelihoods."""
    return counts @ np.log(rates + STRAY).T - tries @ rates.T
