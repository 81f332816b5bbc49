"""The checks of a model of continuous actions, in their order."""

from dataclasses import replace

from symfactor.problem.walks import walking_order
from symfactor.verify.findings import Findings
from symfactor.verify.motion import EncodedMoves, check_motion
from symfactor.verify.patterns import moves_by_itself
from symfactor.verify.relations import check_parts
from symfactor.verify.residuals import check_spectrum
from symfactor.verify.stops import check_stops, explain_by_stops
from symfactor.verify.trial import Trial


def check_continuous(findings: Findings, trial: Trial) -> None:
    if trial.candidate.action.group is None:
        return
    # Errors that add up, or depend on the step before, show only where each move follows the one that it did.
    trial = replace(trial, graph=trial.graph.subgraph(walking_order(trial.graph)))
    encoded = EncodedMoves.of(trial)
    for factor in trial.candidate.claims.factors:
        check_parts(findings, factor, trial.candidate.dynamics.matrices)
    check_stops(findings, trial, encoded)
    check_motion(findings, trial, encoded, check_spectrum(findings, trial))
    if findings.doubts and (drift := moves_by_itself(trial.problem.motion)):
        findings.refutations.insert(0, drift)
        findings.is_final = True
    explain_by_stops(findings, trial, encoded)
    # Where the log itself is wanting, a model may be fitted wrongly, and then convict the world.
    if findings.is_thin:
        findings.doubts += [found.message for found in findings.refutations]
        findings.refutations.clear()
        findings.explanation = None
