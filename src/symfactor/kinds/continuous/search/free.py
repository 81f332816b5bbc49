"""A block of any Lie group, with its generators learnt by gradient: for what no line, circle or spin explains."""

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.core.context import FitContext
from symfactor.kinds.continuous.blocks import Block, Free, Shift, joint_generators
from symfactor.kinds.continuous.moves import Motion
from symfactor.kinds.continuous.search.space import half_whitened
from symfactor.training.batches import row_numbers
from symfactor.training.device import device_of, seeded
from symfactor.training.loop import train
from symfactor.training.networks.mlp import Perceptron
from symfactor.training.schedule import Schedule

WIDTH = 128
NOISE = 0.05
LEAST_SHARE = 0.05


def learnt_blocks(
    motion: Motion, known: list[Block], size: int, steps: int, context: FitContext, stage: str
) -> tuple[list[Block], float]:
    """The blocks with `size` new numbers in the first, and the share of held-out variance that they miss."""
    fitted = motion.fitted
    with seeded(context, f"{stage} weights"):
        inputs, ends = half_whitened(motion.features[:, :64]), np.stack([fitted.sources, fitted.targets])
        loss = FreeLoss(size, inputs, known, ends, fitted.steps)
    schedule = Schedule(steps, 5e-3, rates={"entries": 2e-2})
    train(loss, row_numbers(len(fitted), device_of(context)), schedule, context, stage)
    return loss.cpu().blocks(), loss.unexplained(motion.held.targets)


class FreeLoss(nn.Module):
    """`size` new numbers y, such that exp(Σ θ_i L_i) moves (y, the known blocks, 1). A batch is transitions' numbers.

    Only the rows of L_i that belong to y are learnt. Beside the known blocks, y must give back the `inputs` (F, q).
    """

    def __init__(self, size: int, inputs: np.ndarray, known: list[Block], ends: np.ndarray, steps: np.ndarray) -> None:
        super().__init__()
        columns = steps.shape[1]
        self.known = [*known, Shift(np.zeros((columns, 0)), np.ones((len(inputs), 1)))]
        given = np.concatenate([block.latents for block in self.known], 1)
        fixed = np.pad(joint_generators(self.known, columns), ((0, 0), (0, 0), (size, 0)))
        self.inputs, self.given, self.fixed, self.steps = (
            nn.Buffer(torch.tensor(array, dtype=torch.float32), persistent=False)
            for array in (inputs / inputs.std(), given, fixed, steps)
        )
        self.ends = nn.Buffer(torch.tensor(ends), persistent=False)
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

    @torch.no_grad()
    def unexplained(self, frames: np.ndarray) -> float:
        """The share of the inputs' variance that the decoder misses on these frames."""
        inputs = self.inputs[frames]
        return float((self.decoder(torch.cat([self.encoder(inputs), self.given[frames]], 1)) - inputs).square().mean())

    @torch.no_grad()
    def blocks(self) -> list[Block]:
        """A free block of y and the known blocks that drive it, then the other known blocks."""
        new, entries = self.encoder(self.inputs).double().numpy(), self.entries.double().numpy()
        strengths = np.linalg.norm(entries, axis=(1, 2), keepdims=True)
        entries = entries * (strengths > LEAST_SHARE * strengths.max())
        own, *drives = np.split(entries, np.cumsum([new.shape[1], *(block.size for block in self.known[:-1])]), 2)
        used = [i for i, drive in enumerate(drives[:-1]) if np.linalg.norm(drive) > LEAST_SHARE * strengths.max()]
        inside = [self.known[i] for i in (*used, -1)]
        top = np.concatenate([own, *(drives[i] for i in (*used, -1))], 2)
        bottom = np.pad(joint_generators(inside, len(entries)), ((0, 0), (0, 0), (new.shape[1], 0)))
        latents = np.concatenate([new, *(block.latents for block in inside)], 1)
        free = Free(np.concatenate([top, bottom], 1).reshape(len(entries), -1), latents)
        return [free, *(block for i, block in enumerate(self.known[:-1]) if i not in used)]
