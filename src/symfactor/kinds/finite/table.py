"""The group of a table of states: complete it, split the actions, and say where the log leaves the answer open."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from itertools import product as pairs

import numpy as np

from symfactor.algebra.completion import commutator, complete
from symfactor.algebra.decomposition import Partition, finest_partition
from symfactor.algebra.permutations import UNKNOWN, commutation, is_identity
from symfactor.algebra.product import Product, factorise, group_means, share_points
from symfactor.algebra.representation import size_limit
from symfactor.core.claims import ask_for_more
from symfactor.core.linear_actions import fit_matrices
from symfactor.core.record import Evidence
from symfactor.core.split import MOST_TABLE_FRAMES
from symfactor.core.states.states import States
from symfactor.core.training_data import TrainingData
from symfactor.core.transition_table import TransitionTable
from symfactor.discovery.distance import table_distances
from symfactor.structure import Label, quoted

MOST_ENTRIES = 5 * 10**7
SHOWN_COMPONENTS = 20
NEARLY_ALL = 0.995


@dataclass(frozen=True, eq=False)
class TableReading:
    """The `product` that the `states` form, if any, without the `irregular` actions, which permute none of them."""

    states: States
    product: Product | None = None
    irregular: Sequence[int] = ()
    doubts: Sequence[str] = ()
    limits: Sequence[str] = ()
    evidence: Callable[[], Evidence] = Evidence

    @property
    def is_group(self) -> bool:
        return self.product is not None and not self.irregular

    @property
    def is_settled(self) -> bool:
        return bool(self.limits) or (self.is_group and not self.doubts)


def best_table(clusterings: Iterable[States], data: TrainingData) -> TableReading | None:
    """The first reading that settles a group, or else the last that gives one, or else the last that is evidence."""
    best = None
    for states in clusterings:
        data.context.announce("Step 2, finding the factors")
        if (reading := _read(states, data)) and (best is None or reading.is_group >= best.is_group):
            best = reading
        if best and best.is_settled:
            break
    return best


def _read(states: States, data: TrainingData) -> TableReading | None:
    """None where the states are too doubtful to be worth a model."""
    log = TransitionTable.of(data.train, states.states)
    if states.view and not states.is_clear and log.modal_outcome_rate() > NEARLY_ALL:
        # The judge tells whether the few odd rows were misread.
        log = log.select(log.is_usual())
    looks = group_means((states.view or data).features, states.states)
    # A view's states, and blurred ones, are worth only what their table shows.
    is_evidence = states.is_clear and states.view is None
    if irregular := [violation.action for violation in log.violations()]:
        is_evidence &= not states.may_merge_neighbours(data)
        return _beside(irregular, states, log, looks, data) if is_evidence else None
    reading = _discover(states, log, looks, data.groups, data)
    if reading.product is None and data.groups:
        # The judge compares this with the given groups, and tells the user what the log says instead.
        free = _discover(states, log, looks, None, data)
        reading = free if free.is_settled else reading
    if reading.product and states.noisy and not data.noise_free:
        # In a short log, neighbouring states pass for noisy frames of one. Then an action idles.
        moving = sum(map(len, reading.product.parts))
        if moving == 0 or (states.is_short and moving != len(log.labels)):
            return None
    return reading if is_evidence or reading.is_group else None


def too_large(product: Product, labels: Sequence[Label]) -> list[str]:
    return [
        f"The actions {quoted(labels[a] for a in factor.actions)} form one factor of {factor.points:,} states, "
        f"and the limit for exact matrices of such a group is {limit:,}."
        for factor in product.factors
        if factor.is_finite and factor.points > (limit := size_limit(factor.table))
    ]


def _discover(
    states: States, log: TransitionTable, looks: np.ndarray, groups: Partition | None, data: TrainingData
) -> TableReading:
    """From a log without violations and its states' features (n, p). Given `groups` are assumed to commute."""
    if data.is_table and data.is_thinned and data.train.frame_count > MOST_TABLE_FRAMES / 2:
        return TableReading(
            states, doubts=[f"The log has too many states for a table, which holds {MOST_TABLE_FRAMES:,}."]
        )
    if len(log.rows) < log.size:
        return TableReading(states, doubts=["The log comes back to too few of its states to close a table."])
    if log.size * len(log.labels) > MOST_ENTRIES:
        return TableReading(
            states, doubts=[f"Its table would pass the limit of {MOST_ENTRIES:,} states times actions."]
        )
    given = [commutator(*pair) for parts in combinations(groups or [], 2) for pair in pairs(*parts)]
    table = log.outcomes()
    if is_sparse := (table == UNKNOWN).any():
        table = complete(table, data.context.rng("completion"), given)
    idle = set(np.flatnonzero(is_identity(table)).tolist())
    parts = finest_partition(table) if groups is None else [[a for a in part if a not in idle] for part in groups]
    product = factorise(table, [part for part in parts if part])
    if gaps := [a for factor in product.factors for a in np.array(factor.actions)[(factor.table == UNKNOWN).any(1)]]:
        doubt = ask_for_more(log.labels, gaps, "does not settle where they lead from every state")
        return TableReading(states, doubts=[doubt])
    if (
        not product.separates_states()
        or not product.agrees(product.labels, log.sources, log.actions, log.targets).all()
    ):
        return TableReading(states, doubts=["The transitions do not fit together as a product of the parts."])
    product = share_points(product, looks)
    if limits := too_large(product, log.labels):
        return TableReading(states, limits=limits)
    doubts = _unseen_commutation(table, product, log) if is_sparse and groups is None else []
    leading = looks[states.states, :SHOWN_COMPONENTS]
    return TableReading(states, product, doubts=doubts, evidence=partial(_evidence, product, table, leading, data))


