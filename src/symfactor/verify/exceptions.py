"""Anything is a group once enough is called an exception. These checks ask whether the group has earned its place."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from symfactor.algebra.permutations import UNKNOWN, components
from symfactor.candidate import Candidate
from symfactor.dynamics import FiniteDynamics
from symfactor.dynamics.chart import Chart, Kind, Source
from symfactor.neighbours import same_latents
from symfactor.problem.transition_table import TransitionTable
from symfactor.structure import Exceptions, Factor, quoted
from symfactor.verify import limits
from symfactor.verify.charting import chart_of
from symfactor.verify.claims import check_parts
from symfactor.verify.departing import Departing
from symfactor.verify.findings import Explanation, Findings
from symfactor.verify.ignored import check_ignored
from symfactor.verify.look_alikes import by_history, by_position, has_history
from symfactor.verify.residuals import check_residuals
from symfactor.verify.trial import Trial

MANY_LAYERS = 10
_REFUSED = "No group with exceptions was accepted either: "
_NO_HISTORY = (
    "The rows do not follow one another as in a walk, so they cannot show whether the slips are chance or come from "
    "states that look alike. Give them in their order to have that checked."
)


def check_exceptions(findings: Findings, trial: Trial, log: TransitionTable, states: np.ndarray) -> None:
    """`log` is between the candidate's listed states, and `states` (F,) says which of them each frame shows."""
    candidate, dynamics = trial.candidate, trial.candidate.dynamics
    listed = candidate.claims.states
    assert listed is not None and isinstance(dynamics, FiniteDynamics)
    log = replace(log, size=len(listed))
    expected = np.array([same_latents(listed @ matrix.T, listed) for matrix in dynamics.matrices])
    chart = chart_of(candidate, log, expected)
    departing = Departing(log, chart, candidate.claims, (expected == UNKNOWN) | (chart.visits[expected] == 0))
    _check_description(findings, candidate, departing)
    _check_guesses(findings, departing)
    _check_forecasts(findings, candidate, chart)
    _check_irreversible(findings, chart)
    _check_factors(findings, candidate, departing)
    _check_slips(findings, candidate, chart)
    check_parts(findings, candidate)
    # An action that does nothing may still slip, and the chart has already compared the states at its ends.
    busy = replace(trial, candidate=replace(candidate, claims=replace(candidate.claims, identity_actions=[])))
    check_residuals(findings, busy)
    check_ignored(findings, busy)
    if departing.exceptions() == Exceptions() and not log.ending().any():
        findings.doubts.append(f"{_REFUSED}no row departs from it.")
    if findings.passed and departing.is_random:
        alike = by_position(log, chart, dynamics.matrices)
        # An action that sticks, and repeats the move before, depends on the past without hiding any state.
        alike = alike or (by_history(trial.graph, states) and by_history(trial.graph, states, chart))
        findings.doubts += [alike.message] if alike else []
        findings.notes += [] if has_history(trial.graph, states) else [_NO_HISTORY]
    if findings.passed and not findings.gaps:
        findings.refutations, findings.notes = departing.reasons(), [*findings.notes, *departing.notes()]
        findings.explanation = Explanation(departing.exceptions(), replace(dynamics, chart=chart))


def _check_description(findings: Findings, candidate: Candidate, departing: Departing) -> None:
    """The bare table names each move's end. The group saves that for each move that closes a loop, and lists the rest.

    Any table has moves that undo each other, so those save half.
    """
    chart, everything = departing.chart, np.ones(len(departing.chart.moves), bool)
    name_bits = math.log2(max(2, int(np.count_nonzero(chart.visits))))
    loops, closing = _loops(chart, everything)
    saved, jumps = (loops + closing) / 2 * name_bits, _list_bits(departing.far_jumps.targets, name_bits / 2)
    if len(departing.blocked.rows) == len(chart.moves) and len(departing.log.rows) == chart.moves.size and not jumps:
        # A complete table in which each action stops once, as in a corridor, is too regular for that discount.
        saved = (closing + len(departing.blocked.rows)) * name_bits * bool(closing)
    tables = sum(_table_bits(factor) for factor in candidate.claims.factors)
    is_other = (chart.kinds == Kind.OTHER) & (chart.moves != np.arange(len(chart.visits)))
    others = sum(_list_bits(row[own], 0) for row, own in zip(chart.moves, is_other, strict=True))
    listed = jumps + max(0.0, others - chart.layers.max() * name_bits)
    doubt = f"{_REFUSED}it would be hardly shorter than the bare table, with {departing.exceptions()}."
    findings.require(
        "share of the table that is still listed", listed / (listed + saved + 1e-9), limits.MOST_LISTED, doubt
    )
    per_layer = np.count_nonzero(chart.visits) / (chart.layers.max() + 1)
    if per_layer <= chart.layers.max() and is_other.sum() > np.count_nonzero(chart.visits) / 4:
        findings.doubts.append(f"{_REFUSED}most of what tells the states apart would be left to the other actions.")
    findings.require("bits of the group and its jumps", jumps + tables + limits.LEAST_SAVED, saved, doubt)


