"""The logged moves that a run keeps, where its plans cannot rest on its group alone."""

import math
from dataclasses import replace

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.product import group_means
from symfactor.core.candidate import Candidate
from symfactor.core.codecs.codec import encode_frames
from symfactor.core.codecs.lookup import NearestState
from symfactor.core.judge.trial import HeldOut
from symfactor.core.planning.avoidance import (
    avoids_actions,
    avoids_places,
    avoids_some_moves,
    revisits_states,
    stops_at_states,
)
from symfactor.core.reading.reader import Reader
from symfactor.core.record import LoggedMoves
from symfactor.core.split import thinned
from symfactor.core.statistics import affordable
from symfactor.core.training_data import TrainingData
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import FrameGraph, distinct
from symfactor.structure import Structure

MOST_FRAME_BYTES = 2**24


def logged_moves(
    candidate: Candidate, structure: Structure, data: TrainingData, rows: HeldOut, reader: Reader
) -> LoggedMoves | None:
    """For a model that did not pass, and for a log that avoids some moves. None if neither, or if they are too many."""
    if data.continuous or candidate.claims.hidden_state:
        return None
    if structure.explained and candidate.claims.rules:
        is_table = data.is_table and not (structure.uncontrolled or structure.exceptions.slip_rate)
        frames = _frames_to_keep(rows.log, reader) if is_table else None
        return None if frames is None else _kept(TransitionTable.of(rows.log), frames=frames)
    if structure.explained:
        moves = _if_avoiding(candidate, data, rows.log)
        if moves is None or moves.size < rows.log.frame_count or rows.mask or candidate.claims.has_exceptions:
            return moves
        # A decoder may draw a few of its own frames too badly for them to count as familiar.
        return replace(moves, frames=_frames_to_keep(rows.log, reader))
    log, claims = rows.log if structure.uncontrolled else rows.unmasked, candidate.claims
    if not claims.sorts_frames and (frames := _frames_to_keep(log, reader)) is not None:
        return _kept(TransitionTable.of(log), frames=frames)
    is_exact = data.noise_free and not claims.ignores_rest and reader.codec.stage(NearestState)
    return _between_looked_up_states(log, reader) if claims.sorts_frames or is_exact else None


def notes_on(moves: LoggedMoves | None, structure: Structure) -> list[str]:
    """What the user should know of the plans, if anything."""
    if moves and structure.explained and structure.factors:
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


def _frames_to_keep(log: FrameGraph, reader: Reader) -> np.ndarray | None:
    if log.frame_count * math.prod(log.shape) * log.dtype.itemsize > MOST_FRAME_BYTES:
        return None
    return log.frames(slice(None)).astype(reader.logged.dtype)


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


def _if_avoiding(candidate: Candidate, data: TrainingData, log: FrameGraph) -> LoggedMoves | None:
    most = affordable(log.shape, 2000, 50_000)
    tested = log if data.is_table else thinned(log, most, data.context.rng("avoidance"))
    table, latents = _between_points(candidate, tested)
    if not _is_avoiding(candidate, table, latents):
        return None
    if tested is not log:
        table, latents = _between_points(candidate, log)
    return _kept(table, latents=latents, reach=np.array(candidate.claims.gap / 2))


def _between_points(candidate: Candidate, log: FrameGraph) -> tuple[TransitionTable, np.ndarray]:
    """The log's moves between the states of a model that passed, and their latents (n, d)."""
    latents = encode_frames(candidate.codec, log).astype(np.float64)
    states = distinct(keys(candidate.claims.nearest_points(latents)))[1]
    return TransitionTable.of(log, states), group_means(latents, states)


def _is_avoiding(candidate: Candidate, table: TransitionTable, latents: np.ndarray) -> bool:
    if avoids_actions(table, candidate.partitions(latents)) or avoids_some_moves(table):
        return True
    # A chart has its own account of the places that were never entered or never left.
    if candidate.claims.has_exceptions or not revisits_states(table):
        return False

    def names(latents: np.ndarray) -> np.ndarray:
        return keys(candidate.claims.nearest_points(latents))

    matrices = candidate.dynamics.matrices
    return stops_at_states(table) or avoids_places(table, names(latents), lambda one: names(latents @ matrices[one].T))


def _kept(table: TransitionTable, **states: np.ndarray) -> LoggedMoves:
    moves = (part.astype(np.int32) for part in (table.sources, table.actions, table.targets, table.counts))
    return LoggedMoves(*moves, **states)
