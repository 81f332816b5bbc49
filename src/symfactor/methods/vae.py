"""A plain autoencoder, and the VAEs with a diagonal Gaussian posterior. Only Forward-VAE sees the actions."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from symfactor.methods.base import Method, Setup, masked, move
from symfactor.training import Batch, Schedule

NATS = 100.0
"""The Gaussian likelihood's scale: explaining none of the frames' variance costs this much."""
DISCRIMINATOR_WIDTH = 96
LAST_BETA = 0.01
LEAST_VARIANCE = 0.01


class Autoencoder(Method):
    """The floor for every metric."""

    title = "AE"

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.codec = setup.networks(setup.width)

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        return {"reconstruction": self.reconstruction(self.encode(batch.frames), batch.frames)}


class Posterior(NamedTuple):
    """Each (n, d)."""

    means: Tensor
    log_variances: Tensor
    samples: Tensor

    def divergence(self) -> Tensor:
        """The mean KL divergence from N(0, I)."""
        return (self.means.square() + self.log_variances.exp() - self.log_variances - 1).sum(1).mean() / 2


class VAE(Method):
    """The codec is twice as wide as the latent: means, then log variances. The decoder reads the first half alone."""

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.codec = setup.networks(2 * setup.width)

    def encode(self, frames: Tensor) -> Tensor:
        return self.codec.encode(frames)[:, : self.setup.width]

    def decode(self, latents: Tensor) -> Tensor:
        return self.codec.decode(nn.functional.pad(latents, (0, self.setup.width)))

    def evidence(self, batch: Batch, beta: float | Tensor = 1.0) -> tuple[Posterior, dict[str, Tensor]]:
        """The frames' posterior, and the two terms of the negative bound with the divergence weighted by `beta`."""
        means, log_variances = self.codec.encode(batch.frames).chunk(2, 1)
        posterior = Posterior(means, log_variances, means + (log_variances / 2).exp() * torch.randn_like(means))
        reconstruction = NATS * self.reconstruction(posterior.samples, batch.frames)
        return posterior, {"reconstruction": reconstruction, "divergence": beta * posterior.divergence()}


class BetaVAE(VAE):
    """Higgins et al. 2017: the divergence from the prior weighs β times more."""

    title = "β-VAE"
    weight_grid = (0.1, 0.25, 0.5, 1.0, 2.0)

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        return self.evidence(batch, self.weight)[1]


class FactorVAE(VAE):
    """Kim and Mnih 2018: pays γ for the total correlation that a discriminator sees in the latent.

    The discriminator gives the log odds that a latent is real, not shuffled dimension by dimension.
    """

    title = "FactorVAE"
    weight_grid = (0.03, 0.1, 0.3, 1.0, 3.0)

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        sizes = (setup.width, DISCRIMINATOR_WIDTH, DISCRIMINATOR_WIDTH, 1)
        self.discriminator = nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, betas={"discriminator": (0.5, 0.9)})

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        posterior, terms = self.evidence(batch)
        # Each player's loss reaches its own weights only, so one step down their sum is a step of each.
        real = posterior.samples.detach()
        shuffled = real.gather(0, torch.rand_like(real).argsort(0))
        of_real, of_shuffled = self._log_odds(torch.cat([real, shuffled]), learns=True).chunk(2)
        return terms | {
            "total correlation": self.weight * self._log_odds(posterior.samples, learns=False).mean(),
            "discriminator": nn.functional.softplus(torch.cat([-of_real, of_shuffled])).mean(),
        }

    def _log_odds(self, values: Tensor, learns: bool) -> Tensor:
        for depth, layer in enumerate(self.discriminator):
            weight, bias = (part if learns else part.detach() for part in layer.parameters())
            values = nn.functional.linear(nn.functional.leaky_relu(values, 0.2) if depth else values, weight, bias)
        return values


class DipVAEI(VAE):
    """Kumar, Sattigeri and Balakrishnan 2018: λ_od pulls the covariance of the means towards I. λ_d is 10 λ_od."""

    title = "DIP-VAE I"
    weight_grid = (0.01, 0.1, 1.0, 10.0)
    default_weight = 0.1
    diagonal_factor: ClassVar[float] = 10.0

    def covariance(self, posterior: Posterior) -> Tensor:
        centred = posterior.means - posterior.means.mean(0)
        return centred.T @ centred / len(centred)

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        posterior, terms = self.evidence(batch)
        covariance = self.covariance(posterior)
        return terms | {
            "off diagonal": self.weight * 2 * covariance.triu(1).square().sum(),
            "diagonal": self.weight * self.diagonal_factor * (covariance.diagonal() - 1).square().sum(),
        }


class DipVAEII(DipVAEI):
    """The covariance of the samples. λ_d is λ_od."""

    title = "DIP-VAE II"
    diagonal_factor = 1.0

    def covariance(self, posterior: Posterior) -> Tensor:
        return super().covariance(posterior) + posterior.log_variances.exp().mean(0).diag_embed()


class ForwardVAE(VAE):
    """Caselles-Dupré, Garcia-Ortiz and Filliat, arXiv:1904.00243. The KL term fades in training.

    An action's matrix is free in its subgroup's block, and the identity elsewhere.
    """

    title = "Forward-VAE"
    told = ("groups", "block_sizes")
    weight_grid = (3.0, 10.0, 30.0, 100.0)
    default_weight = 30.0

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.moved = nn.Buffer(setup.moved_dims())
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
