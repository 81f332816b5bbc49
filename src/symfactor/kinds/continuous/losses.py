"""The losses of an encoder and a decoder for continuous blocks."""

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.kinds.continuous.blocks import Block, Pose, Still, Stopped
from symfactor.kinds.continuous.moves import Moves
from symfactor.training.networks.lie import LieNetwork

WARM_SHARE = 0.35
"""So long the encoder only copies the search: with small steps, equivariance cannot mend a wrong winding."""

ANCHOR = 0.02
SMOOTHING = 0.03
"""An error above this share of a typical step costs its size and not its square, so that a bad row bends nothing."""


class EncoderLoss(nn.Module):
    """h(x') = A(θ) h(x), starting from the latents that the blocks hold. A batch is some transitions' numbers.

    The rates of the blocks that turn are corrected as well. A line's rate only sets its unit, and stays.
    """

    def __init__(self, codec: LieNetwork, inputs: Tensor, blocks: list[Block], moves: Moves) -> None:
        super().__init__()
        self.codec, self.inputs = codec, nn.Buffer(inputs.contiguous(), persistent=False)
        self.blocks = nn.ModuleList(_BlockLoss(block, moves) for block in blocks)
        self.ends = nn.Buffer(torch.tensor(np.stack([moves.sources, moves.targets])), persistent=False)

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

    def rates(self) -> list[np.ndarray]:
        """Each block's corrected rates (n, m)."""
        return [block.rates() for block in self.blocks.children() if isinstance(block, _BlockLoss)]


class _BlockLoss(nn.Module):
    def __init__(self, block: Block, moves: Moves) -> None:
        super().__init__()
        self.first_rates, self.is_still = block.rates, isinstance(block, Still)
        changes = np.square(block.latents[moves.targets] - block.latents[moves.sources]).mean(0)
        # A pose's place and heading each count by their own step.
        pieces = np.split(changes, 2 if isinstance(block, Pose) else 1)
        weights = np.concatenate([np.full(len(p), 1.0 if self.is_still else 1 / (p.sum() + 1e-12)) for p in pieces])
        # Large steps fix the rates to many digits already, and a correction of the first order would not hold there.
        free = np.minimum(np.linalg.norm(block.rates, axis=1, keepdims=True), 0.3) * (block.kind != "shift")
        if isinstance(block, Pose):
            free = np.minimum(np.abs(block.rates), 0.3) * [0, 0, 1]
        self.start, self.steps, self.matrices, self.basis, self.free, self.weights = (
            nn.Buffer(torch.tensor(array, dtype=torch.float32), persistent=False)
            for array in (block.latents, moves.steps, block.matrices(moves.steps), block.basis, free, weights)
        )
        self.correction = nn.Parameter(torch.zeros(block.rates.shape))
        self.limits, self.reach = block.limits if isinstance(block, Stopped) else None, float(np.sqrt(changes.sum()))
        self.leeway = nn.Parameter(torch.zeros(2)) if self.limits else None

    def forward(self, raw: Tensor, latents: Tensor, frames: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        before, after = latents.chunk(2)
        further = torch.tensordot(self.steps[rows] @ (self.free * self.correction), self.basis, 1)
        # Half of the correction on either side of the step makes it right to the second order.
        moved = self.matrices[rows] @ (before[..., None] + further @ before[..., None] / 2)
        if self.limits and self.leeway is not None:
            low, high = (limit + self.reach * more for limit, more in zip(self.limits, self.leeway, strict=True))
            moved = torch.cat([moved[:, :1].clamp(low, high), moved[:, 1:]], 1)
        missed = (moved - after[..., None] + further @ after[..., None] / 2)[..., 0].square() @ self.weights
        start = (raw - self.start[frames]).square().sum(1).mean()
        return start * (30 if self.is_still else 1), (missed + SMOOTHING**2).sqrt().mean()

    def rates(self) -> np.ndarray:
        return self.first_rates + (self.free * self.correction).detach().cpu().numpy()


class DecoderLoss(nn.Module):
    """The perceptron's error on the features (F, q) of the latents (F, d). A batch is some frames' numbers."""

    def __init__(self, codec: LieNetwork, latents: Tensor, features: Tensor) -> None:
        super().__init__()
        self.codec = codec
        self.latents, self.features = nn.Buffer(latents, persistent=False), nn.Buffer(features, persistent=False)

    def losses(self, frames: Tensor, progress: Tensor) -> dict[str, Tensor]:
        missed = self.codec.broad(self.latents[frames]) - self.features[frames]
        return {"reconstruction": (missed.square().sum(1).mean() + 1e-12).sqrt()}
