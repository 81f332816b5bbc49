"""Step 1, A-VAE: a latent on which every action is a matrix. It is equivariant and injective, but entangled."""

import torch
from torch import Tensor, nn

from symfactor.data.frames import chunks
from symfactor.methods.base import Method, Setup, action_errors
from symfactor.networks.codec import Chain
from symfactor.networks.scale import Scale
from symfactor.training import Batch, Schedule

NOISE = 0.1
RIDGE = 1e-4
MEMORY = 4
"""Running moments forget over this many of an action's transitions for each latent dimension."""


class AVAE(Method):
    """As published: L = L_rec + λ_act ‖A_g μ(x) − μ(x')‖², with the entries of A_g = tanh(·) learnt by gradient."""

    title = "A-VAE (by gradient)"
    default_weight = 3.0
    weight_grid = (1.0, 3.0, 10.0)
    default_latent_dim = 20
    capturable = True

    def __init__(self, setup: Setup, weight: float | None = None, *, noise: float = NOISE) -> None:
        super().__init__(setup, weight)
        self.noise = noise
        self.latent_dim = setup.width
        self.codec = setup.networks(self.latent_dim)
        self.entries = nn.Parameter(torch.randn(setup.action_count, self.latent_dim, self.latent_dim))

    def matrices(self) -> Tensor:
        return self.entries.tanh()

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, rates={"entries": 5e-2})

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        latents = self.encode(batch.frames)
        errors = action_errors(self.matrices(), latents, batch)
        return {
            "reconstruction": self.reconstruction(latents + self.noise * torch.randn_like(latents), batch.frames),
            "action": self.weight * hardest_first(errors, batch.actions, self.setup.action_count),
        }


def hardest_first(errors: Tensor, actions: Tensor, action_count: int) -> Tensor:
    """The average of the actions' mean errors, each weighted by itself, so that no rare or hard action is dropped."""
    zeros = errors.new_zeros(action_count)
    means = zeros.index_add(0, actions, errors) / zeros.index_add(0, actions, torch.ones_like(errors)).clamp_min(1)
    weights = means.detach()
    return (weights * means).sum() / weights.sum().clamp_min(1e-30)


class LeastSquaresAVAE(Method):
    """The same losses, with the matrices solved by ridge least squares at every step.

    The latent has unit RMS, so that it cannot shrink the action loss away. Call `settle` after training.
    """

    title = "A-VAE"
    default_weight = 3.0
    weight_grid = (1.0, 3.0, 10.0)
    default_latent_dim = 20

    moments: Tensor
    counts: Tensor

    def __init__(self, setup: Setup, weight: float | None = None, *, noise: float = NOISE) -> None:
        super().__init__(setup, weight)
        self.noise = noise
        self.codec = Chain([setup.networks(setup.latent_dim), Scale()])
        self.register_buffer("moments", torch.zeros(setup.action_count, setup.latent_dim, 2 * setup.latent_dim))
        self.register_buffer("counts", torch.zeros(setup.action_count, 1, 1))

    def matrices(self) -> Tensor:
        gram, cross = (self.moments / self.counts.clamp_min(1e-6)).chunk(2, 2)
        # The ridge pulls towards the identity: a direction that no latent visits stays where it is.
        ridge = RIDGE * torch.eye(gram.shape[1], device=gram.device)
        return torch.linalg.solve_ex(gram + ridge, cross + ridge).result.mT.contiguous()

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        networks, scale = self.codec.arguments["stages"]
        outputs = networks.encode(batch.frames)
        unit = (outputs.square().mean() + 1e-20).sqrt()
        latents = outputs / unit
        with torch.no_grad():
            scale.unit.copy_(unit)
            self._remember(latents, batch, forget=batch.whole)
        noisy = latents + self.noise * torch.randn_like(latents)
        return {
            "reconstruction": self.reconstruction(noisy, batch.frames),
            "action": self.weight * action_errors(self.matrices(), latents, batch).mean(),
        }

    @torch.no_grad()
    def settle(self, graph: Batch) -> None:
        """Fix the latent's unit, and solve the matrices on these transitions alone."""
        networks, scale = self.codec.arguments["stages"]
        parts = chunks(len(graph.frames), tuple(graph.frames.shape[1:]))
        outputs = torch.cat([networks.encode(graph.frames[part]) for part in parts])
        scale.unit.copy_((outputs.square().mean() + 1e-20).sqrt())
        self._remember(outputs / scale.unit, graph, forget=True)

    def _remember(self, latents: Tensor, batch: Batch, forget: bool) -> None:
        """Add the batch to each action's sums of z [z z']ᵀ, after the older sums have faded."""
        count, width, _ = self.moments.shape
        seen = (
            latents.new_zeros(count).index_add_(0, batch.actions, latents.new_ones(len(batch.actions))).view(-1, 1, 1)
        )
        kept = 0.0 if forget else torch.exp(-seen / (MEMORY * width))
        self.counts.mul_(kept).add_(seen)
        self.moments.mul_(kept)
        for part in chunks(len(batch.actions), (width, 2 * width)):
            before, actions = latents.index_select(0, batch.sources[part]), batch.actions[part]
            both = torch.cat([before, latents.index_select(0, batch.targets[part])], 1)
            if count <= width:
                spread = before.new_zeros(len(before), count, width)
                spread.scatter_(1, actions.view(-1, 1, 1).expand(-1, 1, width), before[:, None])
                self.moments += (spread.flatten(1).T @ both).view_as(self.moments)
            else:
                self.moments.index_add_(0, actions, before[:, :, None] * both[:, None])
