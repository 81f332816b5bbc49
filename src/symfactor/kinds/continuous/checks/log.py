"""Whether the log explores enough to confirm a model of continuous actions."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from symfactor.core.displacements import typical_steps
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.trial import Trial
from symfactor.core.neighbours import square_distances
from symfactor.core.split import STRETCHES
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.kinds.continuous.checks import limits
from symfactor.structure import quoted

QUERIES, CANDIDATES, NEIGHBOURS, COMPONENTS = 500, 10_000, 4, 32


def check_exploration(findings: Findings, trial: Trial, *, is_linear: bool = False) -> bool:
    """Returns whether the log shows so little that a model fitted to it can convict nothing.

    One block that `is_linear` in the observation holds off the log's routes as it does on them.
    """
    log = trial.rows.log
    if (log.sources == log.targets).all() or _check_columns(findings, log.actions / typical_steps(log.actions)):
        return True
    return (
        bool(np.count_nonzero(log.actions.any(0)) > 1)
        and not (findings.gaps or is_linear)
        and _check_routes(findings, log, trial.data)
    )


def _check_columns(findings: Findings, steps: np.ndarray) -> bool:
    """Each column of the steps (E, n) must move apart from the others. Returns whether one moves too seldom."""
    tries = np.count_nonzero(steps, 0)
    findings.is_final |= len(steps) < limits.LEAST_ROWS_A_COLUMN * len(tries)
    if unused := np.flatnonzero(tries == 0).tolist():
        findings.notes.append(f"The columns {quoted(unused)} are 0 in every row, so the log cannot show what they do.")
    if rare := np.flatnonzero((tries > 0) & (tries < limits.LEAST_ROWS_A_COLUMN)).tolist():
        findings.gaps.append(f"The columns {quoted(rare)} move in fewer than {limits.LEAST_ROWS_A_COLUMN} transitions.")
    # With the constant among them, a column that never varies counts as tied: it cannot be told from a drift.
    used = np.flatnonzero(tries)
    varied = (steps[:, used] - steps[:, used].mean(0)) / np.sqrt(tries[used])
    spreads, axes = np.linalg.eigh(varied.T @ varied)
    if tied := used[(np.abs(axes[:, spreads < 1e-4]) > 0.05).any(1)].tolist():
        findings.gaps.append(
            f"The columns {quoted(tied)} never vary on their own, so their effects cannot be told apart."
        )
    return bool(rare)


def _check_routes(findings: Findings, log: FrameGraph, data: TrainingData) -> bool:
    """How columns combine shows only where the log comes to a place by different routes, and leaves by different ones.

    Along a path that never returns, or a lap that is always driven alike, nearly any group fits every step.
    """
    train, features = data.train, data.features[:, :COMPONENTS]
    links = csr_array((np.ones(len(log.rows)), (log.sources, log.targets)), (log.frame_count,) * 2)
    # Rows may have been shuffled, so a frame's place along its walk counts as well as its row.
    along = np.argsort(reverse_cuthill_mckee(links))[np.searchsorted(log.places, train.places)]
    edges = data.context.rng("exploration").permutation(len(train.rows))[:CANDIDATES]
    lags = [np.abs(times[:QUERIES, None] - times) for times in (train.rows[edges], along[train.sources[edges]])]
    stretches, points = np.minimum(*lags) * (STRETCHES / len(log.rows)), features[train.sources[edges]]
    distances = square_distances(points[:QUERIES], points)

    # A held-out stretch of a long walk lies between two that were learnt from. One of a short walk is a test by itself.
    lengths, jumps = (
        np.linalg.norm(features[ends] - features[train.targets], axis=1)
        for ends in (train.sources, np.roll(train.sources, -1))
    )
    restarts = ((jumps > 5 * np.median(lengths)) & (np.diff(train.rows, append=0) == 1)).sum()
    walks = min(log.frame_count - len(log.rows), restarts if np.median(jumps) < np.median(lengths) / 2 else np.inf)
    closest = np.where(stretches > 0.5, distances, np.inf).argmin(1)
    alone = (stretches[np.arange(len(closest)), closest] <= 2).mean() * (walks < STRETCHES / 4)

    steps = (train.actions / typical_steps(train.actions))[edges]
    others = np.argpartition(np.where(stretches > 2, distances, np.inf), NEIGHBOURS)[:, :NEIGHBOURS]
    own, usual = (values - values.mean(0) for values in (steps[:QUERIES], steps[others].mean(1)))
    foreseen = (own * usual).sum(0).clip(0) ** 2 / (np.square(own).sum(0) * np.square(usual).sum(0) + 1e-30)
    if findings.fails("frames near which the log never passes again", alone, limits.MOST_ALONE):
        fault = "follows a path that hardly ever comes back"
    elif findings.fails("share of a column that the state foretells", foreseen.max(), limits.MOST_FORESEEN):
        share = f"{foreseen.max():.0%} of column {foreseen.argmax()}"
        fault = f"does much the same whenever it is in one place (the state foretells {share})"
    else:
        return False
    findings.gaps.append(
        f"The log {fault}. That leaves open whether the columns commute: along one route, a body that drives and turns "
        "fits as well as joints that each go their own way. Log a policy that explores, such as random actions from "
        "many starts."
    )
    return True
