"""The moves whose outcome would teach a model most."""

import numpy as np

from symfactor.core.candidate import Candidate
from symfactor.core.dynamics.labelled import LabelledDynamics
from symfactor.core.planning.graph import GUESS
from symfactor.core.planning.tables import StateTable
from symfactor.core.reading.reader import Reader
from symfactor.core.record import LoggedMoves, Sample, Untried
from symfactor.core.statistics import affordable
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph

LEAST_ARRIVALS = 3
"""A state that was reached so often, and never left, ends an episode."""


def in_table(table: StateTable) -> tuple[np.ndarray, np.ndarray]:
    """The states (U,) and actions (U,) of the moves that the table lacks or doubts."""
    graph = table.graph
    doubts, slots = np.full((graph.size, len(graph.labels)), 2 * GUESS), (graph.sources, graph.actions)
    np.minimum.at(doubts, slots, graph.doubts)
    arrivals, departures = (np.bincount(ends, minlength=graph.size) for ends in (graph.targets, graph.sources))
    doubts[(departures == 0) & (arrivals >= LEAST_ARRIVALS)] = 0
    # A state that was never left may end an episode too, so it comes last.
    doubts[doubts.min(1) > 0] /= 100
    return _by_worth(doubts)


def missing_moves(
    candidate: Candidate, data: TrainingData, log: FrameGraph, reader: Reader, moves: LoggedMoves | None
) -> Untried | None:
    """For a model that passed, and lists no states: the first of the moves that the log lacks and it is unsure of.

    A group is sure of every move, but where frames come back, one that was never tried could still meet a wall.
    """
    dynamics, claims = candidate.dynamics, candidate.claims
    lists_states = claims.has_exceptions or (moves and not dynamics.holds_in_new_states)
    if lists_states or not (isinstance(dynamics, LabelledDynamics) and (data.is_table or claims.rules)):
        return None
    may_meet_walls = data.is_table and not (claims.rules or claims.ignores_rest)
    most = affordable((len(log.labels), *log.shape), 100, 20_000)
    frames = log.frames(slice(most))
    doubts = dynamics.doubts(reader.encode(frames)) + 1e-9 * may_meet_walls
    is_early = log.sources < most
    doubts[log.sources[is_early], log.actions[is_early]] = 0
    arrivals, departures = (np.bincount(ends, log.counts, most)[: len(frames)] for ends in (log.targets, log.sources))
    doubts[(departures == 0) & (arrivals > 1)] = 0
    states, actions = (part[: affordable((100, *log.shape), 10, 1000)] for part in _by_worth(doubts))
    return Untried(frames[states].astype(reader.logged.dtype), actions)


def by_columns(sample: Sample, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Frames (U, …) from all over a continuous log, and displacements (U, n) that move one column, either way."""
    steps, count = sample.actions, min(count, len(sample.frames))
    alone = np.vstack([np.diag(np.abs(steps).max(0)), np.diag(-np.abs(steps).max(0))])
    alone = alone[alone.any(1)]
    # The ways in which the log moves least come first.
    alone = alone[np.argsort((steps @ np.linalg.pinv(alone)).clip(0).sum(0), kind="stable")]
    chosen = np.arange(count * bool(len(alone)))
    return sample.frames[chosen * len(sample.frames) // max(count, 1)], alone[chosen % max(1, len(alone))]


def _by_worth(doubts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of the doubts (n, m) above 0, the greatest first. Those that are alike take turns among the states."""
    states, actions = np.nonzero(doubts > 0)
    turns = np.arange(len(states)) - np.searchsorted(states, states)
    order = np.lexsort((turns, -doubts[states, actions].round(2)))
    return states[order], actions[order]
