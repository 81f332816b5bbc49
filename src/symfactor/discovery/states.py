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
LEAST_BLURRED_STATES = 8
ROUNDING = 1e-3
"""Frames closer than this share of their spread differ by arithmetic, not by state."""


@dataclass(frozen=True)
class Clustering:
    """`states` (F,) for frames that lie within `noise` of a twin, and `gap` times as far from any other state."""

    states: np.ndarray
    noise: float
    gap: float

    @property
    def effective_size(self) -> float:
        """The number of states, in which a few stray frames hardly count."""
        return float(1 / np.square(np.bincount(self.states) / len(self.states)).sum())


def clusterings(features: np.ndarray, rng: np.random.Generator, most_noise: float = np.inf) -> Iterator[Clustering]:
    """The few ways in which the frames (F, p) fall into tight groups, finest first, and then into groups that touch."""
    sample = features[rng.permutation(len(features))[:SAMPLE]].astype(np.float64)
    may_blur = most_noise > ROUNDING and len(features) <= 8 * SAMPLE
    for groups, within, between in cuts_at_gaps(sample, most_noise):
        states = _grow(features, group_means(sample, groups), min((within + between) / 2, 30 * within))
        if states is not None:
            yield Clustering(states, within, between / within)
    if may_blur and (blurred := _blurred(features, sample)):
        yield blurred


def cuts_at_gaps(points: np.ndarray, most_noise: float = np.inf) -> Iterator[tuple[np.ndarray, float, float]]:
    """Single linkage of the points (n, p), cut at its widest gaps, finest first.

    Each cut gives the groups (n,), the longest link inside a group and the shortest between two.
    """
    from scipy.cluster.hierarchy import fcluster

    if len(points) < 3:
        return
    tree = _linkage(points, "single")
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


def _blurred(features: np.ndarray, sample: np.ndarray) -> Clustering | None:
    """Ward's linkage compares means, so it parts states whose frames touch. Only a table can confirm that."""
    from scipy.cluster.hierarchy import fcluster

    if len(sample) < 4 * LEAST_BLURRED_STATES:
        return None
    tree = _linkage(sample, "ward")
    heights = tree[:, 2].clip(1e-6)
    cuts = np.arange(len(sample) // 2, len(sample) - LEAST_BLURRED_STATES)
    gaps = heights[cuts + 1] / heights[cuts]
    if not (wide := gaps >= max(LEAST_GAP, np.sqrt(gaps.max()))).any():
        return None
    centres = group_means(sample, fcluster(tree, heights[cuts[wide.argmax()]], "distance") - 1)
    for _ in range(3):
        closest, distances = nearest(features, centres)
        states = distinct(closest)[1]
        centres = group_means(features, states)
    return Clustering(states, float(distances.max()), 1.0)


def _linkage(points: np.ndarray, method: str) -> np.ndarray:
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    return linkage(np.sqrt(squareform(square_distances(points, points), checks=False).clip(0)), method)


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
