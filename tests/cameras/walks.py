"""Short walks through small worlds, to which a test adds what moves by itself."""

import numpy as np

from symfactor import Transitions
from symfactor.experiments.suites.cameras import are_right


class Walk:
    """Dials of these `sizes`, moved by ±1. With `walls`, the first two are axes with ends."""

    def __init__(self, sizes=(5, 4), rows=2000, seed=0, walls=False):
        self.sizes, self.rng, self.times = sizes, np.random.default_rng(seed), np.arange(rows + 1)
        dials, steps = self.rng.integers(len(sizes), size=rows), self.rng.choice([1, -1], rows)
        self.labels = np.array([f"{'xyz'[dial]}{step:+d}" for dial, step in zip(dials, steps, strict=True)])
        self.points = np.zeros((rows + 1, len(sizes)), int)
        for row, (dial, step) in enumerate(zip(dials, steps, strict=True)):
            self.points[row + 1] = self.points[row]
            moved = self.points[row, dial] + step
            self.points[row + 1, dial] = (
                np.clip(moved, 0, sizes[dial] - 1) if walls and dial < 2 else moved % sizes[dial]
            )
        angles = 2 * np.pi * self.points / sizes
        self.waves = np.stack([np.cos(angles), np.sin(angles)], 2).reshape(rows + 1, -1)

    def did(self, *labels):
        """(T + 1,) whether each frame was reached by one of the actions."""
        return np.append(False, np.isin(self.labels, labels))

    def noise(self, *shape):
        return self.rng.standard_normal((len(self.times), *shape))

    def log(self, *columns, mixed=False):
        frames = np.column_stack(columns)
        self.frames = frames @ np.random.default_rng(1).standard_normal((frames.shape[1], 12)) if mixed else frames
        return Transitions(self.frames[:-1], self.labels, self.frames[1:])

    def is_read_by(self, model):
        known = np.ones(len(self.points), bool)
        return are_right(model.coordinates(self.frames), self.points, known).all()


def groups(model):
    return sorted(factor.group for factor in model.structure.factors)


BY_THEMSELVES = {
    "battery": lambda walk: 100 * (1 - walk.times / len(walk.times)),
    "recharged battery": lambda walk: 100 - 0.7 * (walk.times % 137),
    "weekday": lambda walk: walk.times % 7,
    "clock hand": lambda walk: 3 * np.column_stack([np.cos(0.21 * walk.times), np.sin(0.21 * walk.times)]),
    "random walks": lambda walk: walk.noise(3).cumsum(0),
    "weather": lambda walk: (walk.rng.random(len(walk.times)) < 0.03).cumsum() % 2,
}
AFFECTED = {
    "drained by moves": lambda walk: 100 - np.cumsum(0.01 + 0.002 * walk.did("x+1", "x-1")),
    "pushed amid noise": lambda walk: np.cumsum(0.8 * walk.did("x+1") + walk.noise()),
    "shaken harder": lambda walk: np.cumsum((1 + 2 * walk.did("y+1", "y-1")) * walk.noise()),
    "charged at one place": lambda walk: np.cumsum(np.roll(walk.points[:, 0] == 0, 1) + 0.3 * walk.noise()),
    "toggled a step later": lambda walk: np.roll(walk.did("x+1"), 1).cumsum() % 2,
    "toggled at one place": lambda walk: (walk.points == 0).all(1).cumsum() % 2,
}
