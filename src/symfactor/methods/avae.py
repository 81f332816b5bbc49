"""Step 1, A-VAE: a latent on which every action is a matrix. It is equivariant and injective, but entangled."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from symfactor.data.frames import chunks
from symfactor.methods.base import Method, Setup, move
from symfactor.training import Batch, Schedule
from symfactor.training.networks.affine import Scale
from symfactor.training.networks.network import Stack

NOISE = 0.1
RAMP = 0.6
"""The share of training over which the action loss rises to its weight."""
RATE, MATRIX_RATE = 8e-3, 4e-2
RIDGE = 1e-4
MEMORY = 4
"""Running moments forget over this many of an action's transitions for each latent dimension."""


class UnitLatent(Method):
    """A latent of unit RMS, which cannot shrink the action loss away. Without `eased` it is left as published."""

    default_latent_dim = 20

    def __init__(self, setup: Setup, weight: float | None, noise: float, eased: bool = True) -> None:
        super().__init__(setup, weight)
        self.noise, self.eased = noise, eased
        self.codec = Stack([setup.networks(setup.width), Scale()]) if eased else setup.networks(setup.width)

    def latents(self, frames: Tensor) -> Tensor:
        """As `encode`, in the unit of these frames."""
        if not self.eased:
            return self.encode(frames)
        networks, scale = self.codec.arguments["stages"]
        parts = chunks(len(frames), tuple(frames.shape[1:]))
        return scale.normalise(torch.cat([networks.encode(frames[part]) for part in parts]))

    def noisy_reconstruction(self, latents: Tensor, frames: Tensor) -> Tensor:
        return self.reconstruction(latents + self.noise * torch.randn_like(latents), frames)

    def settle(self, graph: Batch) -> None:
        if self.eased:
            self.latents(graph.frames)


class AVAE(UnitLatent):
    """L = L_rec + λ_act ‖A_g μ(x) − μ(x')‖², with the entries of A_g = tanh(·) learnt by gradient.

    If `eased`, λ_act rises from 0: at full weight, matrices that are still wrong would shrink a factor away for good.
    """

    title = "A-VAE"
    default_weight = 1.0
    weight_grid: ClassVar[tuple[float, ...]] = (0.3, 1.0, 3.0)

    def __init__(self, setup: Setup, weight: float | None = None, *, noise: float = NOISE, eased: bool = True) -> None:
        super().__init__(setup, weight, noise, eased)
        self.entries = nn.Parameter(torch.randn(setup.action_count, setup.width, setup.width))

    def matrices(self) -> Tensor:
        return self.entries.tanh()

    def schedule(self, steps: int) -> Schedule:
        own = (name for name, parameter in self.named_parameters(recurse=False) if parameter.requires_grad)
        return Schedule(steps, RATE, rates=dict.fromkeys(own, MATRIX_RATE))

    def action_weight(self, progress: Tensor) -> Tensor | float:
        return self.weight * (progress / RAMP).clamp(max=1) if self.eased else self.weight

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        latents = self.latents(batch.frames)
        errors = action_errors(self.matrices(), latents, batch)
        return {
            "reconstruction": self.noisy_reconstruction(latents, batch.frames),
            "action": self.action_weight(progress) * hardest_first(errors, batch.actions, self.setup.action_count),
        }


def action_errors(matrices: Tensor, latents: Tensor, batch: Batch) -> Tensor:
    """(E,) the mean over dimensions of (A_g z − z')²."""
    moved = move(matrices, latents, batch.sources, batch.actions)
    return (moved - latents.index_select(0, batch.targets)).square().mean(1)


def hardest_first(errors: Tensor, actions: Tensor, action_count: int) -> Tensor:
    """The average of the actions' mean errors, each weighted by itself, so that no rare or hard action is dropped."""
    zeros = errors.new_zeros(action_count)
    means = zeros.index_add(0, actions, errors) / zeros.index_add(0, actions, torch.ones_like(errors)).clamp_min(1)
    weights = means.detach()
    return (weights * means).sum() / weights.sum().clamp_min(1e-30)


class LeastSquaresAVAE(UnitLatent):
    """The same losses, with the matrices solved by ridge least squares at every step. Call `settle` after training."""

    title = "A-VAE (least squares)"
    default_weight = 3.0
    weight_grid = (1.0, 3.0, 10.0)

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight, NOISE)
        self.moments = nn.Buffer(torch.zeros(setup.action_count, setup.width, 2 * setup.width))
        self.counts = nn.Buffer(torch.zeros(setup.action_count, 1, 1))

    def matrices(self) -> Tensor:
        gram, cross = (self.moments / self.counts.clamp_min(1e-6)).chunk(2, 2)
        # The ridge pulls towards the identity: a direction that no latent visits stays where it is.
        ridge = RIDGE * torch.eye(gram.shape[1], device=gram.device)
        return torch.linalg.solve_ex(gram + ridge, cross + ridge).result.mT.contiguous()

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        latents = self.latents(batch.frames)
        self._remember(latents.detach(), batch, forget=False)
        return {
            "reconstruction": self.noisy_reconstruction(latents, batch.frames),
            "action": self.weight * action_errors(self.matrices(), latents, batch).mean(),
        }

    @torch.no_grad()
    def settle(self, graph: Batch) -> None:
        """Fix the latent's unit, and solve the matrices on these transitions alone."""
        self._remember(self.latents(graph.frames), graph, forget=True)

    def _remember(self, latents: Tensor, batch: Batch, *, forget: bool) -> None:
        """Add the batch to each action's sums of z [z z']ᵀ, after the older sums have faded."""
        count, width, _ = self.moments.shape
        seen = torch.zeros_like(self.counts).index_add_(0, batch.actions, latents.new_ones(len(batch.actions), 1, 1))
        kept = 0.0 if forget else torch.exp(-seen / (MEMORY * width))
        self.counts.mul_(kept).add_(seen)
        self.moments.mul_(kept)
        for part in chunks(len(batch.actions), (width, 2 * width)):
            before, actions = latents.index_select(0, batch.sources[part]), batch.actions[part]
            both = torch.cat([before, latents.index_select(0, batch.targets[part])], 1)
            if count <= width:
                spread = before.new_zeros(len(before), count, width)
                spread.scatter_(1, actions.view(-1, 1, 1).expand(-1, 1, width), before[:, None])
                self.moments.add_((spread.flatten(1).T @ both).view_as(self.moments))
            else:
                self.moments.index_add_(0, actions, before[:, :, None] * both[:, None])
