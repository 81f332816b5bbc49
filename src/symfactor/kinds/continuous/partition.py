"""From blocks to factors: the finest sets of columns that commute and whose subgroups meet only in the identity."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from symfactor.kinds.continuous.blocks import (
    Block,
    Circle,
    Free,
    Pose,
    Shift,
    SO3Block,
    Stopped,
    as_pose,
    joint_generators,
)
from symfactor.kinds.continuous.estimators import FAINT_SHARE, SLIGHT, outside, strongest
from symfactor.structure import Factor, Part

LEARNT = 0.15
"""The relative size below which a bracket of learnt generators counts as zero."""
_NAMES = {(Circle, 1): "SO(2)", (Shift, 1): "R", (Stopped, 1): "R", (SO3Block, 3): "SO(3)", (Pose, 3): "SE(2)"}


@dataclass(frozen=True)
class Subgroup:
    """Some columns of the action, and the blocks that only they move."""

    columns: list[int]
    blocks: list[Block]

    def factor(self, dims: list[int], units: np.ndarray, *, whole: bool = False) -> Factor:
        """The factor on these dimensions, with its joints as parts unless it is kept `whole`.

        `units` (n,) are the log's units in a step of each column.
        """
        dimension, pose, first = group_dimension(self.blocks), as_pose(self.blocks), self.blocks[0]
        blocks: list[Block] = [pose] if pose else self.blocks
        parts = _pose_parts(pose, dims, units) if pose else []
        if not whole and dimension == len(blocks) > 1 and all(block.size == 2 for block in blocks):
            parts = [self._joint(number, dims, units) for number in range(dimension)]
        is_single, column = len(blocks) == 1, first.columns[0]
        return Factor(
            actions=list(self.columns),
            dims=dims,
            group=_NAMES.get((type(first), dimension)) if is_single else None,
            periods=[_period(blocks, column, units[column]) for column in self.columns],
            group_dimension=dimension,
            parts=parts,
            limits=_limits(first, first.rates[column, 0] / units[column]) if is_single else [],
        )

    def _joint(self, number: int, dims: list[int], units: np.ndarray) -> Part:
        """One of its circles or lines, in the unit of the column that moves it most."""
        block = self.blocks[number]
        rates, is_dial = block.rates[:, 0] / units, isinstance(block, Circle)
        unit = rates[strongest(block.rates[:, 0])[0]]
        return Part(
            name=f"{'dial' if is_dial else 'slider'} {sum(other.kind == block.kind for other in self.blocks[:number])}",
            group="SO(2)" if is_dial else "R",
            dims=dims[2 * number : 2 * number + 2],
            states=None,
            steps=(rates[self.columns] / unit + 0.0).tolist(),
            period=float(2 * np.pi / abs(unit)) if is_dial else None,
            limits=_limits(block, unit),
        )

    @property
    def is_mixture(self) -> bool:
        """Whether it is several lines or circles, which could as well be mixed with each other."""
        return len(self.blocks) > 1 and all(isinstance(block, Circle | Shift) for block in self.blocks)

    def splits(self) -> bool:
        """Whether a free block may hide a finer structure: its columns all commute, or fall into commuting sets."""
        joined = relative_brackets(self.blocks)[np.ix_(self.columns, self.columns)] > LEARNT
        is_free = any(isinstance(block, Free) for block in self.blocks)
        return is_free and (not joined.any() or connected_components(joined)[0] > 1)


def subgroups(blocks: Sequence[Block], groups: list[list[int]] | None = None) -> list[Subgroup]:
    """Join the columns that move one block, and those of each of the given groups. Static blocks belong to none.

    Two columns that move one irreducible block either do not commute or generate subgroups that meet; columns that
    share none do neither, and their orbits multiply.
    """
    moving = [block for block in blocks if block.columns]
    joined = np.eye(len(blocks[0].rates), dtype=bool)
    for columns in [*(block.columns for block in moving), *(groups or [])]:
        joined[np.ix_(columns, columns)] = True
    labels = connected_components(joined)[1]
    found = [
        Subgroup(np.flatnonzero(labels == label).tolist(), [b for b in moving if labels[b.columns[0]] == label])
        for label in dict.fromkeys(labels)
    ]
    return [part for part in found if part.blocks]


def _limits(block: Block, unit: float) -> list[float | None]:
    """The coordinates of the two stops, if it has any, where a coordinate of 1 moves the latent by `unit`."""
    if not isinstance(block, Stopped):
        return []
    ends = np.sort(block.limits / unit)
    return [float(end) if np.isfinite(end) else None for end in ends - ends[np.isfinite(ends)][0]]


def _pose_parts(pose: Pose, dims: list[int], units: np.ndarray) -> list[Part]:
    """x and y, whose steps are those at heading 0, and the heading.

    A length of 1 is what the strongest driving column covers in one unit, when another keeps the course straight.
    """
    turns, driving = pose.rates[:, 2], strongest(pose.velocities)[0]
    steering = np.argmax(np.abs(turns) * (np.arange(len(turns)) != driving))
    straight = pose.velocities[driving] - pose.velocities[steering] * turns[driving] / (turns[steering] or np.inf)
    length, turning = abs(straight) / units[driving], strongest(turns)[-1]
    angle = abs(turns[turning]) / units[turning]
    x, y, heading = (pose.rates / units[:, None] / [length, length, angle] + 0.0)[pose.columns].T.tolist()
    return [
        Part("x", "R", dims[:1], None, x),
        Part("y", "R", dims[1:2], None, y),
        Part("heading", "SO(2)", dims[2:], None, heading, period=float(2 * np.pi / angle)),
    ]


def _period(blocks: list[Block], column: int, unit: float) -> float | None:
    """The least displacement of the column that brings every block back, if it only turns them."""
    moved = [block for block in blocks if column in block.columns]
    # A column that steers a pose drives it round a circle. One that hardly does so was never seen to close it.
    moved = [block.heading if isinstance(block, Pose) and _steers(block, column) else block for block in moved]
    if not moved or not all(isinstance(block, Circle | SO3Block) for block in moved):
        return None
    speeds = np.array([np.linalg.norm(block.rates[column]) for block in moved])
    for turns in range(1, 13):
        laps = turns * speeds / speeds.min()
        if np.abs(laps - laps.round()).max() < 0.01:
            return float(2 * np.pi * unit * laps.round().sum() / speeds.sum())
    return None


def _steers(pose: Pose, column: int) -> bool:
    return bool(abs(pose.rates[column, 2]) > SLIGHT * np.abs(pose.rates[:, 2]).max())


def relative_brackets(blocks: Sequence[Block]) -> np.ndarray:
    """(n, n): ‖[L_i, L_j] z‖ over the size of its two terms, on the log's latents. 0 for columns that commute."""
    generators, root = joint_generators(blocks), moment_root(np.hstack([block.latents for block in blocks]))
    products = generators[:, None] @ generators[None] @ root
    sizes = np.linalg.norm(products, axis=(2, 3))
    brackets = np.linalg.norm(products - products.swapaxes(0, 1), axis=(2, 3))
    # Where both terms nearly vanish, what is left of the bracket is error.
    reach = np.linalg.norm(generators @ root, axis=(1, 2))
    floor = 0.1 * np.outer(reach, reach) / (np.linalg.norm(root) or 1.0) + 1e-300
    return brackets / np.maximum((sizes + sizes.T) / 2, floor)


