"""Whether a map accounts for a walk: it foretells the views, also in rows that it was not drawn from."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.claims import Claims
from symfactor.core.clock import check_time
from symfactor.core.independence import LEVEL, SIGNIFICANT, cell_surprise
from symfactor.core.judge.findings import Findings
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.kinds.hidden.belief import Filter
from symfactor.kinds.hidden.dynamics import HiddenDynamics
from symfactor.kinds.hidden.walk import END, Walk
from symfactor.kinds.lattice.chart import Kind, Source
from symfactor.kinds.lattice.checks import MOST_GUESSED
from symfactor.kinds.lattice.doubts import terminal_states
from symfactor.structure import quoted

MOST_UNFORETOLD, MOST_TWINS = 0.5, 0.1
"""The shares of the held-out changes of view that a map may leave open, and of its busier states with twins."""
MOST_MISSED = 0.002
"""The share of its sure predictions that may fail without noise, as at an unmarked start of an episode."""
LEAST_FORETOLD, WELL_KNOWN = 30, 40
_REFUSED = "No map of look-alike views was accepted: "


@dataclass(frozen=True, eq=False)
class Tracking:
    """For each moment of a `walk`: the view that a filter `expected` and the state that it knew, or UNKNOWN."""

    walk: Walk
    expected: np.ndarray
    states: np.ndarray

    @staticmethod
    def of(own: Filter, walk: Walk) -> "Tracking":
        expected, states, action, belief = [], list[int](), END, dict[int, float]()
        for view, last, following in np.column_stack([walk.views, np.roll(walk.views, 1), walk.actions]).tolist():
            if not len(states) % 4096:
                check_time()
            moved = own.moved(belief, action) if action != END else {}
            belief, action = own.updated(moved, view, last) if moved else own.start(view), following
            expected.append(own.expected_view(moved) if moved else UNKNOWN)
            states.append(own.known_state(belief))
        return Tracking(walk, np.array(expected), np.array(states))

    @property
    def is_missed(self) -> np.ndarray:
        return (self.expected != UNKNOWN) & (self.expected != self.walk.views)


def check_held_out(findings: Findings, tracking: Tracking, noise: float) -> None:
    is_change = np.roll(tracking.walk.changes, 1)
    foretold = np.count_nonzero(is_change & (tracking.expected != UNKNOWN))
    doubt = (
        f"{_REFUSED}it foretells too few of the views at the end of the log. Log more transitions, in longer episodes."
    )
    unforetold = 1 - foretold / max(1, is_change.sum()) if foretold >= LEAST_FORETOLD else 1.0
    findings.require("share of the held-out changes of view that are not foretold", unforetold, MOST_UNFORETOLD, doubt)
    _check_misses(findings, "held-out views", tracking, noise)


def check_every_row(findings: Findings, tracking: Tracking, own: Filter) -> None:
    """A misread view may come anywhere. One that keeps coming at the same move is a fault of the map."""
    walk, states = tracking.walk, tracking.states
    _check_misses(findings, "views", tracking, own.noise)
    steps = np.flatnonzero((walk.actions != END) & (states != UNKNOWN) & (np.roll(tracking.expected, -1) != UNKNOWN))
    surprise = cell_surprise(states[steps] * walk.count + walk.actions[steps], tracking.is_missed[steps + 1], 0 * steps)
    if findings.fails("surprise that the place foretells the misread views", surprise, SIGNIFICANT):
        rows = walk.rows[steps[tracking.is_missed[steps + 1]]][:EXAMPLES].tolist()
        message = f"{_REFUSED}some moves have more than one outcome, for a reason that it lacks (rows {quoted(rows)})."
        findings.protest(Contradiction(message, rows))
    is_twin, visits = _twins(own), own.chart.visits
    is_busy = visits >= np.median(visits)
    doubt = f"{_REFUSED}no walk tells some of its states apart, as in a room that looks the same from two sides."
    share = is_twin[np.ix_(is_busy, is_busy)].any(1).mean()
    findings.require("share of the busier states that have a twin", share, MOST_TWINS, doubt)
    # A move to a state's own twin might as well be blocked, and then the twin is a place that does not exist.
    targets, is_known = np.array(own.logged), visits >= WELL_KNOWN
    is_phantom = (targets != UNKNOWN) & is_twin[np.arange(own.size), targets] & is_known & is_known[targets]
    findings.require("moves between twins", is_phantom.sum(), 0, doubt)


def _twins(own: Filter) -> np.ndarray:
    """(n, n) whether no word of logged moves tells two different states apart."""
    views, moves = np.array(own.views), np.array(own.logged)
    is_alike = views[:, None] == views
    pairs, count = np.array(np.nonzero(np.triu(is_alike, 1)), np.int32), -1
    while count != pairs.shape[1]:
        check_time()
        count = pairs.shape[1]
        for targets in moves:
            first, second = targets[pairs]
            differ = (first != UNKNOWN) & (second != UNKNOWN) & ~is_alike[first, second]
            is_alike[tuple(pairs[:, differ])] = is_alike[tuple(pairs[::-1, differ])] = False
            pairs = pairs[:, ~differ]
    np.fill_diagonal(is_alike, False)
    return is_alike


def check_length(findings: Findings, tracking: Tracking, own: Filter) -> None:
    """Each state's view and walls must cost less than the changes of view that they foretell save."""
    walk, size = tracking.walk, own.size
    is_saved = np.roll(walk.changes, 1) & (tracking.expected == walk.views) & (walk.views != UNKNOWN)
    each = math.log(max(2, len(own.members)))
    ratio = size * (each + walk.count * math.log(2) / 2) / max(1, is_saved.sum() * min(each, math.log(4)))
    findings.require("length of the map over what it saves", ratio, 1.0, f"{_REFUSED}it would hardly shorten the log.")


def check_places(findings: Findings, claims: Claims, dynamics: HiddenDynamics) -> None:
    """An axis that nothing ends may be a dial that the map has unrolled."""
    chart, doubt = dynamics.chart, f"{_REFUSED}the log leaves the place of too many states in doubt."
    findings.require("share of the states whose place is in doubt", chart.is_guessed.mean(), MOST_GUESSED, doubt)
    is_walled = ((chart.kinds == Kind.BLOCKED) & (chart.sources == Source.LOGGED)).any(1)
    for factor in claims.factors:
        is_open = "Z" in (factor.group or "") and not is_walled[dynamics.positions(factor.actions)].any()
        if is_open and not terminal_states(chart).any():
            findings.doubts.append(f"{_REFUSED}the log shows no end of the axis of {quoted(factor.actions)}.")


def _check_misses(findings: Findings, name: str, tracking: Tracking, noise: float) -> None:
    missed, sure = int(tracking.is_missed.sum()), np.count_nonzero(tracking.expected != UNKNOWN)
    least = betaincinv(missed, sure - missed + 1, LEVEL) if missed else 0.0
    doubt = f"{_REFUSED}{missed:,} of the {sure:,} {name} that it foretells turn out otherwise."
    findings.require(f"least share of the foretold {name} that are missed", least, MOST_MISSED + 1.2 * noise, doubt)
