"""Where latents stand in a continuous factor, in the units of the log. It is read from the generators alone."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from symfactor.kinds.continuous.blocks import Block, Circle, Pose, Shift, SO3Block, as_pose, counted_turns
from symfactor.kinds.continuous.partition import outside
from symfactor.structure import Factor, Part

ROUNDING = 1e-9
NEWTON_STEPS, LONGEST_STEP = 30, 0.5


def factor_coordinates(factor: Factor, generators: np.ndarray, latents: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(N, K) for latents (N, d), counted from the `origin` (d,). The generators (n, d, d) are those of all columns."""
    own, count = own_generators(factor, generators), len(factor.parts) or factor.group_dimension or 1
    latents, origin = latents[:, factor.dims], origin[factor.dims]
    blocks = read_blocks(own, latents)
    if len(blocks) > 1 and (pose := as_pose(blocks)):
        headings = counted_turns(pose, blocks[1], origin) / _unit(pose.rates[:, 2], factor.parts[2:])
        return np.column_stack([_read(pose, origin[:4], factor.parts)[:, :2], headings])
    columns, start = [], 0
    for block in blocks:
        parts = [part for part in factor.parts if part.dims[0] in factor.dims[start : start + block.size]]
        columns.append(_read(block, origin[start : start + block.size], parts))
        start += block.size
    if sum(part.shape[1] for part in columns) == count:
        return np.concatenate(columns, 1)
    return _logarithms(_spanning(own, count), latents, origin)


