"""An inverse model: a network learns to tell the action from the frames before and after it.

Nothing that moves by itself helps with that, and the cost of every unforeseen change makes the network drop it.
"""

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.algebra.representation import smallest_gap
from symfactor.networks.codec import Codec
from symfactor.training import Batch

UNFORESEEN, FIRST_CHANGE = 0.1, 0.05
MARGIN = 5.0
"""Nats between the closest two states."""


class InverseModel(nn.Module):
    """Names the action whose matrix best takes the `encoder`'s latent (·, dim) of one frame to that of the next.

    If it `contrasts`, it also picks the next frame from among the batch's at first. That finds a faint thing in clutter
    before the network has learnt the actions by heart.
    """

    def __init__(self, encoder: Codec, dim: int, actions: int, *, contrasts: bool = False) -> None:
        super().__init__()
        self.contrasts = contrasts
        self.encoder, self.changes = encoder, nn.Parameter(FIRST_CHANGE * torch.randn(actions, dim + 1, dim))

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        latents = self.encoder.encode(batch.frames)
        before, after = latents[batch.sources], latents[batch.targets]
        foreseen = before + nn.functional.pad(before, (0, 1), value=1.0) @ self.changes
        missed = (foreseen - after).square().sum(2).T
        # Charged from the start, the cost would shrink the latent to nothing before it had found anything faint.
        cost = UNFORESEEN * (4 * progress - 0.5 if self.contrasts else 20 * progress).clamp(0, 1)
        terms = {
            "action": nn.functional.cross_entropy(-missed, batch.actions),
            "unforeseen": cost * missed.gather(1, batch.actions[:, None]).mean(),
        }
        if self.contrasts:
            rows = torch.arange(len(after), device=after.device)
            others = (foreseen[batch.actions, rows, None] - after).square().sum(2)
            terms["contrast"] = (1 - 2 * progress).clamp_min(0) * nn.functional.cross_entropy(-others, rows)
        return terms


class StateModel(nn.Module):
    """Goes on training the `encoder` once the states are known, to put each frame at the centre (n, dim) of its own."""

    centres: Tensor

    def __init__(self, encoder: Codec, centres: np.ndarray) -> None:
        super().__init__()
        self.encoder, self.gap = encoder, smallest_gap(centres)
        self.register_buffer("centres", torch.tensor(centres))

    def losses(self, batch: tuple[Tensor, Tensor], progress: Tensor) -> dict[str, Tensor]:
        frames, states = batch
        distances = torch.cdist(self.encoder.encode(frames), self.centres).square() / self.gap**2
        return {
            "state": nn.functional.cross_entropy(-MARGIN * distances, states),
            "distance": distances.gather(1, states[:, None]).mean(),
        }
