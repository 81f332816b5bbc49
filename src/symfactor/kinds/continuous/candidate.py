"""A model of continuous blocks: their factors, an encoder that lands on them, and any end stops."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np

from symfactor.core.candidate import Candidate
from symfactor.core.claims import Claims, identity_actions
from symfactor.core.clock import is_late
from symfactor.core.codecs.codec import Chain, Codec
from symfactor.core.codecs.simple import Linear
from symfactor.core.displacements import range_of
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.trial import Trial
from symfactor.core.record import Evidence
from symfactor.core.training_data import TrainingData
from symfactor.kinds.continuous.blocks import Block, Circle, Free, Pose, Stopped, as_pose, joint_generators
from symfactor.kinds.continuous.checks.order import check_continuous
from symfactor.kinds.continuous.codecs import UnitCircles
from symfactor.kinds.continuous.driving import repertoire
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.kinds.continuous.joints import product_of_joints
from symfactor.kinds.continuous.moves import Moves, motion_of
from symfactor.kinds.continuous.partition import LieProduct, relative_brackets, single_lines, subgroups
from symfactor.kinds.continuous.rates import refitted, steady_drift
from symfactor.kinds.continuous.stops import Stops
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
SLACK, LEAST_SLACK = 3.0, 0.01
"""A joint rests at a stop within so many of the encoder's typical errors there, or this share of a step."""


@final
@dataclass(frozen=True, eq=False)
class LieCandidate(Candidate):
    dynamics: LieDynamics
    group: LieProduct

    def check(self, findings: Findings, trial: Trial) -> None:
        check_continuous(findings, trial, self.dynamics)


def lie_candidate(found: list[Block], steps: int, data: TrainingData, title: str) -> LieCandidate:
    """For the blocks that a search `found`. The columns that share a block form a factor."""
    motion, columns, stage = data.shared(motion_of), data.labels, f"Step 3, {title}"
    evidence = Evidence(
        distances=relative_brackets(found),
        entangled=joint_generators(found, len(columns)) / motion.units[:, None, None],
        entangled_basis="the functions that step 1 found, before networks were trained for them",
    )
    data.context.announce("Step 2, finding the factors")
    group = product_of_joints(found, data)
    data.context.announce("Step 3, building the model")
    codec, blocks = _with_codec(group.blocks, steps, data, stage)
    # Training may show a faint coupling that joins two factors, whose joints have then yet to be told apart.
    if _joined(group.blocks, blocks) and not is_late():
        group = product_of_joints([line for block in blocks for line in single_lines(block)], data)
        codec, blocks = _with_codec(group.blocks, steps, data, f"{stage}, once more")
    group = replace(group, blocks=blocks, undecided=[*group.undecided, *_joined(group.blocks, blocks)])
    bias = joint_bias(blocks, [steady_drift(block, motion.moves) for block in blocks])
    claims = with_bias(claims_of(group, motion.units), bias * motion.units)
    unsplit = [part for part in replace(group, groups=None).factors if part.splits()]
    doubts = [f"The columns {quoted(part.columns)} may split further, but no model of that fitted." for part in unsplit]
    dynamics = LieDynamics(
        columns,
        joint_generators(blocks, len(columns)) / motion.units[:, None, None],
        _stops(group, motion.fitted),
        pose_moves(blocks, motion.fitted.steps - bias, motion.units),
        step_range=range_of(data.train.actions - bias * motion.units),
        bias=bias * motion.units,
    )
    return LieCandidate(Chain([motion.front, codec]), dynamics, claims, group, doubts=doubts, evidence=lambda: evidence)


def claims_of(group: LieProduct, units: np.ndarray) -> Claims:
    """`units` (n,) are the log's units in a step of each column."""
    blocks, whole = group.blocks, [part.columns for part in group.factors if set(part.columns) & set(group.undecided)]
    return Claims(
        factors=[p.factor(group.dims(p.blocks), units, whole=p.columns in whole) for p in group.factors],
        identity_actions=identity_actions(range(len(units)), group.parts),
        static_dims=group.dims([block for block in blocks if not block.columns]),
        notes=[_LEARNT] * any(isinstance(block, Free) for block in blocks)
        + [_UNDECIDED.format(quoted(some)) for some in whole]
        + [_COUNTED.format(quoted(p.columns)) for p in group.factors if len(p.blocks) > 1 and as_pose(p.blocks)],
    )


