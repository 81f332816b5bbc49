"""The checks of a model whose single steps can be read, in their order."""

from dataclasses import replace

from symfactor.core.judge.findings import Findings
from symfactor.core.judge.leftover import sensor_jitter
from symfactor.core.judge.trial import Trial
from symfactor.core.walks import walking_order
from symfactor.kinds.continuous.checks.encoded import EncodedMoves
from symfactor.kinds.continuous.checks.log import check_exploration
from symfactor.kinds.continuous.checks.motion import check_motion
from symfactor.kinds.continuous.checks.patterns import moves_by_itself
from symfactor.kinds.continuous.checks.relations import check_curvature, check_parts
from symfactor.kinds.continuous.checks.stops import check_stops, explain_by_stops
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.kinds.continuous.moves import motion_of


def check_steps(findings: Findings, trial: Trial, dynamics: LieDynamics) -> None:
    is_thin = check_exploration(findings, trial)
    # Errors that add up, or depend on the step before, show only where each move follows the one that it did.
    trial = replace(trial, graph=trial.graph.subgraph(walking_order(trial.graph)))
    encoded, jitters = EncodedMoves.of(trial, dynamics), sensor_jitter(trial)
    for factor in trial.claims.factors:
        check_parts(findings, factor, trial.dynamics.matrices)
        if factor.group == "SO(3)":
            check_curvature(findings, factor, encoded, jitters)
    check_stops(findings, trial, encoded)
    check_motion(findings, trial, encoded, jitters)
    if findings.doubts and (drift := moves_by_itself(trial.data.shared(motion_of))):
        findings.refutations.insert(0, drift)
        findings.is_final = True
    explain_by_stops(findings, trial, encoded)
    # Where the log itself is wanting, a model may be fitted wrongly, and then convict the world.
    if is_thin:
        findings.is_final = True
        findings.doubts += [found.message for found in findings.refutations]
        findings.refutations.clear()
