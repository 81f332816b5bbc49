"""Whether the moves that a log lacks are missing by chance, or for a reason.

A policy that keeps to legal moves never shows a wall, so its log fits a group that has none. Each test here gives an
e-value: a likelihood ratio against a policy that ignores the state, whose mean under such a policy is at most 1.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import logsumexp

from symfactor.algebra.lattice import keys
from symfactor.core.independence import log_mixture
from symfactor.core.transition_table import TransitionTable

LEAST_EVIDENCE = 3.0
"""An alarm costs only the moves that were not logged, and a missed one a plan through a wall."""
MOST_PAIRS = 5 * 10**6


def revisits_states(log: TransitionTable) -> bool:
    """Whether single states are visited often enough to say anything about them."""
    return bool(log.counts.sum() >= 2 * log.size)


def avoids_actions(log: TransitionTable, partitions: Iterable[np.ndarray]) -> bool:
    """Whether some action is never taken in a cell of one of the partitions (n,) of the states, for all its visits."""
    evidence = [log_mixture(_barred_action_ratios(log, cells)) for cells in partitions]
    return bool(evidence) and _is_telling(logsumexp(evidence) - np.log(len(evidence)))


def avoids_some_moves(log: TransitionTable) -> bool:
    """Whether single states lack actions, for all their visits."""
    return revisits_states(log) and avoids_actions(log, [np.arange(log.size)])


def absence_surprises(log: TransitionTable) -> np.ndarray:
    """(m, n) minus the logarithm of the chance that an action was never taken in a state, or 0 where it was."""
    tries = log.tries()
    return np.outer(_surprises(log), tries.sum(0)) * (tries == 0)


def avoids_places(log: TransitionTable, names: np.ndarray, names_after: Callable[[int], np.ndarray]) -> bool:
    """Whether a group's state is never entered, as a pillar is not, or a link never crossed, as a thin wall is not.

    `names` (n,) are keys for the log's states, and `names_after` gives those (n,) to which an action takes them.
    """
    if log.size * len(log.labels) > MOST_PAIRS:
        return False
    targets = np.array([names_after(action) for action in range(len(log.labels))])
    link_ends = np.minimum(names, targets).ravel(), np.maximum(names, targets).ravel()
    links = keys(np.column_stack(link_ends) >> 1).reshape(targets.shape)
    evidence = [log_mixture(_barred_place_ratios(log, places)) for places in (targets, links)]
    return _is_telling(logsumexp(evidence) - np.log(len(evidence)))


def stops_at_states(log: TransitionTable) -> bool:
    """Whether the log comes to a state again and again and never goes on, as where episodes end."""
    arrivals, departures = (np.bincount(ends, log.counts, log.size) for ends in (log.targets, log.sources))
    unmatched = max(1, (arrivals - departures).clip(0).sum()) / arrivals.sum()
    # Among rows drawn one by one, a visit is an arrival half the time. Most of those chance arrivals cancel out.
    chance = min(0.5, 4 * unmatched)
    return _is_telling(log_mixture(np.where(departures == 0, -arrivals * np.log(chance), -np.inf)))


def _surprises(log: TransitionTable) -> np.ndarray:
    """(m,) minus the logarithm of the chance that a row has another action."""
    shares = np.bincount(log.actions, log.counts, len(log.labels)) / log.counts.sum()
    return -np.log1p(-shares.clip(max=1 - 1e-9))


def _barred_action_ratios(log: TransitionTable, cells: np.ndarray) -> np.ndarray:
    """For the most visited cells, the log-likelihood ratio of one action, any one, being barred there."""
    count, visits = len(log.labels), np.bincount(cells[log.sources], log.counts, cells.max() + 1)
    busiest = np.argsort(-visits, kind="stable")[: MOST_PAIRS // count]
    ranks = np.full(len(visits), len(busiest))
    ranks[busiest] = np.arange(len(busiest))
    ratios = np.outer(np.append(visits[busiest], 0), _surprises(log))
    ratios[ranks[cells[log.sources]], log.actions] = -np.inf
    return np.logaddexp.reduce(ratios[:-1], axis=1) - np.log(count)


def _barred_place_ratios(log: TransitionTable, places: np.ndarray) -> np.ndarray:
    """The log-likelihood ratio of each place being barred, from the one (m, n) that each move would use."""
    places = np.unique(places, return_inverse=True)[1].reshape(places.shape)
    departures = np.bincount(log.sources, log.counts, log.size)
    ratios = np.bincount(places.ravel(), np.outer(_surprises(log), departures).ravel())
    ratios[places[log.actions, log.sources]] = -np.inf
    return ratios


def _is_telling(evidence: float) -> bool:
    return bool(evidence > np.log(LEAST_EVIDENCE))
