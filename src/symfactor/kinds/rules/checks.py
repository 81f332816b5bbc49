"""Whether rules account for a log: they are local, they are short, and they hold in episodes that they never saw."""

import math

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.core.independence import SIGNIFICANT, cell_surprise
from symfactor.core.judge.findings import Explanation, Findings
from symfactor.core.judge.history import Steps, look_alikes
from symfactor.core.planning.graph import MOST_RISK
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.data.frames import FrameGraph, distinct
from symfactor.data.text import counted
from symfactor.kinds.rules.agent import REACH
from symfactor.kinds.rules.board import GONE
from symfactor.kinds.rules.forecast import Forecast
from symfactor.kinds.rules.induction import LEAST_ROWS_BY_CHANCE
from symfactor.kinds.rules.tree import FEW_EXCEPTIONS
from symfactor.structure import Exceptions, Label, quoted

MOST_NEW_MISSED, MOST_SURELY_MISSED = 0.05, 0.01
"""Of the changes in rows that rules were not learnt from: the share that they may miss, and miss without a doubt."""
MOST_UNSETTLED = 0.002
"""The share of the changes that they were learnt from which they may miss, or only know by heart."""
LEAST_NEW_CHANGES, LONGEST_WAIT = 20, 8
MOST_OF_THE_TABLE = 0.6
_REFUSED = "No local rules were accepted: "
HIDDEN_TIMER = (
    "Whether the agent moves depends on the steps before, as with a timer that the observation does not show. Its "
    "coordinates hold, but no plan is sure."
)


def check_rules(findings: Findings, forecast: Forecast, is_learnt: np.ndarray, rehearsal: Forecast | None) -> bool:
    """The rules were learnt from some rows (E,). Those of the `rehearsal` never saw its rows.

    Without a rehearsal, plans keep to the logged moves, and the rules must only be exact. Says whether the agent slips.
    """
    log = forecast.experience.log
    if findings.fails("transitions with a change beyond the rules' reach", forecast.is_far.sum(), 0):
        how = f"something changes more than {REACH} cells from the agent, or the agent leaps further"
        findings.protest(_rows(log, forecast.is_far, f"{_REFUSED}in {{}}, {how}"), is_clear=True)
    slips = int(log.counts[forecast.is_misplaced].sum()) >= LEAST_ROWS_BY_CHANCE and _is_chance(findings, forecast)
    is_unsettled, allowed = forecast.is_missed & ~(forecast.is_misplaced & slips), 0.0
    if rehearsal:
        is_unsettled |= forecast.is_change & (forecast.outcome.doubts == 1) & ~(forecast.is_misplaced & slips)
        allowed = max(FEW_EXCEPTIONS, MOST_UNSETTLED * forecast.is_change[is_learnt].sum())
        _check_new_rows(findings, rehearsal, rehearsal.is_missed & ~(rehearsal.is_misplaced & slips))
    if findings.fails("transitions that no rule settles", is_unsettled[is_learnt].sum(), allowed):
        how = "what happens does not follow from what is in sight near the agent"
        findings.protest(_rows(log, is_unsettled & is_learnt, f"{_REFUSED}in {{}}, {how}"), is_clear=True)
    _check_ignored(findings, forecast)
    jumps = (forecast.is_move & ~forecast.follows_group).sum() / max(1, forecast.is_move.sum())
    doubt = f"{_REFUSED}most of the agent's moves are not those of any one group."
    findings.require("share of the agent's moves that are not the group's", jumps, 0.5, doubt)
    if not findings.passed:
        states = forecast.experience.near.controlled(forecast.experience.states, forecast.rules.classes)
        findings.refutations[:0] = filter(None, [look_alikes(Steps.of(log, distinct(keys(states))[1]))])
    return slips


def check_length(findings: Findings, nats: float, log: FrameGraph) -> None:
    """The bare table says of each move whether it changes anything, and then names the frame that it leads to."""
    table = len(log.rows) * math.log(2) + np.count_nonzero(log.sources != log.targets) * math.log(log.frame_count)
    doubt = f"{_REFUSED}they would be hardly shorter than the bare table."
    findings.require("length of the rules over that of the table", nats / table, MOST_OF_THE_TABLE, doubt)


