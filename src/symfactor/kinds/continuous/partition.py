"""From blocks to factors: the finest sets of columns that commute and whose subgroups meet only in the identity."""

from dataclasses import dataclass, field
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
from symfactor.kinds.continuous.parts import joint_limits, joint_parts, pose_parts
from symfactor.structure import Factor

EXACT = 0.02
LEARNT = 0.15
"""The relative size below which a bracket counts as zero: for exact generators, and for those of a free block."""
WIDEST_GAP = 0.01
"""If the moves leave more of a circle unswept, a line would explain them as well."""
LEAST_STEERING = 0.1


@dataclass(frozen=True)
class Subgroup:
    """Some columns of the action, and the blocks that only they move."""

    columns: list[int]
    blocks: list[Block]

    def factor(self, dims: list[int], units: np.ndarray, *, whole: bool = False) -> Factor:
        """The factor on these dimensions, with its joints as parts unless it is kept `whole`.

        `units` (n,) are the log's units in a step of each column.
        """
        dimension, pose = group_dimension(self.blocks), as_pose(self.blocks)
        blocks: list[Block] = [pose] if pose else self.blocks
        only = blocks[0] if len(blocks) == 1 and not isinstance(blocks[0], Free) else None
        names = {(Circle, 1): "SO(2)", (Shift, 1): "R", (Stopped, 1): "R", (SO3Block, 3): "SO(3)", (Pose, 3): "SE(2)"}
        found = []
        if pose:
            found = pose_parts(pose, dims, units)
        elif not whole and dimension == len(self.blocks) > 1 and all(block.size == 2 for block in self.blocks):
            found = joint_parts(self.blocks, self.columns, dims, units)
        return Factor(
            actions=list(self.columns),
            dims=dims,
            group=names.get((type(only), dimension)) if only else None,
            periods=[_period(blocks, column, units[column]) for column in self.columns],
            group_dimension=dimension,
            parts=found,
            limits=joint_limits(only, only.rates[only.columns[0], 0] / units[only.columns[0]]) if only else [],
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


@dataclass(frozen=True)
class LieProduct:
    """The blocks in the order of the latent, and the user's `groups` of columns, if they gave any.

    `undecided` are the columns whose joints could be told apart in several ways that are equally good.
    """

    blocks: list[Block]
    groups: list[list[int]] | None = None
    undecided: list[int] = field(default_factory=list)

    @property
    def factors(self) -> list[Subgroup]:
        return subgroups(self.blocks, self.groups)

    @property
    def parts(self) -> list[list[int]]:
        return [factor.columns for factor in self.factors]

    def dims(self, some: list[Block]) -> list[int]:
        """The latent dimensions of these of its blocks."""
        owners = [any(block is one for one in some) for block in self.blocks]
        return np.flatnonzero(np.repeat(owners, [block.size for block in self.blocks])).tolist()


def subgroups(blocks: list[Block], groups: list[list[int]] | None = None) -> list[Subgroup]:
    """Join the columns that move one block, and those of each of the given groups. Static blocks belong to none.

    Two columns that move one irreducible block either do not commute or generate subgroups that meet; columns that
    share none do neither, and their orbits multiply.
    """
    moving = [block for block in blocks if block.columns]
    count = len(blocks[0].rates)
    joined = np.zeros((count, count), bool)
    for columns in [*(block.columns for block in moving), *(groups or [])]:
        joined[np.ix_(columns, columns)] = True
    labels = connected_components(joined)[1]
    found = [
        Subgroup(np.flatnonzero(labels == label).tolist(), [b for b in moving if labels[b.columns[0]] == label])
        for label in dict.fromkeys(labels)
    ]
    return [part for part in found if part.blocks]


def merged_shifts(blocks: list[Block]) -> list[Block]:
    """The same blocks, with the lines that have no stops sharing a single constant."""
    if not (lines := [block for block in blocks if type(block) is Shift]):
        return blocks
    positions = np.concatenate([line.latents[:, :-1] for line in lines], 1)
    merged = Shift.at(np.concatenate([line.rates for line in lines], 1), positions)
    return [*(block for block in blocks if type(block) is not Shift), merged]


def single_lines(block: Block) -> list[Block]:
    """The block, or each of its lines with a constant of its own."""
    if type(block) is not Shift:
        return [block]
    return [Shift.at(block.rates[:, [line]], block.latents[:, [line]]) for line in range(block.size - 1)]


def relative_brackets(blocks: list[Block]) -> np.ndarray:
    """(n, n): ‖[L_i, L_j] z‖ over the size of its two terms, on the log's latents. 0 for columns that commute."""
    generators, root = _on_latents(blocks)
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
    tolerance = LEARNT if any(isinstance(block, Free) for block in blocks) else EXACT
    return len(lie_algebra(*_on_latents(blocks), tolerance))


def outside(vector: np.ndarray, span: list[np.ndarray]) -> float:
    """The sine of the angle between a vector and the span of others of its shape."""
    flat, basis = vector.ravel(), np.reshape(span, (-1, vector.size)).T
    return float(np.linalg.norm(flat - basis @ np.linalg.lstsq(basis, flat)[0]) / (np.linalg.norm(flat) or 1.0))


def lie_algebra(generators: np.ndarray, root: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """A basis of what the generators (n, d, d) and their brackets span, each moving a typical latent at unit speed.

    `root` is the latents' `moment_root`. A part outside the span counts if its relative size passes the tolerance.
    """
    basis: list[np.ndarray] = []

    def grew(matrix: np.ndarray, size: float) -> bool:
        speed = np.linalg.norm(matrix @ root)
        if is_new := speed * outside(matrix @ root, [known @ root for known in basis]) > tolerance * size > 0:
            basis.append(matrix / speed)
        return bool(is_new)

    for generator in generators:
        grew(generator, float(np.linalg.norm(generator @ root)))
    while any(
        grew(a @ b - b @ a, max(*(float(np.linalg.norm(term @ root)) for term in (a @ b, b @ a)), 1 / len(root)))
        for a, b in combinations(list(basis), 2)
    ):
        pass
    return basis


def moment_root(latents: np.ndarray) -> np.ndarray:
    """A root R (d, d) of the second moment of the latents (N, d): ‖B R‖² = E‖B z‖²."""
    values, axes = np.linalg.eigh(latents.T @ latents / len(latents))
    return axes * np.sqrt(values.clip(0))


def _on_latents(blocks: list[Block]) -> tuple[np.ndarray, np.ndarray]:
    latents = np.concatenate([block.latents for block in blocks], 1)
    return joint_generators(blocks, len(blocks[0].rates)), moment_root(latents)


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
    return bool(abs(pose.rates[column, 2]) > LEAST_STEERING * np.abs(pose.rates[:, 2]).max())


def widest_gap(angles: np.ndarray, turns: np.ndarray) -> tuple[float, float]:
    """The width and the middle, as shares of the circle, of the widest arc that no move passes over.

    The moves start at the angles (E,) and go on by `turns` (E,), both in radians.
    """
    starts = (angles + turns.clip(None, 0)) / (2 * np.pi) % 1
    order = np.argsort(starts)
    starts, ends = starts[order], (starts + np.abs(turns) / (2 * np.pi))[order]
    gaps = starts - np.maximum.accumulate(np.concatenate([[ends.max() - 1], ends[:-1]]))
    return float(gaps.max()), float(starts[gaps.argmax()] - gaps.max() / 2)
