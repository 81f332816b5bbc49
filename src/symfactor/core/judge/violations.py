"""Rows that no group action gives: an action with two outcomes from one state, or that sends two states to one."""

from collections.abc import Sequence

import numpy as np

from symfactor.core.claims import Claims
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.history import Steps, look_alikes
from symfactor.core.judge.trial import Trial
from symfactor.core.record import Contradiction
from symfactor.core.transition_table import BijectionViolation
from symfactor.structure import Label, group_name, quoted

MOST_REASONS = 6
ORDER_NEEDED = (
    "The rows are not in the order of a walk. If different states look alike, only the steps before a row can tell "
    "which it is in, so a map of them needs the rows in the order in which they happened, and not shuffled."
)


def refute(findings: Findings, trial: Trial) -> None:
    """By the trial's violations. A model with exceptions that fails leaves the last word to the plain table."""
    violations = trial.violations
    is_random = any(violation.shares_source for violation in violations)
    alike = look_alikes(Steps.of(trial.graph, trial.frame_states)) if is_random else None
    findings.refutations = [alike] if alike else _described(violations, trial.claims, trial.data.labels)
    earlier = trial.data.earlier
    if is_random and not alike and earlier and not Steps.of(earlier, np.arange(earlier.frame_count)).has_history:
        findings.refutations.insert(1, Contradiction(ORDER_NEEDED, []))
    findings.refuted_actions = {trial.data.labels[violation.action] for violation in violations}
    findings.is_final = not trial.claims.has_exceptions


def _described(
    violations: Sequence[BijectionViolation], claims: Claims, labels: Sequence[Label]
) -> list[Contradiction]:
    """The first few violations with their rows, and then what the other actions do."""
    found = [_describe(violation, labels[violation.action]) for violation in violations[:MOST_REASONS]]
    if more := violations[MOST_REASONS:]:
        found.append(Contradiction(f"The log also contradicts {quoted((labels[c.action] for c in more), 20)}.", []))
    violating = sorted(violation.action for violation in violations)
    others = quoted((labels[action] for action in np.setdiff1d(np.arange(len(labels)), violating)), 20)
    claimed = set(claims.identity_actions).union(*(factor.actions for factor in claims.factors))
    if not others:
        rest = "No action behaves as part of a group."
    elif claimed == set(labels) - {labels[action] for action in violating}:
        groups = " × ".join(map(group_name, claims.factors)) or "the identity"
        rest = f"On their own, {others} do behave as a group: {groups}."
    else:
        rest = f"Nothing contradicts {others}, but this model does not settle which group they form."
    return [*found, Contradiction(rest, [])]


def _describe(violation: BijectionViolation, label: Label) -> Contradiction:
    if violation.shares_source:
        fault, cause = "has two outcomes from one state", "it is random, or two states look alike"
    elif violation.stands_still:
        fault, cause = "sends two states to one", "a wall or a trap stops it"
    else:
        fault, cause = "sends two states to one", "it cannot be undone, or two states look alike"
    extent, (first, second) = f" That happens in {violation.count:,} places." * (violation.count > 1), violation.rows
    return Contradiction(f"Action {label!r} {fault} (rows {first} and {second}): {cause}.{extent}", violation.rows)
