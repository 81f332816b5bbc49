"""Which group the agent reckons by. Short words give a few candidates, and the one with the shortest maps wins."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from symfactor.core.clock import check_time
from symfactor.kinds.hidden.cover import Cells, Cover
from symfactor.kinds.hidden.extensions import with_finite_factors, with_headings
from symfactor.kinds.hidden.relations import Expectations, short_relations
from symfactor.kinds.hidden.survey import ODDS, Patch, Surveyor
from symfactor.kinds.hidden.walk import END, Walk

WORD_STEPS, TRIAL_STEPS, PERIOD_STEPS = 30_000, 1000, 6000
"""The moments that are searched for short words, that a candidate is tried on, and that are searched for long dials."""
MOST_CELLS, MOST_PERIODS = 1200, 8
FLAWS = 0.15
"""The share of the cells of a map in too free a group that may be wrong."""


def find_cover(whole: Walk) -> tuple[Cover, float] | None:
    """With the chance that a view is misread. None if no group foretells the views better than the last view does."""
    abelian, noise = short_relations(whole.part(slice(WORD_STEPS)))
    walk = _without_idling(whole.part(slice(WORD_STEPS)), abelian)
    trials = _Trials(walk, noise)
    # In a small world, a word may bring the view back by chance.
    fewer = [replace(abelian, relations=np.delete(abelian.relations, one, 0)) for one in range(len(abelian.relations))]
    best = min([abelian, *fewer, *with_headings(abelian), *with_finite_factors(abelian)], key=trials.nats)
    for _ in range(MOST_PERIODS):
        closed = min([best, *map(best.with_relations, trials.periods(best))], key=trials.longer_nats)
        if closed is best:
            break
        best = closed
    return (best, noise) if trials.longer_nats(best) < _nats_by_last_view(walk.part(slice(PERIOD_STEPS))) else None


def _without_idling(walk: Walk, cover: Cover) -> Walk:
    return walk.part(np.append(cover.orders() != 1, True)[walk.actions])


def periods(patches: list[Patch], cells: Cells, shares: np.ndarray) -> list[np.ndarray]:
    """The likeliest sums of generators that shift patches onto themselves. `shares` (V,) are the views'."""
    shifts, evidence, room = [], [], MOST_CELLS**2
    for patch in sorted(patches, key=lambda patch: -len(patch.views)):
        own, views = np.array(list(patch.usual_views().items())[:MOST_CELLS]).T
        if (room := room - len(own) ** 2) < 0:
            break
        points, sums = np.array([cells.places[cell][0] for cell in own]), np.array([cells.sums[cell] for cell in own])
        first, second = np.nonzero(np.triu(points[:, None] == points, 1))
        shifts.append(sums[second] - sums[first])
        evidence.append(np.where(views[first] == views[second], -np.log(shares[views[first]]), math.log(FLAWS)))
    if not sum(map(len, shifts)):
        return []
    every = np.concatenate(shifts)
    _, firsts, kinds = np.unique(cells.cover.names(every), return_index=True, return_inverse=True)
    totals = np.bincount(kinds, np.concatenate(evidence))
    best = np.argsort(-totals)[:2]
    return list(every[firsts[best[totals[best] > math.log(len(totals) / ODDS)]]])


class _Trials:
    def __init__(self, walk: Walk, noise: float) -> None:
        self.walk, self.noise = walk, noise
        self.longer_nats = cache(lambda cover: self._surveyor(cover, PERIOD_STEPS).nats())

    def nats(self, cover: Cover) -> float:
        return self._surveyor(cover, TRIAL_STEPS).nats()

    def periods(self, cover: Cover) -> list[np.ndarray]:
        surveyor = self._surveyor(cover, PERIOD_STEPS)
        return periods(list(surveyor.patches()), surveyor.cells, self.walk.shares)

    def _surveyor(self, cover: Cover, steps: int) -> Surveyor:
        check_time()
        expected, some = Expectations.of(self.walk, cover, self.noise), self.walk.part(slice(steps))
        surveyor = Surveyor(some, Cells(cover), expected)
        surveyor.shares = self.walk.shares.tolist()
        return surveyor


def _nats_by_last_view(walk: Walk) -> float:
    """If each action keeps the view at a rate of its own, and otherwise any view may follow."""
    steps = np.flatnonzero(walk.actions != END)
    changes, actions, views = walk.changes[steps], walk.actions[steps], walk.views
    rates = (np.bincount(actions, changes) / np.bincount(actions).clip(1))[actions]
    chances = np.where(
        changes, rates * walk.shares[views[steps + 1]] / (1 - walk.shares[views[steps]]).clip(1e-9), 1 - rates
    )
    return float(-np.log(chances).sum() - np.log(walk.shares[views[walk.actions == END]]).sum())
