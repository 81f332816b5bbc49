"""The blocks of a continuous model: the smallest exact representations of a circle, R^k, SO(3) and SE(2)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import block_diag, expm
from scipy.spatial.transform import Rotation

AXES = np.cross(np.eye(3)[:, None], np.eye(3)[None]).swapaxes(1, 2)
"""(3, 3, 3) the generators of the rotations about x, y and z."""
ALIGNED = 0.999
"""The cosine between two blocks' rates above which they are one motion."""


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

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        """The nearest latents (N, size) that the block can have."""
        return latents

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

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        return unit_vectors(latents)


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

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        return np.pad(latents[:, :-1], ((0, 0), (0, 1)), constant_values=1)


@dataclass(frozen=True)
class Stopped(Shift):
    """One position that goes no further than its `limits`, of which one may be infinite. Its matrices ignore them."""

    limits: tuple[float, float]

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        return np.column_stack([(latents[:, 0] + motions[:, 0]).clip(*self.limits), latents[:, 1]])

    def matrices(self, displacements: np.ndarray) -> np.ndarray:
        return Shift(self.rates, self.latents).matrices(displacements)


class Pose(Block):
    """A place and a heading in the plane, (x, y, cos, sin). It moves forwards, sideways and round, in its own frame."""

    kind = "pose"

    @staticmethod
    def at(velocities: np.ndarray, places: np.ndarray, heading: Circle) -> "Pose":
        """The columns' `velocities` (n,) at heading 0, and the frames' `places` (F,), are complex numbers."""
        rates = np.column_stack([velocities.real, velocities.imag, heading.rates])
        return Pose(rates, np.column_stack([places.real, places.imag, heading.latents]))

    @property
    def velocities(self) -> np.ndarray:
        return self.rates[:, 0] + 1j * self.rates[:, 1]

    @property
    def places(self) -> np.ndarray:
        return self.latents[:, 0] + 1j * self.latents[:, 1]

    @property
    def heading(self) -> Circle:
        return Circle(self.rates[:, 2:], self.latents[:, 2:])

    @property
    def basis(self) -> np.ndarray:
        turn, drives, keeps = AXES[2, :2, :2], np.eye(2, k=1), np.diag([0.0, 1.0])
        return np.stack([np.kron(drives, np.eye(2)), np.kron(drives, turn), np.kron(keeps, turn)])

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        places, headings = latents[:, 0] + 1j * latents[:, 1], latents[:, 2] + 1j * latents[:, 3]
        places = places + headings * chords(motions[:, 2]) * (motions[:, 0] + 1j * motions[:, 1])
        headings = headings * np.exp(1j * motions[:, 2])
        return np.column_stack([places.real, places.imag, headings.real, headings.imag])

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        return np.hstack([latents[:, :2], unit_vectors(latents[:, 2:])])


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-30)


def as_pose(blocks: list[Block]) -> Pose | None:
    """The pose, if that is all the blocks are, but for a line that turns with its heading and so counts whole turns."""
    match blocks:
        case [Pose() as pose]:
            return pose
        case [Pose() as pose, line] if type(line) is Shift and line.size == 2:
            turns, rates = pose.rates[:, 2], line.rates[:, 0]
            return pose if abs(turns @ rates) > ALIGNED * np.linalg.norm(turns) * np.linalg.norm(rates) else None
    return None


def counted_turns(pose: Pose, line: Block, origin: np.ndarray) -> np.ndarray:
    """(N,) the radians by which a pose has turned since the `origin` (6,), with the whole turns on its line."""
    turns = pose.rates[:, 2]
    angles = pose.heading.angles - np.arctan2(origin[3], origin[2])
    counted = (line.latents[:, 0] - origin[4]) * (turns @ turns) / (turns @ line.rates[:, 0])
    return angles + 2 * np.pi * np.round((counted - angles) / (2 * np.pi))


def chords(turns: np.ndarray) -> np.ndarray:
    """Where an arc of length 1 ends that starts along the real axis and turns by so many radians."""
    return np.sinc(turns / (2 * np.pi)) * np.exp(0.5j * turns)


class SO3Block(Block):
    """Unit vectors that turn together in space: one for a direction, or two at right angles for a pose."""

    kind = "spin"

    @property
    def basis(self) -> np.ndarray:
        return np.stack([np.kron(np.eye(self.size // 3), axis) for axis in AXES])

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        turns = Rotation.from_rotvec(motions).as_matrix()
        return (latents.reshape(len(latents), -1, 3) @ turns.swapaxes(1, 2)).reshape(latents.shape)

    def matrices(self, displacements: np.ndarray) -> np.ndarray:
        return np.kron(np.eye(self.size // 3), Rotation.from_rotvec(displacements @ self.rates).as_matrix())

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        left, _, right = np.linalg.svd(latents.reshape(len(latents), self.size // 3, 3), full_matrices=False)
        return (left @ right).reshape(latents.shape)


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
