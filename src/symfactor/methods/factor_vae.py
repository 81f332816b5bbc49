"""FactorVAE (Kim and Mnih 2018): a VAE that pays for the total correlation that a discriminator sees in its latent."""

import torch
from torch import Tensor, nn

from symfactor.methods.base import Setup
from symfactor.methods.vae import VAE
from symfactor.training import Batch, Schedule

HIDDEN_WIDTH = 96


class FactorVAE(VAE):
    """The discriminator gives the log odds that a latent is real, not shuffled dimension by dimension."""

    title = "FactorVAE"
    weight_grid = (3.0, 10.0, 30.0)
    default_weight = 3.0

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        sizes = (setup.width, HIDDEN_WIDTH, HIDDEN_WIDTH, 1)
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
