"""The blocks of a continuous model: the smallest exact representations of a circle, R^k, SO(3) and SE(2)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import block_diag, expm, qr

from symfactor.kinds.continuous.estimators import (
    ROUNDING,
    SAME_DIRECTION,
    applied,
    bilinear,
    outside,
    strongest,
    with_constant,
)

AXES = np.cross(np.eye(3)[:, None], np.eye(3)[None]).swapaxes(1, 2)
"""(3, 3, 3) the generators of the rotations about x, y and z."""


@dataclass(frozen=True, eq=False)
class Block(ABC):
    """Displacements θ (n,) move the block by exp(Σ_a (θ @ rates)_a · basis_a).

    Attributes:
        rates: (n, m) how far a unit of each column goes along each of the m basis generators.
        latents: (F, size) where the block puts each frame of the log.
    """

    rates: np.ndarray
    latents: np.ndarray

    kind: ClassVar[str]
    pieces: ClassVar[int] = 1
    """The equal parts of the latent that are each measured by their own step, lest one hide the errors of another."""

    @property
    @abstractmethod
    def basis(self) -> np.ndarray:
        """(m, size, size)."""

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

    def exp(self, motions: np.ndarray) -> np.ndarray:
        """(…, size, size) for motions (…, m) along the basis, by Rodrigues's formula: G³ = −angle² G in each group."""
        basis, size = self.basis, self.size
        turns = np.linalg.norm(motions[..., np.einsum("aij,aji->a", basis, basis) < 0], axis=-1, keepdims=True)
        halved, squares = motions * np.sinc(turns / (2 * np.pi)), (basis[:, None] @ basis).reshape(-1, size, size)
        first = np.tensordot(halved * np.cos(turns / 2), basis, 1)
        return np.eye(size) + first + np.tensordot(bilinear(halved, halved) / 2, squares, 1)

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        """Latents (N, size) after the motions (N, m)."""
        return applied(self.exp(motions), latents)

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        """The nearest latents (N, size) that the block can have."""
        return latents

    def standardised(self) -> Self:
        """With any positions centred and of unit spread, since they have no size of their own."""
        return self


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

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        return unit_vectors(latents)


class Shift(Block):
    """Positions (s_1, …, s_k, 1). The constant lets a matrix add to them. With one position, it is a *line*."""

    kind = "shift"

    @staticmethod
    def at(rates: np.ndarray, positions: np.ndarray) -> "Shift":
        """The block with the rates (n, k) that puts the frames at the positions (F, k). A line needs no last axis."""
        return Shift(rates.reshape(len(rates), -1), with_constant(positions))

    @property
    def basis(self) -> np.ndarray:
        units = np.eye(self.size)
        return units[:-1, :, None] * units[-1]

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        return with_constant(latents[:, :-1])

    def standardised(self) -> Self:
        positions = self.latents[:, :-1] - self.latents[:, :-1].mean(0)
        spread = positions.std() or 1.0
        return replace(self, rates=self.rates / spread, latents=with_constant(positions / spread))


@dataclass(frozen=True, eq=False)
class Stopped(Shift):
    """A line that goes no further than its `limits` (2,), of which one may be infinite. `exp` ignores them."""

    limits: np.ndarray

    def moved(self, latents: np.ndarray, motions: np.ndarray) -> np.ndarray:
        return with_constant((latents[:, 0] + motions[:, 0]).clip(*self.limits))

    def standardised(self) -> Self:
        positions = self.latents[:, 0]
        return replace(super().standardised(), limits=(self.limits - positions.mean()) / positions.std())


class Pose(Block):
    """A place and a heading in the plane, (x, y, cos, sin). It moves forwards, sideways and round, in its own frame."""

    kind, pieces = "pose", 2

    @staticmethod
    def at(velocities: np.ndarray, places: np.ndarray, heading: Block) -> "Pose":
        """The columns' `velocities` (n,) at heading 0, and the frames' `places` (F,), are complex numbers."""
        rates = np.column_stack([velocities.real, velocities.imag, heading.rates])
        return Pose(rates, np.column_stack([places.real, places.imag, heading.latents]))

    @property
    def velocities(self) -> np.ndarray:
        return self.rates[:, :2] @ [1, 1j]

    @property
    def places(self) -> np.ndarray:
        return self.latents[:, :2] @ [1, 1j]

    @property
    def heading(self) -> Circle:
        return Circle(self.rates[:, 2:], self.latents[:, 2:])

    @property
    def basis(self) -> np.ndarray:
        turn, drives, keeps = AXES[2, :2, :2], np.eye(2, k=1), np.diag([0.0, 1.0])
        return np.stack([np.kron(drives, np.eye(2)), np.kron(drives, turn), np.kron(keeps, turn)])

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        return np.hstack([latents[:, :2], unit_vectors(latents[:, 2:])])

    def standardised(self) -> "Pose":
        spread = self.places.std() / np.sqrt(2) or 1.0
        return Pose.at(self.velocities / spread, (self.places - self.places.mean()) / spread, self.heading)

    def facing_forwards(self) -> "Pose":
        """At the point of the body round which it turns, and with forwards where the strongest column drives it."""
        turns = self.rates[:, 2]
        if turns[strongest(turns)[-1]] < 0:
            return Pose(self.rates * [1, -1, -1], self.latents * [1, -1, 1, -1]).facing_forwards()
        arm, headings = self.velocities @ turns / (turns @ turns), self.latents[:, 2:] @ [1, 1j]
        velocities, places = self.velocities - arm * turns, self.places + 1j * arm * headings
        forwards = np.angle(velocities[strongest(velocities)[0]])
        heading = self.heading.moved(self.heading.latents, np.array([forwards]))
        return Pose.at(velocities * np.exp(-1j * forwards), places, Circle(self.heading.rates, heading))

    def driving(self, least_share: float) -> np.ndarray:
        """(n, 3) marks the velocities that pass a share of the greatest, and every turn that is not 0."""
        return np.abs(self.rates) > least_share * np.abs(self.velocities).max() * np.array([1, 1, 0])


