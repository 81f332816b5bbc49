"""A model of continuous blocks, from either search: its dynamics, what it claims, and the checks that it must pass."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, final

import numpy as np

from symfactor.core.candidate import Candidate
from symfactor.core.claims import Claims, identity_actions
from symfactor.core.displacements import range_of
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.trial import Trial
from symfactor.core.training_data import TrainingData
from symfactor.kinds.continuous.blocks import Block, Free, Pose, as_pose, dims_of, joint_generators
from symfactor.kinds.continuous.checks.likelihood import check_likelihood
from symfactor.kinds.continuous.checks.steps import check_steps
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.kinds.continuous.estimators import ROUNDING
from symfactor.kinds.continuous.partition import subgroups
from symfactor.kinds.continuous.planning import repertoire
from symfactor.structure import quoted

_LEARNT = "The generators of a group with no name are learnt, and its block may not be the smallest."
_UNDECIDED = (
    "The columns {} move several joints, which could be told apart in more than one way. The observations do not "
    "decide, so their factor is kept whole, and its coordinates are one choice among those."
)
_COUNTED = (
    "The observations count the whole turns that the columns {} make, so strictly their group is the universal cover "
    "of SE(2). The heading's coordinate counts on as well, and a plan drives circles until it matches the goal's. Wrap "
    "the heading in the log if that is not wanted."
)


@final
@dataclass(frozen=True, eq=False)
class LieCandidate(Candidate):
    """The `blocks` are in the order of the latent."""

    dynamics: LieDynamics
    blocks: Sequence[Block]

    def check(self, findings: Findings, trial: Trial) -> None:
        (check_likelihood if self.dynamics.filter else check_steps)(findings, trial, self.dynamics)


def joint_bias(blocks: list[Block], drifts: list[np.ndarray]) -> np.ndarray:
    """(n,) the least bias that moves each block by its drift (m,)."""
    bias = np.linalg.lstsq(np.hstack([block.rates for block in blocks]).T, np.concatenate(drifts), rcond=1e-6)[0]
    return bias * (np.abs(bias) > ROUNDING)


def dynamics_of(
    blocks: list[Block], data: TrainingData, units: np.ndarray, bias: np.ndarray, **more: Any
) -> LieDynamics:
    """`units` (n,) are the log's units in a step of each column, and the bias (n,) is in steps. `more` are fields."""
    displacements = data.train.actions - bias * units
    moves = [repertoire(block, displacements / units) * units for block in blocks if isinstance(block, Pose)]
    return LieDynamics(
        data.labels,
        joint_generators(blocks) / units[:, None, None],
        moves=np.concatenate(moves) if moves else None,
        step_range=range_of(displacements),
        bias=bias * units,
        **more,
    )


def claims_of(
    blocks: list[Block], data: TrainingData, units: np.ndarray, bias: np.ndarray, undecided: Collection[int] = ()
) -> Claims:
    """The columns that share a block form a factor. One with `undecided` columns is not divided into joints."""
    parts, factors = subgroups(blocks, data.groups), []
    notes = [_LEARNT] if any(isinstance(block, Free) for block in blocks) else []
    for part in parts:
        is_whole, biases = any(column in undecided for column in part.columns), (bias * units)[part.columns]
        factor = part.factor(dims_of(blocks, part.blocks), units, whole=is_whole)
        factors.append(replace(factor, biases=biases.tolist() if biases.any() else []))
        if is_whole:
            notes.append(_UNDECIDED.format(quoted(part.columns)))
        if len(part.blocks) > 1 and as_pose(part.blocks):
            notes.append(_COUNTED.format(quoted(part.columns)))
    idle = identity_actions(range(len(units)), [part.columns for part in parts])
    return Claims(factors, idle, dims_of(blocks, [block for block in blocks if not block.columns]), notes=notes)
