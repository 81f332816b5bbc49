"""Positions by dead reckoning: along a spanning forest of the most trusted links."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from symfactor.algebra.lattice import wrap
from symfactor.algebra.permutations import components, is_regular, sparse_graph
from symfactor.kinds.lattice.geometry import Geometry
from symfactor.kinds.lattice.links import Links

TRIED_STATES = 200


@dataclass(frozen=True)
class Forest:
    """Each of n states is reached from its parent by an action, or by going `back` along one. A root is its own parent.

    `order` (n,) lists parents before their children, and `trees` (n,) numbers the trees. `used` marks the links.
    """

    order: np.ndarray
    parents: np.ndarray
    actions: np.ndarray
    back: np.ndarray
    trees: np.ndarray
    used: np.ndarray

    @staticmethod
    def of(links: Links, distrust: np.ndarray | None = None) -> "Forest":
        size = links.size
        # Few actions in the forest give few different loops.
        ranked = np.lexsort((links.actions, np.zeros(len(links)) if distrust is None else distrust))
        low, high = np.sort([links.sources[ranked], links.targets[ranked]], 0)
        first = np.sort(np.unique(low * size + high, return_index=True)[1])
        tree = minimum_spanning_tree(sparse_graph(size, low[first], high[first], first + 1.0))
        chosen = ranked[tree.data.astype(np.int64) - 1]
        sources, targets = links.sources[chosen], links.targets[chosen]
        trees = components(size, sources, targets)
        roots = np.unique(trees, return_index=True)[1]
        ends = np.append(sources, np.full(len(roots), size)), np.append(targets, roots)
        graph = coo_array((np.ones(len(ends[0])), ends), (size + 1, size + 1)).tocsr()
        order, parents = breadth_first_order(graph, size, directed=False)
        parents, actions, back = parents[:size].astype(np.int64), np.zeros(size, np.int64), np.zeros(size, bool)
        parents[roots] = roots
        is_back = parents[sources] == targets
        children = np.where(is_back, sources, targets)
        actions[children], back[children] = links.actions[chosen], is_back
        return Forest(order[1:], parents, actions, back, trees, np.isin(np.arange(len(links)), chosen))

    def positions(self, geometry: Geometry, stays: np.ndarray, seeds: np.ndarray | None = None) -> np.ndarray:
        """(n, F + r), with the roots at the `seeds` (trees, F + r). `stays` (m, n) shows which points are fixed."""
        is_root = self.parents == np.arange(len(self.parents))
        positions = np.zeros((len(is_root), len(geometry.all_sizes)), np.int64)
        for column in range(1, geometry.finite):
            starts = self._fitting_points(geometry, column, stays) if seeds is None else seeds[:, column]
            positions[:, column] = self._points(geometry, column, starts[self.trees].tolist())
        slots = geometry.slots(positions[np.where(self.back, np.arange(len(is_root)), self.parents)], self.actions)
        sums, above = geometry.shifts[slots] * (np.where(self.back, -1, 1) * ~is_root)[:, None], self.parents
        while not is_root[above].all():
            sums, above = sums + sums[above], above[above]
        sums += 0 if seeds is None else seeds[self.trees, geometry.finite :]
        positions[:, geometry.finite :] = wrap(sums, geometry.sizes)
        return positions

    def _points(self, geometry: Geometry, column: int, points: list[int]) -> list[int]:
        turns, children = geometry.turns.tolist(), self.order[self.parents[self.order] != self.order]
        actions = self.actions[children]
        slots = np.where(geometry.columns[actions] == column, geometry.first_slots[actions], -1)
        for child, parent, slot, back in np.column_stack(
            [children, self.parents[children], slots, self.back[children]]
        ).tolist():
            points[child] = points[parent] if slot < 0 else turns[back][slot + points[parent]]
        return points

    def _fitting_points(self, geometry: Geometry, column: int, stays: np.ndarray) -> np.ndarray:
        """(trees,) for each root, the point from which the table moves and stays as the states round it do."""
        factor = geometry.tables[column]
        best, is_fixed = np.zeros(self.trees.max() + 1, np.int64), factor.table == np.arange(factor.points)
        if is_regular(factor.table):
            return best
        misfits, seen, points = np.zeros((len(best), factor.points)), np.zeros(len(best), int), dict[int, np.ndarray]()
        for state in self.order.tolist():
            tree, parent, action = self.trees[state], self.parents[state], self.actions[state]
            if seen[tree] < TRIED_STATES:
                seen[tree] += 1
                here = points.get(parent, np.arange(factor.points))
                if parent != state and geometry.columns[action] == column:
                    here = geometry.turns[1 * self.back[state], geometry.first_slots[action] + here]
                    misfits[tree] += 3 * (here == points[parent]) * (action not in geometry.shifting)
                points[state] = here
                misfits[tree] += stays[factor.actions, state] @ (1.0 - is_fixed[:, here])
        return misfits.argmin(1)