def _list_bits(targets: np.ndarray, each: float) -> float:
    return len(targets) * (each + math.log2(max(1, len(np.unique(targets)))))


def _table_bits(factor: Factor) -> float:
    """A factor's own table, or else a presentation of its group, which is short where the group is small."""
    points, actions = factor.states or 1, len(factor.actions)
    if (factor.group or "").startswith(("Z", "C")):
        return actions
    return min((actions - 1) * points * math.log2(points), actions * math.log2(factor.order or math.inf) ** 2 / 2)


def _obeyed(chart: Chart) -> np.ndarray:
    """(m, n) the moves that the log shows to be the group's."""
    return (chart.kinds == Kind.GROUP) & (chart.sources == Source.LOGGED)


def _loops(chart: Chart, actions: np.ndarray) -> tuple[int, int]:
    """The independent loops of some actions' (m,) logged moves that obey the group: without and with those of two."""
    size = len(chart.visits)
    is_move = _obeyed(chart) & (chart.moves != np.arange(size))
    sources, targets = np.nonzero(is_move[actions])[1], chart.moves[actions][is_move[actions]]
    forest = size - components(size, sources, targets).max() - 1
    joined = np.unique(np.minimum(sources, targets) * size + np.maximum(sources, targets))
    return len(joined) - forest, len(sources) - forest


def _check_guesses(findings: Findings, departing: Departing) -> None:
    log, is_guessed, layers = departing.log, departing.is_guessed, departing.chart.layers.max() + 1
    guessed = log.counts[is_guessed[log.sources] | is_guessed[log.targets]].sum() / log.counts.sum()
    doubt = f"{_REFUSED}the log leaves the place of {is_guessed.sum():,} of the states in doubt."
    if layers > MANY_LAYERS:
        doubt += f" No move joins its {layers:,} parts, as when each episode has a new layout. Log longer episodes."
    findings.require("rows at states whose place is in doubt", guessed, limits.MOST_GUESSED, doubt)


def _check_forecasts(findings: Findings, candidate: Candidate, chart: Chart) -> None:
    assert candidate.claims.departures is not None
    states, actions, predicted = candidate.claims.departures.forecasts
    missed = (chart.moves[actions, states] != predicted).mean() if len(states) else 1.0
    doubt = f"{_REFUSED}found again without {len(states):,} of the log's moves, it missed {missed:.0%} of them."
    findings.require("withheld moves not predicted", missed, limits.MOST_UNSEEN_MISSED, doubt)


def _check_irreversible(findings: Findings, chart: Chart) -> None:
    """True exceptions take two states to one. Many jumps that hardly do are the moves of another group."""
    is_logged = (chart.sources == Source.LOGGED) & (chart.kinds != Kind.OTHER)
    blocked, jumps = ((is_logged & (chart.kinds == kind)).sum() for kind in (Kind.BLOCKED, Kind.JUMP))
    merges = sum(len(row[own]) - len(np.unique(row[own])) for row, own in zip(chart.moves, is_logged, strict=True))
    if jumps >= max(limits.LEAST_REGULAR_JUMPS, blocked / 2):
        doubt = f"{_REFUSED}its {jumps:,} jumps can nearly all be undone, so they may belong to another group."
        findings.require("exceptions that can be undone", 1 - merges / (blocked + jumps), limits.MOST_UNDONE, doubt)


