"""The logged moves that a run keeps, where its plans cannot rest on its group alone."""

import math

import numpy as np

from symfactor.algebra.lattice import contexts, keys
from symfactor.algebra.product import group_means
from symfactor.data.frames import FrameGraph, distinct
from symfactor.dynamics import FiniteDynamics
from symfactor.neighbours import nearest
from symfactor.networks.codec import apply
from symfactor.networks.lookup import NearestState
from symfactor.networks.pieces import PieceCodec
from symfactor.networks.projection import encode_frames
from symfactor.planning.avoidance import avoids_actions, avoids_places, comes_back, stops_at_states
from symfactor.problem.split import thinned
from symfactor.problem.transition_table import TransitionTable
from symfactor.reading import Reader
from symfactor.record import LoggedMoves
from symfactor.structure import Structure
from symfactor.verify.judge import Judged

MOST_FRAME_BYTES = 2**24
TESTED_VALUES, LEAST_TESTED, MOST_TESTED = 4 * 10**7, 2000, 50_000
"""A log that seldom repeats a frame is tested on as many frames as hold this many values, within these bounds."""


def logged_moves(judged: Judged, reader: Reader) -> LoggedMoves | None:
    """For a model that did not pass, and for a log that avoids some moves. None if neither, or if they are too many."""
    problem, structure = judged.problem, judged.structure
    if problem.log.data.continuous:
        return None
    if structure.explained:
        return _if_avoiding(judged, reader)
    log = problem.log if structure.uncontrolled else problem.unmasked
    frame_bytes = math.prod(log.data.observation_shape) * log.data.observations.dtype.itemsize
    if not judged.candidate.sorts_frames and log.frame_count * frame_bytes <= MOST_FRAME_BYTES:
        return _kept(TransitionTable.of(log), frames=log.frames(slice(None)).astype(reader.logged.dtype))
    is_exact = problem.noise_free and not judged.candidate.action.is_partial and reader.codec.stage(NearestState)
    return _between_looked_up_states(log, reader) if judged.candidate.sorts_frames or is_exact else None


def notes_on(moves: LoggedMoves | None, structure: Structure) -> list[str]:
    """What the user should know of the plans, if anything."""
    if moves and structure.explained:
        return [
            "The log avoids some moves, or never goes on from some states, as where only legal moves are taken. So "
            "`plan` keeps to the logged moves."
        ]
    if moves and moves.is_deterministic and moves.counts.sum() > (size := moves.size):
        return [
            f"The log is a deterministic table of {size:,} states, so `plan` finds the shortest route by its logged "
            "moves, with no need of a group."
        ]
    return []


def _between_looked_up_states(log: FrameGraph, reader: Reader) -> LoggedMoves | None:
    """A frame that was not learnt from may show a new state, which the look-up would take for a known one."""
    readings = [reader.read(frames)[1:] for frames in log.frame_chunks()]
    latents, is_familiar = map(np.concatenate, zip(*readings, strict=True))
    if not len(edges := np.flatnonzero(is_familiar[log.sources] & is_familiar[log.targets])):
        return None
    known = log.subgraph(edges)
    latents = latents[np.searchsorted(log.places, known.places)]
    first, states, _ = distinct(keys(latents.view(np.int64) >> 1))
    return _kept(TransitionTable.of(known, states), latents=latents[first], reach=np.array(1e-9))


def _if_avoiding(judged: Judged, reader: Reader) -> LoggedMoves | None:
    problem, log = judged.problem, judged.problem.log
    most = int(np.clip(TESTED_VALUES / math.prod(log.data.observation_shape), LEAST_TESTED, MOST_TESTED))
    tested = log if problem.is_table else thinned(log, most, problem.context.rng("avoidance"))
    table, latents = _between_points(judged, tested)
    if not _is_avoiding(judged, reader, table, latents):
        return None
    if tested is not log:
        table, latents = _between_points(judged, log)
    return _kept(table, latents=latents, reach=np.array(judged.candidate.claims.gap / 2))


def _between_points(judged: Judged, log: FrameGraph) -> tuple[TransitionTable, np.ndarray]:
    """The log's moves between the states of a model that passed, and their latents (n, d)."""
    latents = encode_frames(judged.candidate.codec, log).astype(np.float64)
    states = distinct(keys(_points(judged, latents)))[1]
    return TransitionTable.of(log, states), group_means(latents, states)


def _points(judged: Judged, latents: np.ndarray) -> np.ndarray:
    """(N, K) the point at which each of the latents (N, d) stands in each block."""
    blocks = [(dims, points) for dims, points in judged.candidate.claims.points if dims]
    return np.column_stack([nearest(latents[:, dims], points)[0] for dims, points in blocks])


def _is_avoiding(judged: Judged, reader: Reader, table: TransitionTable, latents: np.ndarray) -> bool:
    dynamics, points = judged.candidate.dynamics, _points(judged, latents)
    assert isinstance(dynamics, FiniteDynamics)
    if pieces := reader.codec.stage(PieceCodec):
        partitions = list(apply(lambda part: pieces.sites.encode(pieces.decode(part)), latents, pieces.sites.shape).T)
    else:
        partitions = list(contexts(points))
    if avoids_actions(table, partitions):
        return True
    if not comes_back(table):
        return False
    if avoids_actions(table, [np.arange(table.size)]):
        return True

    def keys_after(action: int) -> np.ndarray:
        return keys(_points(judged, latents @ dynamics.matrices[action].T))

    # A chart has its own account of the places that were never entered or never left.
    return not dynamics.chart and (stops_at_states(table) or avoids_places(table, keys(points), keys_after))


def _kept(table: TransitionTable, **states: np.ndarray) -> LoggedMoves:
    moves = (part.astype(np.int32) for part in (table.sources, table.actions, table.targets, table.counts))
    return LoggedMoves(*moves, **states)
