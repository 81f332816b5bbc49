"""LSBD-VAE (Tonnaer et al., arXiv:2011.06070): a diffusion VAE on a product of spheres, told every action's matrix."""

import math

import torch
from torch import Tensor, nn

from symfactor.errors import InputError
from symfactor.methods.base import Method, Setup, block_masks, move
from symfactor.methods.vae import NATS
from symfactor.training import Batch

WALK_STEPS = 10
LOG_TIMES = (-10.0, -5.0)


class SphereVAE(Method):
    """A sphere for each block, and on each a Brownian motion as the posterior. Subclasses give the matrices.

    A sphere in one dimension is two points, with no gradient between them, so such a block becomes a circle. The codec
    gives the spheres' means, then their diffusion times.
    """

    weight_name = "λ"
    weight_grid = (0.3, 1.0, 3.0, 10.0)
    capturable = True

    same_block: Tensor
    blocks: Tensor

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.sizes = [max(2, size) for size in setup.told.block_sizes or ()]
        self.register_buffer("blocks", block_masks(self.sizes))
        self.register_buffer("same_block", self.blocks.T @ self.blocks)
        self.codec = setup.networks(sum(self.sizes) + len(self.sizes))

    def project(self, points: Tensor) -> Tensor:
        """Each block of the points (n, d) onto its unit sphere."""
        return points * (points.square() @ self.same_block + 1e-12).rsqrt()

    def encode(self, frames: Tensor) -> Tensor:
        return self.project(self.codec.encode(frames)[:, : sum(self.sizes)])

    def decode(self, latents: Tensor) -> Tensor:
        return self.codec.decode(nn.functional.pad(latents, (0, len(self.sizes))))

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        points, times = self.codec.encode(batch.frames).split([sum(self.sizes), len(self.sizes)], 1)
        log_times = LOG_TIMES[0] + (LOG_TIMES[1] - LOG_TIMES[0]) * times.sigmoid()
        means = samples = self.project(points)
        stride = (log_times.exp() / WALK_STEPS).sqrt() @ self.blocks
        for step in stride * torch.randn(WALK_STEPS, *means.shape, device=means.device):
            samples = self.project(samples + step)
        matrices = self.matrices()
        assert matrices is not None
        moved, after = move(matrices, means, batch.sources, batch.actions), means.index_select(0, batch.targets)
        middle = self.project(moved + after)
        dispersion = ((moved - middle).square() + (after - middle).square()).sum(1).mean() / 2
        return {
            "reconstruction": NATS * self.reconstruction(samples, batch.frames),
            "divergence": self._divergence(log_times),
            "dispersion": NATS * self.weight * dispersion,
        }

    def _divergence(self, log_times: Tensor) -> Tensor:
        """KL from the uniform prior, to first order in the times (n, K) (Pérez Rey, Menkovski and Portegies 2020)."""
        dims = self.blocks.sum(1) - 1
        log_areas = math.log(2) + (dims + 1) / 2 * math.log(math.pi) - torch.lgamma((dims + 1) / 2)
        entropies = dims / 2 * (log_times + math.log(2 * math.pi) + 1) - dims * (dims - 1) / 4 * log_times.exp()
        return (log_areas - entropies).sum(1).mean()


class LSBDVAE(SphereVAE):
    """Pulls ρ(g) z and z' towards their projected mean, with ρ given and fixed."""

    title = "LSBD-VAE"
    told = ("groups", "block_sizes", "representation")

    representation: Tensor

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        given = torch.tensor(setup.told.representation, dtype=torch.float32)
        if given.shape != (wanted := (setup.action_count, setup.width, setup.width)):
            raise InputError(f"The representation must have shape {wanted}, not {tuple(given.shape)}.")
        # A lone dimension is doubled, so that its change of sign becomes half a turn.
        sizes = setup.told.block_sizes or ()
        copies = torch.tensor([2 if size == 1 else 1 for size in sizes for _ in range(size)])
        origin = torch.repeat_interleave(copies)
        is_twin = (origin[:, None] == origin) & ~torch.eye(len(origin), dtype=torch.bool)
        self.register_buffer("representation", given[:, origin][:, :, origin] * ~is_twin)

    def matrices(self) -> Tensor:
        return self.representation
