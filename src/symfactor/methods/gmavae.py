"""Step 3, GMA-VAE: an A-VAE in which a mask lets each subgroup's actions move only that subgroup's dimensions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.algebra.nearest_representation import learnt_orbits, nearest_representation
from symfactor.errors import InputError
from symfactor.methods.avae import AVAE, NOISE
from symfactor.methods.base import Method, Setup, masked
from symfactor.methods.fitted import Fitted
from symfactor.training import Batch, FitContext
from symfactor.training.batches import DrawBatch
from symfactor.training.device import seeded
from symfactor.training.inputs import Inputs
from symfactor.training.networks.affine import Affine
from symfactor.training.networks.network import Stack, infer
from symfactor.training.schedule import Schedule

DIMS_A_GROUP = 6
"""Soft masks need room: in a latent of the minimal size they often give a dimension to the wrong group."""
ROUNDS_AFTER = 0.1
PRUNED_SHARE = 0.25
"""The share of GMA-VAE's steps that come after pruning."""
WRONGLY_WOUND = 0.005
"""The action error above which blocks of fixed sizes hold no representation. A right one leaves far less."""
FIRMNESS = 10.0
"""λ_act grows by this factor, as exact matrices cannot pull the latent the wrong way."""


class GMAVAE(AVAE):
    """Each dimension has a softmax π over the K subgroups; the first K dimensions are pinned, one to each.

    The loss gains λ_dis · mean |H(π) − C|. The target entropy C falls from log K to 0 while `progress` crosses
    `anneal`. `settle` rounds the masks. If `eased`, they are rounded soon after C reaches 0, and training goes on.
    """

    title = "GMA-VAE"
    told = ("groups", "latent_dim")

    def __init__(
        self,
        setup: Setup,
        weight: float | None = None,
        *,
        noise: float = NOISE,
        entropy_weight: float = 1e-2,
        anneal: Sequence[float] = (0.4, 0.6),
        eased: bool = True,
    ) -> None:
        super().__init__(setup, weight, noise=noise, eased=eased)
        groups = setup.told.groups or []
        if not 1 <= len(groups) <= setup.width:
            raise InputError(
                f"GMA-VAE needs at least one group, and a latent dimension for each: it was given {len(groups)} groups "
                f"and {setup.width} dimensions."
            )
        self.entropy_weight, self.anneal = entropy_weight, anneal
        self.members = nn.Buffer(setup.memberships())
        self.pinned = nn.Buffer(torch.eye(len(groups)))
        self.rounded = nn.Buffer(torch.tensor(False), persistent=False)
        self.logits = nn.Parameter(torch.zeros(len(groups), setup.width - len(groups)))

    def masks(self) -> Tensor:
        """π (K, d): how much of each dimension belongs to each subgroup."""
        free = torch.where(self.rounded, self.pinned[:, self.logits.argmax(0)], self.logits.softmax(0))
        return torch.cat([self.pinned, free], 1)

    def dims(self) -> list[list[int]]:
        """Each subgroup's dimensions, with the masks rounded."""
        owners = self.masks().argmax(0).tolist()
        return [[dim for dim, owner in enumerate(owners) if owner == group] for group in range(len(self.pinned))]

    def matrices(self) -> Tensor:
        return masked(super().matrices(), self.members @ self.masks())

    def entropy_loss(self, progress: Tensor) -> Tensor:
        start, end = self.anneal
        target = math.log(len(self.pinned)) * ((end - progress) / (end - start)).clamp(0, 1)
        # Pinned dimensions have no entropy to steer, and count as 0 in the mean.
        entropy = -(self.logits.softmax(0) * self.logits.log_softmax(0)).sum(0)
        return self.entropy_weight * ((entropy - target).abs().sum() / self.setup.width)

    def round_in_time(self, progress: Tensor) -> None:
        if self.eased:
            self.rounded.copy_(progress >= self.anneal[1] + ROUNDS_AFTER)

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        self.round_in_time(progress)
        return super().losses(batch, progress) | {"entropy": self.entropy_loss(progress)}

    def settle(self, graph: Batch) -> None:
        super().settle(graph)
        self.rounded.fill_(True)


class WideGMAVAE(GMAVAE):
    """GMA-VAE with room: at least six dimensions a group, and half as many again as it is told."""

    title = "GMA-VAE (unpruned)"
    weight_grid: ClassVar[tuple[float, ...]] = ()

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        width = max(DIMS_A_GROUP * len(setup.told.groups or []), math.ceil(1.5 * setup.width))
        super().__init__(replace(setup, told=replace(setup.told, latent_dim=width)), weight)


