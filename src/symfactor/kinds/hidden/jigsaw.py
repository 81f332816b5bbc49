"""One map from the patches of a survey: each is laid where it surely fits, and the search goes on from there."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np

from symfactor.core.clock import check_time
from symfactor.kinds.hidden.cover import Cells
from symfactor.kinds.hidden.relations import Expectations
from symfactor.kinds.hidden.survey import ODDS, Patch, Surveyor
from symfactor.kinds.hidden.walk import END, Walk

ANCHORS, MOST_COMPARED = 3, 400
"""A patch is tried from so many of its cells, and compared in so many."""
LEAST_PLACES = 100
"""The world is taken to have so many places at least, or twice those of the map."""
CARE = (ODDS, 1e-5, 1e-7)
"""A large area of one symbol passes for a small one with walls, unless long odds are kept."""
SEEDS, NEARLY_ALL, CELL_PRICE = 2, 0.9, 5
"""So many patches are grown until one holds this share of the moments. A cell costs as much as so many moments."""

Tree = list[tuple[int, int, int]]
"""From an anchor outwards: a cell, its parent's position in the list, and the move from there."""


class Piece:
    def __init__(self, patch: Patch, cells: Cells) -> None:
        self.patch, self.cells, self.views = patch, cells, patch.usual_views()
        self._trees: dict[int, Tree] = {}

    def laid(self, anchor: int, image: int) -> Iterator[tuple[int, int]]:
        """Cells near the anchor, each with its image if the anchor's is this one."""
        images = [image]
        yield anchor, image
        for cell, parent, move in self._tree(anchor)[1:]:
            images.append(self.cells.move(images[parent], move))
            yield cell, images[-1]

    def _tree(self, anchor: int) -> Tree:
        if anchor not in self._trees:
            tree, reached = [(anchor, 0, 0)], {anchor}
            for parent, (cell, *_) in enumerate(tree):
                for move in range(2 * self.cells.count) if len(tree) < MOST_COMPARED else ():
                    if (target := self.cells.move(cell, move)) in self.views and target not in reached:
                        reached.add(target)
                        tree.append((target, parent, move))
            self._trees[anchor] = tree
        return self._trees[anchor]