def with_bias(claims: Claims, bias: np.ndarray) -> Claims:
    """The bias (n,) is in the log's units."""
    owns = [bias[[int(column) for column in factor.actions]] for factor in claims.factors]
    factors = [
        replace(one, biases=own.tolist() * bool(own.any())) for one, own in zip(claims.factors, owns, strict=True)
    ]
    return replace(claims, factors=factors)


def joint_bias(blocks: list[Block], drifts: list[np.ndarray]) -> np.ndarray:
    """(n,) the least bias that moves each block by its drift (m,)."""
    rates = np.hstack([block.rates for block in blocks])
    bias = np.linalg.lstsq(rates.T, np.concatenate(drifts), rcond=1e-6)[0]
    return bias * (np.abs(bias) > 1e-9)


def _joined(before: list[Block], after: list[Block]) -> list[int]:
    """The columns of the factors of lines and circles that hold blocks which were in different ones before."""
    owners = np.full(len(before), -1)
    for number, factor in enumerate(subgroups(before)):
        owners[[any(block is own for own in factor.blocks) for block in before]] = number
    return [
        column
        for factor in subgroups(after)
        if factor.is_mixture and np.ptp(owners[[any(block is own for own in factor.blocks) for block in after]])
        for column in factor.columns
    ]


def _stops(group: LieProduct, moves: Moves) -> Stops:
    joints, slack = [block for block in group.blocks if isinstance(block, Stopped)], []
    for joint in joints:
        ends, after = joint.predicted(moves.sources, moves.steps)[:, 0], joint.latents[moves.targets, 0]
        errors = np.abs(after - ends)[np.isin(ends, joint.limits)]
        # A row that only just meets a stop may have ended before it, through noise in its action.
        typical = 1.5 * np.median(errors) if len(errors) else 0.0
        slack.append(max(SLACK * typical, LEAST_SLACK * np.linalg.norm(joint.rates)))
    dims = np.array([group.dims([joint])[0] for joint in joints], np.int64)
    return Stops(dims, np.reshape([joint.limits for joint in joints], (-1, 2)), np.array(slack))


def pose_moves(blocks: list[Block], steps: np.ndarray, units: np.ndarray) -> np.ndarray | None:
    """(R, n) what plans for the poses are made of, in the log's units, from its steps (E, n)."""
    moves = [repertoire(block, steps) for block in blocks if isinstance(block, Pose)]
    return np.concatenate(moves) * units if moves else None


def _with_codec(blocks: list[Block], steps: int, data: TrainingData, stage: str) -> tuple[Codec, list[Block]]:
    """Networks that are trained for so many steps, or with none, the least-squares affine maps."""
    motion = data.shared(motion_of)
    if steps:
        from symfactor.kinds.continuous.training import trained_codec

        return trained_codec(blocks, steps, motion, data.context, stage)
    frames = np.union1d(motion.fitted.sources, motion.fitted.targets)
    features, latents = motion.features[frames], np.hstack([block.latents[frames] for block in blocks])
    forward, backward = (
        np.linalg.lstsq(np.column_stack([causes, np.ones(len(frames))]), effects, rcond=1e-6)[0].astype(np.float32)
        for causes, effects in ((features, latents), (latents, features))
    )
    ends = np.cumsum([block.size for block in blocks]).tolist()
    circles = [[end - 2, end - 1] for block, end in zip(blocks, ends, strict=True) if isinstance(block, Circle | Pose)]
    codec = Chain([Linear(forward, backward), UnitCircles(circles)])
    return codec, refitted(blocks, codec.encode(motion.features), motion.fitted)
