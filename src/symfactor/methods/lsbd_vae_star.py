"""LSBD-VAE*: LSBD-VAE told only the blocks' sizes. Each action learns a rotation of every block."""

from torch import Tensor

from symfactor.methods.base import Setup
from symfactor.methods.lsbd_vae import SphereVAE
from symfactor.methods.rotations import Rotations
from symfactor.training import Schedule


class LSBDVAEStar(SphereVAE):
    title = "LSBD-VAE*"
    told = ("block_sizes",)
    default_weight = 0.3

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.rotations = Rotations(setup.action_count, self.sizes)

    def matrices(self) -> Tensor:
        return self.rotations()

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, rates={"rotations": 3e-2})
