"""Where latents stand in a continuous factor, in the units of the log. It is read from the generators alone."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag, expm
from scipy.spatial.transform import Rotation

from symfactor.kinds.continuous.blocks import Block, Circle, Pose, Shift, SO3Block, as_pose
from symfactor.kinds.continuous.estimators import ROUNDING, SAME_DIRECTION, outside
from symfactor.structure import Factor, Part

NEWTON_STEPS, LONGEST_STEP = 30, 0.5


def coordinate_count(factor: Factor) -> int:
    return len(factor.parts) or factor.group_dimension or 1


def own_generators(factor: Factor, generators: np.ndarray) -> np.ndarray:
    """(columns, k, k): those of the factor's columns, on its dimensions, from those of all (n, d, d)."""
    return generators[np.ix_([int(action) for action in factor.actions], factor.dims, factor.dims)]


def factor_coordinates(factor: Factor, generators: np.ndarray, latents: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(N, K) for latents (N, d), counted from the `origin` (d,)."""
    own, latents = own_generators(factor, generators), np.vstack([origin, latents])[:, factor.dims]
    blocks = read_blocks(own, latents)
    if not (axes := _axes(factor, blocks)):
        return _logarithms(_spanning(own, coordinate_count(factor)), latents[1:], latents[0])
    coordinates = np.hstack([_read(*pair) for pair in zip(blocks, axes, strict=False)])
    if len(blocks) > len(axes):
        coordinates[:, 2] = counted_turns(*blocks) / axes[0][2, 2]
    return coordinates[1:]


def factor_latents(factor: Factor, generators: np.ndarray, coordinates: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(N, k) the factor's block at these coordinates (N, K): the inverse of `factor_coordinates`."""
    own, origin = own_generators(factor, generators), origin[factor.dims]
    blocks = read_blocks(own, np.tile(origin, (len(coordinates), 1)))
    if not (axes := _axes(factor, blocks)):
        return expm(np.tensordot(coordinates, _spanning(own, coordinates.shape[1]), 1)) @ origin
    motions = np.split(coordinates @ block_diag(*axes), np.cumsum([len(part) for part in axes])[:-1], 1)
    if len(blocks) > len(axes):
        motions.append(motions[0][:, 2:] / _radians_a_unit(*blocks))
    latents = []
    for block, motion in zip(blocks, motions, strict=True):
        # A pose goes to its place before it turns.
        turn = motion * ([0, 0, 1] if isinstance(block, Pose) else 1)
        latents.append(block.moved(block.moved(block.latents, motion - turn), turn))
    return np.hstack(latents)


def read_blocks(generators: np.ndarray, latents: np.ndarray) -> list[Block]:
    """The exact blocks that have these generators (n, k, k) and latents (N, k), or none if any part was learnt."""
    total = latents.shape[1]
    shapes = [(SO3Block, 6), (Pose, 4), (SO3Block, 3), (Circle, 2), *((Shift, size) for size in range(2, total + 1))]
    for kind, size in (shape for shape in shapes if shape[1] <= total):
        block, own = kind(np.zeros(0), latents[:, :size]), generators[:, :size, :size]
        rates = np.tensordot(own, block.basis, ((1, 2), (1, 2))) / np.square(block.basis).sum((1, 2))
        block = replace(block, rates=rates)
        left = own - block.generators, generators[:, :size, size:], generators[:, size:, :size]
        if max(np.abs(part).max(initial=0) for part in left) < ROUNDING * np.abs(own).max():
            rest = read_blocks(generators[:, size:, size:], latents[:, size:])
            return [block, *rest] if rest or size == total else []
    return []


def counted_turns(pose: Block, line: Block) -> np.ndarray:
    """(N,) the radians by which a pose has turned since its first latent, with the whole turns on its line."""
    headings = pose.latents[:, 2:] @ [1, 1j]
    angles = np.angle(headings * headings[0].conj())
    counted = (line.latents[:, 0] - line.latents[0, 0]) * _radians_a_unit(pose, line)
    return angles + 2 * np.pi * np.round((counted - angles) / (2 * np.pi))


def _radians_a_unit(pose: Block, line: Block) -> float:
    turns = pose.rates[:, 2]
    return float(turns @ turns / (turns @ line.rates[:, 0]))


def _axes(factor: Factor, blocks: list[Block]) -> list[np.ndarray]:
    """For each block (m, m), the motion in a unit of each of its coordinates; or none, if those are not the factor's.

    A line that counts a pose's turns has no coordinate of its own.
    """
    blocks, parts, axes = blocks[:1] if as_pose(blocks) else blocks, iter(factor.parts), []
    if sum(len(block.basis) for block in blocks) != coordinate_count(factor):
        return []
    for block in blocks:
        own = [(rates, next(parts, None)) for rates in block.rates.T]
        if isinstance(block, Pose):
            own[1] = own[0]
        axes.append(_rotation_axes(block.rates) if isinstance(block, SO3Block) else np.diag([unit(*o) for o in own]))
    return axes


def unit(rates: np.ndarray, part: Part | None) -> float:
    """The motion in a coordinate of 1: as a part's steps have it, or else that of the first column that moves."""
    if not part:
        return float(rates[np.argmax(rates != 0)])
    column = np.argmax(np.abs(part.steps))
    return float(rates[column] / part.steps[column])


def _rotation_axes(rates: np.ndarray) -> np.ndarray:
    """(3, 3) the first columns' rotation vectors that span space. Two are completed in the unit of the first."""
    axes: list[np.ndarray] = []
    for rate in rates[rates.any(1)]:
        rows = np.array([*axes, rate])
        if np.linalg.matrix_rank(rows / np.linalg.norm(rows, axis=1, keepdims=True), 0.1) == len(rows):
            axes.append(rate)
    if len(axes) == 2:
        axes.append(np.cross(axes[0], axes[1]) / np.linalg.norm(axes[1]))
    return np.pad(axes, ((0, 3 - len(axes)), (0, 0)))


def _read(block: Block, axes: np.ndarray) -> np.ndarray:
    """(N, m) the coordinates of a block's latents, from its first one."""
    latents, units = block.latents, np.diag(axes)
    if isinstance(block, SO3Block):
        return _rotation_vectors(latents) @ np.linalg.pinv(axes)
    if isinstance(block, Pose):
        places = (block.places - block.places[0]) / complex(*latents[0, 2:]) / units[0]
        return np.column_stack([places.real, places.imag, _read(block.heading, axes[2:, 2:])])
    if isinstance(block, Circle):
        return (block.angles[:, None] - block.angles[0]) / units % (2 * np.pi / np.abs(units))
    return (latents - latents[0])[:, :-1] / units


def _rotation_vectors(latents: np.ndarray) -> np.ndarray:
    """(N, 3) the least rotations that take the first of the directions (N, 3) or attitudes (N, 6) to each."""
    if latents.shape[1] == 3:
        across = np.cross(latents[0], latents)
        sines = np.linalg.norm(across, axis=1, keepdims=True)
        return across / sines.clip(1e-300) * np.arctan2(sines, latents @ latents[:1].T)
    frames = np.hstack([latents, np.cross(latents[:, :3], latents[:, 3:])]).reshape(-1, 3, 3)
    return Rotation.from_matrix(frames.mT @ frames[0]).as_rotvec()


def _spanning(generators: np.ndarray, count: int) -> np.ndarray:
    """(count, k, k): the generators that are independent, then brackets of the size of the first, the newest first."""
    basis: list[np.ndarray] = []

    def novelty(matrix: np.ndarray) -> float:
        return outside(matrix, [known / np.linalg.norm(known) for known in basis])

    for generator in generators:
        if len(basis) < count and novelty(generator) > SAME_DIRECTION:
            basis.append(generator)
    while len(basis) < count:
        bracket = max((a @ b - b @ a for a, b in combinations(basis, 2)), key=novelty, default=0 * generators[0])
        basis.append(bracket * np.linalg.norm(generators[0]) / (np.linalg.norm(bracket) or 1.0))
    return np.stack(basis)


def _logarithms(basis: np.ndarray, latents: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(N, K) the θ for which exp(Σ θ_a basis_a) takes the origin nearest to each latent, by damped Gauss–Newton."""
    sizes = np.linalg.norm(basis, 2, axis=(1, 2)).clip(1e-300)
    basis, nudges = basis / sizes[:, None, None], 1e-5 * np.eye(len(basis) + 1, len(basis), -1)
    found = np.zeros((len(latents), len(basis)))
    open_rows = np.arange(len(latents))
    for _ in range(NEWTON_STEPS):
        if not len(open_rows):
            break
        reached = expm(np.tensordot(found[open_rows, None] + nudges, basis, 1)) @ origin
        slopes = (reached[:, 1:] - reached[:, :1]) / 1e-5
        damped = slopes @ slopes.swapaxes(1, 2) + 1e-4 * np.eye(len(basis))
        steps = np.linalg.solve(damped, slopes @ (latents[open_rows] - reached[:, 0])[..., None])[..., 0]
        lengths = np.linalg.norm(steps, axis=1, keepdims=True)
        found[open_rows] += steps / (lengths / LONGEST_STEP).clip(1)
        open_rows = open_rows[lengths[:, 0] > 1e-6]
    return found / sizes
