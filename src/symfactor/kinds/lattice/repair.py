"""A two-way portal looks like any corridor. If it was taken for one, a whole region lies askew.

True links then seem to jump, all by the same amount. The cheapest cut between their ends holds the portal.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from symfactor.algebra.lattice import keys, shortest, wrap
from symfactor.core.clock import check_time
from symfactor.kinds.lattice.geometry import Geometry
from symfactor.kinds.lattice.links import Links
from symfactor.kinds.lattice.placement import DOUBT, Placement

MOST_CUTS, WORK = 40, 10**7


def repair(geometry: Geometry, placement: Placement, links: Links) -> Placement:
    """Shift each region that fewer links hold in place than pull elsewhere. Where about as many do, it is a guess."""
    tried, weights = set[int](), np.rint(links.odds).astype(np.int32)
    for _ in range(min(MOST_CUTS, WORK // len(links))):
        check_time()
        misses = geometry.step(placement.positions[links.sources], links.actions) - placement.positions[links.targets]
        is_shift = ~misses[:, : geometry.finite].any(1) & (
            placement.layers[links.sources] == placement.layers[links.targets]
        )
        misses = shortest(misses[:, geometry.finite :], geometry.sizes)
        forth, back = keys(misses), keys(shortest(-misses, geometry.sizes))
        waiting = np.flatnonzero(is_shift & misses.any(1) & ~np.isin(forth, [*tried]))
        if not len(waiting):
            break
        _, first, same = np.unique(np.minimum(forth, back)[waiting], return_index=True, return_inverse=True)
        link = waiting[first[np.bincount(same, weights[waiting]).argmax()]]
        tried |= {int(forth[link]), int(back[link])}
        pulls, is_forth = is_shift & ((forth == forth[link]) | (back == forth[link])), forth == forth[link]
        ends = np.where(is_forth, [links.sources, links.targets], [links.targets, links.sources])[:, pulls]
        holds = is_shift & ~misses.any(1)
        held, regions = _cuts(links.select(holds), weights[holds], *ends)
        for region in regions if held < weights[pulls].sum() + DOUBT else ():
            region &= placement.layers == placement.layers[links.sources[link]]
            positions = placement.positions.copy()
            positions[region, geometry.finite :] = wrap(
                positions[region, geometry.finite :] + misses[link], geometry.sizes
            )
            if (shifted := replace(placement, positions=positions)).separates_states():
                rest = ~region & (placement.layers == placement.layers[links.sources[link]])
                is_close = abs(held - weights[pulls].sum()) < DOUBT
                in_doubt = min(region, rest, key=np.sum) if is_close else regions[0] ^ regions[1]
                gain = weights @ (1 * shifted.agrees(geometry, links) - placement.agrees(geometry, links))
                better = shifted if gain > 0 else placement
                placement = replace(better, is_guessed=placement.is_guessed | (in_doubt & (gain > -DOUBT)))
                break
    return placement


def _cuts(links: Links, weights: np.ndarray, near: np.ndarray, far: np.ndarray) -> tuple[int, list[np.ndarray]]:
    """The least weight of links between two sets of states, and the largest and smallest region (n,) beyond it."""
    size, near, far = links.size, np.unique(near), np.setdiff1d(far, near)
    firsts = np.concatenate([links.sources, links.targets, np.full(len(near), size), far])
    seconds = np.concatenate([links.targets, links.sources, near, np.full(len(far), size + 1)])
    capacities = np.concatenate([weights, weights, np.full(len(near) + len(far), weights.sum() + 1)])
    graph = coo_array(
        (capacities.astype(np.int32), (firsts.astype(np.int32), seconds.astype(np.int32))), (size + 2,) * 2
    ).tocsr()
    flow = maximum_flow(graph, size, size + 1)
    spare = (graph - flow.flow) > 0
    before, beyond = (
        np.isin(np.arange(size), breadth_first_order(g, end)[0]) for g, end in ((spare, size), (spare.T, size + 1))
    )
    layer = np.isin(np.arange(size), breadth_first_order(graph, size)[0])
    return flow.flow_value, [layer & ~before, beyond]
