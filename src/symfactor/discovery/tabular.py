"""Step 2 on a table of states: complete it, split the actions, and say where the log leaves the answer open."""

from dataclasses import dataclass, field
from itertools import combinations
from itertools import product as pairs

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from symfactor.algebra.completion import Word, commutator, complete
from symfactor.algebra.decomposition import Partition, finest_partition
from symfactor.algebra.permutations import UNKNOWN, commutation, is_identity
from symfactor.algebra.product import Product, factorise, share_points
from symfactor.discovery.coverage import ask_for_more, thin_actions, too_large
from symfactor.discovery.table import StateLog
from symfactor.record import Check
from symfactor.structure import quoted

MOST_ENTRIES = 5 * 10**7
NEARLY_COMPLETE = 0.9
HELD_OUT_SHARES = (0.1, 0.05, 0.05)
MOST_UNPREDICTED = 0.25


@dataclass(frozen=True)
class Discovery:
    """The best `product`, if any, for a `table` (m, n) that may still have gaps. Without `doubts` it is settled."""

    product: Product | None = None
    table: np.ndarray | None = None
    doubts: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)


def discover(log: StateLog, looks: np.ndarray, groups: Partition | None, rng: np.random.Generator) -> Discovery:
    """From a log without clashes and its states' features (n, p). Given `groups` are assumed to commute."""
    if len(log.rows) < log.size or log.size * len(log.labels) > MOST_ENTRIES:
        return Discovery(doubts=["The log comes back to too few of its states to close a table. Log more transitions."])
    given = [commutator(*pair) for parts in combinations(groups or [], 2) for pair in pairs(*parts)]
    logged = log.table()
    table = complete(logged, rng, given) if (logged == UNKNOWN).any() else logged
    idle = np.flatnonzero(is_identity(table)).tolist()
    parts = finest_partition(table) if groups is None else [[a for a in part if a not in idle] for part in groups]
    product = factorise(table, [part for part in parts if part])
    if gaps := [a for factor in product.factors for a in np.array(factor.actions)[(factor.table == UNKNOWN).any(1)]]:
        return Discovery(doubts=[ask_for_more(log.labels, gaps, "does not settle where they lead from every state")])
    if (
        not product.separates_states()
        or not product.agrees(product.labels, log.sources, log.actions, log.targets).all()
    ):
        return Discovery(doubts=["The transitions do not fit together as a product of the parts."])
    if doubts := too_large(product, log.labels):
        return Discovery(doubts=doubts)
    product = share_points(product, looks)
    if (logged != UNKNOWN).all():
        return Discovery(product, table)
    doubts = thin_actions(product, log) + (_unseen_commutation(table, product, log) if groups is None else [])
    if doubts or (logged != UNKNOWN).mean(1).min() >= NEARLY_COMPLETE:
        return Discovery(product, table, doubts)
    check = Check("held-out transitions not predicted", _cross_validate(log, given, rng), MOST_UNPREDICTED)
    if not check.passed:
        rarest = np.argsort(np.bincount(log.actions), kind="stable")[:3].tolist()
        doubts = [ask_for_more(log.labels, rarest, "is so sparse that held-out transitions were not predicted")]
    return Discovery(product, table, doubts, [check])


def _unseen_commutation(table: np.ndarray, product: Product, log: StateLog) -> list[str]:
    """Absence of a counter-example is no evidence: each pair from two factors must be seen to commute."""
    for number, factor in enumerate(product.factors[:-1]):
        others = np.concatenate(product.parts[number + 1 :])
        for action in factor.actions:
            if (agreements := commutation(table, action, others)[0]).min() < min(3, log.size // 2):
                pair = quoted(log.labels[a] for a in (action, others[agreements.argmin()]))
                return [f"The log does not show whether {pair} commute. Log both orders from the same states."]
    return []


def _cross_validate(log: StateLog, given: list[Word], rng: np.random.Generator) -> float:
    """The share of held-out transitions that the rest does not give back; 1 as soon as one comes back wrong."""
    best = 1.0
    for share in HELD_OUT_SHARES:
        held = _spare_edges(log, share, rng)
        if not held.any():
            continue
        predicted = complete(log.select(~held).table(), rng, given)[log.actions[held], log.sources[held]]
        if ((predicted != UNKNOWN) & (predicted != log.targets[held])).any():
            return 1.0
        best = min(best, float((predicted == UNKNOWN).mean()))
        if best <= MOST_UNPREDICTED:
            break
    return best


def _spare_edges(log: StateLog, share: float, rng: np.random.Generator) -> np.ndarray:
    """(E,) a share of each action's transitions that close a cycle, so that the rest still joins every orbit."""
    order = rng.permutation(len(log.rows))
    order = order[np.unique(log.sources[order] * log.size + log.targets[order], return_index=True)[1]]
    order = rng.permutation(order)
    ranks = coo_array((np.arange(1.0, len(order) + 1), (log.sources[order], log.targets[order])), (log.size,) * 2)
    spare = np.ones(len(log.rows), bool)
    spare[order[minimum_spanning_tree(ranks).data.astype(int) - 1]] = False
    held = np.zeros_like(spare)
    for action in range(len(log.labels)):
        choices = np.flatnonzero(spare & (log.actions == action))
        held[rng.permutation(choices)[: int(np.ceil(share * len(choices)))]] = True
    return held
