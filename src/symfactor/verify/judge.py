"""The judge. It alone gives verdicts, and does not know which strategy made a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.product import Product
from symfactor.candidate import Candidate
from symfactor.clock import TimeUpError
from symfactor.dynamics import PieceDynamics
from symfactor.networks.codec import Chain
from symfactor.problem.prepared import Problem
from symfactor.problem.split import thinned
from symfactor.problem.transition_table import Clash
from symfactor.record import Evidence
from symfactor.structure import OUT_OF_TIME, Exceptions, Structure, Verdict, quoted
from symfactor.verify.claims import check_given_groups, check_product
from symfactor.verify.clashes import describe, frame_states, table_of_states
from symfactor.verify.continuous import check_continuous
from symfactor.verify.exceptions import check_exceptions
from symfactor.verify.findings import Findings
from symfactor.verify.ignored import check_ignored
from symfactor.verify.log import NOTHING_CHANGES, check_log
from symfactor.verify.look_alikes import by_history
from symfactor.verify.pieces import check_pieces
from symfactor.verify.residuals import check_residuals
from symfactor.verify.rows import check_rows
from symfactor.verify.trial import Trial
from symfactor.verify.uncontrolled import Uncontrolled, uncontrolled

ASSESSED_VALUES, LEAST_ASSESSED, MOST_ASSESSED = 4 * 10**7, 500, 20_000
"""An assessment reads as many training frames as hold this many values, within these bounds."""
CLOSER = 0.2
"""The fall in shortfall that counts as progress: one failed check better by a fifth."""
ASSESSMENT_MARGIN = 0.6
"""The share of the allowed misreads that an assessment accepts. The first model to scrape past would fail the test."""


@dataclass(frozen=True, eq=False)
class Assessment:
    """A model, the `route` that led to it, and how it did on every row but the test rows. It is no verdict."""

    candidate: Candidate
    route: str
    findings: Findings

    @property
    def is_accepted(self) -> bool:
        return self.findings.is_accepted

    @property
    def is_final(self) -> bool:
        return self.is_accepted or self.findings.is_final

    @property
    def rank(self) -> tuple[int, bool, bool, bool, float]:
        """Sorts models, the best last. Those without a group are all alike."""
        if not (self.candidate.action.group or self.candidate.claims.factors):
            return self._standing, self.is_final, False, False, 0.0
        return self._standing, self.is_final, True, not self.findings.misses_state, -self.findings.shortfall

    @property
    def _standing(self) -> int:
        """Of two that pass, the one that sets a clock aside is better. Exceptions never justify ignoring anything."""
        is_partial = self.candidate.action.is_partial
        if self.findings.passed:
            return 4 if is_partial else 3
        if self.is_accepted:
            return 1 if is_partial else 2
        return 0

    def is_closer_than(self, earlier: Sequence["Assessment"]) -> bool:
        *kind, merit = self.rank
        return all((*kind, merit - CLOSER) > other.rank for other in earlier)


@dataclass(frozen=True, eq=False)
class Judged:
    candidate: Candidate
    problem: Problem
    structure: Structure
    evidence: Evidence


def assess(candidate: Candidate, problem: Problem, route: str) -> Assessment:
    """Check a model on the validation rows and a spread of the training rows, to choose among models."""
    log, frames = problem.log, ASSESSED_VALUES // math.prod(problem.log.data.observation_shape)
    if len(problem.train.rows) < len(log.rows):
        some = thinned(problem.train, min(max(frames, LEAST_ASSESSED), MOST_ASSESSED), problem.context.rng("assess"))
        log = log.subgraph(np.searchsorted(log.rows, np.union1d(some.rows, problem.validation.rows)))
    held = problem.validation if len(problem.validation.rows) else log
    margin = ASSESSMENT_MARGIN if len(problem.validation.rows) else 1.0
    return Assessment(candidate, route, _examine(Trial(candidate, problem, log, held, margin)))


def conclude(assessed: Sequence[Assessment], problem: Problem, was_hurried: bool, limit: float = math.inf) -> Judged:
    """The verdict on the best model: by the test rows, which nothing was chosen on, and the worst of all rows.

    What a search that `was_hurried` did not find says nothing of the world. Unless its model passes, the time `limit`,
    in seconds, is the only reason given.
    """
    best = max(assessed, key=lambda assessment: assessment.rank)
    candidate, findings, log, is_checked = best.candidate, best.findings, problem.log, True
    if len(problem.train.rows) < len(log.rows):
        try:
            findings = _examine(Trial(candidate, problem, log, problem.test if len(problem.test.rows) else log))
        except TimeUpError:
            is_checked = False
    too_short = f"{OUT_OF_TIME}: {limit:g} s was too short"
    if was_hurried and not (is_checked and findings.is_accepted):
        return _cut_off(best, problem, f"{too_short} to finish the search.")
    unchecked = f"{too_short} to check every transition."
    # No further row can take back a final refutation.
    if not is_checked and (findings.is_accepted or not (findings.refutations and findings.is_final)):
        return _cut_off(best, problem, unchecked)
    reasons, claims = findings.reasons + [unchecked] * (not is_checked), candidate.claims
    verdict: Verdict = "not-a-group" if findings.refutations else "inconclusive" if reasons else "verified"
    if verdict == "inconclusive":
        reasons = [*_why_not_ignored(best, assessed), *reasons, *_why_no_group(best, assessed)]
    elif verdict == "not-a-group" and not findings.explanation and not findings.has_look_alikes:
        reasons += _why_not_explained(best, assessed)
    reasons = [*candidate.action.limits, *reasons] if reasons else []
    identities = claims.identity_actions
    # A model that explains too little cannot tell that an action does nothing.
    explains_little = findings.doubts and (findings.misses_state or not claims.factors)
    if identities and explains_little and not candidate.action.irregular:
        reasons, identities = [*reasons, f"No group was found for {quoted(identities)}."], []
    explanation = None if findings.gaps else findings.explanation
    if explanation:
        candidate = replace(candidate, dynamics=explanation.dynamics)
    ignored = Uncontrolled() if findings.ignores_too_much else uncontrolled(candidate, problem)
    structure = Structure(
        verdict,
        list(dict.fromkeys(reasons)),
        candidate.dynamics.matrices.shape[1],
        [factor for factor in claims.factors if findings.refuted_actions.isdisjoint(factor.actions)],
        identities,
        claims.static_dims,
        claims.couplings,
        list(dict.fromkeys([*claims.notes, *(findings.notes if findings.passed or explanation else [])])),
        explained=verdict == "verified" or explanation is not None,
        exceptions=explanation.exceptions if explanation else Exceptions(),
        uncontrolled=ignored.share,
        uncontrolled_columns=ignored.columns,
    )
    contradictions = [found for found in findings.refutations or findings.examples if found.rows]
    evidence = replace(candidate.action.evidence(), checks=[*findings.checks.values()], contradictions=contradictions)
    evidence = replace(evidence, route=best.route, ignored=ignored.by_value)
    return Judged(_with_mask(candidate, problem), problem, structure, evidence)


def _cut_off(best: Assessment, problem: Problem, reason: str) -> Judged:
    """The best model as a guess. Its faults may be the cut's, and so may whatever it leaves still or ignores."""
    candidate, claims = best.candidate, best.candidate.claims
    factors = [factor for factor in claims.factors if best.findings.refuted_actions.isdisjoint(factor.actions)]
    latent_dim = candidate.dynamics.matrices.shape[1]
    structure = Structure("inconclusive", [reason], latent_dim, factors, static_dims=claims.static_dims)
    evidence = replace(candidate.action.evidence(), route=best.route)
    return Judged(_with_mask(candidate, problem), problem, structure, evidence)


