"""What each shift adds to the coordinates, in time that grows with the links, however many the actions.

The search for relations costs the cube of the generators. But a few actions already join the states, and so give each
its place. What any other action adds can then be read off its links.
"""

from dataclasses import replace

import numpy as np

from symfactor.algebra.lattice import keys, shortest
from symfactor.kinds.lattice.factors import with_relations
from symfactor.kinds.lattice.forest import Forest
from symfactor.kinds.lattice.geometry import Geometry
from symfactor.kinds.lattice.limits import MOST_SEARCHED, require
from symfactor.kinds.lattice.links import Links
from symfactor.kinds.lattice.loops import FEW_ACTIONS
from symfactor.kinds.lattice.relations import relations


def with_shifts(free: Geometry, links: Links, distrust: np.ndarray, undoes: np.ndarray) -> tuple[Geometry, Forest]:
    """The geometry that the links bear out, and the forest it was read along. `distrust` (E,) comes in halves."""
    count, shifting = len(free.columns), np.array(free.shifting, int)
    plain = shifting[free.columns[shifting] == 0]
    trusted = np.bincount(links.actions, 1 / (1 + distrust), count)
    read = plain[np.argsort(-trusted[plain], kind="stable")][FEW_ACTIONS:]
    forest = Forest.of(links, distrust + np.isin(links.actions, read) / 4)
    # The forest's own actions give the places, and one that has no link within a tree cannot be read off them.
    links = links.select(forest.trees[links.sources] == forest.trees[links.targets])
    read = np.setdiff1d(np.intersect1d(read, links.actions), forest.actions[forest.parents != np.arange(links.size)])
    require(len(shifting) - len(read), MOST_SEARCHED, "actions that it needs to join its states")
    geometry, missed = _searched_and_read(free, read, links, forest, undoes)
    # Links that miss may cross a seam that no other action's do. Where most miss, the places themselves are wrong.
    if 0 < missed.sum() < np.isin(links.actions, read).sum() / 2:
        read = np.setdiff1d(read, np.argsort(-missed, kind="stable")[: min(FEW_ACTIONS, np.count_nonzero(missed))])
        geometry, _ = _searched_and_read(free, read, links, forest, undoes)
    return geometry, forest


def _searched_and_read(
    free: Geometry, read: np.ndarray, links: Links, forest: Forest, undoes: np.ndarray
) -> tuple[Geometry, np.ndarray]:
    """Each action to `read` gets the step that most of its links take. Also (m,) how many of them take another."""
    count, is_read = len(free.columns), np.isin(links.actions, read)
    few = Geometry.free(free.tables[1:], np.setdiff1d(free.shifting, read).tolist(), count)
    few = with_relations(few, relations(few, links.select(~is_read), forest, undoes))
    places, actions = forest.positions(few, links.stays)[:, few.finite :], links.actions[is_read]
    taken = shortest(places[links.targets[is_read]] - places[links.sources[is_read]], few.sizes)
    _, first, votes = np.unique(keys(np.column_stack([actions, taken])), return_index=True, return_counts=True)
    order = np.lexsort((-votes, actions[first]))
    best = order[np.searchsorted(actions[first[order]], read)]
    steps, is_searched = np.zeros((len(free.steps), len(few.sizes)), np.int64), ~np.isin(free.generator_actions, read)
    steps[is_searched], steps[~is_searched] = few.steps, taken[first[best]]
    missed = np.bincount(actions, minlength=count)
    missed[read] -= votes[best]
    return replace(free, steps=steps, sizes=few.sizes), missed
