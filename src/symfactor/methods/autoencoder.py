"""A plain autoencoder: the floor for every metric."""

from torch import Tensor

from symfactor.methods.base import Method, Setup
from symfactor.training import Batch


class Autoencoder(Method):
    title = "AE"
    capturable = True

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.codec = setup.networks(setup.width)

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        return {"reconstruction": self.reconstruction(self.encode(batch.frames), batch.frames)}
