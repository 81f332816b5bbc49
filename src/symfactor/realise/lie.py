"""Networks for continuous blocks, trained against their exact generators."""

from dataclasses import replace

import numpy as np
import torch

from symfactor.algebra.lie_blocks import Block, Free, Still, joint_generators
from symfactor.algebra.lie_partition import LieProduct
from symfactor.candidate import Candidate, Claims
from symfactor.discovery.action import GroupAction
from symfactor.discovery.rates import refit
from symfactor.dynamics import LieDynamics
from symfactor.networks.codec import Chain, apply
from symfactor.networks.lie import LieCodec
from symfactor.problem.moves import Motion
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
_LEARNT = "The generators of a group with no name are learnt, and its block may not be the smallest."


def lie_candidate(action: GroupAction, group: LieProduct, steps: int, problem: Problem, stage: str) -> Candidate:
    motion, columns = problem.motion, problem.log.data.labels
    codec, blocks = _trained(group.blocks, steps, motion, problem.context, stage)
    group = replace(group, blocks=blocks)
    claims = Claims(
        factors=[part.factor(group.dims(part.blocks), motion.units) for part in group.factors],
        identity_actions=identity_actions(columns, group.parts),
        static_dims=group.dims([block for block in blocks if not block.columns]),
        notes=[_LEARNT] * any(isinstance(block, Free) for block in blocks),
    )
    unsplit = [part for part in replace(group, groups=None).factors if part.splits()]
    doubts = [f"The columns {quoted(part.columns)} may split further, but no model of that fitted." for part in unsplit]
    dynamics = LieDynamics(columns, joint_generators(blocks, len(columns)) / motion.units[:, None, None])
    return Candidate(Chain([motion.front, codec]), dynamics, claims, replace(action, group=group, doubts=doubts))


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
        codec = LieCodec(features.shape[1], kinds, sizes, centres).half_whiten(features)

    loss = EncoderLoss(codec, features[:, : codec.inputs], blocks, fitted)
    train(loss, row_numbers(len(fitted), context.device), Schedule(steps, 5e-3), context, f"{stage}, the encoder")
    latents = apply(codec.cpu().encode, motion.features)
    parts = np.split(latents.astype(float), np.cumsum(sizes)[:-1], 1)
    blocks = [replace(b, rates=rates, latents=part) for b, rates, part in zip(blocks, loss.rates(), parts, strict=True)]
    blocks = [b if isinstance(b, Free | Still) else refit(b, fitted[:8000], LEAST_SHARE) for b in blocks]

    coded, held = torch.from_numpy(latents), motion.held.targets[:3000]
    decoding, batches = DecoderLoss(codec, coded[frames], features[frames]), row_numbers(len(frames), context.device)
    train(decoding, batches, Schedule(steps * 2 // 3, 1e-2), context, f"{stage}, the decoder")
    codec.cpu().solve_details(coded[frames], features[frames], coded[held], features[held])
    return codec, blocks
