"""An inverse model: a network learns to tell the action from the frames before and after it.

Nothing that moves by itself helps with that, and the cost of every unforeseen change makes the network drop it.
"""

import torch
from torch import Tensor, nn

from symfactor.networks.codec import Codec
from symfactor.training import Batch

UNFORESEEN, FIRST_CHANGE = 0.1, 0.05


class InverseModel(nn.Module):
    """Names the action whose matrix best takes the `encoder`'s latent (·, dim) of one frame to that of the next."""

    capturable = True

    def __init__(self, encoder: Codec, dim: int, actions: int) -> None:
        super().__init__()
        self.encoder, self.changes = encoder, nn.Parameter(FIRST_CHANGE * torch.randn(actions, dim + 1, dim))

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        latents = self.encoder.encode(batch.frames)
        before, after = latents[batch.sources], latents[batch.targets]
        missed = (before - after + nn.functional.pad(before, (0, 1), value=1.0) @ self.changes).square().sum(2).T
        # Charged from the start, the cost would shrink the latent to nothing before it had found anything faint.
        cost = UNFORESEEN * (4 * progress - 0.5).clamp(0, 1)
        return {
            "action": nn.functional.cross_entropy(-missed, batch.actions),
            "unforeseen": cost * missed.gather(1, batch.actions[:, None]).mean(),
        }
