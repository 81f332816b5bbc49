"""A frame may show the last action, as a sprite faces the way it went. If nothing follows from that, it is no state."""

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.core.independence import SIGNIFICANT, cell_surprise
from symfactor.core.neighbours import cuts_at_gaps
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import FrameGraph, distinct

MOST_LOOKS, LEAST_PAIRS = 2500, 20
TELLING = 0.7
"""Of the looks that were reached more than one way, the share that only one action leads to."""
MOST_KEPT = 0.75


def merge_last_action_variants(looks: np.ndarray, features: np.ndarray, graph: FrameGraph) -> np.ndarray | None:
    """(F,) the states of frames with these `looks` (F,) and features (F, p), if a state has a look for each action."""
    if looks.max() >= MOST_LOOKS or len(graph.labels) < 2:
        return None
    table = TransitionTable.of(graph, looks)
    arrivals, causes = np.divmod(np.unique(table.targets * len(table.labels) + table.actions), len(table.labels))
    ways, actions = (np.bincount(ends, minlength=table.size) for ends in (table.targets, arrivals))
    if (actions[ways > 1] == 1).sum() <= TELLING * (ways > 1).sum():
        return None
    cuts = [states for states, _, _ in cuts_at_gaps(group_means(features, looks).astype(np.float64))]
    if (states := next((states for states in reversed(cuts) if _have_the_same_outcomes(table, states)), None)) is None:
        return None
    # Nothing follows from where walks end. Such a look joins only other ends, as their look for another action.
    is_end = ~np.isin(np.arange(table.size), table.sources)
    _, slot, sharing = distinct(states[arrivals] * len(table.labels) + causes)
    is_mixed = np.isin(states, states[arrivals[(sharing[slot] > 1) | (actions[arrivals] > 1)]])
    is_mixed |= np.isin(states, states[~is_end])
    is_apart = is_mixed & is_end
    return distinct(np.where(is_apart, table.size + np.arange(table.size), states)[looks])[1]


def _have_the_same_outcomes(table: TransitionTable, states: np.ndarray) -> bool:
    """Whether an action leads to the same look from all the looks (n,) of a state."""

    def pairs(*columns: np.ndarray) -> float:
        rows = np.bincount(distinct(np.column_stack([table.actions, *columns]))[1], table.counts)
        return float(rows @ (rows - 1))

    own, own_alike = pairs(table.sources), pairs(table.sources, table.targets)
    across, alike = pairs(states[table.sources]) - own, pairs(states[table.sources], table.targets) - own_alike
    if across < LEAST_PAIRS or states.max() >= MOST_KEPT * table.size:
        return False
    if own_alike == own:
        return alike == across
    rows = np.repeat(np.arange(len(table.counts)), table.counts)
    looks, moves = table.sources[rows], states[table.sources[rows]] * len(table.labels) + table.actions[rows]
    return cell_surprise(looks, table.targets[rows], moves) <= SIGNIFICANT
