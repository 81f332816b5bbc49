"""Anything is a group once enough is called an exception. These checks ask whether the group has earned its place."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from symfactor.algebra.permutations import UNKNOWN, components
from symfactor.core.claims import Claims
from symfactor.core.judge import limits
from symfactor.core.judge.findings import Explanation, Findings
from symfactor.core.judge.trial import Trial
from symfactor.kinds.finite.checks import check_parts
from symfactor.kinds.lattice.chart import SELDOM_SLIPS, Chart, Kind, Source, group_moves
from symfactor.kinds.lattice.departing import Departing
from symfactor.kinds.lattice.dynamics import TabularDynamics
from symfactor.kinds.lattice.slips import check_slips_are_chance
from symfactor.structure import Exceptions, Factor, quoted

MOST_LISTED = 0.6
"""What has to be listed, such as jumps and other actions, as a share of the bits of the bare table."""
LEAST_SAVED = 8.0
"""The bits by which the description must beat the bare table."""
MOST_UNSEEN_MISSED = 0.5
"""The share of the withheld pairs that may be jumps."""
LEAST_RECTANGLES, RECTANGLES_A_JUMP = 4, 20
"""Rectangles of states that show two factors to be independent, where no loop of moves does; more for each jump."""
MOST_GUESSED = 0.02
"""The share of rows that touch a state whose coordinates are in doubt."""
LEAST_REGULAR_JUMPS, MOST_UNDONE = 8, 0.75
"""Among so many jumps or more, the share of the exceptions that may take no two states to one."""
MOST_ALIKE, MOST_RIVAL = 0.85, 1.5
"""For slips: the overlap of two actions' chances, and another move's chance over an action's own."""
MANY_LAYERS = 10
_REFUSED = "No group with exceptions was accepted either: "


def check_exceptions(findings: Findings, trial: Trial, dynamics: TabularDynamics) -> None:
    claims, chart = trial.claims, dynamics.chart
    log, expected = replace(trial.table, size=len(chart.latents)), group_moves(chart.latents, dynamics.matrices)
    departing = Departing(log, chart, claims, (expected == UNKNOWN) | (chart.visits[expected] == 0))
    _check_description(findings, claims, departing)
    _check_guesses(findings, departing)
    _check_held_out(findings, trial)
    _check_irreversible(findings, chart)
    _check_factors(findings, claims, departing)
    _check_slips(findings, dynamics)
    check_parts(findings, claims, dynamics)
    if departing.exceptions() == Exceptions() and not log.ending().any():
        findings.doubts.append(f"{_REFUSED}no row departs from it.")
    if findings.passed and departing.is_random:
        check_slips_are_chance(findings, trial, log, dynamics)
    if findings.passed:
        findings.explanation = Explanation(departing.exceptions(), departing.reasons())
        findings.notes += departing.notes()


def _check_description(findings: Findings, claims: Claims, departing: Departing) -> None:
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
    tables = sum(_table_bits(factor) for factor in claims.factors)
    is_other = (chart.kinds == Kind.OTHER) & (chart.moves != np.arange(len(chart.visits)))
    others = sum(_list_bits(row[own], 0) for row, own in zip(chart.moves, is_other, strict=True))
    listed = jumps + max(0.0, others - chart.layers.max() * name_bits)
    doubt = f"{_REFUSED}it would be hardly shorter than the bare table, with {departing.exceptions()}."
    findings.require("share of the table that is still listed", listed / (listed + saved + 1e-9), MOST_LISTED, doubt)
    per_layer = np.count_nonzero(chart.visits) / (chart.layers.max() + 1)
    if per_layer <= chart.layers.max() and is_other.sum() > np.count_nonzero(chart.visits) / 4:
        findings.doubts.append(f"{_REFUSED}most of what tells the states apart would be left to the other actions.")
    findings.require("bits of the group and its jumps", jumps + tables + LEAST_SAVED, saved, doubt)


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
    findings.require("rows at states whose place is in doubt", guessed, MOST_GUESSED, doubt)