def factor_latents(factor: Factor, generators: np.ndarray, coordinates: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(N, k) the factor's block at these coordinates (N, K): the inverse of `factor_coordinates`."""
    own, origin = own_generators(factor, generators), origin[factor.dims]
    blocks = read_blocks(own, np.tile(origin, (len(coordinates), 1)))
    if len(blocks) > 1 and (pose := as_pose(blocks)):
        turns, line = pose.rates[:, 2], blocks[1]
        counted = coordinates[:, 2:] * _unit(turns, factor.parts[2:]) * (turns @ line.rates) / (turns @ turns)
        return np.hstack([_placed(pose, coordinates, factor.parts), line.moved(line.latents, counted)])
    widths = [len(block.basis) for block in blocks]
    if sum(widths) != coordinates.shape[1]:
        return expm(np.tensordot(coordinates, _spanning(own, coordinates.shape[1]), 1)) @ origin
    latents, start = [], 0
    for block, values in zip(blocks, np.split(coordinates, np.cumsum(widths)[:-1], 1), strict=True):
        parts = [part for part in factor.parts if part.dims[0] in factor.dims[start : start + block.size]]
        latents.append(_placed(block, values, parts))
        start += block.size
    return np.hstack(latents)


def own_generators(factor: Factor, generators: np.ndarray) -> np.ndarray:
    """(columns, k, k): those of the factor's columns, on its dimensions."""
    return generators[np.ix_([int(action) for action in factor.actions], factor.dims, factor.dims)]


def read_blocks(generators: np.ndarray, latents: np.ndarray) -> list[Block]:
    """The exact blocks that have these generators (n, k, k) and latents (N, k), or none if any part was learnt."""
    blocks: list[Block] = []
    start, total = 0, latents.shape[1]
    while start < total:
        shapes = [
            (SO3Block, 6),
            (Pose, 4),
            (SO3Block, 3),
            (Circle, 2),
            *((Shift, size) for size in range(2, total + 1)),
        ]
        for kind, size in shapes:
            inside = slice(start, start + size)
            block, own = kind(np.zeros(0), latents[:, inside]), generators[:, inside, inside]
            if block.size == size:
                rates = np.tensordot(own, block.basis, ((1, 2), (1, 2))) / np.square(block.basis).sum((1, 2))
                block, left = replace(block, rates=rates), generators.copy()
                left[:, inside, inside] -= block.generators
                largest = ROUNDING * np.abs(own).max()
                if np.abs(left[:, inside]).max() < largest and np.abs(left[:, :, inside]).max() < largest:
                    break
        else:
            return []
        blocks.append(block)
        start += size
    return blocks


def _read(block: Block, origin: np.ndarray, parts: list[Part]) -> np.ndarray:
    """(N, c) for one block."""
    if isinstance(block, SO3Block):
        return _rotation_vectors(block, origin) @ np.linalg.pinv(_axes(block.rates))
    if isinstance(block, Pose):
        places = (block.places - complex(*origin[:2])) / complex(*origin[2:]) / _unit(block.rates[:, 0], parts[:1])
        return np.column_stack([places.real, places.imag, _read(block.heading, origin[2:], parts[2:])])
    units = np.array([_unit(rates, parts) for rates in block.rates.T])
    if isinstance(block, Circle):
        return (block.angles[:, None] - np.arctan2(origin[1], origin[0])) / units % (2 * np.pi / np.abs(units))
    return (block.latents - origin)[:, :-1] / units


def _placed(block: Block, coordinates: np.ndarray, parts: list[Part]) -> np.ndarray:
    """(N, size) the inverse of `_read`, for a block whose latents are all the origin."""
    if isinstance(block, SO3Block):
        return block.moved(block.latents, coordinates @ _axes(block.rates))
    if isinstance(block, Pose):
        shifts = np.pad(coordinates[:, :2] * _unit(block.rates[:, 0], parts[:1]), ((0, 0), (0, 1)))
        headings = _placed(block.heading, coordinates[:, 2:], parts[2:])
        return np.hstack([block.moved(block.latents, shifts)[:, :2], headings])
    return block.moved(block.latents, coordinates * [_unit(rates, parts) for rates in block.rates.T])


def _unit(rates: np.ndarray, parts: list[Part]) -> float:
    """The motion in a coordinate of 1: as a part's steps have it, or else that of the first column that moves."""
    if not parts:
        return float(rates[np.argmax(rates != 0)])
    column = np.argmax(np.abs(parts[0].steps))
    return float(rates[column] / parts[0].steps[column])


def _rotation_vectors(spin: SO3Block, origin: np.ndarray) -> np.ndarray:
    """(N, 3) the least rotations that take the origin to the latents."""
    if spin.size == 3:
        across = np.cross(origin, spin.latents)
        sines = np.linalg.norm(across, axis=1, keepdims=True)
        return across / sines.clip(1e-300) * np.arctan2(sines, spin.latents @ origin[:, None])
    pairs = np.concatenate([origin[None], spin.latents]).reshape(-1, 2, 3)
    frames = np.concatenate([pairs, np.cross(pairs[:, :1], pairs[:, 1:])], 1)
    return Rotation.from_matrix(frames.swapaxes(1, 2) @ frames[0]).as_rotvec()[1:]


def _axes(rates: np.ndarray) -> np.ndarray:
    """(3, 3) the first columns' rotation vectors that span space. Two are completed in the unit of the first."""
    axes: list[np.ndarray] = []
    for rate in rates[rates.any(1)]:
        rows = np.array([*axes, rate])
        if np.linalg.matrix_rank(rows / np.linalg.norm(rows, axis=1, keepdims=True), 0.1) == len(rows):
            axes.append(rate)
    if len(axes) == 2:
        axes.append(np.cross(axes[0], axes[1]) / np.linalg.norm(axes[1]))
    return np.pad(axes, ((0, 3 - len(axes)), (0, 0)))


def _spanning(generators: np.ndarray, count: int) -> np.ndarray:
    """(count, k, k): the generators that are independent, then brackets of the size of the first, the newest first."""
    basis: list[np.ndarray] = []

    def novelty(matrix: np.ndarray) -> float:
        return outside(matrix, [known / np.linalg.norm(known) for known in basis])

    for generator in generators:
        if len(basis) < count and novelty(generator) > 0.05:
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
