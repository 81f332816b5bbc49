"""The strategy for a log whose states never repeat, but whose few pieces do."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.data.frames import FrameGraph
from symfactor.discovery.embedding import Pieces
from symfactor.embed.pieces.reading import Reading, read_pieces
from symfactor.problem.prepared import Problem

SAMPLE_VALUES = 4 * 10**7
FEWEST_ROWS, MOST_ROWS = 40, 2000
"""Each action is read from as many rows as the values allow, within these bounds."""
MOST_FRAMES = 12_000


@dataclass(frozen=True)
class PiecesOnSites:
    found: Pieces
    title = "pieces on sites"

    def embed(self, problem: Problem) -> Iterator[Pieces]:
        yield self.found


def pieces_if_any(problem: Problem) -> Iterator[PiecesOnSites]:
    """The strategy, if the log is of its kind. Any other log is spared the attempt, and a word about it."""
    if problem.networks is not None:
        return
    problem.context.announce("Step 1, looking for pieces")
    reading = read_pieces(graph := _sample(problem.train))
    if reading and reading.is_broken.any():
        # A frame of such a row may show values that no site has. The judge will find the rows again.
        reading = read_pieces(graph.subgraph(np.flatnonzero(~reading.is_broken))) or reading
    if reading and reading.has_pieces:
        yield PiecesOnSites(_as_embedding(reading))


def _sample(graph: FrameGraph) -> FrameGraph:
    frames = min(MOST_FRAMES, SAMPLE_VALUES / math.prod(graph.data.observation_shape))
    if graph.frame_count <= frames:
        return graph
    rows = int(np.clip(frames / 2 / len(graph.data.labels), FEWEST_ROWS, MOST_ROWS))
    return graph.subgraph(np.sort(np.concatenate([own[:: len(own) // rows + 1] for own in graph.by_action()])))


def _as_embedding(reading: Reading) -> Pieces:
    sites = [site for orbit in reading.orbits for site in orbit.sites]
    sizes = np.array([len(site.looks) for site in sites])
    owners, looks = np.full(len(reading.usual), UNKNOWN), np.tile(reading.usual, (sizes.max(), 1))
    for number, site in enumerate(sites):
        owners[site.columns], looks[: len(site.looks), site.columns] = number, site.looks
    starts = np.cumsum([0, *(orbit.moves.shape[1] for orbit in reading.orbits)])
    moves = np.hstack([start + orbit.moves for start, orbit in zip(starts, reading.orbits, strict=False)])
    values, is_drawn = np.array([site.values for site in sites]).T, all(orbit.is_drawn for orbit in reading.orbits)
    return Pieces(owners, looks, sizes, values, moves, np.flatnonzero(reading.is_open).tolist(), is_drawn)
