"""A block of any Lie group, with its generators learnt by gradient: for what no line, circle or spin explains."""

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.algebra.lie_blocks import Free
from symfactor.networks.mlp import Perceptron

WIDTH = 128
NOISE = 0.05


class FreeLoss(nn.Module):
    """`size` white numbers and a constant, moved by exp(Σ θ_i L_i). A batch is some transitions' numbers.

    Beside the latents that are `known` (F, d), they must give back the `inputs` (F, q), which have about unit size.
    """

    def __init__(self, size: int, inputs: Tensor, known: Tensor, ends: Tensor, steps: Tensor) -> None:
        super().__init__()
        self.inputs, self.known, self.ends, self.steps = (
            nn.Buffer(tensor, persistent=False) for tensor in (inputs, known, ends, steps)
        )
        self.encoder = Perceptron(inputs.shape[1], size, WIDTH, 2)
        self.decoder = Perceptron(known.shape[1] + size, inputs.shape[1], WIDTH, 2)
        self.entries = nn.Parameter(torch.zeros(steps.shape[1], size, size + 1))

    def generators(self) -> Tensor:
        """(n, size + 1, size + 1). Their last row is 0, which keeps the constant."""
        return nn.functional.pad(self.entries, (0, 0, 0, 1))

    def losses(self, rows: Tensor, progress: Tensor) -> dict[str, Tensor]:
        frames = self.ends[:, rows].flatten()
        inputs = self.inputs[frames]
        free = self.encoder(inputs)
        before, after = nn.functional.pad(free, (0, 1), value=1.0)[..., None].chunk(2)
        moved = torch.linalg.matrix_exp(torch.tensordot(self.steps[rows], self.generators(), 1)) @ before
        missed = (moved - after).square().mean((0, 2)) / ((before - after).square().mean((0, 2)) + 1e-9)
        decoded = self.decoder(torch.cat([self.known[frames], free + NOISE * torch.randn_like(free)], 1))
        moment = free.T @ free / len(free) - torch.eye(free.shape[1], device=free.device)
        return {
            "reconstruction": (decoded - inputs).square().mean().sqrt(),
            "action": (missed[:-1].mean() + 1e-4).sqrt(),
            "whiteness": 0.3 * (moment.square().sum() + free.mean(0).square().sum()),
        }

    @torch.no_grad()
    def block(self) -> Free:
        """What was learnt, less the columns that hardly move it."""
        latents = np.pad(self.encoder(self.inputs).double().cpu().numpy(), ((0, 0), (0, 1)), constant_values=1)
        rates = self.generators().flatten(1).double().cpu().numpy()
        strengths = np.linalg.norm(rates, axis=1, keepdims=True)
        return Free(rates * (strengths > 0.05 * strengths.max()), latents)
