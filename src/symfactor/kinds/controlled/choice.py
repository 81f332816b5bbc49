"""The learners to try where something that moves by itself may share columns or pixels with the controlled part."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import shortest_path

from symfactor.algebra.permutations import sparse_graph
from symfactor.algebra.product import group_means
from symfactor.core.candidate import Candidate, Learner
from symfactor.core.judge.verdict import Assessment, History, has_controlled_part, is_over
from symfactor.core.split import coverage
from symfactor.core.training_data import TrainingData
from symfactor.core.transition_table import TransitionTable
from symfactor.core.walks import walk_numbers, walked_edges
from symfactor.data.frames import FrameGraph
from symfactor.data.images import is_image
from symfactor.kinds.controlled.encoders import MOST_STEERING_ROWS, steered
from symfactor.kinds.controlled.learners import (
    BY_CONVOLUTIONS,
    BY_INVERSE_MODEL,
    BY_REGRESSION,
    ControlledLatent,
    ControlledStates,
)

LEAST_ROWS, MOST_ACTIONS = 400, 128
"""A shorter log could not show that the actions do not affect what is ignored."""
NOTABLE, PLAIN = 1e-3, 0.15
"""The share of variance outside the steered directions that may be a distractor, and that surely is one."""
MOSTLY_FORESEEN = 0.85
"""A table whose usual outcomes make up this share of its rows leaves a network little to find."""
LEAST_COVERAGE = 2 / 3
"""A thinner table has tried most things once, and so foresees them whatever moves by itself."""


def likely_learners(data: TrainingData, history: History) -> Iterator[Learner]:
    """Those to try before latents for the whole observation are learnt."""
    if not _is_over(history):
        yield from _until_over(_learners(data, history)[0], history)


def other_learners(data: TrainingData, history: History) -> Iterator[Learner]:
    if not _is_over(history):
        yield from _until_over(_learners(data, history)[1], history)


def _until_over(learners: list[Learner], history: History) -> Iterator[Learner]:
    for learner in learners:
        if _is_over(history):
            return
        # A latent takes long, and reads the frames no better than a table of the same states did.
        if not (isinstance(learner, ControlledLatent) and has_controlled_part(history)):
            yield learner


def _is_over(history: History) -> bool:
    """A table's verdict is on the whole observation, so it alone ends nothing here."""
    return any(one.is_final for one in history if not _is_whole_table(one))


def _is_whole_table(assessment: Assessment) -> bool:
    return assessment.candidate.frame_states is not None and not assessment.candidate.claims.ignores_rest


def _learners(data: TrainingData, history: History) -> tuple[list[Learner], list[Learner]]:
    train, tables = data.train, [one for one in history if _is_whole_table(one)]
    rows = train.counts.sum() + data.validation.counts.sum()
    if not tables or rows < 0.9 * LEAST_ROWS or not 1 < len(data.labels) <= MOST_ACTIONS or train.from_grid:
        return [], []
    # A table that closes can still have taken a clock for a part of the group, or a distractor for slips.
    is_random = any(violation.shares_source for violation in data.violations)
    is_closed = any(one.passed for one in tables) or (data.is_table and not is_random)
    if is_closed and not (data.is_table and (is_random or _has_clock(train))):
        return [], []
    share, is_static = data.shared(_unsteered)
    if share < NOTABLE or (is_static and is_over(tables)):
        return [], []
    views = [BY_REGRESSION, BY_INVERSE_MODEL] if len(data.shared(steered)[1]) else []
    learners: list[Learner] = [*map(ControlledStates, views), *map(ControlledLatent, views)]
    if is_closed or _is_mostly_foreseen(data, tables[-1].candidate):
        return learners[:1], []
    if is_image(train.shape) and not data.is_table:
        learners.append(ControlledStates(BY_CONVOLUTIONS))
    count = 0 if is_static else len(learners) if share >= PLAIN else 1
    return learners[:count], learners[count:]


def _is_mostly_foreseen(data: TrainingData, table: Candidate) -> bool:
    """Whether the log comes back to its frames, or to clear states under noise, and then mostly goes on alike."""
    states = None if data.is_table else table.frame_states
    is_covered = data.is_table or (table.claims.sorts_frames and coverage(data.train, states) >= LEAST_COVERAGE)
    return is_covered and TransitionTable.of(data.train, states).modal_outcome_rate() > MOSTLY_FORESEEN


def _unsteered(data: TrainingData) -> tuple[float, bool]:
    """The share of variance that the steered directions do not foretell, and whether that stays along each walk."""
    train, features = data.train, data.features - data.features.mean(0)
    controlled, edges = features @ data.shared(steered)[0], walked_edges(train)[:MOST_STEERING_ROWS]
    rest = features - controlled @ np.linalg.lstsq(controlled, features, rcond=None)[0]
    before, after = rest[train.sources[edges]], rest[train.targets[edges]]
    walks = walk_numbers(train, edges)
    total, jitter = np.square(before).sum(), np.square(after - before).sum() / 2
    along = np.square(after - group_means(before, walks)[walks]).sum() * (1 if 2 * walks[-1] < len(walks) else 0.5)
    return float(total / len(edges) + data.compressed.lost), bool(total > 2 * along and along < 1.3 * jitter)


def _has_clock(log: FrameGraph) -> bool:
    """Whether the lengths of all the log's cycles have a common divisor above 2. Most grids have that of 2."""
    links = sparse_graph(log.frame_count, log.sources, log.targets)
    depths = shortest_path(links, unweighted=True, indices=0)
    sources, targets = (ends[np.isfinite(depths[log.sources])] for ends in (log.sources, log.targets))
    return bool(np.gcd.reduce((depths[sources] + 1 - depths[targets]).astype(int)) > 2)
