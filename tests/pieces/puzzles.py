"""Puzzles that share no code with the library, and the ways in which a log may show them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import magiccube
import numpy as np

import symfactor

CUBE_2, CUBE_3 = 3_674_160, 43_252_003_274_489_856_000
COLOURS = np.array([[255, 255, 255], [255, 88, 0], [0, 155, 72], [183, 18, 52], [0, 70, 173], [255, 213, 0]], np.uint8)
NET = [(0, 1), (1, 0), (1, 1), (1, 2), (1, 3), (2, 1)]


@dataclass(frozen=True)
class Puzzle:
    """`step(state, label)` gives the next state, and `show` makes observations of states (N, …)."""

    solved: np.ndarray
    labels: tuple
    step: Callable
    show: Callable = np.asarray

    def shown_as(self, *shows):
        def show(states):
            for one in (self.show, *shows):
                states = one(states)
            return states

        return replace(self, show=show)

    def after(self, state, labels):
        for label in labels:
            state = self.step(state, label)
        return state

    def moves(self, count, seed):
        return np.random.default_rng(seed).choice(self.labels, count).tolist()

    def scrambled(self, seed, count=60):
        return self.after(self.solved, self.moves(count + seed % 2, [seed, 1]))

    def arrays(self, count=2000, seed=0):
        actions, states = self.moves(count, seed), [self.solved]
        for label in actions:
            states.append(self.step(states[-1], label))
        frames = self.show(np.array(states))
        return frames[:-1].copy(), np.array(actions), frames[1:].copy()

    def log(self, count=2000, seed=0):
        return symfactor.Transitions(*self.arrays(count, seed))

    def plan(self, model, start, goal):
        return model.plan(*self.show(np.array([start, goal])))


def stickers(real):
    return np.array(["WOGRBY".index(colour) for colour in real.get()])


@cache
def _turn(size, label):
    """Where each sticker comes from, read off real cubes: two agree in all these scrambles only if they are one."""
    real, before, after = magiccube.Cube(size), [], []
    for seed in range(24):
        real.rotate(" ".join(np.random.default_rng(seed).choice(["R", "U", "F", "L", "D", "B", "Rw", "Uw", "Fw"], 9)))
        before.append(stickers(real))
        real.rotate(label)
        after.append(stickers(real))
    agree = (np.array(after)[:, :, None] == np.array(before)[:, None]).all(0)
    assert (agree.sum(1) == 1).all()
    return agree.argmax(1)


def cube(size, faces="RUFLDB", suffixes=("", "'")):
    labels = tuple(face + suffix for face in faces for suffix in suffixes)
    return Puzzle(stickers(magiccube.Cube(size)), labels, lambda state, label: state[_turn(size, label)])


def tokens(colours):
    def step(state, label):
        state, place = state.copy(), int(label.removeprefix("swap"))
        state[[place, place + 1]] = state[[place + 1, place]]
        return state

    return Puzzle(np.array(colours), tuple(f"swap{place:02}" for place in range(len(colours) - 1)), step)


def lights_out(size=5, levels=2):
    rows, columns = np.indices((size, size))

    def step(state, label):
        return (state + (np.abs(rows - label // size) + np.abs(columns - label % size) <= 1)) % levels

    return Puzzle(np.zeros((size, size), int), tuple(range(size * size)), step)


def corners():
    """The 2×2 cube as a solver stores it: the piece at each corner, and then its twist."""
    turns = {
        "U": ([3, 0, 1, 2, 4, 5, 6, 7], [0] * 8),
        "R": ([4, 1, 2, 0, 7, 5, 6, 3], [2, 0, 0, 1, 1, 0, 0, 2]),
        "F": ([1, 5, 2, 3, 0, 4, 6, 7], [1, 2, 0, 0, 2, 1, 0, 0]),
    }

    def step(state, label):
        sources, twists = turns[label]
        return np.concatenate([state[:8][sources], (state[8:][sources] + twists) % 3])

    return Puzzle(np.concatenate([np.arange(8), np.zeros(8, int)]), tuple(turns), step)


def with_dial(puzzle, size, join):
    """The dial's position is the state's last number. `join(observations, positions)` shows both."""

    def step(state, label):
        if label in ("dial+", "dial-"):
            return np.append(state[:-1], (state[-1] + (1 if label == "dial+" else -1)) % size)
        return np.append(puzzle.step(state[:-1], label), state[-1])

    labels = (*puzzle.labels, "dial+", "dial-")
    return Puzzle(np.append(puzzle.solved, 0), labels, step, lambda s: join(puzzle.show(s[:, :-1]), s[:, -1]))


def one_hot(states):
    return np.eye(states.max() + 1, dtype=np.float32)[states]


def flat(states):
    return states.reshape(len(states), -1)


def shuffled(states):
    return flat(states)[:, np.random.default_rng(5).permutation(states[0].size)]


def tiles(cells, side=3):
    """Colours (N, rows, columns, 3) as squares with black borders."""
    pictures = cells.repeat(side + 1, 1).repeat(side + 1, 2)
    pictures[:, :: side + 1] = pictures[:, :, :: side + 1] = 0
    return pictures


def unfolded(states, side=3):
    """Stickers (N, 6 n²) as a picture of the cube's net, on a textured background."""
    size = round((states.shape[1] / 6) ** 0.5)
    cells = np.tile(
        np.random.default_rng(3).integers(90, 140, (3 * size, 4 * size, 3), np.uint8), (len(states), 1, 1, 1)
    )
    for (row, column), face in zip(NET, COLOURS[states].reshape(-1, 6, size, size, 3).swapaxes(0, 1), strict=True):
        cells[:, row * size : (row + 1) * size, column * size : (column + 1) * size] = face
    return tiles(cells, side)


def glyphs(states):
    """Each token (N, n) as a random pattern of strokes."""
    patterns = np.random.default_rng(4).random((states.max() + 1, 6, 5)) < 0.3
    return 255 * np.pad(patterns[states], ((0, 0), (0, 0), (1, 1), (1, 1))).swapaxes(1, 2).reshape(
        len(states), 8, -1
    ).astype(np.uint8)


def with_pointer(pictures, positions, size=5):
    """A clock's hand beside the pictures (N, height, width, 3)."""
    height, angles = pictures.shape[1], 2 * np.pi * np.arange(size)[:, None, None] / size
    down, across = np.indices((height, height)) - (height - 1) / 2
    along, aside = across * np.cos(angles) + down * np.sin(angles), down * np.cos(angles) - across * np.sin(angles)
    hands = (255 * (2.5 - np.abs(aside)).clip(0, 1) * (along > 0) * (along < height / 2)).astype(np.uint8)
    return np.concatenate([pictures, hands[positions][..., None].repeat(3, -1)], axis=2)


def noisy(sigma):
    rng = np.random.default_rng(6)

    def show(frames):
        if frames.dtype != np.uint8:
            return frames + sigma * rng.standard_normal(frames.shape, np.float32)
        return (
            (frames + 255 * sigma * rng.standard_normal(frames.shape, np.float32)).round().clip(0, 255).astype(np.uint8)
        )

    return show
