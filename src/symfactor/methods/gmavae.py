"""Step 3, GMA-VAE: an A-VAE in which a mask lets each subgroup's actions move only that subgroup's dimensions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from symfactor.errors import InputError
from symfactor.methods.avae import AVAE, NOISE
from symfactor.methods.base import Setup, masked
from symfactor.training import Batch

DIMS_A_GROUP = 6
"""Soft masks need room: in a latent of the minimal size they often give a dimension to the wrong group."""
ROUNDS_AFTER = 0.1


class GMAVAE(AVAE):
    """Each dimension has a softmax π over the K subgroups; the first K dimensions are pinned, one to each.

    The loss gains λ_dis · mean |H(π) − C|. The target entropy C falls from log K to 0 while `progress` crosses
    `anneal`. `settle` rounds the masks. If `eased`, they are rounded soon after C reaches 0, and training goes on.
    """

    title = "GMA-VAE"
    told = ("groups", "latent_dim")

    members: Tensor
    pinned: Tensor
    rounded: Tensor

    def __init__(
        self,
        setup: Setup,
        weight: float | None = None,
        *,
        noise: float = NOISE,
        entropy_weight: float = 1e-2,
        anneal: Sequence[float] = (0.4, 0.6),
        eased: bool = True,
    ) -> None:
        super().__init__(setup, weight, noise=noise, eased=eased)
        groups = setup.told.groups or []
        if not 1 <= len(groups) <= setup.width:
            raise InputError(
                f"GMA-VAE needs at least one group, and a latent dimension for each: it was given {len(groups)} groups "
                f"and {setup.width} dimensions."
            )
        self.entropy_weight, self.anneal = entropy_weight, anneal
        self.register_buffer("members", setup.memberships())
        self.register_buffer("pinned", torch.eye(len(groups)))
        self.register_buffer("rounded", torch.tensor(False), persistent=False)
        self.logits = nn.Parameter(torch.zeros(len(groups), setup.width - len(groups)))

    def masks(self) -> Tensor:
        """π (K, d): how much of each dimension belongs to each subgroup."""
        free = torch.where(self.rounded, self.pinned[:, self.logits.argmax(0)], self.logits.softmax(0))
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
        return self.entropy_weight * ((entropy - target).abs().sum() / self.setup.width)

    def round_in_time(self, progress: Tensor) -> None:
        if self.eased:
            self.rounded.copy_(progress >= self.anneal[1] + ROUNDS_AFTER)

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        self.round_in_time(progress)
        return super().losses(batch, progress) | {"entropy": self.entropy_loss(progress)}

    def settle(self, graph: Batch) -> None:
        super().settle(graph)
        self.rounded.fill_(True)


class WideGMAVAE(GMAVAE):
    """GMA-VAE with room: at least six dimensions a group, and half as many again as it is told."""

    title = "GMA-VAE (unpruned)"
    weight_grid: ClassVar[tuple[float, ...]] = ()

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        width = max(DIMS_A_GROUP * len(setup.told.groups or []), math.ceil(1.5 * setup.width))
        super().__init__(replace(setup, told=replace(setup.told, latent_dim=width)), weight)


class HardGMAVAE(AVAE):
    """GMA-VAE with its masks fixed from the start, to blocks of the given sizes."""

    title = "GMA-VAE (hard masks)"
    told = ("groups", "block_sizes")
    weight_grid = (1.0, 3.0, 10.0)
    default_weight = 3.0

    moved: Tensor

    def __init__(self, setup: Setup, weight: float | None = None, *, noise: float = NOISE) -> None:
        # In blocks with no spare dimension, a latent that forms before the action loss acts is often wound wrongly.
        super().__init__(setup, weight, noise=noise, eased=False)
        self.register_buffer("moved", setup.moved_dims())

    def matrices(self) -> Tensor:
        return masked(super().matrices(), self.moved)
