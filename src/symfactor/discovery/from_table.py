"""Step 2 on a table of states: complete it, split the actions, and say where the log leaves the answer open."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from itertools import product as pairs

import numpy as np

from symfactor.algebra.completion import commutator, complete
from symfactor.algebra.decomposition import Partition, finest_partition
from symfactor.algebra.permutations import UNKNOWN, commutation, is_identity
from symfactor.algebra.product import Product, factorise, group_means, share_points
from symfactor.algebra.representation import size_limit
from symfactor.data.actions import is_one_hot
from symfactor.discovery.action import GroupAction
from symfactor.discovery.closure import fit_matrices
from symfactor.discovery.distance import table_distances
from symfactor.discovery.embedding import States
from symfactor.discovery.exceptions.explain import explain
from symfactor.discovery.exceptions.limits import TooLargeError
from symfactor.problem.prepared import MOST_TABLE_FRAMES, Problem
from symfactor.problem.transition_table import TransitionTable
from symfactor.record import Evidence
from symfactor.structure import Label, quoted

MOST_ENTRIES = 5 * 10**7
LEAST_NOISY_FRAMES = 50
SHOWN_COMPONENTS = 20
FEW_COLUMNS = 64
NEARLY_ALL = 0.995


def from_table(embedding: States, problem: Problem) -> GroupAction | None:
    """None where the states are too doubtful to be worth a model."""
    log = TransitionTable.of(problem.train, embedding.states)
    if embedding.view and not embedding.is_clear and log.foreseen() > NEARLY_ALL:
        # The judge tells whether the few odd rows were misread.
        log = log.select(log.is_usual())
    looks = group_means((embedding.view or problem).features, embedding.states)
    start = GroupAction(embedding, states=embedding.states, merit=(0,))
    irregular = [clash.action for clash in log.clashes()]
    if irregular:
        action = _beside(irregular, start, log, looks, problem)
    else:
        action = _discover(start, log, looks, problem.groups, problem)
    if action.group is None and problem.groups and not irregular:
        # The judge compares this with the given groups, and tells the user what the log says instead.
        free = _discover(start, log, looks, None, problem)
        action = free if free.is_settled else action
    if embedding.noisy and not problem.noise_free and _may_merge_neighbours(action, embedding, len(log.labels)):
        return None
    # An axis may also end where walks do, which no row contradicts.
    departs = (embedding.noisy or problem.clashes) if irregular else not action.group and log.ending().any()
    if departs and embedding.is_clear:
        action = _with_exceptions(start, log, looks, action, problem)
    # A view's states are worth only what their table shows.
    is_evidence = embedding.is_clear and embedding.view is None
    return action if is_evidence or (action.group and not action.irregular) else None


def ask_for_more(labels: Sequence[Label], actions: Sequence[int], fault: str) -> str:
    return f"Log more transitions of {quoted(labels[a] for a in sorted(set(actions)))}: the log {fault}."


def too_large(product: Product, labels: Sequence[Label]) -> list[str]:
    return [
        f"The actions {quoted(labels[a] for a in factor.actions)} form one factor of {factor.points:,} states, "
        f"and the limit for exact matrices of such a group is {limit:,}."
        for factor in product.factors
        if factor.is_finite and factor.points > (limit := size_limit(factor.table))
    ]


def _discover(
    start: GroupAction, log: TransitionTable, looks: np.ndarray, groups: Partition | None, problem: Problem
) -> GroupAction:
    """From a log without clashes and its states' features (n, p). Given `groups` are assumed to commute."""
    if problem.is_table and (frames := problem.log.frame_count) > MOST_TABLE_FRAMES:
        return replace(start, doubts=[f"The log has {frames:,} states, and a table at most {MOST_TABLE_FRAMES:,}."])
    if len(log.rows) < log.size:
        return replace(start, doubts=["The log comes back to too few of its states to close a table."])
    if log.size * len(log.labels) > MOST_ENTRIES:
        return replace(start, doubts=[f"Its table would pass the limit of {MOST_ENTRIES:,} states times actions."])
    given = [commutator(*pair) for parts in combinations(groups or [], 2) for pair in pairs(*parts)]
    table = log.outcomes()
    if is_sparse := (table == UNKNOWN).any():
        table = complete(table, problem.context.rng("completion"), given)
    idle = set(np.flatnonzero(is_identity(table)).tolist())
    parts = finest_partition(table) if groups is None else [[a for a in part if a not in idle] for part in groups]
    product = factorise(table, [part for part in parts if part])
    if gaps := [a for factor in product.factors for a in np.array(factor.actions)[(factor.table == UNKNOWN).any(1)]]:
        doubt = ask_for_more(log.labels, gaps, "does not settle where they lead from every state")
        return replace(start, doubts=[doubt])
    if (
        not product.separates_states()
        or not product.agrees(product.labels, log.sources, log.actions, log.targets).all()
    ):
        return replace(start, doubts=["The transitions do not fit together as a product of the parts."])
    product = share_points(product, looks)
    if doubts := too_large(product, log.labels):
        return replace(start, doubts=doubts, is_settled=True, is_final=True)
    doubts = _unseen_commutation(table, product, log) if is_sparse and groups is None else []
    return replace(
        start,
        group=product,
        doubts=doubts,
        merit=(1,),
        is_settled=not doubts,
        is_final=problem.is_table and not is_sparse and not start.is_partial,
        evidence=partial(_evidence, product, table, looks[start.states, :SHOWN_COMPONENTS], problem),
    )


