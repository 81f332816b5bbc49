"""An encoder and a decoder for continuous blocks, trained against their exact generators."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from symfactor.core.codecs.codec import Codec
from symfactor.kinds.continuous.blocks import Block, Pose, Still, Stopped
from symfactor.kinds.continuous.estimators import SAMPLE
from symfactor.kinds.continuous.moves import Motion, Moves
from symfactor.kinds.continuous.rates import refitted
from symfactor.training import FitContext, Schedule, train
from symfactor.training.batches import row_numbers
from symfactor.training.device import device_of, seeded
from symfactor.training.networks.lie import LieNetwork
from symfactor.training.networks.network import Learned, infer

CENTRES = (1_000, 2_500)
MOST_REPEATS = 30
WARM_SHARE, ANCHOR = 0.35, 0.02
"""So long the encoder only copies the search, and so much weight that keeps afterwards. With small steps, equivariance
cannot mend a wrong winding."""
SMOOTHING = 0.03
"""An error above this share of a typical step costs its size and not its square, so that a bad row bends nothing."""


def trained_codec(
    blocks: list[Block], steps: int, motion: Motion, context: FitContext, stage: str
) -> tuple[Codec, list[Block]]:
    """Networks for the blocks, and the blocks with those networks' latents and the rates that suit them."""
    fitted, features, device = motion.fitted, torch.from_numpy(motion.features), device_of(context)
    frames = np.random.default_rng(0).permutation(np.union1d(fitted.sources, fitted.targets))[: 4 * SAMPLE]
    kinds, sizes = [block.kind for block in blocks], [block.size for block in blocks]
    # The more components the frames need, the finer their detail.
    centres = min(1 + len(frames) // 2, int(np.clip(5 * features.shape[1], *CENTRES)))
    with seeded(context, f"{stage} weights"):
        codec = LieNetwork(features.shape[1], kinds, sizes, centres).half_whiten(features)
    loss = _EncoderLoss(codec, features[:, : codec.inputs], blocks, fitted)
    rows = torch.from_numpy(_with_outskirts(blocks, fitted)).to(device)
    draw = row_numbers(len(rows), device)
    train(loss, lambda: rows[draw()], Schedule(steps, 5e-3), context, f"{stage}, the encoder")

    latents = infer(codec.cpu().encode, motion.features)
    coded, held = torch.from_numpy(latents), motion.held.targets[:SAMPLE]
    decoding = _DecoderLoss(codec, coded[frames], features[frames])
    train(decoding, row_numbers(len(frames), device), Schedule(steps * 2 // 3, 1e-2), context, f"{stage}, the decoder")
    codec.cpu().solve_details(coded[frames], features[frames], coded[held], features[held])
    corrected = [own.corrected() for own in loss.blocks if isinstance(own, _BlockLoss)]
    return Learned(codec.eval()), refitted(corrected, latents, fitted)


def buffer(values: np.ndarray | Tensor) -> Tensor:
    """Data that follow a loss to its device, and stay out of its checkpoints."""
    tensor = torch.as_tensor(values)
    return nn.Buffer((tensor.float() if tensor.is_floating_point() else tensor).contiguous(), persistent=False)


def _with_outskirts(blocks: list[Block], moves: Moves) -> np.ndarray:
    """The moves' numbers, with repeats of those that go where few do. Walks thin out over a plane."""
    repeats = np.ones(len(moves))
    for pose in (block for block in blocks if isinstance(block, Pose)):
        places = pose.latents[moves.targets, :2]
        areas = KDTree(places[:SAMPLE]).query(places, [min(16, len(places))])[0][:, 0] ** 2
        repeats = np.maximum(repeats, (areas / (np.median(areas) or 1.0)).clip(1, MOST_REPEATS))
    return np.repeat(np.arange(len(moves)), repeats.astype(int))


class _EncoderLoss(nn.Module):
    """h(x') = A(θ) h(x), starting from the latents that the blocks hold. A batch is some transitions' numbers."""

    def __init__(self, codec: LieNetwork, inputs: Tensor, blocks: list[Block], moves: Moves) -> None:
        super().__init__()
        self.codec, self.inputs, self.ends = codec, buffer(inputs), buffer(np.stack([moves.sources, moves.targets]))
        self.blocks = nn.ModuleList(_BlockLoss(block, moves) for block in blocks)

    def losses(self, rows: Tensor, progress: Tensor) -> dict[str, Tensor]:
        frames = self.ends[:, rows].flatten()
        raw = self.codec.raw(self.inputs[frames])
        latents, sizes = self.codec.on_orbits(raw), self.codec.sizes
        warm = (2 - progress / WARM_SHARE).clamp(0, 1)
        pieces = zip(self.blocks, raw.split(sizes, 1), latents.split(sizes, 1), strict=True)
        starts, errors = zip(*(block(part, latent, frames, rows) for block, part, latent in pieces), strict=True)
        return {
            "start": (ANCHOR + 3 * warm**2) * torch.stack(starts).sum(),
            "orbit": 0.3 * (raw - latents.detach()).square().sum(1).mean(),
            "action": (1 - warm) ** 2 * torch.stack(errors).sum(),
        }


class _BlockLoss(nn.Module):
    """How far a block's latents are from where they started, and from where the steps take them.

    The rates of a block that turns are corrected as well. A line's rate only sets its unit, and stays.
    """

    def __init__(self, block: Block, moves: Moves) -> None:
        super().__init__()
        self.block, self.start, self.steps = block, buffer(block.latents), buffer(moves.steps)
        self.matrices, self.basis = buffer(block.exp(moves.steps @ block.rates)), buffer(block.basis)
        changes = np.square(block.latents[moves.targets] - block.latents[moves.sources]).mean(0)
        steps = np.ones(1) if isinstance(block, Still) else changes.reshape(block.pieces, -1).sum(1)
        self.weights = buffer(np.repeat(1 / (steps + 1e-12), block.size // block.pieces))
        # Large steps fix the rates to many digits already, and a correction of the first order would not hold there.
        free = np.minimum(np.linalg.norm(block.rates, axis=1, keepdims=True), 0.3) * (block.kind != "shift")
        if isinstance(block, Pose):
            free = np.minimum(np.abs(block.rates), 0.3) * [0, 0, 1]
        self.free, self.correction = buffer(free), nn.Parameter(torch.zeros(block.rates.shape))
        self.reach, self.leeway = float(np.sqrt(changes.sum())), nn.Parameter(torch.zeros(2))

    def forward(self, raw: Tensor, latents: Tensor, frames: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        before, after = latents[..., None].chunk(2)
        further = torch.tensordot(self.steps[rows] @ (self.free * self.correction), self.basis, 1)
        # Half of the correction on either side of the step makes it right to the second order.
        moved = self.matrices[rows] @ (before + further @ before / 2)
        if isinstance(self.block, Stopped):
            low, high = (self.reach * self.leeway[side] + float(self.block.limits[side]) for side in (0, 1))
            moved = torch.cat([moved[:, :1].clamp(low, high), moved[:, 1:]], 1)
        missed = (moved - after + further @ after / 2)[..., 0].square() @ self.weights
        start = (raw - self.start[frames]).square().sum(1).mean()
        return start * (30 if isinstance(self.block, Still) else 1), (missed + SMOOTHING**2).sqrt().mean()

    def corrected(self) -> Block:
        return replace(self.block, rates=self.block.rates + (self.free * self.correction).detach().cpu().numpy())


class _DecoderLoss(nn.Module):
    """The perceptron's error on the features (F, q) of the latents (F, d). A batch is some frames' numbers."""

    def __init__(self, codec: LieNetwork, latents: Tensor, features: Tensor) -> None:
        super().__init__()
        self.codec, self.latents, self.features = codec, buffer(latents), buffer(features)

    def losses(self, frames: Tensor, progress: Tensor) -> dict[str, Tensor]:
        missed = self.codec.broad(self.latents[frames]) - self.features[frames]
        return {"reconstruction": (missed.square().sum(1).mean() + 1e-12).sqrt()}
