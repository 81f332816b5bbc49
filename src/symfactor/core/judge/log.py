"""Whether the log could confirm any model at all, and whether it bears out the groups that the user gave."""

import numpy as np

from symfactor.core.claims import Claims, ask_for_more
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.trial import Trial
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.structure import quoted

NOTHING_CHANGES = (
    "No action changes the observation, so there is no structure to verify. That is almost always a wrong column or a "
    "dead camera: `symfactor inspect` shows what was read as the observations."
)
_ALL_EQUAL = "Every observation in the log is the same. "
_GIVEN = (
    "The structure was given, not found: these transitions were made from the factor grid, so any images at all would "
    "have given it. The model follows the grid as it was stated. To test it, log real transitions."
)


def check_log(findings: Findings, log: FrameGraph) -> None:
    if log.from_grid:
        findings.gaps.append(_GIVEN)
    if (log.sources == log.targets).all():
        findings.gaps.append(_ALL_EQUAL * (log.frame_count == 1) + NOTHING_CHANGES)
        findings.is_final = True


def check_given_groups(findings: Findings, claims: Claims, data: TrainingData) -> None:
    if not (data.groups and claims.factors):
        return
    given = [{data.labels[action] for action in group} - set(claims.identity_actions) for group in data.groups]
    if any(set(factor.actions) not in given for factor in claims.factors):
        parts = " and ".join(f"[{quoted(factor.actions)}]" for factor in claims.factors)
        findings.gaps.append(f"The given groups are not independent factors. The log gives {parts}, as shown here.")
    else:
        findings.notes.append("The groups were given. Where the log is silent, they are taken to commute.")


def check_each_action_is_tested(findings: Findings, trial: Trial) -> None:
    if untested := np.flatnonzero(trial.rows.tested == 0).tolist():
        findings.doubts.append(ask_for_more(trial.data.labels, untested, "has too few to hold any out"))
