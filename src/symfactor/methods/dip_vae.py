"""DIP-VAE I and II (Kumar, Sattigeri and Balakrishnan 2018): a VAE whose latent's covariance is pulled towards I."""

from typing import ClassVar

from torch import Tensor

from symfactor.methods.vae import VAE, Posterior
from symfactor.training import Batch


class DipVAEI(VAE):
    """The covariance of the means. λ_d is 10 λ_od."""

    title = "DIP-VAE I"
    weight_grid = (1.0, 10.0, 100.0)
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
