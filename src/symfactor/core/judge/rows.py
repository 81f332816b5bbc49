"""Finite factors, transition by transition: the worst as well as the mean."""

import numpy as np

from symfactor.core.judge import limits
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.leftover import NOT_NOISE
from symfactor.core.judge.trial import ROWS_AT_ONCE, Trial
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.core.statistics import within
from symfactor.core.walks import walk_numbers, walked_edges, walking_order
from symfactor.data.frames import FrameGraph
from symfactor.structure import quoted

MISREAD_RUN = 24
"""So many frames in a row may be misread."""


def check_rows(findings: Findings, trial: Trial) -> None:
    """For a group of labelled actions that is said to hold without exceptions."""
    slack = findings.checks[NOT_NOISE].value if NOT_NOISE in findings.checks else 0.0
    graph, claims = trial.graph, trial.claims
    errors, leaks, statics, variance = _errors(trial)
    is_held, is_misread = np.isin(graph.rows, trial.held.rows), np.zeros(len(errors), bool)
    if claims.points:
        is_far = ~(errors <= limits.FAR * claims.gap**2)
        most = trial.margin * limits.MOST_MISREAD if trial.rows.tested.any() else 0.0
        share = max(is_far[is_held].mean(), is_far.mean())
        # Past the limit the model has failed anyway, and a few rows are enough to show why.
        far = np.argsort(-errors, kind="stable")[: is_far.sum()][: ROWS_AT_ONCE // 4 if is_far.mean() > most else None]
        broken = far[_off_track(trial, far) if trial.claims.ignores_rest else _break_the_frames(trial, far, slack)]
        is_misread[np.setdiff1d(far, broken)] = True
        if findings.fails("transitions that break the model", len(broken), 0):
            findings.protest(_describe(trial, broken, is_far.sum() if len(far) < is_far.sum() else len(broken)))
        if findings.require("transitions not predicted", share, most) and is_far.any():
            findings.notes.append(f"The encoder misreads a frame in {is_far.mean():.2%} of the transitions.")
    for name, values in (("equivariance error", errors), ("movement of other blocks", leaks)):
        values = np.where(is_misread, 0, values)
        findings.require(name, np.max([values[is_held].mean(), values.mean()]) / variance, limits.EQUIVARIANCE)
    if statics.size:
        doubt = "What the model takes for static drifts along the log. Something moves by itself, a little at a time."
        findings.require("drift of the static dimensions", _drift(graph, statics), limits.MOST_DRIFT, doubt)


def _errors(trial: Trial) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """(E,) ‖A_g h(x) − h(x')‖², and the squared movement outside the action's own block.

    Then the static dimensions that vary freely (E, s), before each transition, and the latent's variance.
    """
    dynamics, claims = trial.dynamics, trial.claims
    free = sorted(set(claims.static_dims).difference(*(dims for dims, _ in claims.points)))
    outside = np.ones(dynamics.matrices.shape[:2], bool)
    position = {label: number for number, label in enumerate(dynamics.labels)}
    for factor in claims.factors:
        outside[np.ix_([position[label] for label in factor.actions], factor.dims)] = False
    parts, statics, sums = [], [], np.zeros((2, dynamics.matrices.shape[1]))
    for before, actions, after in trial.encoded_rows(trial.graph):
        missed, leaked = dynamics.step(before, actions) - after, (after - before) * outside[actions]
        parts.append(np.square([missed, leaked]).sum(2))
        statics.append(before[:, free])
        sums += before.sum(0), np.square(before).sum(0)
    errors, leaks = np.hstack(parts)
    means, squares = sums / len(errors)
    return errors, leaks, np.concatenate(statics), max(float((squares - means**2).sum()), 1e-30)


def _drift(graph: FrameGraph, statics: np.ndarray) -> float:
    """The share of the variance of the statics (E, s) that lies within walks, beyond the jitter of a single step."""
    edges = walking_order(graph)
    statics, walks = statics[edges], walk_numbers(graph, edges)
    along = np.square(within(statics, walks)).sum()
    jitter = np.square(np.diff(statics, axis=0)[np.diff(walks) == 0]).sum() / 2
    return max(0.0, along - jitter) / (len(statics) * statics.var(0).sum() + 1e-30)


def _break_the_frames(trial: Trial, far: np.ndarray, slack: float) -> np.ndarray:
    if not len(far):
        return np.zeros(0, bool)
    worst = np.quantile(np.concatenate([np.square(left).sum(1) for left in trial.usual_leftovers()]), 0.9999)
    return trial.break_the_frames(far, lambda own: np.maximum(own + 2 * slack, worst))


def _off_track(trial: Trial, far: np.ndarray) -> np.ndarray:
    """Where the decoder cannot draw a frame: a walk returns to its predicted track after a misread, not after a wall.

    A row at the end of a walk cannot show that. Such rows are excused only if they are no more than the excused ones.
    """
    if not len(far):
        return np.zeros(0, bool)
    dynamics, log = trial.dynamics, trial.rows.log
    edges, returns, is_cut = walked_edges(log), np.zeros(len(far), bool), np.zeros(len(far), bool)
    walks, places = walk_numbers(log, edges), np.unique(edges, return_index=True)[1]
    for number, row in enumerate(places[np.searchsorted(log.rows, trial.graph.rows[far])]):
        near = np.arange(max(0, row - MISREAD_RUN), min(len(walks), row + MISREAD_RUN + 1))
        near = near[walks[near] == walks[row]]
        latents = trial.encode(log.frames(np.append(log.sources[edges[near]], log.targets[edges[near[-1]]])))
        rolled = latents[: row - near[0] + 1].copy()
        for step, action in enumerate(log.actions[edges[near]], 1):
            rolled[:step] = dynamics.step(rolled[:step], np.full(len(rolled[:step]), action))
            is_met = np.square(rolled - latents[step]).sum(1) <= limits.FAR * trial.claims.gap**2
            returns[number] |= near[step - 1] >= row and is_met.any()
        is_cut[number] = row in (near[0], near[-1])
    return ~returns & ~(is_cut & ((is_cut & ~returns).sum() <= returns.sum()))


def _describe(trial: Trial, broken: np.ndarray, count: int) -> Contradiction:
    graph = trial.graph
    rows, actions = graph.rows[broken[:EXAMPLES]].tolist(), np.unique(graph.actions[broken])
    message = (
        f"{count:,} of {len(graph.rows):,} different transitions, of {quoted(graph.labels[a] for a in actions)}, "
        f"do not follow the model (rows {quoted(rows)}). They may be walls or slips, or frames that it confuses."
    )
    return Contradiction(message, rows)
