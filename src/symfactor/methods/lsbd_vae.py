"""LSBD-VAE (Tonnaer et al., arXiv:2011.06070): a diffusion VAE on a product of spheres, told every action's matrix."""

import math

import torch
from torch import Tensor, nn

from symfactor.errors import InputError
from symfactor.methods.base import Method, Setup, block_masks
from symfactor.methods.sobdrl import Rotations
from symfactor.methods.vae import NATS
from symfactor.training import Batch, Schedule

WALK_STEPS = 10
LOG_TIMES = (-10.0, -5.0)
HARDENS = (0.3, 0.5)
"""The shares of training between which latents are brought onto their spheres."""


class SphereVAE(Method):
    """A sphere for each block, and on each a Brownian motion as the posterior. Subclasses give the matrices.

    A walk's latents are carried back to its start and averaged. They are pulled towards that mean, carried forward
    again, and the frames are decoded from it.

    A sphere in one dimension is two points, with no gradient between them, so such a block becomes a circle. The codec
    gives the spheres' means, then their diffusion times.

    On a circle, descent cannot undo a wrong winding. So at first a block has unit length only on average, and points
    can pass through its centre.
    """

    walk_length = 5

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.sizes = [max(2, size) for size in setup.told.block_sizes or ()]
        self.blocks = nn.Buffer(block_masks(self.sizes))
        self.same_block = nn.Buffer(self.blocks.T @ self.blocks)
        self.codec = setup.networks(sum(self.sizes) + len(self.sizes))

    def project(self, points: Tensor) -> Tensor:
        """Each block of the points (n, d) onto its unit sphere."""
        return points * (points.square() @ self.same_block + 1e-12).rsqrt()

    def _loosely(self, points: Tensor, hardness: Tensor) -> Tensor:
        """`project` at a hardness of 1; at 0, each block divided by its root mean square length."""
        squares = points.square() @ self.same_block
        return points * (torch.lerp(squares.mean(0), squares, hardness) + 1e-12).rsqrt()

    def encode(self, frames: Tensor) -> Tensor:
        return self.project(self.codec.encode(frames)[:, : sum(self.sizes)])

    def decode(self, latents: Tensor) -> Tensor:
        return self.codec.decode(nn.functional.pad(latents, (0, len(self.sizes))))

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        points, times = self.codec.encode(batch.frames).split([sum(self.sizes), len(self.sizes)], 1)
        log_times = LOG_TIMES[0] + (LOG_TIMES[1] - LOG_TIMES[0]) * times.sigmoid()
        hardness = ((progress - HARDENS[0]) / (HARDENS[1] - HARDENS[0])).clamp(0, 1)
        means = self._loosely(points, hardness)
        shown, paths = self._paths(batch)
        latents = means[shown]
        # The matrices are orthogonal, so their transposes carry a walk's latents back to its start.
        centres = self._loosely((paths * latents[..., None]).sum(2).mean(1), hardness)
        expected = (paths * centres[:, None, None]).sum(3)
        samples = self._diffuse(expected.flatten(0, 1), log_times[shown.flatten()])
        return {
            "reconstruction": NATS * self.reconstruction(samples, batch.frames.index_select(0, shown.flatten())),
            "divergence": self._divergence(log_times),
            "dispersion": NATS * self.weight * progress * (expected - latents).square().sum(2).mean(),
        }

    def _paths(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The frames (W, T + 1) of each walk, and the matrices (W, T + 1, d, d) that lead to them from its first.

        After a dead end, a walk repeats its first frame.
        """
        matrices = self.matrices()
        assert matrices is not None
        starts = batch.sources[:: batch.length]
        shown, paths = [starts], [torch.eye(matrices.shape[1], device=starts.device).expand(len(starts), -1, -1)]
        unbroken = torch.ones_like(starts, dtype=torch.bool)
        for sources, actions, targets, _ in batch.steps():
            unbroken = unbroken & (sources == shown[-1])
            shown.append(torch.where(unbroken, targets, starts))
            paths.append(torch.where(unbroken[:, None, None], matrices.index_select(0, actions) @ paths[-1], paths[0]))
        return torch.stack(shown, 1), torch.stack(paths, 1)

    def _diffuse(self, latents: Tensor, log_times: Tensor) -> Tensor:
        """The latents (n, d) after a projected random walk over the times (n, K)."""
        start = end = self.project(latents)
        stride = (log_times.exp() / WALK_STEPS).sqrt() @ self.blocks
        for step in stride * torch.randn(WALK_STEPS, *latents.shape, device=latents.device):
            end = self.project(end + step)
        return latents + (end - start)

    def _divergence(self, log_times: Tensor) -> Tensor:
        """KL from the uniform prior, to first order in the times (n, K) (Pérez Rey, Menkovski and Portegies 2020)."""
        dims = self.blocks.sum(1) - 1
        log_areas = math.log(2) + (dims + 1) / 2 * math.log(math.pi) - torch.lgamma((dims + 1) / 2)
        entropies = dims / 2 * (log_times + math.log(2 * math.pi) + 1) - dims * (dims - 1) / 4 * log_times.exp()
        return (log_areas - entropies).sum(1).mean()


class LSBDVAE(SphereVAE):
    """The matrices are given, and stay fixed."""

    title = "LSBD-VAE"
    weight_grid = (1.0, 3.0, 10.0, 30.0)
    default_weight = 10.0
    told = ("groups", "block_sizes", "representation")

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
        self.representation = nn.Buffer(given[:, origin][:, :, origin] * ~is_twin)

    def matrices(self) -> Tensor:
        return self.representation


class LSBDVAEStar(SphereVAE):
    """Told only the blocks' sizes. Each action learns a rotation of every block."""

    title = "LSBD-VAE*"
    told = ("block_sizes",)
    weight_grid = (0.03, 0.1, 0.3)
    default_weight = 0.1

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        self.rotations = Rotations(setup.action_count, self.sizes)

    def matrices(self) -> Tensor:
        return self.rotations()

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, rates={"rotations": 3e-2})