def _with_mask(candidate: Candidate, problem: Problem) -> Candidate:
    return replace(candidate, codec=Chain([problem.mask, candidate.codec])) if problem.mask else candidate


def _why_not_ignored(best: Assessment, assessed: Sequence[Assessment]) -> list[str]:
    """Why what is left over beside the best model's very factors was not taken for a distractor."""
    alike = (one.findings for one in assessed if one.candidate.claims.factors == best.candidate.claims.factors)
    return [found.doubts[0] for found in alike if found.ignores_too_much][:1]


def _why_no_group(best: Assessment, assessed: Sequence[Assessment]) -> list[str]:
    """If the best model has no group, why the other attempts found none either."""
    if best.candidate.action.group is not None:
        return []
    return [doubt for one in assessed for doubt in one.candidate.action.doubts]


def _why_not_explained(best: Assessment, assessed: Sequence[Assessment]) -> list[str]:
    """Why no group with exceptions was accepted in the best model's place."""
    refused = (one.findings for one in assessed if one.candidate.claims.departures and one is not best)
    return [doubt for found in refused for doubt in [*found.gaps, *found.doubts][:1]]


def _examine(trial: Trial) -> Findings:
    candidate, problem, findings = trial.candidate, trial.problem, Findings()
    check_log(findings, problem)
    if problem.groups and candidate.claims.factors:
        check_given_groups(findings, candidate, problem)
    clashes, states = [] if candidate.action.is_partial else problem.clashes, np.arange(trial.graph.frame_count)
    # Frames that a model has sorted into states may differ by noise, so only its states can clash.
    if candidate.sorts_frames or candidate.claims.departures:
        table = table_of_states(trial, states := frame_states(trial))
        clashes = table.clashes()
    if candidate.claims.departures:
        check_exceptions(findings, trial, table, states)
        is_refuted = clashes and not findings.explanation and not candidate.action.is_partial
        return replace(_refuted(findings, clashes, trial, states), is_final=False) if is_refuted else findings
    if clashes and (candidate.sorts_frames or problem.noise_free):
        return _refuted(findings, clashes, trial, states)
    findings.doubts += candidate.action.doubts
    if problem.log.data.continuous:
        check_continuous(findings, trial)
    elif (candidate.action.group or candidate.claims.factors) and not candidate.action.irregular:
        _check_labelled(findings, trial)
    if findings.passed and not candidate.claims.factors and (problem.log.sources != problem.log.targets).any():
        findings.doubts.append(NOTHING_CHANGES if candidate.action.group else "No group was found.")
    return _refuted(findings, clashes, trial, states) if clashes and not findings.passed else findings


def _check_labelled(findings: Findings, trial: Trial) -> None:
    """For actions with labels: the claims, as far as the states can be listed, and then every row."""
    candidate = trial.candidate
    if isinstance(candidate.action.group, Product):
        check_product(findings, candidate, candidate.action.group, trial.problem)
    elif isinstance(candidate.dynamics, PieceDynamics):
        check_pieces(findings, trial, candidate.dynamics)
    check_rows(findings, trial, check_residuals(findings, trial))
    check_ignored(findings, trial)


def _refuted(findings: Findings, clashes: Sequence[Clash], trial: Trial, states: np.ndarray) -> Findings:
    actions = {trial.candidate.dynamics.labels[clash.action] for clash in clashes}
    is_random = any(clash.shares_source for clash in clashes)
    look_alikes = by_history(trial.graph, states) if is_random else None
    refutations = [look_alikes] if look_alikes else describe(clashes, trial.candidate)
    return replace(
        findings, refutations=refutations, refuted_actions=actions, is_final=True, has_look_alikes=bool(look_alikes)
    )
