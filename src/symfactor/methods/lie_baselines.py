"""The paper's methods for continuous actions: GMA-VAE with its groups given, SOBDRL and HAE."""

import torch
from torch import Tensor, nn

from symfactor.methods.base import ContinuousMethod, Method, Setup, masked, rolled
from symfactor.methods.gmavae import WideGMAVAE
from symfactor.methods.sobdrl import Rotations, SphereRollouts
from symfactor.training import Batch, Schedule
from symfactor.training.networks.affine import Standardise
from symfactor.training.networks.mlp import Perceptron
from symfactor.training.networks.network import Stack

RATE, TILT = 6e-3, 1.5
FRAME_NOISE = 0.025
"""As a share of the frames' variance."""


class ContinuousGMAVAE(WideGMAVAE, ContinuousMethod):
    """A perceptron maps a group and its displacement to a full matrix, through a tanh. The group's mask goes on that.

    Three aids are ours. A group whose angle is hard to read would leave its dimensions constant, which costs no action
    loss, and lose them to another: so each dimension is standardised, and the masks start tilted towards equal shares.
    A little noise on the frames keeps the encoder from learning each action's noise by heart.
    """

    title = "GMA-VAE"
    default_weight = 5.0
    weight_grid = (2.0, 5.0, 15.0)
    curriculum = (1.0,)

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        width, groups = self.setup.width, len(self.pinned)
        self.noise, self.anneal = 0.07, (0.1, 0.3)
        self.codec = Stack([self.codec.arguments["stages"][0], Standardise(width)])
        self.entries.requires_grad_(False)
        self.logits = nn.Parameter(TILT * self.pinned[:, torch.arange(width - groups) % groups])
        self.perceptron = Perceptron(groups + setup.action_count, width**2, 256, 2)

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, RATE, rates={"perceptron": 3e-3, "logits": 5e-3})

    def matrices_for(self, actions: Tensor) -> Tensor:
        """A row that moves several groups gets the product of their matrices."""
        width = self.setup.width
        product = torch.eye(width, device=actions.device).expand(len(actions), -1, -1)
        for group, columns, shares in zip(self.pinned, self.members.T, self.masks(), strict=True):
            rows = (actions * columns).any(1).nonzero()[:, 0]
            inputs = torch.cat([group.expand(len(rows), -1), actions[rows] * columns], 1)
            full = self.perceptron(inputs).tanh().view(-1, width, width)
            product = product.index_copy(0, rows, masked(full, shares[None]) @ product[rows])
        return product

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        self.round_in_time(progress)
        jitter = (FRAME_NOISE * self.setup.variance / batch.frames[0].numel()) ** 0.5
        latents = self.latents(batch.frames + jitter * torch.randn(batch.frames.shape, device=progress.device))
        moved = (self.matrices_for(batch.actions) * latents[batch.sources][:, None]).sum(2)
        return {
            "reconstruction": self.noisy_reconstruction(latents, batch.frames),
            "action": self.weight * (moved - latents[batch.targets]).square().mean(),
            "entropy": self.entropy_loss(progress),
        }


class ContinuousSOBDRL(SphereRollouts, ContinuousMethod):
    """SOBDRL (arXiv:2002.06991), with a perceptron from the displacements to the angle of each plane."""

    default_weight = 0.1
    weight_grid = (0.03, 0.1, 0.3)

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
        # Which planes a column turns is settled early, on small steps, so the penalty must not shrink with them.
        strength = 1 / batch.actions.square().sum(1).mean().clamp_min(1e-6)
        return self.rollout_losses(batch, encoded, matrices, self.angles(batch.actions), strength)


class HAE(ContinuousMethod):
    """The homomorphism autoencoder (Keurti et al., arXiv:2207.12067): each block is exp(MLP(θ))."""

    title = "HAE"
    told = ("block_sizes",)
    default_weight = 1.0
    weight_grid = (1.0, 3.0, 10.0)
    walk_length = 5

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.codec = setup.networks(setup.width)
        blocks = (torch.ones(size, size) for size in setup.told.block_sizes or ())
        self.within = nn.Buffer(torch.block_diag(*blocks))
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


CONTINUOUS_METHODS: dict[str, type[Method]] = {"gma-vae": ContinuousGMAVAE, "sobdrl": ContinuousSOBDRL, "hae": HAE}
