"""What the variational baselines share: a diagonal Gaussian posterior, and the evidence lower bound in nats."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from symfactor.methods.base import Method, Setup
from symfactor.training import Batch

NATS = 100.0
"""The Gaussian likelihood's scale: explaining none of the frames' variance costs this much."""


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

    capturable = True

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
