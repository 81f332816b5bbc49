"""The `fast` recipe where something may move by itself, and shares its columns or pixels with the controlled part."""

import numpy as np
from scipy.sparse.csgraph import shortest_path

from symfactor.algebra.permutations import sparse_graph
from symfactor.algebra.product import group_means
from symfactor.candidate import Candidate
from symfactor.data.frames import FrameGraph
from symfactor.discovery.embedding import States
from symfactor.embed.controlled.strategy import ControlledLatent, ControlledStates
from symfactor.embed.controlled.views import ConvolutionalInverse, Inverse, Regression
from symfactor.embed.strategy import Strategy
from symfactor.networks.conv import is_image
from symfactor.problem.prepared import Problem
from symfactor.problem.split import coverage
from symfactor.problem.transition_table import TransitionTable
from symfactor.problem.walks import walk_numbers
from symfactor.verify.judge import Assessment

LEAST_ROWS, MOST_ACTIONS = 400, 128
"""A shorter log could not show that the actions do not affect what is ignored."""
NOTABLE, PLAIN = 1e-3, 0.15
"""The share of variance outside the steered directions that may be a distractor, and that surely is one."""
MOSTLY_FORESEEN = 0.85
"""A table that foresees this share of its rows leaves a network little to find."""
LEAST_COVERAGE = 2 / 3
"""A thinner table has tried most things once, and so foresees them whatever moves by itself."""


def without_distractors(problem: Problem, table: Assessment) -> tuple[list[Strategy], list[Strategy]]:
    """The strategies to try before latents for the whole observation are learnt, and those to try after."""
    log, is_random = problem.log, any(clash.shares_source for clash in problem.clashes)
    if len(log.data) < LEAST_ROWS or not 1 < len(log.data.labels) <= MOST_ACTIONS or log.data.from_grid:
        return [], []
    # A table that closes can still have taken a clock for a part of the group, or a distractor for slips.
    is_closed = table.is_accepted or (problem.is_table and not is_random)
    if is_closed and not (problem.is_table and (is_random or _has_clock(log))):
        return [], []
    share, is_static = _unsteered(problem)
    if share < NOTABLE or (is_static and table.is_final):
        return [], []
    sights = [Regression(problem), Inverse(problem)] if len(problem.steered[1]) else []
    strategies: list[Strategy] = [*map(ControlledStates, sights), *map(ControlledLatent, sights)]
    cheapest = strategies[:1]
    if is_closed or _is_mostly_foreseen(problem, table.candidate):
        return cheapest, []
    if is_image(log.data.observation_shape) and not problem.is_table:
        strategies.append(ControlledStates(ConvolutionalInverse(problem)))
    first = [] if is_static else strategies if share >= PLAIN else cheapest
    return first, strategies[len(first) :]


def _is_mostly_foreseen(problem: Problem, table: Candidate) -> bool:
    """Whether the log comes back to its frames, or to clear states under noise, and then mostly goes on alike."""
    if problem.is_table:
        return TransitionTable.of(problem.log).foreseen() > MOSTLY_FORESEEN
    if not (table.sorts_frames and isinstance(states := table.action.embedding, States)):
        return False
    is_covered = coverage(problem.train, states.states) >= LEAST_COVERAGE
    return is_covered and TransitionTable.of(problem.train, states.states).foreseen() > MOSTLY_FORESEEN


def _unsteered(problem: Problem) -> tuple[float, bool]:
    """The share of variance that the steered directions do not foretell, and whether that stays along each walk."""
    train, features = problem.train, problem.features - problem.features.mean(0)
    steered, edges = features @ problem.steered[0], problem.walked
    rest = features - steered @ np.linalg.lstsq(steered, features, rcond=None)[0]
    before, after = rest[train.sources[edges]], rest[train.targets[edges]]
    walks = walk_numbers(train, edges)
    total, jitter = np.square(before).sum(), np.square(after - before).sum() / 2
    within = np.square(after - group_means(before, walks)[walks]).sum() * (1 if 2 * walks[-1] < len(walks) else 0.5)
    return float(total / len(edges) + problem.compressed.lost), bool(total > 2 * within and within < 1.3 * jitter)


def _has_clock(log: FrameGraph) -> bool:
    """Whether the lengths of all the log's cycles have a common divisor above 2. Most grids have that of 2."""
    links = sparse_graph(log.frame_count, log.sources, log.targets)
    depths = shortest_path(links, unweighted=True, indices=0)
    sources, targets = (ends[np.isfinite(depths[log.sources])] for ends in (log.sources, log.targets))
    return bool(np.gcd.reduce((depths[sources] + 1 - depths[targets]).astype(int)) > 2)
