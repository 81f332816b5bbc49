"""SOBDRL (Quessard, Barrett and Clements, arXiv:2002.06991): rotations of a unit sphere, learnt from rollouts."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from symfactor.methods.base import Method, Setup, block_masks, rolled
from symfactor.training import Batch, Schedule


class Rotations(nn.Module):
    """Each action's product of rotations in the P coordinate planes that lie within a block, by its `angles` (m, P)."""

    def __init__(self, action_count: int, block_sizes: Sequence[int]) -> None:
        super().__init__()
        blocks = block_masks(block_sizes)
        first, second = torch.eye(blocks.shape[1])[(blocks.T @ blocks).triu(1).nonzero().T]
        self.plane = nn.Buffer((first + second).diag_embed())
        self.turn = nn.Buffer(second[:, :, None] * first[:, None] - first[:, :, None] * second[:, None])
        self.angles = nn.Parameter(0.1 * torch.randn(action_count, len(first)))

    def forward(self) -> Tensor:
        """(m, d, d)"""
        angles = self.angles.T[:, :, None, None]
        identity = torch.eye(self.plane.shape[1], device=angles.device)
        factors = identity + (angles.cos() - 1) * self.plane[:, None] + angles.sin() * self.turn[:, None]
        # Neighbours are multiplied in pairs: log P products, not P.
        while len(factors) > 1:
            if len(factors) % 2:
                factors = torch.cat([factors, identity.expand_as(factors[:1])])
            left, right = factors.unflatten(0, (-1, 2)).unbind(1)
            factors = left @ right
        return factors[0]


class SphereRollouts(Method):
    """Encodes a walk's first frame, turns the latent by each action, and decodes every step.

    The penalty Σθ² − max θ² asks each action to turn a single plane. Subclasses give the angles.
    """

    title = "SOBDRL"
    told = ("latent_dim",)
    walk_length = 5

    def encode(self, frames: Tensor) -> Tensor:
        return nn.functional.normalize(self.codec.encode(frames))

    def decode(self, latents: Tensor) -> Tensor:
        # Entries of unit size on average, as the decoder's first weights expect.
        return self.codec.decode(latents * latents.shape[1] ** 0.5)

    def rollout_losses(
        self, batch: Batch, encoded: Tensor, matrices: Sequence[Tensor], angles: Tensor, strength: Tensor
    ) -> dict[str, Tensor]:
        latents, shown = rolled(encoded, matrices, batch)
        squares = angles.square()
        return {
            "rollout": self.reconstruction(latents, batch.frames.index_select(0, shown)),
            "entanglement": self.weight * strength * (squares.sum(1) - squares.amax(1)).mean(),
        }


class SOBDRL(SphereRollouts):
    weight_grid: ClassVar[tuple[float, ...]] = (0.03, 0.1, 0.3, 1.0)
    default_weight = 0.3

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        # No rotation changes the sign of one dimension alone, so a factor of order 2 needs a second.
        width = setup.width + setup.width % 2
        self.codec = setup.networks(width)
        self.rotations = Rotations(setup.action_count, [width])

    def matrices(self) -> Tensor:
        return self.rotations()

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, rates={"rotations": 3e-2})

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        encoded, matrices = self.encode(batch.frames), self.matrices()
        by_step = [matrices.index_select(0, actions) for actions in batch.actions.view(-1, batch.length).T]
        return self.rollout_losses(batch, encoded, by_step, self.rotations.angles, progress)


class PlainSOBDRL(SOBDRL):
    title = "SOBDRL (no penalty)"
    weight_grid = ()
    default_weight = 0.0