def _beside(
    irregular: list[int], start: GroupAction, log: TransitionTable, looks: np.ndarray, problem: Problem
) -> GroupAction:
    """The group that the actions without a clash form on their own, where that is settled."""
    # Only noise can keep the judge from convicting a clash.
    doubt = "The frames do not fall into clear states: the noise is as large as the differences between some of them."
    action = replace(start, irregular=irregular, doubts=[doubt])
    sound = sorted(set(range(len(log.labels))) - set(irregular))
    rest = _discover(start, log.only(sound), looks, None, problem) if sound else start
    if not isinstance(rest.group, Product) or rest.doubts:
        return action
    factors = [replace(factor, actions=[sound[a] for a in factor.actions]) for factor in rest.group.factors]
    return replace(action, group=replace(rest.group, factors=factors))


def _with_exceptions(
    start: GroupAction, log: TransitionTable, looks: np.ndarray, otherwise: GroupAction, problem: Problem
) -> GroupAction:
    problem.context.announce("Step 2, finding the group behind the exceptions")
    shown = looks if start.is_partial else _as_shown(looks, start, problem)
    try:
        found = explain(log, shown, problem.context.rng("exceptions"))
    except TooLargeError as error:
        return replace(otherwise, limits=[str(error)])
    if found is None:
        return otherwise
    product, departures = found
    if too_large(product, log.labels):
        return otherwise
    # Frames that differ by arithmetic alone may still have to be merged, unless every outcome repeats exactly.
    is_whole = problem.log.data.observations.dtype.kind != "f" and shown is not looks
    is_exact = log.size == problem.train.frame_count and (is_whole or not any(c.shares_source for c in problem.clashes))
    # Of a view's clusterings, a wrong one needs more slips.
    merit = 0.5, sum(map(len, product.parts)), log.foreseen() * start.is_partial
    return replace(start, group=product, departures=departures, otherwise=otherwise, merit=merit, is_settled=is_exact)


def _as_shown(looks: np.ndarray, start: GroupAction, problem: Problem) -> np.ndarray:
    """The states' looks (n, p) in the observations' own columns if those are few, or as numbers if one-hot."""
    axes, shape = problem.compressed.projection.axes.numpy(), problem.log.data.observation_shape
    assert start.states is not None
    if len(shape) == 1 and len(looks) * shape[0] <= MOST_ENTRIES:
        frames = problem.train.frames(np.unique(start.states, return_index=True)[1])
        if is_one_hot(frames):
            return frames.argmax(1)[:, None].astype(float)
    return looks @ axes.T if len(axes) <= FEW_COLUMNS else looks


def _may_merge_neighbours(action: GroupAction, embedding: States, labels: int) -> bool:
    """In a short log, neighbouring states pass for noisy frames of one. Then a table clashes, or an action idles."""
    is_short = len(embedding.states) < LEAST_NOISY_FRAMES
    if action.irregular:
        return is_short or embedding.noise_spans_a_step
    moving = sum(map(len, action.group.parts)) if action.group else None
    return moving == 0 or (is_short and moving not in (None, labels))


def _unseen_commutation(table: np.ndarray, product: Product, log: TransitionTable) -> list[str]:
    """Absence of a counter-example is no evidence: each pair from two factors must be seen to commute."""
    for number, factor in enumerate(product.factors[:-1]):
        others = np.concatenate(product.parts[number + 1 :])
        for action in factor.actions:
            if (agreements := commutation(table, action, others)[0]).min() < min(3, log.size // 2):
                pair = quoted(log.labels[a] for a in (action, others[agreements.argmin()]))
                return [f"The log does not show whether {pair} commute. Log both orders from the same states."]
    return []


def _evidence(product: Product, table: np.ndarray, leading: np.ndarray, problem: Problem) -> Evidence:
    if (table == UNKNOWN).any():
        # The factors' points, one after another, have a complete table.
        ends = np.cumsum([0, *(factor.points for factor in product.factors)])
        table = np.tile(np.arange(max(1, ends[-1])), (len(table), 1))
        for factor, offset in zip(product.factors, ends, strict=False):
            table[factor.actions, offset : offset + factor.points] = offset + factor.table
    return Evidence(
        distances=table_distances(table),
        entangled=fit_matrices(leading / leading.std(0).clip(1e-12), problem.train).astype(np.float32),
        entangled_basis="the frames' leading principal components, by least squares",
    )
