"""A log whose states hardly ever repeat."""

import numpy as np


def bits(count=24, rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    before, actions = rng.integers(2, size=(rows, count)).astype(np.float64), rng.integers(count, size=rows)
    after = before.copy()
    after[np.arange(rows), actions] = 1 - after[np.arange(rows), actions]
    return before, actions, after
