"""The claims of a finite product: that its partition is the finest, and that the log shows enough."""

from dataclasses import dataclass
from typing import final

import numpy as np

from symfactor.algebra.coordinates import finite_coordinates
from symfactor.algebra.decomposition import finest_partition
from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import is_regular
from symfactor.algebra.product import Product
from symfactor.core.candidate import Candidate
from symfactor.core.claims import Claims, ask_for_more
from symfactor.core.dynamics.base import Dynamics
from symfactor.core.judge import limits
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.log import check_each_action_is_tested
from symfactor.core.judge.rows import check_rows
from symfactor.core.judge.trial import Trial
from symfactor.core.split import NEARLY_COMPLETE, coverage
from symfactor.core.states.noise import ROUNDING, hides_structure
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import distinct
from symfactor.structure import quoted

PART_STEPS = 200_000


@final
@dataclass(frozen=True, eq=False)
class ProductCandidate(Candidate):
    """A finite `product` without exceptions, in which the training frames have these `labels` (F, K + 1)."""

    product: Product
    labels: np.ndarray

    def check(self, findings: Findings, trial: Trial) -> None:
        _check_product(findings, trial, self.product, self.labels)
        check_rows(findings, trial)


def _check_product(findings: Findings, trial: Trial, product: Product, points: np.ndarray) -> None:
    """Too coarse a partition, a dropped factor and a guess about a rare action all pass the numerical checks."""
    data, claims, labels = trial.data, trial.claims, trial.data.labels
    check_parts(findings, claims, trial.dynamics)
    for factor in product.factors:
        parts = [[labels[factor.actions[a]] for a in part] for part in finest_partition(factor.table)]
        if len(parts) != 1 or (len(parts[0]) < len(factor.actions) and data.groups is None):
            pieces = " and ".join(f"[{quoted(part)}]" for part in parts) or "nothing"
            doubt = f"{quoted(labels[a] for a in factor.actions)} are not one factor: they split into {pieces}."
            (findings.gaps if data.groups else findings.doubts).append(doubt)
    first, states, _ = distinct(keys(points))
    has_statics = bool(set(claims.static_dims).difference(*(dims for dims, _ in claims.points)))
    if not (claims.ignores_rest or has_statics) and _merges(first[states], trial):
        findings.misses_state = True
        findings.doubts.append(
            "Frames that differ by more than noise were given the same state, so something is missed."
        )
    covered = coverage(data.train, states)
    if covered < 1 and (thin := _thin_actions(product, points[first], TransitionTable.of(data.train, states))):
        findings.doubts.append(ask_for_more(labels, thin, "shows too little of what they do"))
    # A table holds out only what closes a cycle, and nothing if it is nearly complete.
    is_open = (covered < NEARLY_COMPLETE and not trial.rows.tested.any()) if data.is_table else covered < 1
    if is_open:
        check_each_action_is_tested(findings, trial)


def check_parts(findings: Findings, claims: Claims, dynamics: Dynamics) -> None:
    """The rows bear out the matrices. These must move each part as stated, and the parts tell the points apart."""
    labels, matrices = dynamics.labels, dynamics.matrices
    for factor, (dims, points) in zip(claims.factors, claims.points, strict=False):
        if not factor.parts:
            continue
        latents, own = np.zeros((len(points), matrices.shape[1])), matrices[[*map(labels.index, factor.actions)]]
        latents[:, dims] = points
        before = finite_coordinates([factor], labels, matrices, latents, latents)
        some = slice(None, None, len(points) * len(own) // PART_STEPS + 1)
        moved = (latents[some] @ own.swapaxes(1, 2)).reshape(-1, latents.shape[1])
        changes = finite_coordinates([factor], labels, matrices, moved, latents).reshape(len(own), -1, before.shape[1])
        wrong = len(points) - len(np.unique(before, axis=0))
        for part, change in zip(factor.parts, (changes - before[some]).T, strict=True):
            steps = np.array(part.steps_by_heading)[before[some, -1]] if part.steps_by_heading else part.steps
            wrong += int(np.count_nonzero(change - steps if part.group == "Z" else (change - steps) % part.states))
        doubt = f"The parts of {quoted(factor.actions)} do not move as stated."
        findings.require("steps that the parts get wrong", wrong, 0, doubt)


def _merges(twins: np.ndarray, trial: Trial) -> bool:
    """Whether training frames differ by more than noise from their `twins` (F,), the first frames of their states."""
    data, graph, features = trial.data, trial.data.train, trial.data.features
    merged = np.linalg.norm(features - features[twins], axis=1) > ROUNDING
    if merged.any() and not data.noise_free:
        return hides_structure(features, distinct(twins)[1], graph)
    # A misread frame may land on another's state now and then. A missed factor does that nearly every time.
    returns = (np.bincount(graph.targets) - 1).clip(0).sum() if trial.rows.tested.any() else 0
    return bool(merged.sum() > limits.MOST_MERGED * returns)


def _thin_actions(product: Product, labels: np.ndarray, log: TransitionTable) -> list[int]:
    """The actions that were seen at too few of a factor's points (`labels`, by state) to rule out another behaviour.

    In a regular action one step gives all the others, and a few confirm it. Elsewhere each point is its own case, and
    so it is for an action that seems to do nothing: a swap, too, leaves most positions alone.
    """
    counts = np.bincount(log.actions, minlength=len(log.labels))
    thin = set(np.flatnonzero(counts < min(limits.LEAST_TRANSITIONS, log.size - 1)).tolist())
    idle = sorted(set(range(len(log.labels))).difference(*product.parts))
    for factor, points in zip(product.factors, labels.T, strict=False):
        pairs = np.unique(log.actions * factor.points + points[log.sources])
        seen, regular = np.bincount(pairs // factor.points, minlength=len(counts)), is_regular(factor.table)
        for actions, enough in ((factor.actions, limits.LEAST_POINTS), (idle, limits.LEAST_IDLE_POINTS)):
            thin.update(a for a in actions if seen[a] < min(factor.points - 1, enough if regular else np.inf))
    return sorted(thin)
