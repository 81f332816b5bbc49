"""Where each action takes each site and each of its values, as far as the log shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.clock import check_time
from symfactor.data.frames import FrameGraph
from symfactor.kinds.pieces.reading.sites import Site

MOST_BROKEN = 0.05
"""The share of rows that may break the moves, and still be reported as faults of the log."""
TELLING_ROWS = 8


@dataclass(frozen=True)
class Matching:
    """Of m actions, on S sites with A marks, by E transitions.

    Attributes:
        sites: (m, S) where each site goes.
        marks: (m, A) where each mark goes, or UNKNOWN if the action was never taken on it.
        is_open: (m,) whether the sites could go elsewhere, and fit the action's rows as well.
        is_broken: (E,) whether a transition does something else.
    """

    sites: np.ndarray
    marks: np.ndarray
    is_open: np.ndarray
    is_broken: np.ndarray


def match(sites: Sequence[Site], graph: FrameGraph) -> Matching | None:
    """None where the actions do no such thing."""
    sizes = np.array([site.size for site in sites])
    marks = np.array([site.values for site in sites]).T + np.cumsum(sizes) - sizes
    by_action = graph.by_action()
    found = Matching(
        np.tile(np.arange(len(sites)), (len(by_action), 1)),
        np.full((len(by_action), sizes.sum()), UNKNOWN),
        np.ones(len(by_action), bool),
        np.zeros(len(graph.rows), bool),
    )
    for action, edges in enumerate(by_action):
        if not len(edges):
            continue
        check_time()
        before, after = marks[graph.sources[edges]], marks[graph.targets[edges]]
        found.sites[action], found.marks[action], found.is_open[action] = _match_action(before, after, sizes)
        found.is_broken[edges] = (found.marks[action][before] != after[:, found.sites[action]]).any(1)
        if found.is_broken[edges].sum() > max(TELLING_ROWS, len(edges) / 2):
            return None
    return found if found.is_broken.mean() <= MOST_BROKEN else None


def _match_action(before: np.ndarray, after: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """From the marks (N, S) at both ends of one action's rows."""
    starts, site_of = np.cumsum(sizes) - sizes, np.arange(len(sizes)).repeat(sizes)
    shown = np.zeros((2, len(before), len(site_of)), np.float32)
    for end, marks in zip(shown, (before, after), strict=True):
        np.put_along_axis(end, marks, 1, axis=1)
    together = shown[0].T @ shown[1]
    # The rows on which one site's value foretells another's, and the other way round.
    onward = np.add.reduceat(np.maximum.reduceat(together, starts, axis=1), starts)
    backward = np.add.reduceat(np.maximum.reduceat(together.T.copy(), starts, axis=1), starts).T
    misses = len(before) - np.minimum(onward, backward)
    # Where the rows leave a choice, the best guess is that sites stay, or that values keep their numbers.
    numbers = np.arange(len(site_of)) - starts[site_of]
    kept = np.add.reduceat(np.add.reduceat(together * (numbers[:, None] == numbers), starts, axis=1), starts)
    guess = (2 * kept / len(before) + np.eye(len(sizes))) / (4 * len(sizes))
    targets = scipy.optimize.linear_sum_assignment(misses - guess)[1]

    together *= targets[site_of, None] == site_of
    images = together.argmax(1)
    is_known = together.any(1) & (together.argmax(0)[images] == np.arange(len(images)))
    # Another matching is as good just if sites can pass their targets on round a cycle.
    as_good = misses[:, targets] <= misses[np.arange(len(sizes)), targets, None]
    has_rival = connected_components(csr_array(as_good), connection="strong")[0] < len(sizes)
    is_constant = np.add.reduceat(is_known, starts).min() < 2
    return targets, np.where(is_known, images, UNKNOWN), bool(has_rival or is_constant)
