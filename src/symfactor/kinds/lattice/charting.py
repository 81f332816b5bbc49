"""Where a log departs from a model's matrices: each state's moves, as the rows and the matrices together give them."""

import math

import numpy as np

from symfactor.algebra.coordinates import finite_coordinates
from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.claims import Claims
from symfactor.core.clock import check_time
from symfactor.core.planning.avoidance import absence_surprises, avoids_some_moves
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import distinct
from symfactor.kinds.lattice.chart import SELDOM_SLIPS, Chart, Kind, Layout, Source, group_moves
from symfactor.kinds.lattice.walls import MOSTLY, generalise

ROUNDS = 12
STRAY, RARE_JUMP = 1e-4, 1e-3
"""The chances of an outcome that no move gives, and that a given move is a jump."""
LEAST_SLIPS = 2
"""Fewer rows do not show that one action slips into another."""


def chart_of(
    log: TransitionTable, matrices: np.ndarray, claims: Claims, layout: Layout, forbidden: np.ndarray
) -> Chart:
    """`log` is between the states that the claims list. An action mask has `forbidden` (m, n) some moves."""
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
    is_avoided = _avoided(log, expected) & ~is_other & (not (is_stopped & is_logged).any())
    is_known = is_logged | is_avoided
    if forbidden.any():
        # The mask settles every move of a state that the log acted in, whether or not the policy made it.
        is_avoided = forbidden & ~is_logged & ~is_other
        is_known = is_logged | ((tries.sum(0) > 0) & ~is_other)
    places = np.column_stack([coordinates, layers])
    walls, is_inferred = generalise(is_stopped | is_avoided, is_known, expected, visits, places)
    is_inferred |= is_known & ~is_logged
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


def _avoided(log: TransitionTable, expected: np.ndarray) -> np.ndarray:
    """(m, n) the group's moves that a policy of legal moves would not have left out by chance, in either direction."""
    if not avoids_some_moves(log):
        return np.zeros(expected.shape, bool)
    states, surprises = np.arange(log.size), absence_surprises(log)
    is_crossed = np.isin(expected * log.size + states, log.sources * log.size + log.targets) & (expected != UNKNOWN)
    # A move to a place that the log never entered needs little evidence of its own.
    is_off_map = ~np.isin(expected, log.targets)
    return (surprises > np.where(is_off_map, 3, math.log(expected.size) + 3)) & ~is_crossed & (expected != states)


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
    # A move of the group that no action was seen to make starts as a wall.
    is_made = np.isin(states * log.size + expected, log.sources * log.size + log.targets) & (expected != UNKNOWN)
    moves = np.where(is_other, moves, np.where(is_made, expected, states))
    options, slips = (
        np.stack([expected, np.broadcast_to(states, moves.shape), off, usual]),
        (1 + count * slips) / (2 * count + 1),
    )
    for _ in range(ROUNDS):
        slips = _slips(log, np.where(moves == UNKNOWN, states, moves), slips)
        scores = _option_scores(log, moves, slips, options, (tries > 0) & (expected != UNKNOWN), is_other)
        gains = scores.max(0) - np.take_along_axis(scores, (options == moves).argmax(0)[None], 0)[0]
        # Two actions may each account for the same rows, so of those that slip only the best change in a state is made.
        is_changed = (gains > 0) & ((gains == gains.max(0)) | (slips.diagonal() > SELDOM_SLIPS)[:, None])
        if not is_changed.any():
            break
        moves = np.where(is_changed, np.take_along_axis(options, scores.argmax(0)[None], 0)[0], moves)
    slips = _slips(log, np.where(moves == UNKNOWN, states, moves), slips)
    slips *= (slips * tries.sum(1, keepdims=True) > LEAST_SLIPS - 0.5) | np.eye(count, count + 1, dtype=bool)
    return moves, slips / slips.sum(1, keepdims=True)


def _option_scores(
    log: TransitionTable,
    moves: np.ndarray,
    slips: np.ndarray,
    options: np.ndarray,
    is_tried: np.ndarray,
    is_other: np.ndarray,
) -> np.ndarray:
    """The log-posterior of each of the options (4, m, n) as an action's own move, with the others' as they are.

    The options are the group's move, staying, and two jumps.
    """
    states, scores = np.arange(log.size), np.zeros(options.shape)
    ends = np.where(moves == UNKNOWN, states, moves)
    chances = STRAY + (slips[log.actions, :-1] * (ends.T[log.sources] == log.targets[:, None])).sum(1)
    chances += slips[log.actions, -1] * (log.sources == log.targets)
    for action, own in enumerate(options.swapaxes(0, 1)):
        check_time()
        gives = slips[log.actions, action]
        without = (chances - gives * (ends[action, log.sources] == log.targets)).clip(STRAY)
        gains = log.counts * np.log1p(gives / without)
        fits = [np.bincount(log.sources, gains * (one[log.sources] == log.targets), log.size) for one in own]
        blocked = np.clip((moves[action] == states)[is_tried[action]].sum() / max(1, is_tried[action].sum()), 0.02, 0.5)
        priors = np.where(own == states, np.log(blocked), np.log(RARE_JUMP)) * ~is_other[action]
        # A move off the chart would have led to a state that the log showed.
        priors[0], priors[1] = -1e-9 * is_other[action], priors[1] * (own[0] != UNKNOWN)
        scores[:, action] = fits + priors
    return scores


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
