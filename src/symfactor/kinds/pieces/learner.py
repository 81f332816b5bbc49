"""The learner for a log whose states never repeat, but whose few pieces do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from symfactor.core.candidate import Candidate, Learner
from symfactor.core.claims import ask_for_more
from symfactor.core.judge.verdict import History, is_over
from symfactor.core.least_squares import least_squares
from symfactor.core.split import FEW_STATES
from symfactor.core.statistics import affordable, evenly
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.kinds.pieces.candidate import piece_candidate
from symfactor.kinds.pieces.factors import mechanisms_of
from symfactor.kinds.pieces.group.shifts import Dials
from symfactor.kinds.pieces.reading.reading import Reading, read_pieces

MOST_SITES = 400
"""In one factor. A chain of stabilisers takes minutes beyond this."""


@dataclass(frozen=True)
class PiecesOnSites:
    reading: Reading
    title = "pieces on sites"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        data.context.announce("Step 2, finding the factors")
        pieces, doubts = self.reading.pieces, []
        mechanisms, statics = mechanisms_of(pieces)
        if guessed := np.flatnonzero(pieces.is_open).tolist():
            doubts.append(ask_for_more(data.labels, guessed, "does not pin down where they take every piece"))
        if not pieces.is_drawn:
            doubts.append("Log more transitions: the log does not show what every piece looks like at every site.")
        sites = max((len(part.cells) for part in mechanisms if not isinstance(part.group, Dials)), default=0)
        if sites > MOST_SITES:
            too_many = f"The actions move pieces among {sites:,} sites, and the limit for one factor is {MOST_SITES}."
            yield least_squares(data, doubts=doubts, limits=[too_many])
        else:
            data.context.announce("Step 3, building the model")
            yield replace(piece_candidate(mechanisms, statics, self.reading, data), doubts=doubts)


def learners(data: TrainingData, history: History) -> Iterator[Learner]:
    """The learner, if the log is of its kind. Any other log is spared the attempt, and a word about it."""
    if data.continuous or data.networks is not None or is_over(history):
        return
    states = history[0].candidate.frame_states
    if states is not None and states.max() < min(FEW_STATES, len(data.train.rows) / 3):
        return
    if reading := find_pieces(data):
        yield PiecesOnSites(reading)


def find_pieces(data: TrainingData) -> Reading | None:
    data.context.announce("Step 1, looking for pieces")
    reading = read_pieces(graph := _sample(data.train))
    if reading and reading.is_broken.any():
        # A frame of such a row may show values that no site has. The judge will find the rows again.
        reading = read_pieces(graph.subgraph(np.flatnonzero(~reading.is_broken))) or reading
    return reading if reading and reading.has_pieces else None


def _sample(graph: FrameGraph) -> FrameGraph:
    frames = affordable(graph.shape, 1, 9000) * 4 // 3
    if graph.frame_count <= frames:
        return graph
    rows = int(np.clip(frames / 2 / len(graph.labels), 40, 2000))
    return graph.subgraph(np.sort(np.concatenate([own[evenly(len(own), rows)] for own in graph.by_action()])))
