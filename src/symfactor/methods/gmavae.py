"""Step 3, GMA-VAE: an A-VAE in which a mask lets each subgroup's actions move only that subgroup's dimensions."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from symfactor.errors import InputError
from symfactor.methods.avae import AVAE, NOISE
from symfactor.methods.base import Setup, masked
from symfactor.training import Batch, Schedule


class GMAVAE(AVAE):
    """Each dimension has a softmax π over the K subgroups; the first K dimensions are pinned, one to each.

    The loss gains λ_dis · mean |H(π) − C|. The target entropy C falls from log K to 0 while `progress` crosses
    `anneal`. `settle` rounds the masks.
    """

    title = "GMA-VAE (soft masks)"
    told = ("groups", "latent_dim")
    default_weight = 10.0

    members: Tensor
    pinned: Tensor

    def __init__(
        self,
        setup: Setup,
        weight: float | None = None,
        *,
        noise: float = NOISE,
        entropy_weight: float = 0.3,
        anneal: Sequence[float] = (0.2, 0.5),
    ) -> None:
        super().__init__(setup, weight, noise=noise)
        groups = setup.told.groups or []
        if not 1 <= len(groups) <= self.latent_dim:
            raise InputError(
                f"GMA-VAE needs at least one group, and a latent dimension for each: it was given {len(groups)} groups "
                f"and {self.latent_dim} dimensions."
            )
        self.entropy_weight, self.anneal, self.rounded = entropy_weight, anneal, False
        self.register_buffer("members", setup.memberships())
        self.register_buffer("pinned", torch.eye(len(groups)))
        self.logits = nn.Parameter(torch.zeros(len(groups), self.latent_dim - len(groups)))

    def masks(self) -> Tensor:
        """π (K, d): how much of each dimension belongs to each subgroup."""
        free = self.pinned[:, self.logits.argmax(0)] if self.rounded else self.logits.softmax(0)
        return torch.cat([self.pinned, free], 1)

    def dims(self) -> list[list[int]]:
        """Each subgroup's dimensions, with the masks rounded."""
        owners = self.masks().argmax(0).tolist()
        return [[dim for dim, owner in enumerate(owners) if owner == group] for group in range(len(self.pinned))]

    def matrices(self) -> Tensor:
        return masked(super().matrices(), self.members @ self.masks())

    def entropy_loss(self, progress: Tensor) -> Tensor:
        start, end = self.anneal
        target = math.log(len(self.pinned)) * ((end - progress) / (end - start)).clamp(0, 1)
        # Pinned dimensions have no entropy to steer, and count as 0 in the mean.
        entropy = -(self.logits.softmax(0) * self.logits.log_softmax(0)).sum(0)
        return self.entropy_weight * ((entropy - target).abs().sum() / self.latent_dim)

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        return super().losses(batch, progress) | {"entropy": self.entropy_loss(progress)}

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, rates={"entries": 5e-2, "logits": 1e-1})

    def settle(self, graph: Batch) -> None:
        self.rounded = True


class HardGMAVAE(AVAE):
    """GMA-VAE with its masks fixed from the start, to blocks of the given sizes."""

    title = "GMA-VAE (hard masks)"
    told = ("groups", "block_sizes")

    moved: Tensor

    def __init__(self, setup: Setup, weight: float | None = None, *, noise: float = NOISE) -> None:
        super().__init__(setup, weight, noise=noise)
        self.register_buffer("moved", setup.moved_dims())

    def matrices(self) -> Tensor:
        return masked(super().matrices(), self.moved)
