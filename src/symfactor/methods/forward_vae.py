"""Forward-VAE (Caselles-Dupré, Garcia-Ortiz and Filliat, arXiv:1904.00243): a VAE with block-diagonal matrices."""

import torch
from torch import Tensor, nn

from symfactor.methods.base import Setup, masked, move
from symfactor.methods.vae import NATS, VAE
from symfactor.training import Batch, Schedule

LAST_BETA = 0.01
LEAST_VARIANCE = 0.01


class ForwardVAE(VAE):
    """An action's matrix is free in its subgroup's block, and the identity elsewhere. The KL term fades in training."""

    title = "Forward-VAE"
    told = ("groups", "block_sizes")
    weight_grid = (3.0, 10.0, 30.0, 100.0)
    default_weight = 30.0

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
        means = posterior.means
        errors = (move(self.matrices(), means, batch.sources, batch.actions) - means[batch.targets]).square().mean(0)
        # A plain error would pay for shrinking a dimension away, as would full weight while the matrices are wrong.
        shares = errors / (means.var(0, correction=0) + LEAST_VARIANCE)
        return terms | {"action": NATS * self.weight * progress * shares.mean()}
