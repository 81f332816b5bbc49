"""Where a log departs from a model's matrices: each state's moves, as the rows and the matrices together give them."""

import numpy as np

from symfactor.algebra.coordinates import finite_coordinates
from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.claims import Claims
from symfactor.core.clock import check_time
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import distinct
from symfactor.kinds.lattice.chart import Chart, Kind, Layout, Source, group_moves
from symfactor.kinds.lattice.walls import MOSTLY, generalise

ROUNDS = 4
STRAY, RARE_JUMP = 1e-4, 1e-3
"""The chances of an outcome that no move gives, and that a given move is a jump."""
LEAST_SLIPS = 2
"""Fewer rows do not show that one action slips into another."""


def chart_of(log: TransitionTable, matrices: np.ndarray, claims: Claims, layout: Layout) -> Chart:
    """`log` is between the states that the claims list."""
    assert claims.states is not None
    expected, states = group_moves(claims.states, matrices), np.arange(log.size)
    is_other = np.isin(np.arange(len(expected)), layout.other_actions)[:, None]
    for action in layout.other_actions:
        # One that leads nearly everywhere to one state, as a reset does, is taken to do so where it was not tried.
        arrivals = np.bincount(log.only([action]).outcomes()[0] + 1)[1:]
        expected[action] = arrivals.argmax() if arrivals.max() > max(2, MOSTLY * arrivals.sum()) else states
    tries = log.tries()
    moves, slips = _own_moves(log, expected, tries, is_other)
    is_seen = np.isin(states * log.size + moves, log.sources * log.size + log.targets) & (moves != UNKNOWN)
    # Where actions slip, any of them may show where another's move leads.
    is_slipped_into = (slips[:, :-1] > 0).sum(0)[:, None] > 1
    is_logged = is_seen & ((tries > 0) | (is_slipped_into & (moves != states)))
    rows = np.full(moves.shape, -1)
    order = np.lexsort((-log.rows, log.targets == moves[log.actions, log.sources]))
    rows[log.actions[order], log.sources[order]] = log.rows[order]
    visits = np.bincount(np.append(log.sources, log.targets), np.tile(log.counts, 2), log.size).astype(np.int64)
    coordinates = finite_coordinates(claims.factors, log.labels, matrices, claims.states, claims.states)
    layers = np.unique(claims.states[:, claims.static_dims].sum(1), return_inverse=True)[1]

    is_stopped = (moves == states) & (expected != states) & ~is_other
    walls, is_inferred = generalise(is_stopped, is_logged, expected, visits, np.column_stack([coordinates, layers]))
    walls &= ~is_other & (expected != states)
    moves = np.where(is_logged, moves, np.where(walls, states, expected))
    kinds = np.select(
        [np.broadcast_to(is_other, moves.shape), walls, moves == UNKNOWN, moves != expected],
        [Kind.OTHER, Kind.BLOCKED, Kind.UNCHARTED, Kind.JUMP],
    )
    sources = np.select([is_logged, is_inferred & ~is_other], [Source.LOGGED, Source.INFERRED])
    is_guessed = np.pad(layout.is_guessed, (0, log.size - len(layout.is_guessed)))
    moves, kinds, sources = np.where(moves == UNKNOWN, states, moves), kinds.astype(np.int8), sources.astype(np.int8)
    return Chart(claims.states, coordinates, layers, visits, is_guessed, moves, kinds, sources, rows, slips)


def _own_moves(
    log: TransitionTable, expected: np.ndarray, tries: np.ndarray, is_other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each action's own move (m, n), and the chances (m, m + 1) that it slips, given the group's moves (m, n).

    A wall or a jump is more than the slips account for. So the two are estimated in turn.
    """
    count, states, usual = len(expected), np.arange(log.size), log.outcomes()
    moves, slips = np.where(usual == UNKNOWN, expected, usual), np.eye(count, count + 1)
    if len(log.rows) == np.count_nonzero(tries):
        return moves, slips
    off = log.select((log.sources != log.targets) & (log.targets != expected[:, log.sources]).all(0)).outcomes()
    moves, slips = np.where(is_other, moves, expected), (1 + count * slips) / (2 * count + 1)
    for _ in range(ROUNDS):
        slips = _slips(log, np.where(moves == UNKNOWN, states, moves), slips)
        chances = STRAY + (slips[log.actions, :-1] * (moves.T[log.sources] == log.targets[:, None])).sum(1)
        chances += slips[log.actions, -1] * (log.sources == log.targets)
        for action, own in enumerate(moves):
            check_time()
            gives = slips[log.actions, action]
            without = (chances - gives * (own[log.sources] == log.targets)).clip(STRAY)
            gains = log.counts * np.log1p(gives / without)
            options = np.array([expected[action], states, off[action], usual[action]])
            scores = np.array(
                [np.bincount(log.sources, gains * (o[log.sources] == log.targets), log.size) for o in options]
            )
            is_tried = (tries[action] > 0) & (expected[action] != UNKNOWN)
            blocked = np.clip((own == states)[is_tried].sum() / max(1, is_tried.sum()), 0.02, 0.5)
            priors = np.where(options == states, np.log(blocked), np.log(RARE_JUMP)) * ~is_other[action]
            # A move off the chart would have led to a state that the log showed.
            priors[0], priors[1] = -1e-9 * is_other[action], priors[1] * (expected[action] != UNKNOWN)
            own[:] = options[(scores + priors).argmax(0), states]
            chances = without + gives * (own[log.sources] == log.targets)
    slips = _slips(log, np.where(moves == UNKNOWN, states, moves), slips)
    slips *= (slips * tries.sum(1, keepdims=True) > LEAST_SLIPS - 0.5) | np.eye(count, count + 1, dtype=bool)
    return moves, slips / slips.sum(1, keepdims=True)


def _slips(log: TransitionTable, moves: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(m, m + 1) by expectation maximisation."""
    fits = np.column_stack([moves.T[log.sources], log.sources]) == log.targets[:, None]
    kinds, same, _ = distinct(keys(np.column_stack([log.actions, np.packbits(fits, 1)])))
    # Of many moves, few fit any one row, so only those are listed.
    kind, move = np.nonzero(fits[kinds])
    entries, counts = log.actions[kinds][kind] * start.shape[1] + move, np.bincount(same, log.counts)
    slips = start + 1e-3
    for _ in range(100):
        check_time()
        shares = slips.ravel()[entries]
        shares *= (counts / np.bincount(kind, shares, len(counts)).clip(1e-30))[kind]
        # What the action's own move accounts for is no sign of a slip.
        slips = 0.5 * np.eye(*start.shape) + np.bincount(entries, shares, start.size).reshape(start.shape)
        slips /= slips.sum(1, keepdims=True)
    return slips
