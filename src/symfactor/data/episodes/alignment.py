"""Which row's action made a step: its own, as in D4RL; the next one's, as in Dreamer; or one from some rows before."""

import numpy as np

from symfactor.data.consistency import FEWEST_ROWS, Comparison, Moves
from symfactor.data.episodes.timeline import Timeline
from symfactor.data.notes import Caution
from symfactor.data.text import counted
from symfactor.errors import InputError

LONGEST_LAG = 8
_CLOSE = 0.8
"""A reading that has less than this share of the plain one's misses cannot be passed over."""


def found_lag(log: Timeline, lags: list[int], presumed: int | None, notes: list[str]) -> int:
    """By how many rows the observations lag behind the actions; −1 where an action leads to its own row.

    Besides 0 only these `lags` are tried. Where the steps do not tell, it is the `presumed` one.
    """
    results = _comparisons(log, [lag for lag in lags if abs(lag) == 1])
    if any(result.is_significant or result.theirs > result.blind / 2 for result in results.values()):
        results |= _comparisons(log, [lag for lag in lags if abs(lag) > 1])
    better = {lag: result for lag, result in results.items() if result.is_significant}
    if min(better, default=0) < 0 and _next_action_gives_the_step_away(log):
        better = {lag: result for lag, result in better.items() if lag > 0}
    if better:
        lag = min(better, key=lambda lag: better[lag].ours / better[lag].theirs)
        # Where forces act, every earlier action explains a little of the step, and none is the one that made it.
        stands_out = all(better[lag].explained > 3 * results[other].explained for other in results if other != lag)
        if better[lag].halves_the_misses or (better[lag].is_far_better and (stands_out or lag == -1)):
            cure = "--action-leads from overrules this."
            notes.append(f"{_reading(lag)}, since the steps agree far better that way. {cure}")
            return lag
        if lag == -1 and presumed != -1 and better[lag].ours < _CLOSE * better[lag].theirs:
            raise InputError(
                "The steps agree a little better if a row's action led to its observation than if it leads from it, "
                "and the two give different results. Give --action-leads from or --action-leads to."
            )
    if -1 in results and presumed != 0:
        ours, theirs, blind, _ = results[-1]
        if blind - theirs > 3 * max(blind - ours, 0) or theirs < ours / 2:
            return 0
        if presumed is None and results[-1] != Comparison():
            doubt = "The steps do not show whether a row's action leads from its observation or to it."
            notes.append(Caution(f"{doubt} `from` was taken; if that is wrong, give --action-leads to."))
    if presumed:
        notes.append("Each episode starts with an action of zeros, so actions are taken to lead to their own row.")
    return presumed or 0


def _reading(lag: int) -> str:
    if lag == -1:
        return "A row's action is taken to be the one that led to it"
    return f"The observations are taken to {'lag' if lag > 0 else 'lead'} by {counted(abs(lag), 'row')}"


def _comparisons(log: Timeline, lags: list[int]) -> dict[int, Comparison]:
    """Each reading against the plain one."""
    readings = {lag: _moves_at(log, lag) for lag in lags}
    return {lag: log.sample.compare(moves, _moves_at(log, 0)[0], rows) for lag, (moves, rows) in readings.items()}


def _moves_at(log: Timeline, lag: int) -> tuple[Moves, np.ndarray]:
    """The sample's actions under a lag, and the rows that have one and are not beside a flag."""
    used, moves = log.sampled_actions
    rows = log.action_rows(lag, len(log.sample))
    places = np.searchsorted(used, rows).clip(max=len(used) - 1)
    return moves[places], np.flatnonzero((used[places] == rows) & ~log.beside_flags[: len(rows)])


def _next_action_gives_the_step_away(log: Timeline) -> bool:
    moves, rows = _moves_at(log, -1)
    if len(rows) < FEWEST_ROWS:
        return True
    return log.sample.is_chosen_from_the_outcome(moves, rows) and not _shows_the_action(log, rows[:1000])


def _shows_the_action(log: Timeline, rows: np.ndarray) -> bool:
    """Whether a state holds its row's action, as a joint that has reached its target does. No policy is like that."""
    actions = log.all_actions[log.action_rows(-1, len(log.sample))[rows]]
    if actions.dtype.kind != "f" or len(log.after.shape) > 2:
        return False
    states = log.after[rows].astype(float)
    columns = actions.reshape(len(rows), -1).T
    return bool(np.mean([np.square(states.T - asked).mean(1).min() < asked.var() / 10 for asked in columns]) >= 0.5)
