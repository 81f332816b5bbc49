"""A learnt rotation for each action, as a product of rotations in coordinate planes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from symfactor.methods.base import block_masks


class Rotations(nn.Module):
    """`angles` (m, P) holds an angle for each action and each of the P planes that lie within a block."""

    plane: Tensor
    turn: Tensor

    def __init__(self, action_count: int, block_sizes: Sequence[int]) -> None:
        super().__init__()
        blocks = block_masks(block_sizes)
        first, second = torch.eye(blocks.shape[1])[(blocks.T @ blocks).triu(1).nonzero().T]
        self.register_buffer("plane", (first + second).diag_embed())
        self.register_buffer("turn", second[:, :, None] * first[:, None] - first[:, :, None] * second[:, None])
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
