"""Which group the agent reckons by. Short words give a few candidates, and the one with the shortest maps wins."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import chain, combinations, permutations, product

import numpy as np
from sympy import cyclotomic_poly

from symfactor.core.clock import check_time
from symfactor.kinds.hidden.cover import Cells, Cover
from symfactor.kinds.hidden.relations import Expectations, short_relations
from symfactor.kinds.hidden.survey import ODDS, Patch, Surveyor
from symfactor.kinds.hidden.walk import END, Walk

WORD_STEPS, TRIAL_STEPS, PERIOD_STEPS = 30_000, 1000, 6000
"""The moments that are searched for short words, that a candidate is tried on, and that are searched for long dials."""
MOST_CELLS, MOST_PERIODS, POINTS = 1200, 8, 5
"""A finite factor that is not abelian is sought among the permutations of so many points."""
USUAL_HEADINGS = (4, 6)
FLAWS = 0.15
"""The share of the cells of a map in too free a group that may be wrong."""


def find_cover(whole: Walk) -> tuple[Cover, float] | None:
    """With the chance that a view is misread. None if no group foretells the views better than the last view does."""
    abelian, noise = short_relations(whole.part(slice(WORD_STEPS)))
    walk = _without_idling(whole.part(slice(WORD_STEPS)), abelian)
    trials = _Trials(walk, noise)
    fewer = (
        Cover.free(walk.count).with_relations(np.delete(abelian.relations, one, 0))
        for one in range(len(abelian.relations))
    )
    best = min([abelian, *fewer, *_with_headings(abelian), *_with_finite_factors(abelian)], key=trials.nats)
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


def _classes(cover: Cover) -> list[dict[int, int]]:
    """The actions that do something, by the one whose small powers they are: for each, its power."""
    orders, units = cover.orders(), np.eye(len(cover.turns), dtype=np.int64)
    classes, placed = [], set(np.flatnonzero(orders == 1).tolist())
    for first in np.argsort(-orders, kind="stable").tolist():
        if first not in placed:
            own: dict[int, int] = {}
            for power, action in product((1, -1, 2, -2), set(range(len(units))) - placed):
                if not cover.coordinates(power * units[first] - units[action]).any():
                    own.setdefault(action, power)
            classes.append(own)
            placed |= own.keys()
    return classes


def _with_headings(abelian: Cover) -> Iterator[Cover]:
    """One dial turns the steps of one other class of actions, or of all that have no finite order."""
    count, orders, classes = len(abelian.turns), abelian.orders(), _classes(abelian)
    for turning in classes:
        shifts = [list(own) for own in classes if own is not turning and not orders[next(iter(own))]]
        order = int(orders[next(iter(turning))])
        for size, steered in product(
            [order] if order else USUAL_HEADINGS, [*shifts, *[list(chain(*shifts))] * (len(shifts) > 1)]
        ):
            turns = (np.arange(size) + np.array([turning.get(action, 0) for action in range(count)])[:, None]) % size
            letters = np.arange(count)[:, None] * size + np.arange(size) * np.isin(np.arange(count), steered)[:, None]
            units = np.eye(count * size, dtype=np.int64)
            # The steps at all headings close up as the roots of unity do.
            roots = np.array(cyclotomic_poly(size, polys=True).all_coeffs(), np.int64)
            closing = [
                roots @ units[np.roll(letters[action], -point)[: len(roots)]]
                for action in steered
                for point in range(size)
            ]
            unused = units[np.setdiff1d(np.arange(len(units)), np.delete(letters, list(turning), 0))]
            yield Cover(
                turns, letters, np.vstack([*(abelian.relations @ units[own] for own in letters.T), *closing, unused])
            )


def _with_finite_factors(abelian: Cover) -> Iterator[Cover]:
    """Two or three classes of finite order form a small group that is not abelian."""
    count, orders = len(abelian.turns), abelian.orders()
    finite = [own for own in _classes(abelian) if orders[next(iter(own))]]
    for chosen in (*combinations(finite, 2), *combinations(finite, 3)) if len(finite) <= 4 else ():
        for tables in _small_groups(tuple(int(orders[next(iter(own))]) for own in chosen)):
            turns = np.tile(np.arange(tables.shape[1]), (count, 1))
            for table, own in zip(tables, chosen, strict=True):
                for action, power in own.items():
                    for _ in range(abs(power)):
                        turns[action] = (table if power > 0 else np.argsort(table))[turns[action]]
            members = np.eye(count, dtype=np.int64)[[action for own in chosen for action in own]]
            yield Cover(turns, abelian.letters.repeat(tables.shape[1], 1), np.vstack([abelian.relations, members]))


@cache
def _small_groups(orders: tuple[int, ...]) -> list[np.ndarray]:
    """Tables (k, n) of groups with generators of these orders, none of which commutes with all the others."""
    every = np.array(list(permutations(range(POINTS))))
    products = np.searchsorted(
        every @ POINTS ** np.arange(POINTS)[::-1], every[:, every] @ POINTS ** np.arange(POINTS)[::-1]
    )
    powers, element_orders = np.arange(len(every)), np.zeros(len(every), int)
    for order in range(1, POINTS + 2):
        element_orders[(powers == 0) & (element_orders == 0)] = order
        powers = products[powers, np.arange(len(every))]
    found: dict[tuple[int, ...], np.ndarray] = {}
    for chosen in product(*(np.flatnonzero(element_orders == order).tolist() for order in orders)):
        own = products[np.ix_(chosen, chosen)]
        if (own != own.T).any(1).all() and (
            kind := (*element_orders[own].ravel(), *(own == own.T).ravel())
        ) not in found:
            elements = [0]
            for element in elements:
                elements += sorted(set(products[element, chosen].tolist()) - set(elements))
            found[kind] = np.argsort(elements)[np.searchsorted(np.sort(elements), products[np.ix_(elements, chosen)].T)]
    return list(found.values())
