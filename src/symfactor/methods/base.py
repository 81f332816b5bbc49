"""The protocol that the steps and every baseline share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.errors import InputError
from symfactor.training import Batch, Schedule
from symfactor.training.networks.network import Network


@dataclass(frozen=True)
class Told:
    """What a method may be told beyond the transitions. Actions are positions in the sorted labels.

    Attributes:
        latent_dim: the size of a minimal latent.
        groups: each subgroup's actions. An action in none is the identity.
        block_sizes: each subgroup's dimensions, in the order of `groups`. Blocks lie one after another.
        representation: (m, d, d) each action's true matrix, orthogonal and block-diagonal in those blocks.
    """

    latent_dim: int | None = None
    groups: Sequence[Sequence[int]] | None = None
    block_sizes: Sequence[int] | None = None
    representation: np.ndarray | None = None

    def only(self, names: Sequence[str]) -> "Told":
        """These facts and no others, so that a method cannot use what it does not declare."""
        if missing := [name for name in names if getattr(self, name, None) is None]:
            known = ", ".join(item.name for item in fields(self))
            raise InputError(f"This method must be told {', '.join(missing)}. `Told` can hold {known}.")
        return Told(**{name: getattr(self, name) for name in names})


@dataclass(frozen=True)
class Setup:
    """What a method is built from.

    Attributes:
        networks: makes a fresh encoder and decoder for a latent of the given width.
        latent_dim: the width to use where the method is told none.
        action_count: the number of labels, or of coordinates of a continuous action.
        variance: what a frame's summed squared error is divided by. Compressed frames have a total variance of 1.
    """

    networks: Callable[[int], Network]
    latent_dim: int
    action_count: int
    variance: float = 1.0
    told: Told = field(default_factory=Told)

    @property
    def width(self) -> int:
        """The latent's width: what the method is told, else `latent_dim`."""
        return sum(self.told.block_sizes or ()) or self.told.latent_dim or self.latent_dim

    def memberships(self) -> Tensor:
        """(m, K): 1 where the action is told to be in the subgroup."""
        groups = self.told.groups or ()
        return torch.tensor([[float(action in group) for group in groups] for action in range(self.action_count)])

    def moved_dims(self) -> Tensor:
        """(m, d): 1 where the dimension is in the block of the action's subgroup."""
        return self.memberships() @ block_masks(self.told.block_sizes or ())


class Method(nn.Module, ABC):
    """An encoder and a decoder in `codec`, the losses that train them, and the actions' matrices if it learns any.

    Attributes:
        title: its name in tables.
        told: the fields of `Told` that it receives.
        default_weight, weight_grid: its main weight, and the values that the search tries.
        default_latent_dim: its latent's width in `fit_method`, where it is told none.
        walk_length: the steps of the walks in its batches.
        restarts: for each further attempt while it `has_stalled`, how many times the usual steps that takes.
    """

    title: ClassVar[str] = ""
    told: ClassVar[tuple[str, ...]] = ()
    default_weight: ClassVar[float] = 1.0
    weight_grid: ClassVar[tuple[float, ...]] = ()
    default_latent_dim: ClassVar[int] = 10
    walk_length: ClassVar[int] = 1
    restarts: ClassVar[tuple[int, ...]] = ()

    codec: Network

    def __init__(self, setup: Setup, weight: float | None = None) -> None:
        super().__init__()
        self.setup = setup
        self.weight = self.default_weight if weight is None else weight

    @abstractmethod
    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        """Named scalars, already weighted; training minimises their sum. `progress` rises from 0 to 1."""

    def encode(self, frames: Tensor) -> Tensor:
        """Frames (N, …) to latents (N, d), without noise."""
        return self.codec.encode(frames)

    def decode(self, latents: Tensor) -> Tensor:
        return self.codec.decode(latents)

    def matrices(self) -> Tensor | None:
        """(m, d, d), or None for a method that does not model actions."""
        return None

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps)

    def settle(self, graph: Batch) -> None:
        """Called once after training, without gradients, with all the transitions or a large sample of them."""

    def has_stalled(self, losses: dict[str, float]) -> bool:
        """Whether training, which ended with these losses, should start again."""
        return False

    def reconstruction(self, latents: Tensor, frames: Tensor) -> Tensor:
        """The mean squared distance from the decoded latents to the frames, over `setup.variance`."""
        decoded = self.decode(latents)
        error = nn.functional.mse_loss(decoded, frames.to(decoded.dtype), reduction="sum").float()
        return error / (len(frames) * self.setup.variance)


class ContinuousMethod(Method):
    """A method whose matrix is a function of the displacements, which it takes in radians.

    `curriculum` holds the share of the transitions, the smallest first, that each equal part of training draws from.
    """

    curriculum: ClassVar[tuple[float, ...]] = (0.25, 0.5, 1.0, 1.0, 1.0)

    @abstractmethod
    def matrices_for(self, actions: Tensor) -> Tensor:
        """(E, d, d) for the displacements (E, n)."""

    def step_matrices(self, batch: Batch) -> tuple[Tensor, ...]:
        """(W, d, d) for each step of the batch's W walks."""
        return self.matrices_for(batch.actions).unflatten(0, (-1, batch.length)).unbind(1)


def block_masks(sizes: Sequence[int]) -> Tensor:
    """(K, d): 1 where the dimension is in the block, for blocks that lie one after another."""
    return torch.eye(len(sizes)).repeat_interleave(torch.tensor(list(sizes)), 1)


def masked(matrices: Tensor, shares: Tensor) -> Tensor:
    """P ⊙ A + (1 − P) ⊙ I for the matrices (m, d, d), with P = π πᵀ from each action's `shares` π (m, d)."""
    identity = torch.eye(matrices.shape[1], device=matrices.device)
    return torch.lerp(identity, matrices, shares[:, :, None] * shares[:, None])


def move(matrices: Tensor, latents: Tensor, sources: Tensor, actions: Tensor) -> Tensor:
    """(E, d): the `latents` (n, d) at `sources` (E,), each moved by its action's matrix among (m, d, d)."""
    count, width, _ = matrices.shape
    if len(latents) * count <= len(actions) * width:
        # One product of every frame with every matrix is cheaper than a copy of a matrix for every transition.
        moved = (latents @ matrices.flatten(0, 1).T).view(-1, width)
        return moved.index_select(0, sources * count + actions)
    return (matrices.index_select(0, actions) * latents.index_select(0, sources)[:, None]).sum(2)


def rolled(encoded: Tensor, matrices: Sequence[Tensor], batch: Batch) -> tuple[Tensor, Tensor]:
    """The latents along the W walks by each step's matrices (W, d, d), and the frames that they stand for."""
    starts = batch.sources[:: batch.length]
    latents, shown = [encoded[starts]], [starts]
    for matrix, (sources, _, targets, follows) in zip(matrices, batch.steps(), strict=True):
        before = torch.where(follows[:, None], latents[-1], encoded.index_select(0, sources))
        latents.append((matrix * before[:, None]).sum(2))
        shown.append(targets)
    return torch.cat(latents), torch.cat(shown)
