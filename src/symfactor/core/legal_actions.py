"""A log's action mask, by state."""

import numpy as np

from symfactor.core.neighbours import nearest
from symfactor.core.reading.reader import Reader
from symfactor.core.record import LegalActions
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import FrameGraph, chunks, distinct

MOST_FRAMES = 50_000
DIGITS = 4
"""Latents that agree to so many decimals are one state."""


def forbidden_moves(log: TransitionTable, allowed: np.ndarray | None) -> np.ndarray:
    """(m, n) the moves that the mask (N, m) of the log's rows forbids."""
    if allowed is None:
        return np.zeros((len(log.labels), log.size), bool)
    return _mostly(~allowed[log.rows], log.sources, log.counts, log.size).T


def legal_actions(graph: FrameGraph, reader: Reader) -> LegalActions | None:
    if graph.allowed is None:
        return None
    edges = np.flatnonzero(graph.sources < MOST_FRAMES)
    frames, own = np.unique(graph.sources[edges], return_inverse=True)
    latents = np.concatenate([reader.encode(graph.frames(frames[part])) for part in chunks(len(frames), graph.shape)])
    firsts, states, _ = distinct(latents.round(DIGITS) + 0.0)
    forbidden = _mostly(~graph.allowed[graph.rows[edges]], states[own], graph.counts[edges], len(firsts))
    return LegalActions(latents[firsts], ~forbidden)


def allowed_by(legal: LegalActions, latents: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """(N, m) the mask at the latents (N, d) of states that the log acted in, and `otherwise` elsewhere."""
    states = nearest(np.nan_to_num(latents), legal.latents)[0]
    is_known = np.isclose(latents, legal.latents[states], atol=10.0 ** (1 - DIGITS)).all(1)
    return np.where(is_known[:, None], legal.allowed[states], otherwise)


def _mostly(votes: np.ndarray, states: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """(size, m) what most of the rows of each state say, from `votes` (E, m) that stand for so many rows each."""
    totals = np.zeros((size, votes.shape[1]))
    np.add.at(totals, states, np.where(votes, 1, -1) * counts[:, None])
    return totals > 0
