"""Does a row's action lead from its observation, as in D4RL, or to it, as in Dreamer?"""

import numpy as np

from symfactor.data.consistency import FEWEST_ROWS, Moves, Sample
from symfactor.data.notes import Caution

_SIGNIFICANT = 4.0
"""In standard errors."""


def leads_to_its_row(
    sample: Sample, own: np.ndarray, following: np.ndarray, rows: np.ndarray, starts_blank: bool, notes: list[str]
) -> bool:
    """Whether the `following` row's actions (n, …) explain the steps better than their `own`, judged on some `rows`.

    Where the log does not tell, it is so if every episode `starts_blank`, with an action of zeros.
    """
    readings = Moves.of(own), Moves.of(following)
    if len(rows) < FEWEST_ROWS or np.array_equal(own[rows], following[rows]):
        is_to = starts_blank
    elif _is_far_better(sample, *readings, rows):
        return False
    # A policy that reads its action off the observation gives that observation away, whichever step the action makes.
    elif _is_far_better(sample, *readings[::-1], rows) and sample.policy_share(readings[0], rows) < 0.5:
        notes.append(
            "A row's action is taken to be the one that led to it, since the steps agree far better that way. "
            "--action-leads from overrules this."
        )
        return True
    else:
        taken, other = ("to", "from") if starts_blank else ("from", "to")
        notes.append(
            Caution(
                f"The steps do not show whether a row's action leads from its observation or to it. `{taken}` was "
                f"taken; if that is wrong, give --action-leads {other}."
            )
        )
        return starts_blank
    if is_to:
        notes.append("Each episode starts with an action of zeros, so actions are taken to lead to their own row.")
    return is_to


def _is_far_better(sample: Sample, one: Moves, other: Moves, rows: np.ndarray) -> bool:
    """Whether one reading misses half as much as the other, or explains three times as much."""
    by_table = sample.is_table(one) and sample.is_table(other)
    misses = np.array([sample.misses(moves, rows, by_table) for moves in (one, other, None)])
    misses = misses[:, ~np.isnan(misses).any(0)]
    if misses.shape[1] < FEWEST_ROWS // 3:
        return False
    # A few resets would outweigh all other rows.
    misses = np.minimum(misses, np.quantile(misses, 0.95) or np.inf)
    lead, (ours, theirs, blind) = misses[1] - misses[0], misses.mean(1)
    is_clear = lead.mean() * np.sqrt(len(lead)) > _SIGNIFICANT * lead.std()
    return bool(is_clear and (ours < theirs / 2 or blind - ours > 3 * max(blind - theirs, 0)))
