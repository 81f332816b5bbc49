"""The paper's methods for continuous actions: GMA-VAE with its groups given, SOBDRL and HAE."""

import torch
from torch import Tensor, nn

from symfactor.methods.avae import MATRIX_RATE, RATE
from symfactor.methods.base import Setup, rolled
from symfactor.methods.continuous import ContinuousMethod
from symfactor.methods.gmavae import WideGMAVAE
from symfactor.methods.rotations import Rotations
from symfactor.methods.sobdrl import SphereRollouts
from symfactor.training import Batch, Schedule
from symfactor.training.networks.mlp import Perceptron


class ContinuousGMAVAE(WideGMAVAE, ContinuousMethod):
    """A(θ) = exp(Σ θ_i P_i ⊙ L_i), with a skew-symmetric generator L_i and the soft mask P_i of its column's group."""

    title = "GMA-VAE"
    default_weight = 10.0
    curriculum = (0.1, 0.1, 0.2, 0.2, 0.35, 0.35, 0.5, 1.0, 1.0, 1.0)

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        nn.init.normal_(self.entries, std=0.3)
        # A mask scales its generator, so the masks must settle while the steps are still small.
        self.entropy_weight, self.anneal = 0.1, (0.25, 0.35)

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, RATE, rates={"entries": MATRIX_RATE, "logits": 1e-2})

    def matrices_for(self, actions: Tensor) -> Tensor:
        masks = self.members @ self.masks()
        generators = (self.entries - self.entries.mT) * masks[:, :, None] * masks[:, None]
        return torch.linalg.matrix_exp(torch.tensordot(actions, generators, 1))

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        self.round_in_time(progress)
        latents = self.latents(batch.frames)
        moved = (self.matrices_for(batch.actions) * latents[batch.sources][:, None]).sum(2)
        return {
            "reconstruction": self.noisy_reconstruction(latents, batch.frames),
            "action": self.weight * (moved - latents[batch.targets]).square().mean(),
            "entropy": self.entropy_loss(progress),
        }


class ContinuousSOBDRL(SphereRollouts, ContinuousMethod):
    """SOBDRL (arXiv:2002.06991), with a perceptron from the displacements to the angle of each plane."""

    default_weight = 0.03

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.codec = setup.networks(setup.width)
        self.rotations = Rotations(1, [setup.width]).requires_grad_(False)
        self.angles = Perceptron(setup.action_count, self.rotations.angles.shape[1], 32, 1)

    def matrices_for(self, actions: Tensor) -> Tensor:
        return torch.func.functional_call(self.rotations, {"angles": self.angles(actions)})

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, RATE, rates={"angles": 5e-3})

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        encoded, matrices = self.encode(batch.frames), self.step_matrices(batch)
        return self.rollout_losses(batch, encoded, matrices, self.angles(batch.actions), progress)


class HAE(ContinuousMethod):
    """The homomorphism autoencoder (Keurti et al., arXiv:2207.12067): each block is exp(MLP(θ))."""

    title = "HAE"
    told = ("block_sizes",)
    default_weight = 3.0
    walk_length = 5

    within: Tensor

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.codec = setup.networks(setup.width)
        blocks = (torch.ones(size, size) for size in setup.told.block_sizes or ())
        self.register_buffer("within", torch.block_diag(*blocks))
        self.algebra = Perceptron(setup.action_count, setup.width**2, 32, 1)

    def matrices_for(self, actions: Tensor) -> Tensor:
        # Small at first, or five exponentials in a row would blow the latent up.
        return torch.linalg.matrix_exp(0.3 * self.algebra(actions).view(-1, *self.within.shape) * self.within)

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, RATE, rates={"algebra": 1e-2})

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        encoded = self.encode(batch.frames)
        latents, shown = rolled(encoded, self.step_matrices(batch), batch)
        return {
            "rollout": self.reconstruction(latents, batch.frames[shown]),
            "prediction": self.weight * (latents - encoded[shown]).square().mean(),
        }


CONTINUOUS_METHODS: dict[str, type[ContinuousMethod]] = {
    "gma-vae": ContinuousGMAVAE,
    "sobdrl": ContinuousSOBDRL,
    "hae": HAE,
}