def _beside(
    irregular: list[int], states: States, log: TransitionTable, looks: np.ndarray, data: TrainingData
) -> TableReading:
    """The group that the actions without a violation form on their own, where that is settled."""
    # Only noise can keep the judge from convicting a violation.
    doubt = "The frames do not fall into clear states: the noise is as large as the differences between some of them."
    reading = TableReading(states, irregular=irregular, doubts=[doubt])
    sound = sorted(set(range(len(log.labels))) - set(irregular))
    rest = _discover(states, log.only(sound), looks, None, data) if sound else reading
    if rest.product is None or rest.doubts:
        return reading
    factors = [replace(factor, actions=[sound[a] for a in factor.actions]) for factor in rest.product.factors]
    return replace(reading, product=replace(rest.product, factors=factors))


def _unseen_commutation(table: np.ndarray, product: Product, log: TransitionTable) -> list[str]:
    """Absence of a counter-example is no evidence: each pair from two factors must be seen to commute."""
    for number, factor in enumerate(product.factors[:-1]):
        others = np.concatenate(product.parts[number + 1 :])
        for action in factor.actions:
            if (agreements := commutation(table, action, others)[0]).min() < min(3, log.size // 2):
                pair = quoted(log.labels[a] for a in (action, others[agreements.argmin()]))
                return [f"The log does not show whether {pair} commute. Log both orders from the same states."]
    return []


def _evidence(product: Product, table: np.ndarray, leading: np.ndarray, data: TrainingData) -> Evidence:
    if (table == UNKNOWN).any():
        # The factors' points, one after another, have a complete table.
        ends = np.cumsum([0, *(factor.points for factor in product.factors)])
        table = np.tile(np.arange(max(1, ends[-1])), (len(table), 1))
        for factor, offset in zip(product.factors, ends, strict=False):
            table[factor.actions, offset : offset + factor.points] = offset + factor.table
    return Evidence(
        distances=table_distances(table),
        entangled=fit_matrices(leading / leading.std(0).clip(1e-12), data.train).astype(np.float32),
        entangled_basis="the frames' leading principal components, by least squares",
    )