class SO3Block(Block):
    """Unit vectors that turn together in space: one for a direction, or two at right angles for an attitude."""

    kind = "spin"

    @property
    def basis(self) -> np.ndarray:
        return np.kron(np.eye(self.size // 3), AXES)

    def on_orbit(self, latents: np.ndarray) -> np.ndarray:
        left, _, right = np.linalg.svd(latents.reshape(len(latents), self.size // 3, 3), full_matrices=False)
        return (left @ right).reshape(latents.shape)

    def steadiest(self) -> tuple[np.ndarray, np.ndarray]:
        """(F, 3) the unit vector of the body that turns least, and the pole (3,) round which it stays."""
        vectors = self.latents.reshape(len(self.latents), -1, 3)
        if vectors.shape[1] == 2:
            vectors = np.concatenate([vectors, np.cross(vectors[:, :1], vectors[:, 1:])], 1)
        mixes, _, poles = np.linalg.svd(vectors.mean(0))
        return mixes[:, 0] @ vectors, poles[0]


class Still(Block):
    """Numbers that no action changes. They tell separate orbits apart."""

    kind = "still"

    @property
    def basis(self) -> np.ndarray:
        return np.zeros((0, self.size, self.size))


class Free(Block):
    """A representation of any other group, as it was learnt: its rates are the entries of the generators."""

    kind = "free"

    @property
    def basis(self) -> np.ndarray:
        return np.eye(self.size**2).reshape(-1, self.size, self.size)

    def exp(self, motions: np.ndarray) -> np.ndarray:
        return expm(np.tensordot(motions, self.basis, 1))


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-30)


def chords(turns: np.ndarray) -> np.ndarray:
    """Where an arc of length 1 ends that starts along the real axis and turns by so many radians."""
    return np.sinc(turns / (2 * np.pi)) * np.exp(0.5j * turns)


def as_pose(blocks: Sequence[Block]) -> Pose | None:
    """The pose, if that is all the blocks are, but for a line that turns with its heading and so counts whole turns."""
    match blocks:
        case [Pose() as pose]:
            return pose
        case [Pose() as pose, line] if type(line) is Shift and line.size == 2:
            return pose if outside(line.rates, [pose.heading.rates]) < SAME_DIRECTION else None
    return None


def stacked(joints: Sequence[Block]) -> tuple[np.ndarray, np.ndarray]:
    """The rates (n, k) of circles and shifts side by side, and their angles or positions (F, k)."""
    values = [joint.angles if isinstance(joint, Circle) else joint.latents[:, :-1] for joint in joints]
    return np.hstack([joint.rates for joint in joints]), np.column_stack(values)


def mixture(joints: Sequence[Block], weights: np.ndarray) -> Circle | Shift:
    """The sum of circles and lines with these weights (k,), of the first one's kind. An angle's weight is whole."""
    rates, values = stacked(joints)
    rates = rates @ weights
    rates[np.abs(rates) < ROUNDING * np.abs(rates).max()] = 0
    return (Circle if isinstance(joints[0], Circle) else Shift).at(rates, values @ weights)


def lines_apart(lines: Sequence[Block]) -> list[Block]:
    """Any mixture of lines is a line. These each have a column to themselves."""
    if not lines:
        return []
    rates = stacked(lines)[0]
    pivots = qr(rates.T, pivoting=True)[2][: len(lines)]
    return [mixture(lines, weights).standardised() for weights in np.linalg.inv(rates[pivots]).T]


def joint_generators(blocks: Sequence[Block]) -> np.ndarray:
    """(n, d, d): the generators of the blocks, one block after another."""
    return np.stack([block_diag(*own) for own in zip(*(block.generators for block in blocks), strict=True)])


def dims_of(blocks: Sequence[Block], some: Sequence[Block]) -> list[int]:
    """The dimensions that some of the blocks have in the latent of all."""
    return np.flatnonzero(np.repeat([block in some for block in blocks], [block.size for block in blocks])).tolist()
