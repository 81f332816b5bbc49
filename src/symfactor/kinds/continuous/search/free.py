"""A block of any Lie group, with its generators learnt by gradient: for what no line, circle or spin explains."""

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.kinds.continuous.blocks import Block, Free, Shift, dims_of, joint_generators
from symfactor.kinds.continuous.estimators import LEAST_SHARE
from symfactor.kinds.continuous.moves import Motion, Moves
from symfactor.kinds.continuous.search.space import half_whitened
from symfactor.kinds.continuous.training import buffer
from symfactor.training import FitContext, Schedule, train
from symfactor.training.batches import row_numbers
from symfactor.training.device import device_of, seeded
from symfactor.training.networks.mlp import Perceptron

WIDTH, NOISE = 128, 0.05


def learnt_blocks(
    motion: Motion, known: list[Block], size: int, steps: int, context: FitContext, stage: str
) -> tuple[list[Block], float]:
    """The blocks with `size` new numbers in the first, and the share of held-out variance that they miss."""
    with seeded(context, f"{stage} weights"):
        loss = _FreeLoss(size, half_whitened(motion.features), known, motion.fitted)
    schedule = Schedule(steps, 5e-3, rates={"entries": 2e-2})
    train(loss, row_numbers(len(motion.fitted), device_of(context)), schedule, context, stage)
    with torch.no_grad():
        new, held = loss.cpu().encoder(loss.inputs), motion.held.targets
        missed = (loss.decoder(torch.cat([new, loss.given], 1)[held]) - loss.inputs[held]).square().mean()
        return _joined(new.double().numpy(), loss.entries.double().numpy(), loss.known), float(missed)


def _joined(new: np.ndarray, entries: np.ndarray, known: list[Block]) -> list[Block]:
    """A free block of the new numbers (F, k) and the known blocks that drive them, then the other known blocks.

    `entries` (n, k, k + d) are the new numbers' rows of the generators. The last known block is the constant.
    """
    strengths, size = np.linalg.norm(entries, axis=(1, 2), keepdims=True), new.shape[1]
    own, drives = np.split(entries * (strengths > LEAST_SHARE * strengths.max()), [size], 2)
    effects = [np.linalg.norm(drives[..., dims_of(known, [block])]) for block in known]
    inside = [
        b for b, effect in zip(known, effects, strict=True) if effect > LEAST_SHARE * strengths.max() or b is known[-1]
    ]
    top = np.dstack([own, drives[..., dims_of(known, inside)]])
    bottom = np.pad(joint_generators(inside), ((0, 0), (0, 0), (size, 0)))
    free = Free(np.hstack([top, bottom]).reshape(len(entries), -1), np.hstack([new, *(b.latents for b in inside)]))
    return [free, *(block for block in known if block not in inside)]


class _FreeLoss(nn.Module):
    """`size` new numbers y, such that exp(Σ θ_i L_i) moves (y, the known blocks, 1). A batch is transitions' numbers.

    Only the rows of L_i that belong to y are learnt. Beside the known blocks, y must give back the `inputs` (F, q).
    """

    def __init__(self, size: int, inputs: np.ndarray, known: list[Block], moves: Moves) -> None:
        super().__init__()
        columns = moves.steps.shape[1]
        self.known = [*known, Shift(np.zeros((columns, 0)), np.ones((len(inputs), 1)))]
        fixed = np.pad(joint_generators(self.known), ((0, 0), (0, 0), (size, 0)))
        self.inputs, self.fixed, self.steps = buffer(inputs / inputs.std()), buffer(fixed), buffer(moves.steps)
        self.given = buffer(np.hstack([block.latents for block in self.known]))
        self.ends = buffer(np.stack([moves.sources, moves.targets]))
        self.encoder = Perceptron(inputs.shape[1], size, WIDTH, 2)
        self.decoder = Perceptron(fixed.shape[2], inputs.shape[1], WIDTH, 2)
        self.entries = nn.Parameter(torch.zeros(columns, size, fixed.shape[2]))

    def losses(self, rows: Tensor, progress: Tensor) -> dict[str, Tensor]:
        frames = self.ends[:, rows].flatten()
        inputs, given = self.inputs[frames], self.given[frames]
        new = self.encoder(inputs)
        before, after = torch.cat([new, given], 1)[..., None].chunk(2)
        generators = torch.cat([self.entries, self.fixed], 1)
        moved = torch.linalg.matrix_exp(torch.tensordot(self.steps[rows], generators, 1)) @ before
        missed = (moved - after).square().mean((0, 2)) / ((before - after).square().mean((0, 2)) + 1e-9)
        decoded = self.decoder(torch.cat([new + NOISE * torch.randn_like(new), given], 1))
        moments = new.T @ torch.cat([new, given], 1) / len(new)
        return {
            # A harmonic of a known circle is equivariant at no cost, so reconstruction goes first, and stays steep.
            "reconstruction": 0.3 * ((decoded - inputs).square().mean() + 0.003).log(),
            "action": (4 * progress).clamp(0.05, 2) * (missed[: new.shape[1]].mean() + 1e-4).sqrt(),
            "whiteness": 0.5 * (moments - torch.eye(*moments.shape, device=new.device)).square().sum(),
        }