def group_dimension(blocks: list[Block]) -> int:
    """The dimension of the Lie algebra that the columns generate."""
    if as_pose(blocks):
        return 3
    tolerance = LEARNT if any(isinstance(block, Free) for block in blocks) else FAINT_SHARE
    return len(lie_algebra(joint_generators(blocks), np.hstack([block.latents for block in blocks]), tolerance))


def lie_algebra(generators: np.ndarray, latents: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """A basis of what the generators (n, d, d) and their brackets span, each moving the latents (N, d) at unit speed.

    A part outside the span counts if its relative size passes the tolerance.
    """
    basis: list[np.ndarray] = []
    root = moment_root(latents)

    def speed(matrix: np.ndarray) -> float:
        return float(np.linalg.norm(matrix @ root))

    def grew(matrix: np.ndarray, size: float) -> bool:
        if is_new := speed(matrix) * outside(matrix @ root, [known @ root for known in basis]) > tolerance * size > 0:
            basis.append(matrix / speed(matrix))
        return is_new

    for generator in generators:
        grew(generator, speed(generator))
    while any(grew(a @ b - b @ a, max(speed(a @ b), speed(b @ a), 1 / len(root))) for a, b in combinations(basis, 2)):
        pass
    return basis


def moment_root(latents: np.ndarray) -> np.ndarray:
    """A root R (d, d) of the second moment of the latents (N, d): ‖B R‖² = E‖B z‖²."""
    values, axes = np.linalg.eigh(latents.T @ latents / len(latents))
    return axes * np.sqrt(values.clip(0))
