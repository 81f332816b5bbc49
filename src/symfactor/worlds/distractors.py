"""Worlds whose observations also show what moves by itself, or what a real camera adds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.signal import lfilter

from symfactor.data.transitions import Transitions
from symfactor.worlds.base import SAMPLES, Log, Truth, World, WorldOptions
from symfactor.worlds.coil import OBJECTS, PHOTOS, coil, coil_folder, views
from symfactor.worlds.components import cyclic
from symfactor.worlds.finite import Edges, FiniteWorld, product_world
from symfactor.worlds.flatland import flatland_cyclic
from symfactor.worlds.synthetic import Sensor
from symfactor.worlds.variants import random_walk

Show = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
"""The plain frames (T + 1, …) of a walk and its labels (T,), to its observations."""

VECTOR_ROWS, PICTURE_ROWS = 20_000, 4000
_DIALS = [cyclic("a", 5), cyclic("b", 4), cyclic("c", 3)]
_DIAL_COLUMNS = [f"{dial}.{wave}" for dial in "abc" for wave in ("cos", "sin")]


@dataclass(frozen=True, eq=False, repr=False)
class DistractedWorld(World):
    """One random walk of `count` steps through the `controlled` world, as `show` observes it."""

    name: str
    controlled: FiniteWorld
    show: Show
    count: int
    seed: int
    columns: tuple[str, ...] = ()

    @property
    def truth(self) -> Truth:
        return self.controlled.truth

    def log(self) -> Log:
        frames, edges = self._walk(self.count, 2 * self.seed)
        data = Transitions(frames[:-1], np.array(self.controlled.labels)[edges.actions], frames[1:])
        data.column_names = list(self.columns)
        return Log(data, self.controlled.factors[edges.sources], self.controlled.factors[edges.targets])

    def sample(self, count: int = SAMPLES, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """A fresh walk, with its distractors. Its seed is odd, and a log's is even."""
        frames, edges = self._walk(min(count, self.count), 2 * (self.seed + seed) + 1)
        return frames[:-1], self.controlled.factors[edges.sources]

    def _walk(self, count: int, seed: int) -> tuple[np.ndarray, Edges]:
        world = self.controlled
        edges = random_walk(world, count, seed).edges
        plain, labels = world.frames[np.append(edges.sources, edges.targets[-1])], np.array(world.labels)[edges.actions]
        return self.show(plain, labels, np.random.default_rng([seed, 11])), edges


def wandering(count: int, columns: int, memory: float, rng: np.random.Generator) -> np.ndarray:
    """(count, columns) random walks of unit variance, which keep `memory` of their value at each step."""
    steps = rng.standard_normal((count, columns)) * (1 - memory**2) ** 0.5
    steps[0] = rng.standard_normal(columns)
    return lfilter([1], [1, -memory], steps, axis=0)


def dials(options: WorldOptions) -> DistractedWorld:
    """Three dials as their cosines and sines, with something more."""
    world = product_world("dials", _DIALS, _waves)
    mixing, sensor = np.random.default_rng([options.seed, 12]).standard_normal((8, 16)), Sensor(10, options.seed)

    def show(plain: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        times = np.arange(len(plain))
        match options.name:
            case "dials-and-battery":
                return np.column_stack([plain, 100 - 0.7 * (times % 137), times])
            case "dials-and-drain":
                drains = 0.01 + 0.004 * np.char.startswith(labels, "a")
                return np.column_stack([plain, 100 - np.append(0, drains.cumsum())])
            case "dials-and-clock":
                return np.column_stack([plain, 3 * np.cos(0.21 * times), 3 * np.sin(0.21 * times)]) @ mixing
        return sensor(np.hstack([plain, 1.5 * wandering(len(plain), 4, 0.97, rng)]))

    more = {"dials-and-battery": ["battery", "time"], "dials-and-drain": ["battery"]}.get(options.name)
    columns = (*_DIAL_COLUMNS, *more) if more else ()
    return DistractedWorld(options.name, world, show, options.count or VECTOR_ROWS, options.seed, columns)


def pictures(options: WorldOptions) -> DistractedWorld:
    """Flatland or COIL2, by the first word of the name, in the way that the rest says."""
    subject, _, way = options.name.partition("-")
    world = coil(replace(options, name="coil2")) if subject == "coil" else flatland_cyclic(options)
    shows: dict[str, Show] = {
        "light": lambda plain, _, rng: _lit(plain, 0.65 + 0.3 * np.tanh(wandering(len(plain), 1, 0.98, rng))),
        "shaky": lambda plain, _, rng: _shifted(_lit(plain, rng.uniform(0.6, 1.2, (len(plain), 1))), rng),
        "photo": _on_a_panning_photo,
        "clutter": _in_clutter,
        "and-stranger": partial(_beside_a_stranger, options),
    }
    return DistractedWorld(options.name, world, shows[way], options.count or PICTURE_ROWS, options.seed)


def _waves(factors: np.ndarray) -> np.ndarray:
    """The dials' positions (N, 3) as their cosines and sines (N, 6)."""
    return np.hstack([dial.features[points] for dial, points in zip(_DIALS, factors.T, strict=True)])


def _lit(frames: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return np.stack([(frame * gain).clip(0, 255).astype(np.uint8) for frame, gain in zip(frames, gains, strict=True)])


def _shifted(frames: np.ndarray, rng: np.random.Generator, most: int = 2) -> np.ndarray:
    padded, (height, width) = np.pad(frames, ((0, 0), (most, most), (most, most), (0, 0)), "edge"), frames.shape[1:3]
    corners = rng.integers(2 * most + 1, size=(len(frames), 2))
    return np.stack([frame[y : y + height, x : x + width] for frame, (y, x) in zip(padded, corners, strict=True)])


def _crops(corners: np.ndarray, side: int, shrink: int) -> np.ndarray:
    """(N, side, side, 3) from the photograph of a temple that scikit-learn ships, which wraps round."""
    from PIL import Image
    from sklearn.datasets import load_sample_image

    photo = np.asarray(Image.fromarray(load_sample_image("china.jpg")).reduce(shrink))
    wrapped = np.pad(photo, ((0, side), (0, side), (0, 0)), "wrap")
    return np.stack([wrapped[y : y + side, x : x + side] for y, x in corners % photo.shape[:2]])


def _on_a_panning_photo(plain: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    corners = rng.integers(1000, size=2) + rng.integers([-2, -1], [3, 4], size=(len(plain), 2)).cumsum(0)
    return np.where(plain.any(3, keepdims=True), plain, _crops(corners, plain.shape[1], 3))


def _in_clutter(plain: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A small ring in the disc's colour, never quite in place, among three blots on a new part of the photograph."""
    frames = _crops(rng.integers(1000, size=(len(plain), 2)), plain.shape[1], 2)
    for frame, disc in zip(frames, plain, strict=True):
        for y, x, colour in rng.integers([60, 60, 3], size=(3, 3)):
            frame[y : y + 4, x : x + 4] = 255 * np.eye(3)[colour]
        y, x = np.argwhere(disc.any(2)).mean(0).round().astype(int) + rng.integers(-3, 4, size=2)
        frame[y - 3 : y + 4, x - 3 : x + 4] = disc.max((0, 1))
        frame[y - 1 : y + 2, x - 1 : x + 2] = 0
    return frames


def _beside_a_stranger(
    options: WorldOptions, plain: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    turns = rng.integers(PHOTOS) + rng.integers(-3, 4, len(plain)).cumsum()
    return np.concatenate([plain, views(coil_folder(options.coil_dir), OBJECTS[2], PHOTOS)[turns % PHOTOS]], 2)
