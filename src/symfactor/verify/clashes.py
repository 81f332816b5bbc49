"""Rows that no group action gives: an action with two outcomes from one state, or that sends two states to one."""

from collections.abc import Sequence

import numpy as np

from symfactor.candidate import Candidate
from symfactor.data.frames import digests_of, distinct
from symfactor.problem.transition_table import Clash, TransitionTable
from symfactor.record import Contradiction
from symfactor.structure import Label, group_name, quoted
from symfactor.verify.trial import Trial

MOST_REASONS = 6


def frame_states(trial: Trial) -> np.ndarray:
    """(F,) for a model that sorts frames into states: the one of each frame, in the model's own list if it has one."""
    graph, listed = trial.graph, trial.candidate.claims.states
    ends = [[digests_of(end, np.dtype(float)) for end in (before, after)] for before, _, after in trial.encoded_rows()]
    keys = np.zeros(graph.frame_count, np.uint64)
    keys[graph.sources], keys[graph.targets] = np.hstack(ends)
    if listed is None:
        return distinct(keys)[1]
    return distinct(np.append(digests_of(listed, np.dtype(float)), keys))[1][len(listed) :]


def table_of_states(trial: Trial, states: np.ndarray) -> TransitionTable:
    graph, table = trial.graph, TransitionTable.of(trial.graph, states)
    # A frame that was not learnt from may show a new state, and was then put with the nearest known one.
    doubtful = np.flatnonzero(table.clashing() & ~np.isin(table.rows, trial.problem.train.rows))
    is_kept = np.ones(len(table.rows), bool)
    if len(doubtful):
        axes = trial.problem.compressed.projection.axes.numpy()
        part = graph.subgraph(np.searchsorted(graph.rows, table.rows[doubtful]))
        usual = max(np.square(left @ axes).sum(1).max() for left in trial.usual_leftovers())
        errors = np.concatenate([np.square(trial.leftover(frames) @ axes).sum(1) for frames in part.frame_chunks()])
        is_kept[doubtful] = np.maximum(errors[part.sources], errors[part.targets]) <= 3 * usual + 1e-12
    return table.select(is_kept)


def describe(clashes: Sequence[Clash], candidate: Candidate) -> list[Contradiction]:
    """The first few clashes with their rows, and then what the other actions do."""
    labels = candidate.dynamics.labels
    found = [_describe(clash, labels[clash.action]) for clash in clashes[:MOST_REASONS]]
    if more := clashes[MOST_REASONS:]:
        found.append(Contradiction(f"The log also contradicts {quoted((labels[c.action] for c in more), 20)}.", []))
    clashing = sorted(clash.action for clash in clashes)
    others = quoted((labels[action] for action in np.setdiff1d(np.arange(len(labels)), clashing)), 20)
    if not others:
        rest = "No action behaves as part of a group."
    elif candidate.action.irregular == clashing and (candidate.claims.factors or candidate.claims.identity_actions):
        groups = " × ".join(map(group_name, candidate.claims.factors)) or "the identity"
        rest = f"On their own, {others} do behave as a group: {groups}."
    else:
        rest = f"Nothing contradicts {others}, but this model does not settle which group they form."
    return [*found, Contradiction(rest, [])]


def _describe(clash: Clash, label: Label) -> Contradiction:
    if clash.shares_source:
        fault, cause = "has two outcomes from one state", "it is random, or two states look alike"
    elif clash.stands_still:
        fault, cause = "sends two states to one", "a wall or a trap stops it"
    else:
        fault, cause = "sends two states to one", "it cannot be undone, or two states look alike"
    extent, (first, second) = f" That happens in {clash.count:,} places." * (clash.count > 1), clash.rows
    return Contradiction(f"Action {label!r} {fault} (rows {first} and {second}): {cause}.{extent}", clash.rows)
