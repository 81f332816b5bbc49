"""Spins: vector functions with v(x') = R(θ) v(x), where R(θ) is the rotation by the vector θ @ rates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from symfactor.kinds.continuous.blocks import SO3Block
from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.rates import refit
from symfactor.kinds.continuous.search.space import FunctionSpace, is_function_of
from symfactor.kinds.continuous.search.waves import LEAST_GAIN

LEAST_SPREAD = 0.03
"""One minus the length of a mean direction. On a smaller cap, a sphere cannot be told from a plane."""


@dataclass(frozen=True)
class FoundSO3Block:
    block: SO3Block
    gain: float

    @property
    def claims(self) -> np.ndarray:
        """(n,) whether each column turns it."""
        strengths = np.linalg.norm(self.block.rates, axis=1)
        return strengths > 0.1 * strengths.max()


def find_spin(
    space: FunctionSpace, columns: Sequence[int], guesses: np.ndarray | None, likeness: np.ndarray
) -> FoundSO3Block | None:
    """The best spin that starts with two or three columns as axes at right angles. `guesses` are their rates."""
    axes = np.eye(space.fitted.steps.shape[1])[:, columns] @ np.eye(3)[: len(columns)]
    # A wave about one axis is often the second harmonic, if the sensor is far from linear.
    sizes = [_scanned_sizes(space.fitted, columns, likeness), *([] if guesses is None else [guesses, guesses / 2])]
    # Three axes may be left- or right-handed.
    hands = (1, -1) if len(columns) == 3 else (1,)
    starts = [_solve(space, hand * axes * np.resize(size, 3)) for size in sizes for hand in hands]
    found = max(starts, key=lambda start: start.gain)
    for _ in range(5):
        if found.gain < LEAST_GAIN / 3:
            return None
        previous, found = found, _solve(space, refit(found.block, space.fitted[:2000], None).rates)
        if 1 - found.gain > 0.8 * (1 - previous.gain):
            break
    vectors = found.block.latents.reshape(len(found.block.latents), -1, 3)
    if vectors.shape[1] == 2:
        vectors = np.concatenate([vectors, np.cross(vectors[:, :1], vectors[:, 1:])], 1)
    _, lengths, poles = np.linalg.svd(vectors.mean(0))
    rates, strengths = found.block.rates, np.linalg.svd(found.block.rates, compute_uv=False)
    if found.gain < LEAST_GAIN or lengths[0] > 1 - LEAST_SPREAD or strengths[1] < 0.02 * strengths[0]:
        return None
    # A cap of a sphere can pass for a piece of a plane. A plane fits a sphere of twice the radius better still.
    flatter = (rates / 2, (rates + rates @ np.outer(poles[0], poles[0])) / 2) if lengths[0] > 0.3 else ()
    return None if any(_solve(space, other).gain > found.gain for other in flatter) else found


def _solve(space: FunctionSpace, rates: np.ndarray) -> FoundSO3Block:
    """The best direction at these rates (n, 3), with a second one if the observation shows a whole pose."""
    turns = Rotation.from_rotvec(space.fitted.steps @ rates).as_matrix() - np.eye(3)
    gains = np.block([[space.moment(turns[:, row, column]) for column in range(3)] for row in range(3)])
    first, *others = (_unit(space.values @ vector.reshape(3, -1).T) for vector in space.best(gains, 6).T)
    direction = _scored(SO3Block(rates, first), space.held)
    for other in others:
        across = other - first * (first * other).sum(1, keepdims=True)
        second = _scored(SO3Block(rates, _unit(across)), space.held)
        is_apart = np.median(np.linalg.norm(across, axis=1)) > 0.3
        # A field of tangents to the sphere turns almost as a second axis would, but tells nothing new.
        if is_apart and second.gain > 0.8 * direction.gain > 0 and not is_function_of(second.block.latents, first):
            return FoundSO3Block(SO3Block(rates, np.concatenate([first, second.block.latents], 1)), direction.gain)
    return direction


def _scored(block: SO3Block, moves: Moves) -> FoundSO3Block:
    return FoundSO3Block(block, moves.r_squared(block.latents, block.predicted(moves.sources, moves.steps)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors.astype(float) / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-30)


def _scanned_sizes(moves: Moves, columns: Sequence[int], likeness: np.ndarray) -> np.ndarray:
    """The axes' rates at which the cosine of the whole angle, the trace of R(θ), best follows the frames' likeness."""
    squares = np.square(moves.steps[:3000, columns], dtype=np.float32)
    signal = likeness[:3000] - likeness[:3000].mean()
    grid = np.stack(np.meshgrid(*[np.arange(0.3, 4.3, 0.3, dtype=np.float32)] * len(columns)), -1)
    grid = grid.reshape(-1, len(columns))
    traces = np.cos(np.sqrt(np.square(grid) @ squares.T))
    return grid[np.argmax(traces @ signal.astype(np.float32) / (traces.std(1) + 1e-9))].astype(float)
