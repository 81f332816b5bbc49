"""The judge. It alone gives verdicts. It fits nothing, changes no model, and does not know which learner made one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.core.candidate import Candidate
from symfactor.core.clock import TimeUpError
from symfactor.core.dynamics.base import Dynamics
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.history import LOOK_ALIKE_ADVICE
from symfactor.core.judge.ignored import check_ignored
from symfactor.core.judge.leftover import check_leftover
from symfactor.core.judge.log import NOTHING_CHANGES, check_given_groups, check_log
from symfactor.core.judge.momentum import momentum
from symfactor.core.judge.trial import HeldOut, Trial
from symfactor.core.judge.uncontrolled import Uncontrolled, uncontrolled
from symfactor.core.judge.violations import refute
from symfactor.core.record import Evidence
from symfactor.core.split import thinned
from symfactor.core.statistics import affordable
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.structure import OUT_OF_TIME, Exceptions, Structure, Verdict, quoted

CLOSER = 0.2
"""The fall in shortfall that counts as progress: one failed check better by a fifth."""
ASSESSMENT_MARGIN = 0.6
"""The share of the allowed misreads that an assessment accepts. The first model to scrape past would fail the test."""


@dataclass(frozen=True, eq=False)
class Assessment:
    """A model, the `route` that led to it, and how it did on every row but the test rows. It is no verdict.

    For a model of rules, `has_violations` says whether the log contradicts every group.
    """

    candidate: Candidate
    route: str
    findings: Findings
    has_violations: bool = False

    @property
    def passed(self) -> bool:
        return self.findings.passed

    @property
    def is_final(self) -> bool:
        return self.passed or self.findings.is_final

    @property
    def rank(self) -> tuple[int, bool, int, bool, float]:
        """Sorts models, the best last. Those without a group are all alike, and better than a map that was refused.

        Rules that were refused still know where the agent is.
        """
        claims = self.candidate.claims
        if not claims.has_group:
            return 0, self.is_final, 0, False, 0.0
        if claims.rules and claims.factors and self.has_violations and not self.passed:
            return 0, True, 2, not self.findings.misses_state, -self.findings.shortfall
        worth = -1 if (claims.has_exceptions or claims.rules) and not self.passed else 1
        return self._standing, self.is_final, worth, not self.findings.misses_state, -self.findings.shortfall

    @property
    def _standing(self) -> int:
        """Of two that pass, the one that sets a clock aside is better. Exceptions never justify ignoring anything."""
        ignores_rest = self.candidate.claims.ignores_rest
        if not self.passed:
            return 0
        if self.findings.explanation:
            return 1 if ignores_rest else 2
        return 4 if ignores_rest else 3

    def is_closer_than(self, earlier: Iterable["Assessment"]) -> bool:
        *kind, merit = self.rank
        return all((*kind, merit - CLOSER) > other.rank for other in earlier)


History = Sequence[Assessment]
"""The assessment of every model of a fit so far. It grows as learners are tried."""


def best_of(history: History) -> Assessment:
    return max(history, key=lambda assessment: assessment.rank)


def is_over(history: History) -> bool:
    """Whether some model has passed, or has shown that no model of the whole observation can."""
    return any(assessment.is_final for assessment in history)


def assess(candidate: Candidate, route: str, data: TrainingData, rows: HeldOut) -> Assessment:
    """Check a model on the validation rows and a spread of the training rows, to choose among models."""
    graph = rows.log
    if rows.tested.any() or len(data.train.rows) < len(graph.rows):
        some = thinned(data.train, affordable(graph.shape, 500, 20_000), data.context.rng("assess"))
        graph = graph.subgraph(np.searchsorted(graph.rows, np.union1d(some.rows, rows.held.rows)))
    margin = ASSESSMENT_MARGIN if len(rows.held.rows) else 1.0
    findings = examine(candidate, candidate.dynamics, data, rows, graph, margin)
    return Assessment(candidate, route, findings, bool(candidate.claims.rules and data.violations))


def examine(
    candidate: Candidate, rehearsed: Dynamics, data: TrainingData, rows: HeldOut, graph: FrameGraph, margin: float = 1.0
) -> Findings:
    """Every check of a model. Worst cases are sought in the `graph`, a part of the rows."""
    claims = candidate.claims
    trial = Trial(candidate.codec, data, candidate.dynamics, claims, rows, graph, rehearsed, margin)
    findings = Findings(doubts=[*candidate.doubts, *candidate.limits], is_final=bool(candidate.limits))
    check_log(findings, rows.log)
    if coasting := data.shared(momentum):
        return Findings(refutations=[coasting], is_final=True)
    check_given_groups(findings, claims, data)
    # Where frames are sure to be states, rows that no permutation gives leave only exceptions to be checked.
    is_hopeless = (claims.sorts_frames or data.noise_free) and not claims.has_exceptions and bool(trial.violations)
    if claims.has_group and not is_hopeless:
        check_leftover(findings, trial)
        candidate.check(findings, trial)
        check_ignored(findings, trial)
    if findings.passed and not (claims.factors or claims.variables) and (rows.log.sources != rows.log.targets).any():
        findings.doubts.append(NOTHING_CHANGES if claims.has_group else "No group was found.")
    if (is_hopeless or not findings.passed) and trial.violations:
        refute(findings, trial)
    return findings


def judge(
    candidate: Candidate, history: History, data: TrainingData, rows: HeldOut, was_hurried: bool, limit: float
) -> tuple[Structure, Evidence]:
    """The verdict on the best model of the history: by the test rows, which nothing was chosen on, and by all rows.

    What a search that `was_hurried` did not find says nothing of the world. Unless its model passes, the time `limit`,
    in seconds, is the only reason given.
    """
    best, claims, latent_dim = best_of(history), candidate.claims, candidate.dynamics.latent_dim
    findings, is_checked = best.findings, True
    if len(data.train.rows) < len(rows.log.rows):
        try:
            findings = examine(candidate, best.candidate.dynamics, data, rows, rows.log)
        except TimeUpError:
            is_checked = False
    factors = [factor for factor in claims.factors if findings.refuted_actions.isdisjoint(factor.actions)]
    evidence = replace(candidate.evidence(), route=best.route)
    was_cut_off = was_hurried and not (is_checked and findings.passed)
    too_short = f"{OUT_OF_TIME}: {limit:g} s was too short"
    too_short += " to finish the search." if was_cut_off else " to check every transition."
    # No further row can take back a final refutation.
    if was_cut_off or not (is_checked or (findings.refutations and findings.is_final)):
        return Structure("inconclusive", [too_short], latent_dim, factors, static_dims=claims.static_dims), evidence

    explanation = findings.explanation if findings.passed and not findings.gaps else None
    refutations = explanation.reasons if explanation else findings.refutations
    verdict: Verdict = "not-a-group" if refutations else "inconclusive" if findings.reasons else "verified"
    reasons = [found.message for found in explanation.reasons] if explanation else _reasons(findings, best, history)
    reasons += [too_short] * (not is_checked)
    identities = claims.identity_actions
    # A model that explains too little cannot tell that an action does nothing.
    explains_little = findings.doubts and (findings.misses_state or not claims.factors)
    if identities and explains_little and not findings.refuted_actions:
        reasons, identities = [*reasons, f"No group was found for {quoted(identities)}."], []
    ignored = Uncontrolled() if findings.misses_state else uncontrolled(candidate, data, rows)
    structure = Structure(
        verdict,
        list(dict.fromkeys(reasons)),
        latent_dim,
        factors,
        identities,
        claims.static_dims,
        claims.couplings,
        list(dict.fromkeys([*claims.notes, *(findings.notes if findings.passed else [])])),
        explained=verdict == "verified" or explanation is not None,
        exceptions=explanation.exceptions if explanation else Exceptions(),
        uncontrolled=ignored.share,
        uncontrolled_columns=ignored.columns,
        variables=claims.variables,
        names=claims.names,
        hidden_state=(claims.hidden_state and (findings.passed or not claims.is_noisy))
        or any(LOOK_ALIKE_ADVICE in reason for reason in reasons),
        rules=claims.rules if explanation else [],
    )
    contradictions = [found for found in refutations or findings.examples if found.rows]
    checks = [*findings.checks.values()]
    return structure, replace(evidence, checks=checks, contradictions=contradictions, ignored=ignored.by_value)


def _reasons(findings: Findings, best: Assessment, history: History) -> list[str]:
    """Why the best model is not verified, and why the attempts that might have done better did not."""
    if not findings.reasons:
        return []
    claims, others = best.candidate.claims, [one for one in history if one is not best]
    limits = [limit for one in others for limit in one.candidate.limits]
    if findings.refutations:
        # Where states look alike, that is also why no map was accepted.
        is_hidden = LOOK_ALIKE_ADVICE in findings.reasons[0]
        maps = [one for one in others if one.candidate.claims.has_exceptions]
        refused = [one.findings for one in maps if one.candidate.claims.hidden_state or not is_hidden]
        return [*limits, *findings.reasons, *(why for found in refused for why in [*found.gaps, *found.doubts][:1])]
    # What is left over beside the very same factors was not taken for a distractor.
    partial = [one for one in others if one.candidate.claims.ignores_rest and one.findings.misses_state]
    not_ignored = [one.findings.doubts[0] for one in partial if one.candidate.claims.factors == claims.factors]
    no_group = [] if claims.has_group else [doubt for one in others for doubt in one.candidate.doubts]
    return [*limits, *not_ignored[:1], *findings.reasons, *no_group]


def has_controlled_part(history: History) -> bool:
    """Whether some model ignores only what it may, and falls short in something else."""
    return any(
        claims.ignores_rest and claims.factors and not claims.has_exceptions and not one.findings.misses_state
        for one in history
        for claims in [one.candidate.claims]
    )