def _check_factors(findings: Findings, candidate: Candidate, departing: Departing) -> None:
    """Walls can hide that two factors do not commute, that an axis is a dial, or that an action does something else."""
    chart, labels, factors = departing.chart, candidate.dynamics.labels, candidate.claims.factors
    members, columns = departing.members, departing.first_columns
    own_loops = [_loops(chart, own)[0] for own in members]
    jumps = np.bincount(departing.far_jumps.actions, minlength=len(labels))
    for one, other in combinations(range(len(factors)), 2):
        both = members[one] | members[other]
        loops = _loops(chart, both)[0] - own_loops[one] - own_loops[other]
        if loops < max(1, jumps[both].sum()) and not _fill_a_plane(chart, columns[[one, other]], jumps[both].sum()):
            pair = " and ".join(f"[{quoted(factors[number].actions)}]" for number in (one, other))
            findings.doubts.append(f"{_REFUSED}too few loops show that {pair} commute.")
    for number, (factor, own, loops, first) in enumerate(zip(factors, members, own_loops, columns, strict=True)):
        is_plane = len(factor.parts) > 1 and _fill_a_plane(chart, np.array([first, first + 1]), jumps[own].sum())
        if factor.group and factor.group.count("Z") > 1 and loops < max(1, jumps[own].sum()) and not is_plane:
            findings.doubts.append(f"{_REFUSED}too few loops show that {quoted(factor.actions)} move on a lattice.")
        if factor.group == "Z" and (loops or own.sum() > 2) and loops < 2 * own[departing.jumps.actions].sum():
            findings.doubts.append(f"{_REFUSED}too few loops show that {quoted(factor.actions)} share one axis.")
        is_dial = factor.group == f"C{factor.states}" != "C2" and not factor.parts
        if is_dial and _steps_round(chart, own, first) < (factor.states or 0):
            findings.doubts.append(f"{_REFUSED}the log never goes round the dial of {quoted(factor.actions)}.")
        for ends in departing.ends_seen(number):
            if not any(ends):
                findings.doubts.append(f"{_REFUSED}the log shows no end of the axis of {quoted(factor.actions)}.")
    is_thin = _obeyed(chart).sum(1) < min(limits.LEAST_TRANSITIONS, len(chart.visits) // 4)
    is_thin &= chart.kinds[:, 0] != Kind.OTHER
    if thin := [labels[action] for action in np.flatnonzero(is_thin).tolist()]:
        findings.doubts.append(f"{_REFUSED}the log shows too little of what {quoted(thin)} do. Log more of them.")


def _steps_round(chart: Chart, actions: np.ndarray, column: int) -> int:
    """How many pairs of a coordinate's values the logged moves of some actions (m,) join."""
    values = chart.coordinates[:, column]
    which, states = np.nonzero(_obeyed(chart)[actions])
    return len(np.unique(np.sort([values[states], values[chart.moves[actions][which, states]]], 0), axis=1).T)


def _fill_a_plane(chart: Chart, columns: np.ndarray, jumps: int) -> bool:
    """A maze of corridors has no loop. That its states fit side by side in rows and columns is no chance, though."""
    is_kept = (chart.visits > 0) & (chart.layers == np.bincount(chart.layers, chart.visits).argmax())
    first, second = np.unique(chart.coordinates[is_kept][:, columns], axis=0).T
    rectangles = len(first) - len(np.unique(first)) - len(np.unique(second)) + 1
    return bool(rectangles >= limits.LEAST_RECTANGLES + limits.RECTANGLES_A_JUMP * jumps)


def _check_slips(findings: Findings, candidate: Candidate, chart: Chart) -> None:
    """Each action must still favour its own move, and differ from the others."""
    labels, matrices = candidate.dynamics.labels, candidate.dynamics.matrices
    slipping = np.flatnonzero((chart.slips.diagonal() < limits.SELDOM_SLIPS) & (chart.kinds[:, 0] != Kind.OTHER))
    if not len(slipping):
        return
    same = np.unique(matrices.round(9).reshape(len(labels), -1) + 0.0, axis=0, return_inverse=True)[1].ravel()
    chances = chart.slips[:, :-1] @ np.eye(same.max() + 1)[same]
    is_move = ~np.isclose(matrices, np.eye(matrices.shape[1])).all((1, 2))
    moving, vague = chances[:, np.unique(same[is_move])], []
    shares = moving / moving.sum(1, keepdims=True).clip(1e-9)
    for action in slipping[is_move[slipping]]:
        overlap = np.minimum(shares[action], shares[(same != same[action]) & is_move]).sum(1).max(initial=0)
        if overlap > limits.MOST_ALIKE or moving[action].max() > limits.MOST_RIVAL * chances[action, same[action]]:
            vague.append(labels[action])
    if findings.fails("actions that favour no move of their own", len(vague), 0):
        findings.doubts.append(f"{_REFUSED}the outcomes hardly depend on which of {quoted(vague)} was taken.")