def assemble(walk: Walk, cells: Cells, expected: Expectations) -> Patch:
    """While a map leaves much of the walk out, it is grown again from its best part, or from a more careful survey."""
    atlases = list[Patch]()
    for odds in CARE:
        surveyor = Surveyor(walk, cells, expected, odds)
        pieces = _pieces(surveyor)
        landmarks = _landmarks(pieces)
        for seed in chain(_from_one_start(surveyor, walk), (_core(piece.patch, 0) for piece in pieces[:SEEDS])):
            atlases.append(atlas := _grown(surveyor, seed, pieces, landmarks))
            if len(atlas.path) < NEARLY_ALL * len(walk):
                visits = sorted(seen.total() for seen in atlas.views.values())
                atlases.append(_grown(surveyor, _core(atlas, visits[len(visits) // 2]), pieces, landmarks))
            if len((best := max(atlases, key=worth)).path) >= NEARLY_ALL * len(walk):
                return best
    return max(atlases, key=worth, default=Patch())


def extended(atlas: Patch, surveyor: Surveyor) -> Patch:
    """A map of the first part of a walk, with the rest."""
    pieces = _pieces(surveyor)
    return _grown(surveyor, _core(atlas, 0), pieces, _landmarks(pieces))


def _pieces(surveyor: Surveyor) -> list[Piece]:
    """The largest first."""
    return sorted((Piece(patch, surveyor.cells) for patch in surveyor.patches()), key=lambda piece: -len(piece.views))


def worth(atlas: Patch) -> float:
    return len(atlas.path) - CELL_PRICE * len(atlas.views)


def _from_one_start(surveyor: Surveyor, walk: Walk) -> Iterator[Patch]:
    """Episodes that all begin with one view may all begin in one state."""
    starts = np.flatnonzero(np.roll(walk.actions, 1) == END)
    if len(starts) > 2 and np.bincount(walk.views[starts]).max() >= NEARLY_ALL * len(starts):
        atlas = Patch()
        for start in starts.tolist():
            surveyor.follow(atlas, start, 0)
        yield atlas


def _core(patch: Patch, visits: int) -> Patch:
    """The cells with so many visits, each as if seen once. A mistake leads to cells that the walk seldom returns to."""
    views = {cell: view for cell, view in patch.usual_views().items() if patch.views[cell].total() >= visits}
    core = Patch() if visits else Patch(dict(patch.path))
    core.views.update({cell: Counter([view] if visits else patch.views[cell]) for cell, view in views.items()})
    for link, (moves, stops) in patch.links.items():
        if not visits or (views.keys() & link and bool(moves) != bool(stops)):
            core.links[link] = [min(moves, 1), min(stops, 1)] if visits else [moves, stops]
    return core


def _landmarks(pieces: list[Piece]) -> set[int]:
    """The views round which all patches agree. Look-alike rooms show by a difference somewhere."""
    sightings = defaultdict(list)
    for piece in pieces:
        for cell, view in piece.views.items():
            sightings[view].append((piece, cell))

    def is_unique(own: list[tuple[Piece, int]]) -> bool:
        check_time()
        around: dict[int, int] = {}
        if len({piece for piece, _ in own}) < len(own):
            return False
        return all(
            around.setdefault(image, piece.views[cell]) == piece.views[cell]
            for piece, anchor in own
            for cell, image in piece.laid(anchor, 0)
        )

    return {view for view, own in sightings.items() if len(own) > 1 and is_unique(own)}


def _grown(surveyor: Surveyor, atlas: Patch, pieces: list[Piece], landmarks: set[int]) -> Patch:
    """Landmarks go first. By then the map holds the places that look alike, and a patch must fit one of them alone."""
    for needed in (landmarks, None)[not landmarks :]:
        size = -1
        while size < len(atlas.path) * (1 - ODDS):
            size, known, cells_by_view = len(atlas.path), dict[int, int](), dict[int, list[int]]()
            _go_on(surveyor, atlas)
            for piece in pieces:
                check_time()
                if any(moment in atlas.path for moment in piece.patch.path):
                    continue
                if len(known) < len(atlas.views):
                    known, cells_by_view = atlas.usual_views(), defaultdict(list)
                    for cell, view in known.items():
                        cells_by_view[view].append(cell)
                if images := _placement(surveyor, piece, known, cells_by_view, needed):
                    start = min(moment for moment, cell in piece.patch.path.items() if cell in images)
                    surveyor.follow(atlas, start, images[piece.patch.path[start]])
    _go_on(surveyor, atlas)
    return atlas


def _go_on(surveyor: Surveyor, atlas: Patch) -> None:
    """From wherever the search stopped, since the map may now settle what it could not."""
    for moment in [moment for moment in atlas.path if moment + 1 not in atlas.path]:
        if moment in atlas.path and surveyor.actions[moment] != END:
            surveyor.follow(atlas, moment, atlas.path[moment])


def _placement(
    surveyor: Surveyor,
    piece: Piece,
    known: dict[int, int],
    cells_by_view: dict[int, list[int]],
    needed: set[int] | None,
) -> dict[int, int] | None:
    """The images of a piece's cells, where one way to lay it beats all others, and lying elsewhere."""
    anchors = [cell for cell, view in piece.views.items() if view in cells_by_view and (not needed or view in needed)]
    anchors.sort(key=lambda cell: surveyor.shares[piece.views[cell]])
    elsewhere = 0.0 if needed else math.log(max(LEAST_PLACES, 2 * len(known)))
    ways: list[tuple[float, dict[int, int]]] = []
    for anchor in anchors[:ANCHORS]:
        for image in cells_by_view[piece.views[anchor]]:
            if any(images.get(anchor) == image for _, images in ways):
                continue
            evidence, images = 0.0, {}
            for cell, own in piece.laid(anchor, image):
                images[cell] = own
                if own in known:
                    is_same = known[own] == piece.views[cell]
                    evidence += -math.log(surveyor.shares[known[own]]) if is_same else math.log(surveyor.noise)
                    if not is_same and (evidence < 0 or surveyor.most_misses == 1):
                        break
            else:
                ways.append((evidence, images))
    ways.sort(key=lambda way: -way[0])
    rival = max([elsewhere, *(evidence for evidence, _ in ways[1:2])])
    is_sure = ways and (ways[0][0] > rival - math.log(ODDS) or (needed and len(ways) == 1))
    return ways[0][1] if is_sure else None
