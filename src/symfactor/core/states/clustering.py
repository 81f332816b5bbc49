"""Which noisy frames show the same state. The radius comes from a gap in the frames' own distances."""

from collections.abc import Iterator

import numpy as np

from symfactor.algebra.permutations import components
from symfactor.algebra.product import group_means
from symfactor.core.neighbours import (
    LEAST_GAP,
    clusters_at,
    cuts_at_gaps,
    k_means,
    linkage_tree,
    nearest,
    square_distances,
)
from symfactor.core.states.noise import ROUNDING
from symfactor.data.frames import distinct

SAMPLE = 2500
MOST_STATES = 30_000
LEAST_BLURRED_STATES = 8
LARGE, TAIL = 10, 1.4
"""The frames of a group that show its spread, and how much further than those a stray frame may lie."""


def clusterings(
    features: np.ndarray, rng: np.random.Generator, most_noise: float
) -> Iterator[tuple[np.ndarray, float, float]]:
    """The few ways in which the frames (F, p) fall into tight groups, finest first, and then into groups that touch.

    Each gives the states (F,), how far a frame lies from a twin, and how many times as far from any other state.
    """
    sample = features[rng.permutation(len(features))[:SAMPLE]].astype(np.float64)
    for groups, within, between in cuts_at_gaps(sample, most_noise):
        centres, reach = _without_strays(sample, groups)
        states = _grow(features, centres, max(reach, min((within + between) / 2, 30 * within)))
        if states is not None:
            yield states, within, between / within
    may_blur = most_noise > ROUNDING and 4 * LEAST_BLURRED_STATES <= len(features) <= 8 * SAMPLE
    if may_blur and (states := _blurred(features, sample)) is not None:
        yield states, float(np.linalg.norm(features - group_means(features, states)[states], axis=1).max()), 1.0


def _without_strays(sample: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, float]:
    """The centres of the groups (n,), and how far noise reaches from one. In few dimensions, that is many links."""
    centres, is_large = group_means(sample, groups), np.bincount(groups) >= LARGE
    if is_large.sum() < 2:
        return centres, 0.0
    spacing = np.sqrt(np.median(np.partition(square_distances(centres[is_large], centres[is_large]), 1)[:, 1]).clip(0))
    reach = float(min(TAIL * np.linalg.norm(sample - centres[groups], axis=1).max(), spacing / 2))
    return centres[is_large | (nearest(centres, centres[is_large])[1] > reach)], reach


def _blurred(features: np.ndarray, sample: np.ndarray) -> np.ndarray | None:
    """Ward's linkage compares means, so it parts states whose frames touch. Only a table can confirm that."""
    tree = linkage_tree(sample, "ward")
    heights = tree[:, 2].clip(1e-6)
    cuts = np.arange(len(sample) // 2, len(sample) - LEAST_BLURRED_STATES)
    gaps = heights[cuts + 1] / heights[cuts]
    if not (wide := gaps >= max(LEAST_GAP, np.sqrt(gaps.max()))).any():
        return None
    return k_means(features, group_means(sample, clusters_at(tree, heights[cuts[wide.argmax()]])), 3)


def _grow(features: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray | None:
    """Give every frame the nearest centre, after adding centres for the states that the sample missed."""
    precise = features.astype(np.float64) if radius < 0.02 else features
    states, distances = nearest(precise, centres)
    # Only the far frames may take a new centre: one made for a stray would cut its neighbouring state in two.
    far = np.flatnonzero(distances > radius)
    for start in range(0, len(far), 2048):
        block = features[far[start : start + 2048]].astype(np.float64)
        if len(new := block[nearest(block, centres)[1] > radius]):
            joined = components(len(new), *np.nonzero(square_distances(new, new) <= radius**2))
            centres = np.vstack([centres, group_means(new, joined)])
        if len(centres) > MOST_STATES:
            return None
    states[far] = nearest(precise[far], centres)[0]
    return distinct(states)[1]