def _check_held_out(findings: Findings, trial: Trial) -> None:
    """The group and the states' places were found without these rows. Where an action slips, any move may follow."""
    assert isinstance(trial.rehearsed, TabularDynamics)
    chart, expected = trial.rehearsed.chart, group_moves(trial.rehearsed.chart.latents, trial.rehearsed.matrices)
    held = trial.graph.subgraph(np.flatnonzero(np.isin(trial.graph.rows, trial.held.rows)))
    states = trial.frame_states[np.searchsorted(trial.graph.places, held.places)]
    states = states.clip(max=len(chart.latents) - 1)
    sources, actions, targets = states[held.sources], held.actions, states[held.targets]
    is_move = (sources != targets) & (chart.kinds[actions, 0] != Kind.OTHER)
    if not is_move.any():
        return
    is_foreseen = ((expected.T[sources] == targets[:, None]) & (chart.slips[actions, :-1] > 0)).any(1)
    missed = 1 - np.average(is_foreseen[is_move], weights=held.counts[is_move])
    doubt = f"{_REFUSED}found without {is_move.sum():,} of the log's moves, it missed {missed:.0%} of them."
    findings.require("held-out moves not predicted", missed, MOST_UNSEEN_MISSED, doubt)


def _check_irreversible(findings: Findings, chart: Chart) -> None:
    """True exceptions take two states to one. Many jumps that hardly do are the moves of another group."""
    is_logged = (chart.sources == Source.LOGGED) & (chart.kinds != Kind.OTHER)
    blocked, jumps = ((is_logged & (chart.kinds == kind)).sum() for kind in (Kind.BLOCKED, Kind.JUMP))
    merges = sum(len(row[own]) - len(np.unique(row[own])) for row, own in zip(chart.moves, is_logged, strict=True))
    if jumps >= max(LEAST_REGULAR_JUMPS, blocked / 2):
        doubt = f"{_REFUSED}its {jumps:,} jumps can nearly all be undone, so they may belong to another group."
        findings.require("exceptions that can be undone", 1 - merges / (blocked + jumps), MOST_UNDONE, doubt)


def _check_factors(findings: Findings, claims: Claims, departing: Departing) -> None:
    """Walls can hide that two factors do not commute, that an axis is a dial, or that an action does something else."""
    chart, labels, factors = departing.chart, departing.log.labels, claims.factors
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
    return bool(rectangles >= LEAST_RECTANGLES + RECTANGLES_A_JUMP * jumps)


def _check_slips(findings: Findings, dynamics: TabularDynamics) -> None:
    """Each action must still favour its own move, and differ from the others."""
    labels, matrices, chart = dynamics.labels, dynamics.matrices, dynamics.chart
    slipping = np.flatnonzero((chart.slips.diagonal() < SELDOM_SLIPS) & (chart.kinds[:, 0] != Kind.OTHER))
    if not len(slipping):
        return
    same = np.unique(matrices.round(9).reshape(len(labels), -1) + 0.0, axis=0, return_inverse=True)[1].ravel()
    chances = chart.slips[:, :-1] @ np.eye(same.max() + 1)[same]
    is_move = ~np.isclose(matrices, np.eye(matrices.shape[1])).all((1, 2))
    moving, vague = chances[:, np.unique(same[is_move])], []
    shares = moving / moving.sum(1, keepdims=True).clip(1e-9)
    for action in slipping[is_move[slipping]]:
        overlap = np.minimum(shares[action], shares[(same != same[action]) & is_move]).sum(1).max(initial=0)
        if overlap > MOST_ALIKE or moving[action].max() > MOST_RIVAL * chances[action, same[action]]:
            vague.append(labels[action])
    if findings.fails("actions that favour no move of their own", len(vague), 0):
        findings.doubts.append(f"{_REFUSED}the outcomes hardly depend on which of {quoted(vague)} was taken.")
