"""Puzzles with far too many states to list, each logged as one random walk from its solved state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from symfactor.data.transitions import Transitions
from symfactor.structure import Label
from symfactor.worlds.base import SAMPLES, Log, TrueFactor, Truth, World, WorldOptions
from symfactor.worlds.recording import MadeRows, Noise, Render, record

STEPS = 2000
CAMERA_NOISE = 0.05
FACES = {"U": (0, 1, 0), "L": (-1, 0, 0), "F": (0, 0, 1), "R": (1, 0, 0), "B": (0, 0, -1), "D": (0, -1, 0)}
NET = [(0, 1), (1, 0), (1, 1), (1, 2), (1, 3), (2, 1)]
"""The row and column of each face in the unfolded cube."""
STICKERS = np.array([[255, 255, 255], [255, 88, 0], [0, 155, 72], [183, 18, 52], [0, 70, 173], [255, 213, 0]], np.uint8)
CUBES = {
    "cube-2x2": (2, "RUF", ("", "'"), 3_674_160),
    "cube-3x3": (3, "RUFLDB", ("", "'"), 43_252_003_274_489_856_000),
    "cube-two-faces": (3, "RU", ("", "'"), 73_483_200),
    "cube-half-turns": (3, "RUFLDB", ("2",), 663_552),
}
"""The size, the faces that turn, how they do, and the group's published order."""


