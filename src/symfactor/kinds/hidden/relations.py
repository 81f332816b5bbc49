"""A relation is a word after which the view returns. A step that changes the view was surely not blocked."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from symfactor.kinds.hidden.cover import Cover
from symfactor.kinds.hidden.walk import END, Walk

LONGEST_WORD = 10
RETURNS, SURELY_RETURNS, CONFIDENCE = 0.75, 0.65, 0.01
"""The share of a relation's words after which the view must return, and the least that this may be by chance."""
MOST_NOISE = 0.3
"""Of the pairs of views at one place, the share that may differ."""
WALL, VISIBLE_WALL, NO_WALL = 0.2, 0.5, 1e-4
"""The chances that a new move is blocked: as a rule, from a view that it never changes, and where none ever was."""


def short_relations(walk: Walk) -> tuple[Cover, float]:
    """The abelian group that short words show, and the chance that a view is misread."""
    steps = walk.actions != END
    counts, changes = (np.bincount(walk.actions[steps], own, walk.count) for own in (None, walk.changes[steps]))
    is_idle = changes == 0
    cover, differing = _by_words(walk, is_idle)
    if 0 < differing < MOST_NOISE:
        # Misreading alone changes the view so often.
        is_idle = betaincinv(changes + 1, counts - changes + 1, CONFIDENCE) < 1.25 * differing
        cover, differing = _by_words(walk, is_idle)
    return cover, 1 - math.sqrt(1 - differing) if differing < MOST_NOISE else 0.0


def _by_words(walk: Walk, is_idle: np.ndarray) -> tuple[Cover, float]:
    """With the least share of any relation's words after which the view differs."""
    cover = Cover.free(walk.count).with_relations(np.eye(walk.count, dtype=np.int64)[is_idle])
    walk, differing = walk.part(~np.append(is_idle, False)[walk.actions]), 1.0
    sums, windows = cover.reckoned(walk.actions.clip(0))[1], []
    for length, starts, doubtful in _windows(walk):
        # The last step need not change the view: with two symbols, any two changes would come back.
        starts = starts[doubtful - ~walk.changes[starts + length - 1] == 0]
        if length > 1:
            windows.append(np.column_stack([starts, starts + length]))
        while windows and (found := _best_relation(cover, sums, walk.views, *np.vstack(windows).T)):
            cover, differing = cover.with_relations(found[0]), min(differing, found[1])
    return cover, differing


def _windows(walk: Walk) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each length: the starts of the words within an episode, and how many of their steps keep the view."""
    ends, stays = (np.append(0, np.cumsum(own)) for own in (walk.actions == END, ~walk.changes))
    for length in range(1, min(LONGEST_WORD, len(walk) - 1) + 1):
        starts = np.flatnonzero(ends[length:] == ends[:-length])
        yield length, starts, stays[starts + length] - stays[starts]


def _best_relation(
    cover: Cover, sums: np.ndarray, views: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, float] | None:
    is_open = cover.coordinates(sums[ends] - sums[starts]).any(1)
    if not len(starts := starts[is_open]):
        return None
    ends = ends[is_open]
    _, firsts, kinds = np.unique(cover.names(sums[ends] - sums[starts]), return_index=True, return_inverse=True)
    counts, returns = np.bincount(kinds), np.bincount(kinds, views[starts] == views[ends])
    least = betaincinv(returns + 1, counts - returns + 1, CONFIDENCE / len(counts)) * (returns >= RETURNS * counts)
    if least[best := least.argmax()] < SURELY_RETURNS:
        return None
    return sums[ends[firsts[best]]] - sums[starts[firsts[best]]], float(1 - returns[best] / counts[best])


@dataclass(frozen=True, eq=False)
class Expectations:
    """For the step from each of N moments, where the map knows nothing yet.

    Attributes:
        walls: (N,) the chance that it is blocked.
        views: (N,) the chance of the view that follows, if it leads to a new cell.
        noise: the chance that a view is misread.
    """

    walls: np.ndarray
    views: np.ndarray
    noise: float

    @staticmethod
    def of(walk: Walk, cover: Cover, noise: float) -> "Expectations":
        """An action meets walls if closed words fail to return where it alone may have been blocked.

        From a view that it sometimes changes, it may meet none, as when a wall can be seen.
        """
        actions, is_step = walk.actions.clip(0), walk.actions != END
        pairs = np.unique(walk.views * walk.count + actions, return_inverse=True)[1]
        can_change = (np.bincount(pairs, walk.changes) > 0)[pairs]
        stays = is_step & ~walk.changes
        is_walled = _meets_walls(walk, cover, stays & can_change, noise)
        walls = np.where(can_change, np.where(is_walled[actions], WALL, NO_WALL), VISIBLE_WALL)
        # Neighbours may look more alike than any two cells do.
        alike = np.bincount(actions, stays & can_change) / np.bincount(actions, is_step & can_change).clip(1)
        following = walk.shares[np.roll(walk.views, -1)]
        return Expectations(
            walls, np.where(stays & ~is_walled[actions], following.clip(alike[actions]), following), noise
        )


def _meets_walls(walk: Walk, cover: Cover, is_asked: np.ndarray, noise: float) -> np.ndarray:
    """(m,) by the closed words in which one step leaves the view as it is, and is one that `is_asked` (N,)."""
    is_idle = ~cover.lattice[1][cover.letters].any((1, 2)) & (cover.turns == np.arange(cover.turns.shape[1])).all(1)
    kept = ~np.append(is_idle, False)[walk.actions]
    walk, is_asked = walk.part(kept), is_asked[kept]
    (points, sums), tallies = cover.reckoned(walk.actions.clip(0)), np.zeros((2, walk.count))
    next_stay = np.minimum.accumulate(np.where(walk.changes, len(walk), np.arange(len(walk)))[::-1])[::-1]
    for length, starts, doubtful in _windows(walk):
        starts = starts[(doubtful == 1) & (points[starts] == points[starts + length])]
        starts = starts[~cover.coordinates(sums[starts + length] - sums[starts]).any(1) & is_asked[next_stay[starts]]]
        np.add.at(
            tallies, ((walk.views[starts] == walk.views[starts + length]) * 1, walk.actions[next_stay[starts]]), 1
        )
    failed, returned = tallies
    return (failed > 0) & (betaincinv(failed + 1, returned + 1, CONFIDENCE) > 3 * noise)
