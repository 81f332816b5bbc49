"""Forward-VAE (Caselles-Dupré, Garcia-Ortiz and Filliat, arXiv:1904.00243): a VAE with block-diagonal matrices."""

import torch
from torch import Tensor, nn

from symfactor.methods.base import Setup, action_errors, masked
from symfactor.methods.vae import NATS, VAE
from symfactor.training import Batch, Schedule

LAST_BETA = 0.01


class ForwardVAE(VAE):
    """An action's matrix is free in its subgroup's block, and the identity elsewhere. The KL term fades in training."""

    title = "Forward-VAE"
    told = ("groups", "block_sizes")
    weight_grid = (1.0, 3.0, 10.0, 30.0)
    default_weight = 3.0

    moved: Tensor

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.register_buffer("moved", setup.moved_dims())
        self.entries = nn.Parameter(0.1 * torch.randn(setup.action_count, setup.width, setup.width))

    def matrices(self) -> Tensor:
        return masked(self.entries, self.moved)

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, rates={"entries": 1e-1})

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        posterior, terms = self.evidence(batch, LAST_BETA**progress)
        # At full weight from the start, matrices that are still wrong would shrink dimensions away for good.
        errors = action_errors(self.matrices(), posterior.means, batch)
        return terms | {"action": NATS * self.weight * progress * errors.mean()}
