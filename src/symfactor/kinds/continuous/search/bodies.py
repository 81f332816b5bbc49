"""Rigid bodies: vector functions that the steps rotate in space, and places that they drive along a heading."""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np
from scipy.linalg import null_space
from scipy.spatial.transform import Rotation

from symfactor.kinds.continuous.blocks import Block, Circle, Pose, SO3Block, chords, unit_vectors
from symfactor.kinds.continuous.estimators import (
    FAINT_SHARE,
    SAMPLE,
    SLIGHT,
    bilinear,
    canonical_pairs,
    with_constant,
)
from symfactor.kinds.continuous.rates import refit, solved
from symfactor.kinds.continuous.search.space import FEW_FUNCTIONS, POOR, FunctionSpace, is_function_of

LEAST_SPREAD = 0.03
"""One minus the length of a mean direction. On a smaller cap, a sphere cannot be told from a plane."""


def find_rotation(space: FunctionSpace, columns: list[int], guesses: np.ndarray) -> SO3Block | None:
    """The best one that starts with two or three columns as axes at right angles. `guesses` are their rates, or 0."""
    axes = np.eye(len(space.motion.units))[:, columns] @ np.eye(3)[: len(columns)]
    # A wave about one axis is often the second harmonic, if the sensor is far from linear.
    sizes = [_scanned_sizes(space, columns), *([guesses, guesses / 2] if guesses.all() else [])]
    # Three axes may be left- or right-handed.
    hands = (1, -1) if len(columns) == 3 else (1,)
    starts = (_rotating(space, hand * axes * np.resize(size, 3)) for size in sizes for hand in hands)
    found, error = min(starts, key=lambda start: start[1])
    for _ in range(5):
        if error > 1 - SLIGHT:
            return None
        previous, (found, error) = error, _rotating(space, solved(found, space.fitted[: SAMPLE // 2])[0].rates)
        if error > 0.8 * previous:
            break
    (vectors, pole), rates = found.steadiest(), found.rates
    length, strengths = vectors.mean(0) @ pole, np.linalg.svd(rates, compute_uv=False)
    if error > POOR or length > 1 - LEAST_SPREAD or strengths[1] < FAINT_SHARE * strengths[0]:
        return None
    # A cap of a sphere can pass for a piece of a plane. A plane fits a sphere of twice the radius better still.
    flatter = (rates / 2, (rates + rates @ np.outer(pole, pole)) / 2) if length > 0.3 else ()
    return None if any(_rotating(space, other)[1] < error for other in flatter) else refit(found, space.fitted, SLIGHT)


def _rotating(space: FunctionSpace, rates: np.ndarray) -> tuple[SO3Block, float]:
    """The best direction at these rates (n, 3), and a second if the whole attitude shows; and the first's error."""
    turns = Rotation.from_rotvec(space.fitted.steps @ rates).as_matrix() - np.eye(3)
    gains = np.block([[space.moment(turns[:, row, column]) for column in range(3)] for row in range(3)])
    first, *others = (unit_vectors((space.values @ v.reshape(3, -1).T).astype(float)) for v in space.best(gains, 6).T)
    error = space.error(SO3Block(rates, first))
    for other in others:
        across = other - first * (first * other).sum(1, keepdims=True)
        second, is_apart = unit_vectors(across), np.median(np.linalg.norm(across, axis=1)) > 0.3
        turns_as_well = 1 - space.error(SO3Block(rates, second)) > 0.8 * (1 - error) > 0
        # A field of tangents to the sphere turns almost as a second axis would, but tells nothing new.
        if is_apart and turns_as_well and not is_function_of(second, first):
            return SO3Block(rates, np.hstack([first, second])), error
    return SO3Block(rates, first), error


def _scanned_sizes(space: FunctionSpace, columns: list[int]) -> np.ndarray:
    """The axes' rates at which the cosine of the whole angle, the trace of R(θ), best follows the frames' likeness."""
    squares = np.square(space.fitted.steps[:SAMPLE, columns], dtype=np.float32)
    grid = np.array(list(product(np.arange(0.3, 4.3, 0.3), repeat=len(columns))), np.float32)
    traces = np.cos(np.sqrt(np.square(grid) @ squares.T))
    signal = space.likeness[:SAMPLE] - space.likeness[:SAMPLE].mean()
    return grid[np.argmax(traces @ signal.astype(np.float32) / (traces.std(1) + 1e-9))].astype(float)


def plain_headings(space: FunctionSpace) -> Iterator[Block]:
    """Waves that are linear in the features, if those are few: eigenvectors of generators fitted to them directly.

    Where a robot drives laps, heading, place and distance all go round together, and a search for the slowest wave
    finds a blend of them.
    """
    if space.motion.features.shape[1] > FEW_FUNCTIONS:
        return
    fitted, values = space.fitted, with_constant(space.motion.features)
    before, after, size = values[fitted.sources], values[fitted.targets], values.shape[1]
    generators = np.linalg.lstsq(bilinear(fitted.steps, (before + after) / 2), after - before, 1e-6)[0]
    for speeds, mixes in map(np.linalg.eig, generators.reshape(-1, size, size)):
        wave = values @ mixes[:, np.argmax(speeds.imag)]
        turns = np.angle(wave[fitted.targets] * wave[fitted.sources].conj())
        yield Circle.at(np.linalg.lstsq(fitted.steps, turns)[0], np.angle(wave))


def find_poses(space: FunctionSpace, heading: Block) -> Iterator[Pose]:
    """The best place, if any, with z(x') = z(x) + exp(i heading) · chord(turn) · (velocities·θ)."""
    steps, turns = space.fitted.steps, heading.rates[:, 0]
    # Velocities in proportion to the turns would only give the heading itself once more.
    others = null_space(turns[None])
    drives = (heading.latents[space.fitted.sources] @ [1, 1j] * chords(steps @ turns))[:, None] * (steps @ others)
    for weights, velocities in islice(canonical_pairs(space.after - space.before, drives), 1):
        places = space.values @ weights.real + 1j * (space.values @ weights.imag)
        yield Pose.at(others @ velocities, places, heading).facing_forwards().standardised()
