"""States as a product: a small table a factor, and each state's coordinate in each. The product is never listed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from symfactor.algebra.decomposition import Partition, finest_partition
from symfactor.algebra.permutations import UNKNOWN, components, isomorphisms, orbit_labels


@dataclass(frozen=True)
class FactorTable:
    """How a factor's actions move its own points: `table` is (len(actions), points)."""

    actions: list[int]
    table: np.ndarray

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
    for part in parts:
        points = _fold(table[part], orbit_labels(np.delete(table, part, axis=0)))
        own = np.full((len(part), points.max() + 1), UNKNOWN)
        actions, states = np.nonzero(table[part] != UNKNOWN)
        own[actions, points[states]] = points[table[part][actions, states]]
        factors.append(FactorTable(list(part), own))
        columns.append(points)
    coordinates = np.array(columns, np.int64).reshape(len(parts), table.shape[1]).T
    return Product(factors, coordinates, orbit_labels(table))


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
        looks = group_means(features, coordinates[:, column])
        renamed, kinds = np.empty(factor.points, np.int64), list[tuple[int, np.ndarray, np.ndarray]]()
        copies = orbit_labels(factor.table)
        for members in np.split(np.argsort(copies, kind="stable"), np.cumsum(np.bincount(copies))[:-1]):
            table, look = np.searchsorted(members, factor.table[:, members]), looks[members] - looks[members].mean(0)
            for offset, known_table, known_look in kinds:
                if len(matches := isomorphisms(table, known_table)):
                    agreement = (look @ known_look.T)[np.arange(len(members)), matches].sum(1)
                    renamed[members] = offset + matches[agreement.argmax()]
                    break
            else:
                offset = sum(len(known_look) for *_, known_look in kinds)
                kinds.append((offset, table, look))
                renamed[members] = offset + np.arange(len(members))
        factors.append(replace(factor, table=np.hstack([offset + table for offset, table, _ in kinds])))
        coordinates[:, column] = renamed[coordinates[:, column]]
    return Product(factors, coordinates, product.orbits)


def group_means(values: np.ndarray, groups: np.ndarray, size: int | None = None) -> np.ndarray:
    """(size, p) the mean of the values (n, p) in each of the groups (n,); zero for an empty group."""
    counts = np.bincount(groups, minlength=size or 0)
    weights = (1 / counts[groups]).astype(values.dtype)
    return csr_array((weights, (groups, np.arange(len(groups)))), shape=(len(counts), len(groups))) @ values


def _fold(table: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Merge classes (n,) of states until each action maps classes to classes one to one."""
    actions, states = np.nonzero(table != UNKNOWN)
    while True:
        count = classes.max() + 1
        before, after = classes[states], classes[table[actions, states]]
        ends = np.concatenate([after, before])
        keys = np.concatenate([2 * actions * count + before, (2 * actions + 1) * count + after])
        _, first, slot = np.unique(keys, return_index=True, return_inverse=True)
        if (ends == ends[first][slot]).all():
            return classes
        classes = components(count, ends, ends[first][slot])[classes]
