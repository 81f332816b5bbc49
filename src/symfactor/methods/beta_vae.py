"""β-VAE (Higgins et al. 2017): a VAE whose divergence from the prior weighs β times more."""

from torch import Tensor

from symfactor.methods.vae import VAE
from symfactor.training import Batch


class BetaVAE(VAE):
    title = "β-VAE"
    weight_grid = (2.0, 4.0, 8.0)
    default_weight = 2.0

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        return self.evidence(batch, self.weight)[1]
