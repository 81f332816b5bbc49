"""How far a chart's unlogged moves can be trusted: as far as the same inference holds for the logged ones.

A witness foretells a move from other moves: the group alone, or the same action in states that share some coordinates.
Each is tried on every logged move, with that move left out. Its share of errors is the doubt of what it infers.
"""

from collections.abc import Iterator

import numpy as np

from symfactor.algebra.lattice import contexts
from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.planning.graph import GUESS
from symfactor.core.transition_table import least_arrivals
from symfactor.kinds.lattice.chart import Chart, Kind, Source, group_moves

OBEYS, STAYS, NEITHER = range(3)
PRIOR_ERRORS = 0.1
"""Most kinds of inference hold exactly or fail often, so a flawless record counts as this share of one error."""
MOST_WORK = 2 * 10**7
"""Pairs of a state and an action, times the sets of coordinates that are asked."""


def move_doubts(chart: Chart, matrices: np.ndarray, *, infers: bool) -> np.ndarray:
    """(m, n) the chance that each of `chart.moves` is wrong. Unless it `infers`, every unlogged move is a guess."""
    is_logged = chart.sources == Source.LOGGED
    doubts = np.full(chart.moves.shape, GUESS)
    if infers and not is_logged.all():
        doubts = _by_witnesses(chart, matrices, is_logged)
        # A state that was never visited may be one at which episodes end.
        is_revisited = chart.visits > 1
        doubts[:, chart.visits == 0] += ((chart.is_terminal & is_revisited).sum() + PRIOR_ERRORS) / is_revisited.sum()
        is_open = (chart.kinds == Kind.OTHER) | chart.is_terminal | chart.is_guessed | chart.is_guessed[chart.moves]
        doubts = np.where(is_open, doubts.clip(GUESS), doubts).clip(max=1)
    return np.where(is_logged, 0.0, doubts)


def terminal_states(chart: Chart) -> np.ndarray:
    """(n,) the states that the log reaches too often, without going on, for that to be chance."""
    return chart.is_terminal & (chart.visits >= least_arrivals(len(chart.visits)))


def _by_witnesses(chart: Chart, matrices: np.ndarray, is_logged: np.ndarray) -> np.ndarray:
    states = np.arange(len(chart.latents))
    expected = group_moves(chart.latents, matrices)
    outcomes = np.select([chart.moves == expected, chart.moves == states], [OBEYS, STAYS], NEITHER)
    is_case = is_logged & (chart.kinds != Kind.OTHER)
    strata = _strata(chart, expected, is_case, outcomes)
    doubts = np.ones(outcomes.shape)
    for foretold in _witnesses(chart, is_case, outcomes):
        kinds, is_right = strata * (NEITHER + 1) + foretold, foretold == outcomes
        cases = np.bincount(kinds[is_case], minlength=kinds.max() + 1)
        errors = np.bincount(kinds[is_case & ~is_right], minlength=len(cases))
        rates = np.where(cases > 0, (errors + PRIOR_ERRORS) / cases.clip(1), 1)
        doubts = np.where(is_right & (foretold != NEITHER), np.minimum(doubts, rates[kinds]), doubts)
    return doubts


def _strata(chart: Chart, expected: np.ndarray, is_case: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """(m, n) the sort of each move, within which a witness's record is kept.

    Its target was never entered, or was by another move, or the way back is logged. And its action is one that
    nothing ever stopped, as a turn is, or not.
    """
    size, states = len(chart.latents), np.arange(len(chart.latents))
    is_move = is_case & (outcomes == OBEYS) & (chart.moves != states)
    sources, targets = np.nonzero(is_move)[1], chart.moves[is_move]
    is_entered = np.bincount(targets, minlength=size)[expected] > is_move
    is_reversed = np.isin(expected * size + states, sources * size + targets)
    support = np.select([expected == UNKNOWN, expected == states, is_reversed, is_entered], [0, 1, 2, 3], 0)
    return 2 * support + (is_case & (outcomes != OBEYS)).any(1, keepdims=True)


def _witnesses(chart: Chart, is_case: np.ndarray, outcomes: np.ndarray) -> Iterator[np.ndarray]:
    """Each witness's outcome (m, n) for every move, or NEITHER where the other moves that it looks at disagree."""
    yield np.full(outcomes.shape, OBEYS)
    for cells in contexts(np.column_stack([chart.coordinates, chart.layers]), MOST_WORK // outcomes.size):
        slots = np.arange(len(outcomes))[:, None] * len(cells) + cells
        tries, obeyed, stayed = (
            np.bincount(slots[counted], minlength=slots.size)[slots] - counted
            for counted in (is_case, is_case & (outcomes == OBEYS), is_case & (outcomes == STAYS))
        )
        yield np.select([tries == 0, obeyed == tries, stayed == tries], [NEITHER, OBEYS, STAYS], NEITHER)
