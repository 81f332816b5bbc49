"""The blocks of a continuous model: the smallest exact representations of a circle, of R^k and of SO(3)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import block_diag, expm
from scipy.spatial.transform import Rotation

AXES = np.cross(np.eye(3)[:, None], np.eye(3)[None]).swapaxes(1, 2)
"""(3, 3, 3) the generators of the rotations about x, y and z."""


@dataclass(frozen=True)
class Block(ABC):
    """Displacements θ (n,) move the block by exp(Σ_a (θ @ rates)_a · basis_a).

    Attributes:
        rates: (n, m) how far a unit of each column goes along each of the m basis generators.
        latents: (F, size) where the block puts each frame of the log.
    """

    rates: np.ndarray
    latents: np.ndarray

    kind: ClassVar[str]

    @property
    @abstractmethod
    def basis(self) -> np.ndarray:
        """(m, size, size)."""

    @abstractmethod
    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        """Latents (N, size) after the motions (N, m) along the basis."""

    @property
    def size(self) -> int:
        return self.latents.shape[1]

    @property
    def columns(self) -> list[int]:
        """The columns of the action that move it."""
        return np.flatnonzero(self.rates.any(1)).tolist()

    @property
    def generators(self) -> np.ndarray:
        """(n, size, size)."""
        return np.tensordot(self.rates, self.basis, 1)

    def predicted(self, sources: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        """(E, size): the latents of the frames `sources` (E,) after the displacements (E, n)."""
        return self.moved(self.latents[sources], displacements @ self.rates)

    def matrices(self, displacements: np.ndarray) -> np.ndarray:
        """(E, size, size) for the displacements (E, n)."""
        motions = displacements @ self.rates
        return np.stack([self.moved(np.tile(unit, (len(motions), 1)), motions) for unit in np.eye(self.size)], 2)


class Circle(Block):
    """A point (cos, sin) that turns."""

    kind = "circle"

    @staticmethod
    def at(rates: np.ndarray, angles: np.ndarray) -> "Circle":
        """The circle with the rates (n,) that puts the frames at the angles (F,)."""
        return Circle(rates[:, None], np.stack([np.cos(angles), np.sin(angles)], 1))

    @property
    def angles(self) -> np.ndarray:
        return np.arctan2(self.latents[:, 1], self.latents[:, 0])

    @property
    def basis(self) -> np.ndarray:
        return AXES[2:, :2, :2]

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        return np.cos(motions) * latents + np.sin(motions) * (latents @ self.basis[0].T)


class Shift(Block):
    """Positions (s_1, …, s_k, 1). The constant lets a matrix add to them."""

    kind = "shift"

    @staticmethod
    def at(rates: np.ndarray, positions: np.ndarray) -> "Shift":
        """The block with the rates (n, k) that puts the frames at the positions (F, k)."""
        return Shift(rates, np.pad(positions, ((0, 0), (0, 1)), constant_values=1))

    @property
    def basis(self) -> np.ndarray:
        units = np.eye(self.size)
        return units[:-1, :, None] * units[-1]

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        return latents + np.pad(motions, ((0, 0), (0, 1))) * latents[:, -1:]


class Spin(Block):
    """Unit vectors that turn together in space: one for a direction, or two at right angles for a pose."""

    kind = "spin"

    @property
    def basis(self) -> np.ndarray:
        return np.stack([np.kron(np.eye(self.size // 3), axis) for axis in AXES])

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        turns = Rotation.from_rotvec(motions).as_matrix()
        return (latents.reshape(len(latents), -1, 3) @ turns.swapaxes(1, 2)).reshape(latents.shape)


class Still(Block):
    """Numbers that no action changes. They tell separate orbits apart."""

    kind = "still"

    @property
    def basis(self) -> np.ndarray:
        return np.zeros((0, self.size, self.size))

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        return latents


class Free(Block):
    """A representation of any other group, as it was learnt: its rates are the entries of the generators."""

    kind = "free"

    @property
    def basis(self) -> np.ndarray:
        return np.eye(self.size**2).reshape(-1, self.size, self.size)

    def matrices(self, displacements: np.ndarray) -> np.ndarray:
        return expm(np.tensordot(displacements, self.generators, 1))

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        return (expm(motions.reshape(-1, self.size, self.size)) @ latents[..., None])[..., 0]


def joint_generators(blocks: list[Block], columns: int) -> np.ndarray:
    """(n, d, d): the generators of the blocks, one block after another."""
    return np.stack([block_diag(np.zeros((0, 0)), *(b.generators[i] for b in blocks)) for i in range(columns)])