@dataclass(frozen=True, eq=False, repr=False)
class PuzzleWorld(World):
    """A state is a value (S,) at each site. An action makes `(state[sources] + steps) % levels` of it.

    `moves` holds each label's sources (S,) and steps (S,).
    """

    name: str
    solved: np.ndarray
    levels: int | np.ndarray
    moves: dict[Label, tuple[np.ndarray, np.ndarray]]
    factors: list[TrueFactor]
    count: int
    seed: int
    render: Render = np.copy
    noise: Noise | None = None

    @property
    def truth(self) -> Truth:
        return Truth(self.factors)

    def after(self, state: np.ndarray, labels: Sequence[Label]) -> np.ndarray:
        """The state (S,) to which the actions lead."""
        for label in labels:
            sources, steps = self.moves[label]
            state = (state[sources] + steps) % self.levels
        return state

    def walk(self, steps: int, seed: int) -> tuple[list[Label], np.ndarray]:
        """Random actions, and the states (steps + 1, S) that they pass through."""
        labels, states = list(self.moves), [self.solved]
        actions = [labels[action] for action in np.random.default_rng([seed, 11]).integers(len(labels), size=steps)]
        for label in actions:
            states.append(self.after(states[-1], [label]))
        return actions, np.array(states)

    def log(self) -> Log:
        actions, states = self.walk(self.count, self.seed)
        before, after = record(self.render, states[:-1], states[1:], self.noise)
        return Log(Transitions(before, actions, after), states[:-1], states[1:])

    def sample(self, count: int = SAMPLES, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The true factors are the sites that change."""
        states = self.walk(count - 1, seed)[1]
        return MadeRows(count, lambda rows: self.render(states[rows]))[:], states[:, np.ptp(states, axis=0) > 0]


def cube(options: WorldOptions) -> PuzzleWorld:
    """The colours of the stickers, face by face; or for "-pictures" the unfolded cube, through a noisy camera."""
    size, faces, suffixes, order = CUBES[options.name.removesuffix("-pictures")]
    places = _sticker_places(size)
    numbers, moves = {tuple(place): number for number, place in enumerate(places.tolist())}, {}
    for face, suffix in product(faces, suffixes):
        axis, sources = np.array(FACES[face]), places
        # A sticker that has turned clockwise came from a quarter turn anticlockwise.
        for _ in range({"": 1, "2": 2, "'": 3}[suffix]):
            sources = np.cross(axis, sources) + np.outer(sources @ axis, axis)
        sources = np.where((places @ axis >= size - 1)[:, None], sources, places)
        origins = np.array([numbers[tuple(place)] for place in sources.tolist()])
        moves[face + suffix] = origins, np.zeros_like(origins)
    world = _world(options, np.arange(6).repeat(size**2), 6, moves, [TrueFactor(sorted(moves), None, order, order)])
    if options.name.endswith("-pictures"):
        return replace(world, render=unfolded, noise=Noise(CAMERA_NOISE, options.seed, rounded=True))
    return world


def cube_and_dial(options: WorldOptions) -> PuzzleWorld:
    """The 2×2 cube, with a dial of five positions as a last column."""
    world = cube(replace(options, name="cube-2x2"))
    sites = len(world.solved)
    moves = {label: (np.append(sources, sites), np.append(steps, 0)) for label, (sources, steps) in world.moves.items()}
    moves |= {f"dial{step:+}": (np.arange(sites + 1), np.append(np.zeros(sites, int), step)) for step in (1, -1)}
    factors = [*world.factors, TrueFactor(["dial+1", "dial-1"], "C5", 5, 5, 2)]
    return _world(options, np.append(world.solved, 0), np.array([world.levels] * sites + [5]), moves, factors)


def lights_out(options: WorldOptions) -> PuzzleWorld:
    """A press toggles a light and its neighbours. Five presses are in no relation, so each is a factor by itself."""
    rows, columns = np.divmod(np.arange(25), 5)
    presses = np.abs(rows[:, None] - rows) + np.abs(columns[:, None] - columns) <= 1
    labels = [f"{'abcde'[column]}{row + 1}" for row, column in zip(rows, columns, strict=True)]
    moves = {label: (np.arange(25), press.astype(int)) for label, press in zip(labels, presses, strict=True)}
    free = ["b2", "b4", "c3", "d2", "d4"]
    tied = TrueFactor(sorted(set(labels) - set(free)), "x".join(["C2"] * 18), 2**18, 2**18, 18)
    world = _world(options, np.zeros(25, int), 2, moves, [tied, *(TrueFactor([one], "C2", 2, 2, 1) for one in free)])
    return replace(world, render=lambda states: states.reshape(-1, 5, 5))


def tokens(options: WorldOptions) -> PuzzleWorld:
    """Twelve in a row, by adjacent swaps."""
    moves = {f"swap{k:02}": (np.r_[:k, k + 1, k, k + 2 : 12], np.zeros(12, int)) for k in range(11)}
    return _world(options, np.arange(12), 12, moves, [TrueFactor([*moves], "S12", *[math.factorial(12)] * 2)])


def unfolded(states: np.ndarray, side: int = 4) -> np.ndarray:
    """Stickers (N, 6 n²) as pictures (N, height, width, 3), each a square of `side` pixels with a black border."""
    size = math.isqrt(states.shape[1] // 6)
    pictures = np.full((len(states), 3 * size * side + 1, 4 * size * side + 1, 3), 235, np.uint8)
    for (row, column), face in zip(NET, STICKERS[states].reshape(-1, 6, size, size, 3).swapaxes(0, 1), strict=True):
        drawn = np.pad(face.repeat(side, 1).repeat(side, 2), ((0, 0), (0, 1), (0, 1), (0, 0)))
        drawn[:, ::side] = drawn[:, :, ::side] = 0
        top, left, length = row * size * side, column * size * side, size * side + 1
        pictures[:, top : top + length, left : left + length] = drawn
    return pictures


def _sticker_places(size: int) -> np.ndarray:
    """(6 n², 3) their middles in half stickers from the cube's, in the order in which the net is read."""
    places = []
    for face, outward in FACES.items():
        down = {"U": (0, 0, 1), "D": (0, 0, -1)}.get(face, (0, -1, 0))
        axes = np.array([outward, down, np.cross(outward, down)])
        places += [(size, row, column) @ axes for row, column in product(range(1 - size, size, 2), repeat=2)]
    return np.array(places)


def _world(options: WorldOptions, solved: np.ndarray, levels: Any, moves: dict, truth: list[TrueFactor]) -> PuzzleWorld:
    return PuzzleWorld(options.name, solved, levels, moves, truth, options.count or STEPS, options.seed)
