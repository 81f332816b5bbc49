"""Networks for continuous blocks, trained against their exact generators."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree

from symfactor.core.codecs.codec import Codec
from symfactor.kinds.continuous.blocks import Block, Pose
from symfactor.kinds.continuous.losses import DecoderLoss, EncoderLoss
from symfactor.kinds.continuous.moves import Motion, Moves
from symfactor.kinds.continuous.rates import refitted
from symfactor.training import FitContext, Schedule, train
from symfactor.training.batches import row_numbers
from symfactor.training.device import device_of, seeded
from symfactor.training.networks.lie import LieNetwork
from symfactor.training.networks.network import Learned, infer

LEAST_CENTRES, MOST_CENTRES = 1_000, 2_500
MOST_DECODED_FRAMES = 16_000
MOST_REPEATS = 30


def _with_outskirts(blocks: list[Block], moves: Moves) -> np.ndarray:
    """The moves' numbers, with repeats of those that go where few do. Walks thin out over a plane."""
    repeats = np.ones(len(moves))
    for pose in (block for block in blocks if isinstance(block, Pose)):
        places = pose.latents[moves.targets, :2]
        areas = KDTree(places[:4000]).query(places, [min(16, len(places))])[0][:, 0] ** 2
        repeats = np.maximum(repeats, (areas / (np.median(areas) or 1.0)).clip(1, MOST_REPEATS))
    return np.repeat(np.arange(len(moves)), repeats.astype(int))


def trained_codec(
    blocks: list[Block], steps: int, motion: Motion, context: FitContext, stage: str
) -> tuple[Codec, list[Block]]:
    """Networks for the blocks, and the blocks with those networks' latents and the rates that suit them."""
    fitted, features = motion.fitted, torch.from_numpy(motion.features)
    frames = np.random.default_rng(0).permutation(np.union1d(fitted.sources, fitted.targets))[:MOST_DECODED_FRAMES]
    kinds, sizes = [block.kind for block in blocks], [block.size for block in blocks]
    # The more components the frames need, the finer their detail.
    centres = min(1 + len(frames) // 2, int(np.clip(5 * features.shape[1], LEAST_CENTRES, MOST_CENTRES)))
    with seeded(context, f"{stage} weights"):
        codec = LieNetwork(features.shape[1], kinds, sizes, centres).half_whiten(features)
    loss = EncoderLoss(codec, features[:, : codec.inputs], blocks, fitted)
    rows = torch.from_numpy(_with_outskirts(blocks, fitted)).to(device_of(context))
    draw = row_numbers(len(rows), device_of(context))
    train(loss, lambda: rows[draw()], Schedule(steps, 5e-3), context, f"{stage}, the encoder")
    latents = infer(codec.cpu().encode, motion.features)
    blocks = refitted(
        [replace(block, rates=rates) for block, rates in zip(blocks, loss.rates(), strict=True)], latents, fitted
    )
    coded, held = torch.from_numpy(latents), motion.held.targets[:3000]
    decoding, batches = (
        DecoderLoss(codec, coded[frames], features[frames]),
        row_numbers(len(frames), device_of(context)),
    )
    train(decoding, batches, Schedule(steps * 2 // 3, 1e-2), context, f"{stage}, the decoder")
    codec.cpu().solve_details(coded[frames], features[frames], coded[held], features[held])
    return Learned(codec.eval()), blocks
