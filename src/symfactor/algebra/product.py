"""States as a product: a small table a factor, and each state's coordinate in each. The product is never listed."""

from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
from scipy.sparse import csr_array

from symfactor.algebra.decomposition import Partition, finest_partition, orbits_without_each
from symfactor.algebra.lattice import Grid
from symfactor.algebra.permutations import (
    UNKNOWN,
    components,
    cycle_labels,
    embeddings,
    orbit_firsts,
    orbit_labels,
    random_elements,
)

MATCHING_WORK = 5e7
"""Numbers to compare in matching orbits. Large orbits try only the matches in which one point agrees best."""


@dataclass(frozen=True)
class FactorTable:
    """How a factor's actions move its own points: `table` is (len(actions), points).

    With a `grid`, its points have coordinates. Where that has an axis, a move off the listed points is UNKNOWN.
    """

    actions: list[int]
    table: np.ndarray
    grid: Grid | None = None

    @property
    def is_finite(self) -> bool:
        return self.grid is None or bool(self.grid.sizes.all())

    @property
    def points(self) -> int:
        return self.table.shape[1]


@dataclass(frozen=True)
class Product:
    """`coordinates` (n, K) holds each state's point in each factor, and `orbits` (n,) what no action changes."""

    factors: list[FactorTable]
    coordinates: np.ndarray
    orbits: np.ndarray

    @property
    def parts(self) -> Partition:
        return [factor.actions for factor in self.factors]

    @property
    def labels(self) -> np.ndarray:
        """(n, K + 1) the coordinates, then the orbit."""
        return np.column_stack([self.coordinates, self.orbits])

    @property
    def sizes(self) -> list[int]:
        """How many values each column of `labels` takes."""
        return [*(factor.points for factor in self.factors), int(self.orbits.max()) + 1]

    def renumbered(self, numbers: np.ndarray) -> "Product":
        """With each action a called `numbers[a]`, and the actions and the factors in order again."""
        factors = []
        for factor in self.factors:
            order = np.argsort(numbers[factor.actions])
            grid = factor.grid and replace(factor.grid, steps=factor.grid.steps[order])
            factors.append(FactorTable(numbers[factor.actions][order].tolist(), factor.table[order], grid))
        columns = sorted(range(len(factors)), key=lambda column: factors[column].actions)
        return Product([factors[column] for column in columns], self.coordinates[:, columns], self.orbits)

    def separates_states(self) -> bool:
        return len(np.unique(self.labels, axis=0)) == len(self.orbits)

    def has_every_state(self) -> bool:
        """Whether the n states fill their orbits, so that no action leads to a state outside them."""
        _, first, counts = np.unique(self.orbits, return_index=True, return_counts=True)
        expected = np.ones(len(first))
        for factor, points in zip(self.factors, self.coordinates[first].T, strict=True):
            kinds = orbit_labels(factor.table)
            expected *= np.bincount(kinds)[kinds[points]]
        return bool((expected == counts).all())

    def agrees(self, labels: np.ndarray, sources: np.ndarray, actions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(E,) whether the tables give each transition, for states with these `labels` (n, K + 1)."""
        moved = labels[sources]
        for column, factor in enumerate(self.factors):
            rows = np.flatnonzero(np.isin(actions, factor.actions))
            moved[rows, column] = factor.table[np.searchsorted(factor.actions, actions[rows]), moved[rows, column]]
        return (moved == labels[targets]).all(1)


def factorise(table: np.ndarray, parts: Partition) -> Product:
    """A factor's points are the states up to the other actions. Entries that the table leaves open stay UNKNOWN."""
    factors, columns = [], []
    unlisted = np.delete(table, [*chain(*parts)], axis=0)
    orbits = np.array([*(orbit_firsts(table[part]) for part in parts), orbit_firsts(unlisted)])
    for part, others in zip(parts, orbits_without_each(orbits), strict=False):
        points = fold(table[part], np.unique(others, return_inverse=True)[1])
        own = np.full((len(part), points.max() + 1), UNKNOWN)
        actions, states = np.nonzero(table[part] != UNKNOWN)
        own[actions, points[states]] = points[table[part][actions, states]]
        factors.append(FactorTable(list(part), own))
        columns.append(points)
    coordinates = np.array(columns, np.int64).reshape(len(parts), table.shape[1]).T
    return Product(factors, coordinates, orbit_labels(orbits))


def split_finest(product: Product) -> Product:
    """The same states, with every factor that is itself a product split up."""
    pieces = []
    for factor, points in zip(product.factors, product.coordinates.T, strict=True):
        inner = factorise(factor.table, finest_partition(factor.table))
        for piece, column in zip(inner.factors, inner.coordinates.T, strict=True):
            pieces.append((FactorTable([factor.actions[a] for a in piece.actions], piece.table), column[points]))
    pieces.sort(key=lambda piece: piece[0].actions)
    coordinates = np.array([column for _, column in pieces], np.int64).reshape(len(pieces), len(product.orbits)).T
    return Product([factor for factor, _ in pieces], coordinates, product.orbits)


def share_points(product: Product, features: np.ndarray) -> Product:
    """Give orbits on which a factor acts alike the same points, matched so that their features (n, p) agree best.

    The table cannot say which position on one background is which on another; the pictures can.
    """
    factors, coordinates = [], product.coordinates.copy()
    for column, factor in enumerate(product.factors):
        twins = _twins(factor.table, group_means(features, coordinates[:, column]))
        kept, renamed = np.unique(twins, return_inverse=True)
        factors.append(replace(factor, table=renamed[factor.table[:, kept]]))
        coordinates[:, column] = renamed[coordinates[:, column]]
    return Product(factors, coordinates, product.orbits)


def group_means(values: np.ndarray, groups: np.ndarray, size: int | None = None) -> np.ndarray:
    """(size, p) the mean of the values (n, p) in each of the groups (n,); zero for an empty group."""
    counts = np.bincount(groups, minlength=size or 0)
    weights = (1 / counts[groups]).astype(values.dtype)
    return csr_array((weights, (groups, np.arange(len(groups)))), shape=(len(counts), len(groups))) @ values


def _twins(table: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """(n,) for each point of a complete table, its match in the first orbit on which the actions act alike."""
    twins, orbits = np.arange(table.shape[1]), orbit_labels(table)
    if not orbits.any():
        return twins
    looks = looks - group_means(looks, orbits)[orbits]
    colours, sizes = _colours(table), np.bincount(orbits)
    tries = max(4, int(MATCHING_WORK / (looks.size + table.size)))
    # Orbits can match only if they have the same size and colours.
    kinds = np.unique(np.column_stack([sizes, np.bincount(orbits, colours)]), axis=0, return_inverse=True)[1].ravel()
    order = np.lexsort((orbits, kinds[orbits]))
    for members in np.split(order, np.cumsum(np.bincount(kinds[orbits]))[:-1]):
        members = members.reshape(-1, sizes[orbits[members[0]]])
        while len(members) > 1:
            first, members = members[0], members[1:]
            _, roots, counts = np.unique(colours[first], return_index=True, return_counts=True)
            root = roots[counts.argmin()]
            unlike = np.square(looks[members] - looks[first[root]]).sum(2)
            ranked = np.lexsort((unlike, colours[members] != colours[first[root]]))[:, : min(tries, counts.min())]
            images = np.take_along_axis(members, ranked, 1)
            maps, fits = embeddings(np.searchsorted(first, table[:, first]), table, root, images.ravel())
            agreement = sum(looks[row] @ look for row, look in zip(maps, looks[first], strict=True))
            best = np.where(fits, agreement, -np.inf).reshape(images.shape).argmax(1)
            best += np.arange(len(images)) * images.shape[1]
            twins[maps[:, best[fits[best]]]] = first[:, None]
            members = members[~fits[best]]
    return twins


def _colours(table: np.ndarray) -> np.ndarray:
    """(n,) a hash of the lengths of a point's cycles under some elements, which matched points must share."""
    colours = np.zeros(table.shape[1], np.int64)
    for element in islice(random_elements(table), 16):
        cycles = cycle_labels(element)
        colours = (colours + np.bincount(cycles)[cycles]) ** 2 % 16_777_213
    return colours


def fold(table: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Merge classes (n,) of states until each action maps classes to classes one to one."""
    actions, states = np.nonzero(table != UNKNOWN)
    while True:
        count = classes.max() + 1
        before, after = classes[states], classes[table[actions, states]]
        ends = np.concatenate([after, before])
        keys = np.concatenate([2 * actions * count + before, (2 * actions + 1) * count + after])
        some_end = np.empty(2 * len(table) * count, np.int64)
        some_end[keys] = ends
        if (ends == some_end[keys]).all():
            return classes
        classes = components(count, ends, some_end[keys])[classes]
