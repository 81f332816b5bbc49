"""Which noisy frames show the same state. The radius comes from a gap in the frames' own distances."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symfactor.algebra.permutations import components
from symfactor.algebra.product import group_means
from symfactor.data.frames import distinct

SAMPLE = 2500
CUTS = 3
LEAST_GAP = 1.08
MOST_STATES = 30_000
ROUNDING = 1e-3
"""Frames closer than this share of their spread differ by arithmetic, not by state."""


@dataclass(frozen=True)
class Clustering:
    """`states` (F,) for frames that lie within `noise` of a twin, and `gap` times as far from any other state."""

    states: np.ndarray
    noise: float
    gap: float


def clusterings(features: np.ndarray, rng: np.random.Generator, most_noise: float = np.inf) -> Iterator[Clustering]:
    """The few ways in which the frames (F, p) fall into tight groups, finest first."""
    sample = features[rng.permutation(len(features))[:SAMPLE]].astype(np.float64)
    for groups, within, between in cuts_at_gaps(sample, most_noise):
        states = _grow(features, group_means(sample, groups), min((within + between) / 2, 30 * within))
        if states is not None:
            yield Clustering(states, within, between / within)


def cuts_at_gaps(points: np.ndarray, most_noise: float = np.inf) -> Iterator[tuple[np.ndarray, float, float]]:
    """Single linkage of the points (n, p), cut at its widest gaps, finest first.

    Each cut gives the groups (n,), the longest link inside a group and the shortest between two.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(points) < 3:
        return
    tree = linkage(np.sqrt(squareform(square_distances(points, points), checks=False).clip(0)), "single")
    lengths = tree[:, 2].clip(1e-6)
    gaps = lengths[1:] / lengths[:-1]
    # The very shortest links are far apart in ratio by chance.
    gaps[: len(lengths) // 100] = 0
    gaps[lengths[:-1] > most_noise] = 0
    for cut in sorted(np.argsort(-gaps)[:CUTS]):
        if gaps[cut] >= LEAST_GAP:
            yield fcluster(tree, lengths[cut], "distance") - 1, float(lengths[cut]), float(lengths[cut + 1])


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the points (n, p), the closest of the centres (c, p) and the distance to it."""
    closest = np.empty(len(points), np.int64)
    centres = centres.astype(points.dtype)
    halves = np.square(centres).sum(1) / 2
    size = max(1, 2**22 // len(centres))
    for start in range(0, len(points), size):
        scores = points[start : start + size] @ centres.T
        scores -= halves
        closest[start : start + size] = scores.argmax(1)
    return closest, np.linalg.norm(points - centres[closest], axis=1)


def _grow(features: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray | None:
    """Give every frame the nearest centre, after adding centres for the states that the sample missed."""
    for start in range(0, len(features), 2048):
        block = features[start : start + 2048].astype(np.float64)
        if len(far := block[nearest(block, centres)[1] > radius]):
            joined = components(len(far), *np.nonzero(square_distances(far, far) <= radius**2))
            centres = np.vstack([centres, group_means(far, joined)])
        if len(centres) > MOST_STATES:
            return None
    precise = features.astype(np.float64) if radius < 0.02 else features
    return distinct(nearest(precise, centres)[0])[1]


def square_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.square(first).sum(1)[:, None] + np.square(second).sum(1) - 2 * first @ second.T
