"""From checks and doubts to a verdict, with its reasons in sentences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symfactor.discovery.checks import WORST_ROW, Measured
from symfactor.discovery.table import Clash, StateLog
from symfactor.recipes.outcome import Outcome
from symfactor.record import Check, Contradiction
from symfactor.structure import Label, Structure, group_name, quoted

MOST_REASONS = 6
NOTABLE_NOISE = 0.05


def judged(outcome: Outcome, doubts: Sequence[str], checks: Sequence[Check] = ()) -> Outcome:
    """The outcome with the checks on record. Any doubt or failed check turns `verified` into `inconclusive`."""
    failed = [
        f"The check of {check.name} failed: {check.value:.2g}, where at most {check.limit:.2g} is allowed."
        for check in checks
        if not check.passed
    ]
    finite = [replace(check, value=float(np.nan_to_num(check.value, nan=1e300, posinf=1e300))) for check in checks]
    structure, reasons = outcome.structure, [*outcome.structure.reasons, *doubts, *failed]
    verdict = "inconclusive" if reasons and structure.verdict == "verified" else structure.verdict
    evidence = replace(outcome.evidence, checks=[*outcome.evidence.checks, *finite])
    return replace(outcome, structure=replace(structure, verdict=verdict, reasons=reasons), evidence=evidence)


def judged_on_rows(outcome: Outcome, measured: Measured, gap: float) -> Outcome:
    """`judged` by the checks in the latent, with the rows that the model gets wrong as examples."""
    rows, actions = measured.worst_rows(measured.equivariance, WORST_ROW * gap**2)
    if not rows:
        return _with_noise_noted(judged(outcome, [], measured.checks(gap)), float(measured.reconstruction.mean()))
    count = int((measured.equivariance > WORST_ROW * gap**2).sum())
    doubt = (
        f"{count:,} of {len(measured.equivariance):,} different transitions, of "
        f"{quoted(outcome.dynamics.labels[action] for action in actions)}, do not follow the model (rows "
        f"{quoted(rows)}). They may be walls or slips, or frames that it cannot tell apart."
    )
    evidence = replace(outcome.evidence, contradictions=[*outcome.evidence.contradictions, Contradiction(doubt, rows)])
    return judged(replace(outcome, evidence=evidence), [doubt], measured.checks(gap))


def _with_noise_noted(outcome: Outcome, share: float) -> Outcome:
    if outcome.structure.verdict != "verified" or share < NOTABLE_NOISE:
        return outcome
    note = f"{share:.0%} of the observations' variance is new in every frame. It counts as noise, and is not predicted."
    return replace(outcome, structure=replace(outcome.structure, notes=[*outcome.structure.notes, note]))


def contradicted(outcome: Outcome, log: StateLog, clashes: Sequence[Clash], rest: Structure | None) -> Outcome:
    """The outcome as `not-a-group`. `rest` is what the other actions form on their own, where that is settled."""
    contradictions = [log.describe(clash) for clash in clashes[:MOST_REASONS]]
    reasons = [contradiction.message for contradiction in contradictions]
    if more := clashes[MOST_REASONS:]:
        reasons.append(f"The log also contradicts {quoted((log.labels[clash.action] for clash in more), 20)}.")
    others = sorted(set(range(len(log.labels))) - {clash.action for clash in clashes})
    reasons.append(_about_the_rest([log.labels[action] for action in others], rest))
    structure = replace(outcome.structure, verdict="not-a-group", reasons=reasons)
    return replace(outcome, structure=structure, evidence=replace(outcome.evidence, contradictions=contradictions))


def _about_the_rest(others: list[Label], rest: Structure | None) -> str:
    if not others:
        return "No action behaves as part of a group."
    if rest is None:
        return f"Nothing contradicts {quoted(others, 20)}, but the log does not settle which group they form."
    groups = " × ".join(group_name(factor) for factor in rest.factors) or "the identity"
    return f"On their own, {quoted(others, 20)} do behave as a group: {groups}."
