"""Networks for continuous blocks, trained against their exact generators."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree

from symfactor.algebra.lie_blocks import Block, Free, Pose, Still, Stopped, as_pose, joint_generators
from symfactor.algebra.lie_driving import repertoire
from symfactor.algebra.lie_partition import LieProduct, single_lines, subgroups
from symfactor.candidate import Candidate, Claims
from symfactor.clock import is_late
from symfactor.discovery.action import GroupAction
from symfactor.discovery.joints import product_of_joints
from symfactor.discovery.rates import refit
from symfactor.dynamics import LieDynamics
from symfactor.dynamics.stops import Stops
from symfactor.networks.codec import Chain, apply
from symfactor.networks.lie import LieCodec
from symfactor.problem.moves import Motion, Moves
from symfactor.problem.prepared import Problem
from symfactor.realise.blocks import identity_actions
from symfactor.realise.lie_losses import DecoderLoss, EncoderLoss
from symfactor.structure import quoted
from symfactor.training import FitContext, Schedule, train
from symfactor.training.batches import row_numbers

LEAST_SHARE = 0.02
"""A column moves a block if its typical step does this share of what the strongest column's does."""
LEAST_CENTRES, MOST_CENTRES = 1_000, 2_500
MOST_DECODED_FRAMES = 16_000
MOST_REPEATS = 30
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


def lie_candidate(action: GroupAction, group: LieProduct, steps: int, problem: Problem, stage: str) -> Candidate:
    motion, columns = problem.motion, problem.log.data.labels
    codec, blocks = _trained(group.blocks, steps, motion, problem.context, stage)
    # Training may show a faint coupling that joins two factors, whose joints have then yet to be told apart.
    if _joined(group.blocks, blocks) and not is_late():
        group = product_of_joints([line for block in blocks for line in single_lines(block)], problem)
        codec, blocks = _trained(group.blocks, steps, motion, problem.context, f"{stage}, once more")
    group = replace(group, blocks=blocks, undecided=[*group.undecided, *_joined(group.blocks, blocks)])
    whole = [part.columns for part in group.factors if set(part.columns) & set(group.undecided)]
    claims = Claims(
        factors=[p.factor(group.dims(p.blocks), motion.units, whole=p.columns in whole) for p in group.factors],
        identity_actions=identity_actions(columns, group.parts),
        static_dims=group.dims([block for block in blocks if not block.columns]),
        notes=[_LEARNT] * any(isinstance(block, Free) for block in blocks)
        + [_UNDECIDED.format(quoted(some)) for some in whole]
        + [_COUNTED.format(quoted(p.columns)) for p in group.factors if len(p.blocks) > 1 and as_pose(p.blocks)],
    )
    unsplit = [part for part in replace(group, groups=None).factors if part.splits()]
    doubts = [f"The columns {quoted(part.columns)} may split further, but no model of that fitted." for part in unsplit]
    dynamics = LieDynamics(
        columns,
        joint_generators(blocks, len(columns)) / motion.units[:, None, None],
        _stops(group, motion.fitted),
        _moves(blocks, motion),
    )
    return Candidate(Chain([motion.front, codec]), dynamics, claims, replace(action, group=group, doubts=doubts))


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


def _moves(blocks: list[Block], motion: Motion) -> np.ndarray | None:
    """(R, n) what plans for the poses are made of, in the log's units."""
    moves = [repertoire(block, motion.fitted.steps) for block in blocks if isinstance(block, Pose)]
    return np.concatenate(moves) * motion.units if moves else None


def _with_outskirts(blocks: list[Block], moves: Moves) -> np.ndarray:
    """The moves' numbers, with repeats of those that go where few do. Walks thin out over a plane."""
    repeats = np.ones(len(moves))
    for pose in (block for block in blocks if isinstance(block, Pose)):
        places = pose.latents[moves.targets, :2]
        areas = KDTree(places[:4000]).query(places, [min(16, len(places))])[0][:, 0] ** 2
        repeats = np.maximum(repeats, (areas / (np.median(areas) or 1.0)).clip(1, MOST_REPEATS))
    return np.repeat(np.arange(len(moves)), repeats.astype(int))


def _trained(
    blocks: list[Block], steps: int, motion: Motion, context: FitContext, stage: str
) -> tuple[LieCodec, list[Block]]:
    """Networks for the blocks, and the blocks with those networks' latents and the rates that suit them."""
    fitted, features = motion.fitted, torch.from_numpy(motion.features)
    frames = np.random.default_rng(0).permutation(np.union1d(fitted.sources, fitted.targets))[:MOST_DECODED_FRAMES]
    kinds, sizes = [block.kind for block in blocks], [block.size for block in blocks]
    # The more components the frames need, the finer their detail.
    centres = min(1 + len(frames) // 2, int(np.clip(5 * features.shape[1], LEAST_CENTRES, MOST_CENTRES)))
    with context.seeded(f"{stage} weights"):
        codec = LieCodec(features.shape[1], kinds, sizes, centres if steps else 1).half_whiten(features)
        if not steps:
            wanted = np.concatenate([block.latents[frames] for block in blocks], 1)
            codec.make_linear(features[frames], torch.from_numpy(wanted).float())

    loss = EncoderLoss(codec, features[:, : codec.inputs], blocks, fitted)
    rows = torch.from_numpy(_with_outskirts(blocks, fitted)).to(context.device)
    draw = row_numbers(len(rows), context.device)
    train(loss, lambda: rows[draw()], Schedule(steps, 5e-3), context, f"{stage}, the encoder")
    latents = apply(codec.cpu().encode, motion.features)
    parts = np.split(latents.astype(float), np.cumsum(sizes)[:-1], 1)
    blocks = [replace(b, rates=rates, latents=part) for b, rates, part in zip(blocks, loss.rates(), parts, strict=True)]
    blocks = [b if isinstance(b, Free | Still) else refit(b, fitted[:8000], LEAST_SHARE) for b in blocks]
    if not steps:
        return codec, blocks

    coded, held = torch.from_numpy(latents), motion.held.targets[:3000]
    decoding, batches = DecoderLoss(codec, coded[frames], features[frames]), row_numbers(len(frames), context.device)
    train(decoding, batches, Schedule(steps * 2 // 3, 1e-2), context, f"{stage}, the decoder")
    codec.cpu().solve_details(coded[frames], features[frames], coded[held], features[held])
    return codec, blocks
