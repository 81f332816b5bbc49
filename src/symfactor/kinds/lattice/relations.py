"""The relations among shifts. A link off the forest closes a loop, and so says that some sum of shifts is nothing.

A jump says so too. A sum is taken as a relation if many links agree on it, and it puts no two states in one place.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from symfactor.algebra.lattice import find, keys, quotient, shortest, wrap
from symfactor.core.clock import check_time
from symfactor.kinds.finite.parts.axes import short_axes
from symfactor.kinds.lattice.forest import Forest
from symfactor.kinds.lattice.geometry import Geometry
from symfactor.kinds.lattice.links import Links

MOST_SUMS, MOST_REFUSED = 20_000, 25
LEAST_OPEN = 1 / 3
"""Of the moves across a seam that a relation closes, the share that must get through. Fewer are jumps."""
LEAST_PLACES, MOST_AXES = 3, 24


def relations(free: Geometry, links: Links, forest: Forest, undoes: np.ndarray) -> np.ndarray:
    """(·, g) among the generators of a geometry that has none yet. `undoes` (m, m) gives those of two steps."""
    loops = _Loops(free, links, forest)
    is_plain = free.columns[free.generator_actions] == 0
    pairs = np.argwhere(undoes[np.ix_(free.generator_actions, free.generator_actions)] & np.outer(is_plain, is_plain))
    found, refused = free.steps[pairs].sum(1), set[int]()
    sizes, steps = quotient(found)
    while len(refused) < MOST_REFUSED:
        check_time()
        if not refused:
            misses = shortest(loops.sums @ steps, sizes)
            _, first, same = np.unique(keys(misses), return_index=True, return_inverse=True)
        support = np.bincount(same, loops.counts) * misses[first].any(1) * ~np.isin(keys(misses[first]), [*refused])
        if not support.any():
            break
        best = first[np.lexsort((np.abs(misses[first]).sum(1), -support))[0]]
        new_sizes, basis = quotient(np.vstack([np.diag(sizes), misses[best]]))
        new_steps = shortest(steps @ basis, new_sizes)
        before, after = replace(free, steps=steps, sizes=sizes), replace(free, steps=new_steps, sizes=new_sizes)
        if loops.bear_out(before, after, misses[best]):
            found = np.vstack([found, loops.sums[[best]].toarray()])
            sizes, steps, refused = new_sizes, new_steps, set()
        else:
            refused.add(int(keys(misses[best])))
    return found


class _Loops:
    """The distinct `sums` (D, g) of generators that the links close, the commonest first, with their `counts`."""

    def __init__(self, free: Geometry, links: Links, forest: Forest) -> None:
        self.trees, self.finite = forest.trees, free.finite
        self.words = forest.positions(free, links.stays)
        slots = free.slots(self.words[links.sources, : free.finite], links.actions)
        points = self.words[links.sources, : free.finite]
        points[np.arange(len(links)), free.columns[links.actions]] = free.turns[0, slots]
        closes = (points == self.words[links.targets, : free.finite]).all(1)
        closes &= forest.trees[links.sources] == forest.trees[links.targets]
        self.links, self.slots, words = links.select(closes), slots[closes], self.words[:, free.finite :]
        sources, targets = self.links.sources, self.links.targets
        hashed = keys(words)[sources] + keys(free.shifts)[self.slots] - keys(words)[targets]
        _, first, same, counts = np.unique(hashed, return_index=True, return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        kept, self.kinds = first[order[:MOST_SUMS]], np.argsort(order)[same]
        # A loop uses few of the generators.
        self.sums = csr_array(words[sources[kept]] + free.shifts[self.slots[kept]] - words[targets[kept]])
        self.counts = counts[order[:MOST_SUMS]]

    def bear_out(self, before: Geometry, after: Geometry, miss: np.ndarray) -> bool:
        """Whether the log supports the one relation, `miss` (r,), that `after` has more."""
        closed = [~wrap(self.sums @ one.steps, one.sizes).any(1) for one in (before, after)]
        is_mended = np.isin(self.kinds, np.flatnonzero(closed[1] & ~closed[0]))
        old, new = self._positions(before), self._positions(after)
        if (collisions := len(np.unique(keys(old))) - len(np.unique(keys(new)))) >= is_mended.sum():
            return False
        uses = np.bincount(self.slots)
        if (2 * np.bincount(self.slots[is_mended], minlength=len(uses)) >= uses.clip(1)).any():
            return True
        # A jump joins two places. A seam closes one axis, or else runs all along those that it leaves.
        is_axis = before.sizes == 0
        if is_axis.sum() > MOST_AXES:
            return False
        axes = short_axes(before.steps[:, is_axis])
        lengths, largest = np.abs(miss[is_axis] @ axes), self.trees == np.bincount(self.trees).argmax()
        is_straight = np.count_nonzero(lengths) == 1
        # States on more than one turn of a dial would not fall between each other by chance.
        extents = np.ptp(old[largest, self.finite : -1][:, is_axis] @ axes, axis=0)
        if is_straight and not collisions and extents[lengths > 0] >= lengths.max():
            return True
        places = keys(new[:, self.finite : -1][:, after.sizes == 0])
        seam = len(np.unique(places[self.links.sources[is_mended]]))
        if not is_straight and seam < min(LEAST_PLACES, len(np.unique(places)) / 2):
            return False
        walled = self._walls_between_states(after, new) - self._walls_between_states(before, old)
        return bool(is_mended.sum() >= LEAST_OPEN * (is_mended.sum() + walled))

    def _positions(self, geometry: Geometry) -> np.ndarray:
        """(n, F + r + 1), with each state's tree last."""
        coordinates = wrap(self.words[:, self.finite :] @ geometry.steps, geometry.sizes)
        return np.column_stack([self.words[:, : self.finite], coordinates, self.trees])

    def _walls_between_states(self, geometry: Geometry, positions: np.ndarray) -> int:
        actions, states = np.nonzero(self.links.stays[geometry.shifting])
        moved = geometry.step(positions[states, :-1], np.array(geometry.shifting, int)[actions])
        ends = find(np.column_stack([moved, self.trees[states]]), positions)
        return int(((ends >= 0) & (ends != states)).sum())
