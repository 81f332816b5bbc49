"""SOBDRL (Quessard, Barrett and Clements, arXiv:2002.06991): rotations of a unit sphere, learnt from rollouts."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from symfactor.methods.base import Method, Setup
from symfactor.methods.rotations import Rotations
from symfactor.training import Batch, Schedule


class SOBDRL(Method):
    """Encodes a walk's first frame, turns the latent by each action, and decodes every step.

    The penalty Σθ² − max θ² asks each action to turn a single plane.
    """

    title = "SOBDRL"
    told = ("latent_dim",)
    weight_grid: ClassVar[tuple[float, ...]] = (0.003, 0.01, 0.03)
    default_weight = 0.003
    walk_length = 5
    capturable = True

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__(setup, weight)
        # No rotation changes the sign of one dimension alone, so a factor of order 2 needs a second.
        width = setup.width + setup.width % 2
        self.codec = setup.networks(width)
        self.rotations = Rotations(setup.action_count, [width])

    def encode(self, frames: Tensor) -> Tensor:
        return nn.functional.normalize(self.codec.encode(frames))

    def decode(self, latents: Tensor) -> Tensor:
        # Entries of unit size on average, as the decoder's first weights expect.
        return self.codec.decode(latents * latents.shape[1] ** 0.5)

    def matrices(self) -> Tensor:
        return self.rotations()

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps, rates={"rotations": 3e-2})

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        encoded, matrices = self.encode(batch.frames), self.matrices()
        starts = batch.sources[:: batch.length]
        latents, shown = [encoded[starts]], [starts]
        for sources, actions, targets, follows in batch.steps():
            before = torch.where(follows[:, None], latents[-1], encoded.index_select(0, sources))
            latents.append((matrices.index_select(0, actions) * before[:, None]).sum(2))
            shown.append(targets)
        squares = self.rotations.angles.square()
        return {
            "rollout": self.reconstruction(torch.cat(latents), batch.frames.index_select(0, torch.cat(shown))),
            "entanglement": self.weight * progress * (squares.sum(1) - squares.amax(1)).mean(),
        }


class PlainSOBDRL(SOBDRL):
    title = "SOBDRL (no penalty)"
    weight_grid = ()
    default_weight = 0.0