def _check_new_rows(findings: Findings, forecast: Forecast, is_missed: np.ndarray) -> None:
    changes = np.count_nonzero(forecast.is_change)
    if changes < LEAST_NEW_CHANGES:
        findings.doubts.append(f"{_REFUSED}the log is too short to test them. Log more transitions.")
        return
    missed, surely = is_missed.sum() / changes, (is_missed & (forecast.outcome.doubts <= MOST_RISK)).sum() / changes
    doubt = (
        f"{_REFUSED}they mispredict {missed:.1%} of the changes in episodes that they were not learnt from. Log more "
        "transitions."
    )
    findings.require("share of held-out changes that the rules miss", missed, MOST_NEW_MISSED, doubt)
    findings.require("share of held-out changes that they miss without a doubt", surely, MOST_SURELY_MISSED, doubt)


def _check_ignored(findings: Findings, forecast: Forecast) -> None:
    if forecast.rules.ignores_some:
        surprise = forecast.experience.surprise_of_influence(forecast.rules.classes)
        name, doubt = (
            "surprise that the actions foretell what is ignored",
            f"{_REFUSED}they ignore what actions affect.",
        )
        findings.misses_state |= not findings.require(name, surprise, SIGNIFICANT, doubt)


def _is_chance(findings: Findings, forecast: Forecast) -> bool:
    """For slips: one state must have several outcomes, and neither it nor the steps before may foretell which."""
    log, slipped = forecast.experience.log, forecast.is_misplaced
    steps = Steps.of(log, np.arange(log.frame_count))
    moves = distinct(keys(forecast.before))[1] * len(log.labels) + log.actions
    situations = np.column_stack([log.actions, forecast.experience.beside(forecast.before), forecast.before[:, 2]])
    is_expected = (forecast.outcome.states != forecast.before).any(1)
    outcomes, given = slipped[steps.edges], (2 * distinct(keys(situations))[1] + is_expected)[steps.edges]
    lasts = [steps.last(is_marked) for is_marked in (forecast.is_move[steps.edges], outcomes)] * steps.has_history
    waits = [np.where(last < 0, 0, (np.arange(len(last)) - last).clip(max=LONGEST_WAIT)) for last in lasts]
    by_state, *by_history = (cell_surprise(cause, outcomes, given, tries=3) for cause in [moves[steps.edges], *waits])
    is_random = bool(np.isin(moves[slipped], moves[~slipped]).any())
    if findings.fails("surprise that something foretells the slips", max(by_state, 0, *by_history), SIGNIFICANT):
        if is_random and max([0, *by_history]) > max(by_state, SIGNIFICANT):
            findings.protest(Contradiction(HIDDEN_TIMER, log.rows[slipped][:EXAMPLES].tolist()), is_clear=True)
        return False
    doubt = f"{_REFUSED}the agent goes elsewhere than they say in most rows."
    return is_random and findings.require("share of the rows that slip", outcomes.mean(), 0.5, doubt)


def explanation(forecast: Forecast, others: list[Label], *, slips: bool) -> Explanation:
    """Where the log departs from the group of the agent's moves. The `others` are the actions outside it."""
    log, departs = forecast.experience.log, ~forecast.follows_group & ~forecast.is_misplaced
    is_gone, slipped = forecast.after[:, 0] == GONE, forecast.is_misplaced & slips
    kinds = {
        "The agent is blocked, as by a wall, in {}": departs & ~forecast.is_move,
        "The agent goes elsewhere than the group says in {}": departs & forecast.is_move & ~is_gone,
        "The rules change what no group does in {}": forecast.changes_things | is_gone,
        "The agent slips in {}": slipped,
    }
    reasons = [_rows(log, rows, sentence) for sentence, rows in kinds.items() if rows.any()]
    blocked, jumps, changes, _ = (int(rows.sum()) for rows in kinds.values())
    exceptions = Exceptions(blocked, jumps, float(log.counts[slipped].sum() / log.counts.sum()), others, changes)
    return Explanation(
        exceptions, reasons or [Contradiction("The grid has ends, or cells that are never entered.", [])]
    )


def _rows(log: FrameGraph, chosen: np.ndarray, sentence: str) -> Contradiction:
    rows, actions = log.rows[chosen][:EXAMPLES].tolist(), quoted(log.labels[a] for a in np.unique(log.actions[chosen]))
    count = counted(int(chosen.sum()), "different transition")
    return Contradiction(f"{sentence.format(count)} (actions {actions}; for example rows {quoted(rows)}).", rows)
