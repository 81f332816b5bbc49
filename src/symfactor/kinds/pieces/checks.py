"""The claims about a world of pieces, whose states cannot be listed and compared."""

import math
from itertools import combinations

import numpy as np

from symfactor.algebra.decomposition import commuting_clusters
from symfactor.core.claims import ask_for_more
from symfactor.core.judge import limits
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.log import check_each_action_is_tested
from symfactor.core.judge.trial import Trial
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.core.states.noise import ROUNDING
from symfactor.core.statistics import outlier_limit
from symfactor.kinds.pieces.dynamics import PieceDynamics
from symfactor.kinds.pieces.group.colourings import Colourings, UndecidedError
from symfactor.kinds.pieces.group.shifts import Dials
from symfactor.structure import Factor, quoted

MOST_CLUSTERS = 6


def check_pieces(findings: Findings, trial: Trial, dynamics: PieceDynamics) -> None:
    """The rows bear out the matrices. These must make the groups that are stated, and each action must be tested."""
    data, labels = trial.data, dynamics.labels
    counts = np.bincount(data.train.actions, minlength=len(labels))
    if thin := np.flatnonzero(counts < limits.LEAST_TRANSITIONS).tolist():
        findings.doubts.append(ask_for_more(labels, thin, "shows too little of what they do"))
    if not data.is_table:
        check_each_action_is_tested(findings, trial)
    _check_frames(findings, trial)
    latent = trial.encode(data.train.frames(slice(1)))[0]
    for factor in trial.claims.factors:
        if factor.order is None:
            continue
        group, colouring = dynamics.group_of(factor), np.rint(latent[factor.dims]).astype(np.int64)
        order = group.order if isinstance(group, Dials) else Colourings(group, colouring).chain.order
        doubt = f"The matrices of {quoted(factor.actions)} do not make a group of the stated order."
        findings.require("orders that the matrices do not give", order != factor.order, 0, doubt)
        if len(group.factors()) > 1 if isinstance(group, Dials) else _may_split(factor, group, colouring):
            findings.misses_state = True
            findings.doubts.append(
                f"{quoted(factor.actions)} may be several factors that move the same pieces, and this model does not "
                "separate them."
            )


def _check_frames(findings: Findings, trial: Trial) -> None:
    """Any frame is read as some pieces. One that is drawn far worse than the rest shows none, and excuses no row."""
    graph = trial.graph
    errors = np.concatenate([np.square(trial.leftover(frames)).sum(1) for frames in graph.frame_chunks()])
    # One false alarm among all the frames would refuse the log.
    is_strange = errors > 2 * outlier_limit(errors) - np.median(errors) + ROUNDING**2
    rows = graph.rows[is_strange[graph.sources] | is_strange[graph.targets]].tolist()
    if findings.fails("transitions with a frame that shows no known pieces", len(rows), 0):
        message = (
            f"In {len(rows):,} of {len(graph.rows):,} different transitions (rows {quoted(rows[:EXAMPLES])}), an "
            "observation shows something that no other does, such as a piece that does not exist."
        )
        findings.protest(Contradiction(message, rows[:EXAMPLES]))


def _may_split(factor: Factor, moves: np.ndarray, colouring: np.ndarray) -> bool:
    """Whether the states are the product of those of two sets of actions that commute, or that is not ruled out."""
    if len(clusters := commuting_clusters(moves)) == 1:
        return False
    if len(clusters) > MOST_CLUSTERS:
        return True
    for size in range(1, len(clusters) // 2 + 1):
        for chosen in combinations(clusters, size):
            halves = moves[np.concatenate(chosen)], np.delete(moves, np.concatenate(chosen), 0)
            try:
                states = math.prod(Colourings(half, colouring).count(colouring) for half in halves)
            except UndecidedError:
                return True
            if factor.states in (None, states):
                return True
    return False
