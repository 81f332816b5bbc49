"""The `fast` recipe where something may move by itself, and shares its columns or pixels with the controlled part."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from symfactor.algebra.product import group_means
from symfactor.data.frames import FrameGraph
from symfactor.embed.controlled.strategy import ControlledLatent, ControlledStates, Sight
from symfactor.embed.controlled.views import convolutional_view, linear_view, perceptron_view
from symfactor.embed.strategy import Strategy
from symfactor.networks.conv import is_image
from symfactor.problem.influence import logged_edges
from symfactor.problem.prepared import Problem
from symfactor.problem.transition_table import TransitionTable
from symfactor.verify import limits
from symfactor.verify.judge import Assessment

MOST_ACTIONS = 128
NOTABLE, PLAIN = 1e-3, 0.25
"""The share of variance outside the steered directions that may be a distractor, and that surely is one."""
MOSTLY_FORESEEN = 0.85


def views_worth_trying(problem: Problem, table: Assessment) -> tuple[list[Sight], list[Sight]]:
    """Those to try before latents for the whole observation are learnt, and those to try after."""
    log, is_refuted = problem.log, table.is_final and not table.is_accepted
    is_random = any(clash.shares_source for clash in problem.clashes)
    if (
        len(log.data) < limits.LEAST_ROWS_TO_IGNORE
        or not 1 < len(log.data.labels) <= MOST_ACTIONS
        or log.data.from_grid
    ):
        return [], []
    is_closed = table.is_accepted or (problem.is_table and not is_random)
    if is_closed and not (problem.is_table and (is_random or _has_clock(log))):
        return [], []
    share, is_static = _unsteered(problem)
    linear = [Sight("regression", linear_view, problem)] if len(problem.steered[1]) else []
    if share < NOTABLE or (is_static and table.is_final):
        return [], []
    if is_closed or (problem.is_table and _foreseen(log) > MOSTLY_FORESEEN and share < PLAIN):
        return linear, []
    trained = [Sight("an inverse model", perceptron_view, problem)] if linear else []
    if is_image(log.data.observation_shape) and not problem.is_table:
        trained.append(Sight("a convolutional inverse model", convolutional_view, problem))
    if is_static or (share < PLAIN and not is_refuted and not problem.is_table and False):
        return [], [*linear, *trained]
    return ([*linear, *trained], []) if share >= PLAIN else (linear, trained)


def without_distractors(sights: Sequence[Sight], assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    """Until one is accepted. What was accepted before may have taken a clock for a part of the group."""
    has_table = assessed[0].is_accepted
    for sight in sights:
        for strategy in (ControlledStates(sight), ControlledLatent(sight))[: 1 + (not has_table)]:
            if any(assessment.is_accepted for assessment in assessed[1:]):
                return
            yield strategy


def _unsteered(problem: Problem) -> tuple[float, bool]:
    """The share of variance that the steered directions do not foretell, and whether that stays along each walk."""
    train, features = problem.train, problem.features - problem.features.mean(0)
    steered, edges = features @ problem.steered[0], logged_edges(train, 30_000)
    rest = features - steered @ np.linalg.lstsq(steered, features, rcond=None)[0]
    before, after = rest[train.sources[edges]], rest[train.targets[edges]]
    walks = np.cumsum(np.append(False, train.sources[edges[1:]] != train.targets[edges[:-1]]))
    total, jitter = np.square(before).sum(), np.square(after - before).sum() / 2
    within = np.square(after - group_means(before, walks)[walks]).sum() * (1 if 2 * walks[-1] < len(walks) else 0.5)
    return float(total / len(edges) + problem.compressed.lost), bool(total > 2 * within and within < 1.3 * jitter)


def _has_clock(log: FrameGraph) -> bool:
    """Whether the lengths of all the log's cycles have a common divisor above 2. Most grids have that of 2."""
    links = csr_array((np.ones(len(log.rows)), (log.sources, log.targets)), (log.frame_count,) * 2)
    depths = shortest_path(links, unweighted=True, indices=0)
    is_reached = np.isfinite(depths[log.sources])
    return bool(np.gcd.reduce((depths[log.sources] + 1 - depths[log.targets])[is_reached].astype(int)) > 2)


def _foreseen(log: FrameGraph) -> float:
    """The share of the rows that have their action's usual outcome."""
    table = TransitionTable.of(log)
    return float(table.counts[table.outcomes()[table.actions, table.sources] == table.targets].sum() / len(log.data))