class HardGMAVAE(AVAE):
    """GMA-VAE with its masks fixed from the start, to blocks of the given sizes."""

    title = "GMA-VAE (hard masks)"
    told = ("groups", "block_sizes")
    weight_grid = (1.0, 3.0, 10.0)
    default_weight = 3.0
    restarts = (1, 1, 1, 1)

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        # In blocks with no spare dimension, a latent that forms before the action loss acts is often wound wrongly.
        super().__init__(setup, weight, eased=False)
        self.moved = nn.Buffer(setup.moved_dims())

    def matrices(self) -> Tensor:
        return masked(super().matrices(), self.moved)

    def has_stalled(self, losses: dict[str, float]) -> bool:
        """A third of the starts wind a dial wrongly even so, and longer training does not always unwind it."""
        return losses["action"] > WRONGLY_WOUND * self.weight


class PruningGMAVAE(WideGMAVAE):
    """Trained wide, and then pruned by `fit_method`."""

    title = "GMA-VAE (pruned)"
    weight_grid = (0.3, 1.0, 3.0, 10.0)
    restarts = (4,)

    def has_stalled(self, losses: dict[str, float]) -> bool:
        """A model that converged has been replaced by its pruned one."""
        return True


class PrunedGMAVAE(AVAE):
    """Networks that train on, for matrices (m, d, d) that stay as they are."""

    title = PruningGMAVAE.title
    told = GMAVAE.told

    def __init__(self, wide: GMAVAE, change: Affine, matrices: np.ndarray, dims: list[list[int]]) -> None:
        setup = replace(wide.setup, networks=lambda _: Stack([wide.codec, change]))
        super().__init__(setup, wide.weight, noise=wide.noise, eased=wide.eased)
        self.entries.requires_grad_(False)
        self.blocks = dims
        self.exact = nn.Buffer(torch.from_numpy(matrices))

    def action_weight(self, progress: Tensor) -> float:
        return FIRMNESS * self.weight

    def dims(self) -> list[list[int]]:
        return self.blocks

    def matrices(self) -> Tensor:
        return self.exact.float() if self.training else self.exact


def fit_pruned(
    method: Method, inputs: Inputs, batches: DrawBatch, schedule: Schedule, context: FitContext, stage: str
) -> Fitted:
    """Train a GMA-VAE, and in the last steps drop each block's spare dimensions and make its matrices exact.

    The paper does not. But learnt matrices obey their group's relations only nearly, so a long rollout drifts, and
    spare dimensions drift fastest. The model stays unpruned if some block's matrices permute no set of points.
    """
    later = int(PRUNED_SHARE * schedule.steps)
    wide = Fitted(method, inputs, batches, replace(schedule, steps=schedule.steps - later), context, stage)
    with seeded(context, "pruning"):
        pruned = _pruned(wide) if later else None
    return Fitted(pruned, inputs, batches, pruned.schedule(later), context, "Step 3, pruned") if pruned else wide


def _pruned(fitted: Fitted) -> PrunedGMAVAE | None:
    wide = fitted.method
    assert isinstance(wide, GMAVAE) and fitted.matrices is not None
    parts, blocks, targets = wide.setup.told.groups or [], [], []
    if not all(parts):
        return None
    latents = infer(wide.encode, fitted.inputs.sample("cpu").frames.numpy()).astype(np.float64)
    for part, dims in zip(parts, wide.dims(), strict=True):
        orbits = learnt_orbits(fitted.matrices[np.ix_(part, dims, dims)], latents[:, dims])
        if orbits is None or len(orbits.points) < 2:
            return None
        exact = nearest_representation(orbits.table, orbits.points)
        blocks.append(exact.matrices)
        targets.append(exact.points[orbits.nearest])
    narrow = np.hstack(targets)
    new_dims = np.split(np.arange(narrow.shape[1]), np.cumsum([target.shape[1] for target in targets])[:-1])
    matrices = np.tile(np.eye(narrow.shape[1]), (len(fitted.matrices), 1, 1))
    change = Affine(latents.shape[1], narrow.shape[1])
    for part, old, new, block in zip(parts, wide.dims(), new_dims, blocks, strict=True):
        matrices[np.ix_(np.array(part), new, new)] = block
        change.forward_map[np.ix_(np.r_[old, -1], new)] = _affine(latents[:, old], narrow[:, new])
        change.backward_map[np.ix_(np.r_[new, -1], np.array(old))] = _affine(narrow[:, new], latents[:, old])
    return PrunedGMAVAE(wide, change, matrices, [dims.tolist() for dims in new_dims])


def _affine(inputs: np.ndarray, outputs: np.ndarray) -> Tensor:
    """The least-squares map (k + 1, r), with its offset last. Directions that are hardly used are not amplified."""
    weight = np.linalg.lstsq(inputs - inputs.mean(0), outputs - outputs.mean(0), rcond=0.03)[0]
    return torch.from_numpy(np.vstack([weight, outputs.mean(0) - inputs.mean(0) @ weight])).float()
