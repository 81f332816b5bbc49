"""Metrics that compare states which share some factors: independence and the β-VAE score."""

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.metrics.classifiers import logistic_regression
from symfactor.metrics.samples import TEST, TRAIN, Samples, distinct, warn

_PAIRS = 64
_FEWEST_CORNERS = 4


def independence(samples: Samples) -> float | None:
    if not samples.supports("independence", factors=2, rows=3):
        return None
    rng = np.random.default_rng([samples.seed, 1])
    firsts, state_of, _ = distinct(samples.values)
    latents = group_means(samples.latents, state_of)
    lines = [Partners(key) for key in other_factor_keys(samples.values[firsts]).T]
    movable = np.column_stack([line.available for line in lines])
    corners = np.flatnonzero(movable.sum(axis=1) >= 2)
    if len(corners) < _FEWEST_CORNERS:
        warn("independence is None: too few states have, for two factors, a state that differs in that factor alone.")
        return None
    starts = rng.choice(corners, TRAIN + TEST)
    axes = np.argsort(rng.random((len(starts), len(lines))) - movable[starts], axis=1)[:, :2]
    ends = np.empty(axes.shape, np.int64)
    for axis, line in enumerate(lines):
        rows, sides = np.nonzero(axes == axis)
        ends[rows, sides] = line.draw(starts[rows], rng)
    moves = latents[ends] - latents[starts, None]
    lengths = np.linalg.norm(moves, axis=2)
    moved = (lengths > 1e-5).all(axis=1)
    if not moved.any():
        warn("independence is None: changing a factor does not move the latents, so there is no angle to measure.")
        return None
    if not moved.all():
        warn(f"independence leaves out {1 - moved.mean():.1%} of its cases, where a factor does not move the latents.")
    cosines = (moves[moved, 0] * moves[moved, 1]).sum(axis=1) / lengths[moved].prod(axis=1)
    return float(np.clip(1 - abs(cosines).mean(), 0, 1))


def beta_vae(samples: Samples) -> float | None:
    if not samples.supports("beta_vae", factors=2):
        return None
    rng = np.random.default_rng([samples.seed, 2])
    latents = samples.latents.astype(np.float32)
    fixed = rng.permutation(TRAIN + TEST) % samples.classes.shape[1]
    differences = np.empty((len(fixed), latents.shape[1]))
    for factor, classes in enumerate(samples.classes.T):
        partners, batches = Partners(classes), np.flatnonzero(fixed == factor)
        if not partners.available.any():
            warn("beta_vae is None: no two samples share a value of one of the factors.")
            return None
        firsts = rng.choice(np.flatnonzero(partners.available), (len(batches), _PAIRS))
        gaps = latents.take(firsts, axis=0) - latents.take(partners.draw(firsts, rng), axis=0)
        differences[batches] = np.full(_PAIRS, 1 / _PAIRS, np.float32) @ abs(gaps)
    differences -= differences[:TRAIN].mean(axis=0)
    classifier = logistic_regression(differences[:TRAIN], fixed[:TRAIN])
    return float(classifier.score(differences[TRAIN:], fixed[TRAIN:]))


class Partners:
    """For each row, the other rows that have the same key."""

    def __init__(self, keys: np.ndarray) -> None:
        _, group_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self._order = np.argsort(group_of, kind="stable")
        self._starts, self._sizes = (np.cumsum(sizes) - sizes)[group_of], sizes[group_of]
        self._places = np.argsort(self._order) - self._starts
        self.available = self._sizes > 1

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        sizes = self._sizes[rows]
        return self._order[self._starts[rows] + (self._places[rows] + rng.integers(1, sizes)) % sizes]


def other_factor_keys(values: np.ndarray) -> np.ndarray:
    """Keys (N, K): rows share the one in column k when they agree on every factor but k."""
    rng = np.random.default_rng(0)
    hashes = np.column_stack([rng.integers(2**64, size=ranks.max() + 1, dtype=np.uint64)[ranks] for ranks in values.T])
    return hashes.sum(axis=1, keepdims=True) - hashes
