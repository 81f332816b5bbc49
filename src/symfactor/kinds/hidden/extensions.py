"""Groups that are not abelian, and that short words would take for a given abelian one."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, combinations, permutations, product

import numpy as np
from sympy import cyclotomic_poly

from symfactor.kinds.hidden.cover import Cover

USUAL_HEADINGS = (4, 6)
"""Those that are tried for a turn whose order the words do not show."""
POINTS, MOST_CLASSES = 5, 4
"""A finite factor is sought among the permutations of so many points, if so few classes of actions have an order."""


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


def with_headings(abelian: Cover) -> Iterator[Cover]:
    """One dial turns the steps of one other class of actions, or of all that have no finite order."""
    orders, classes = abelian.orders(), _classes(abelian)
    for turning in classes:
        shifts = [list(own) for own in classes if own is not turning and not orders[next(iter(own))]]
        order = int(orders[next(iter(turning))])
        together = [list(chain(*shifts))] if len(shifts) > 1 else []
        for size, steered in product([order] if order else USUAL_HEADINGS, shifts + together):
            yield _steered(abelian, turning, size, steered)


def _steered(abelian: Cover, turning: dict[int, int], size: int, steered: list[int]) -> Cover:
    """The `steered` actions have a generator for each of `size` headings, which the others turn by their powers."""
    actions, headings = np.arange(len(abelian.turns)), np.arange(size)
    turns = (headings + np.array([turning.get(action, 0) for action in actions.tolist()])[:, None]) % size
    letters = actions[:, None] * size + headings * np.isin(actions, steered)[:, None]
    units = np.eye(letters.size, dtype=np.int64)
    # The steps at all headings close up as the roots of unity do.
    roots = np.array(cyclotomic_poly(size, polys=True).all_coeffs(), np.int64)
    closing = [roots @ units[np.roll(own, -point)[: len(roots)]] for own in letters[steered] for point in range(size)]
    unused = np.delete(units, np.delete(letters, list(turning), 0).ravel(), 0)
    known = [abelian.relations @ units[own] for own in letters.T]
    return Cover(turns, letters, np.vstack([*known, *closing, unused]))


def with_finite_factors(abelian: Cover) -> Iterator[Cover]:
    """Two or three classes of finite order form a small group that is not abelian."""
    count, orders = len(abelian.turns), abelian.orders()
    finite = [own for own in _classes(abelian) if orders[next(iter(own))]]
    for chosen in (*combinations(finite, 2), *combinations(finite, 3)) if len(finite) <= MOST_CLASSES else ():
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
    digits = POINTS ** np.arange(POINTS)[::-1]
    products = np.searchsorted(every @ digits, every[:, every] @ digits)
    powers, element_orders = np.arange(len(every)), np.zeros(len(every), int)
    for order in range(1, POINTS + 2):
        element_orders[(powers == 0) & (element_orders == 0)] = order
        powers = products[powers, np.arange(len(every))]
    found: dict[tuple[int, ...], np.ndarray] = {}
    for chosen in product(*(np.flatnonzero(element_orders == order).tolist() for order in orders)):
        own = products[np.ix_(chosen, chosen)]
        kind = (*element_orders[own].ravel(), *(own == own.T).ravel())
        if (own != own.T).any(1).all() and kind not in found:
            elements = [0]
            for element in elements:
                elements += sorted(set(products[element, chosen].tolist()) - set(elements))
            found[kind] = np.argsort(elements)[np.searchsorted(np.sort(elements), products[np.ix_(elements, chosen)].T)]
    return list(found.values())
