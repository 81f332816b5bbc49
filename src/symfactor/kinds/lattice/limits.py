"""The sizes up to which a group is sought behind exceptions."""

import numpy as np

from symfactor.core.transition_table import TransitionTable
from symfactor.kinds.lattice.links import MOST_SLIPPING

MOST_ACTIONS, MOST_PAIRS = 1000, 2 * 10**7
MOST_RANDOM = 10**7
"""Different transitions times actions, where outcomes vary: the judge asks of each whether it slipped into each."""
MOST_SEARCHED = 100
"""Actions among which relations are sought. Only a log that shows each action in a few states needs more."""


class TooLargeError(Exception):
    """The search would not end in time near the log's size. The message is a reason for the user."""


def check_size(log: TransitionTable) -> None:
    count, transitions = len(log.labels), len(log.rows)
    require(count, MOST_ACTIONS, "actions")
    require(count * log.size, MOST_PAIRS, "pairs of a state and an action")
    if count > MOST_SLIPPING and transitions > np.count_nonzero(log.tries()):
        require(transitions, MOST_RANDOM // count, f"different transitions, of {count:,} actions with random outcomes")


def require(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise TooLargeError(
            f"No group with exceptions was sought: the log has {size:,} {what}, and the limit is {limit:,}."
        )
