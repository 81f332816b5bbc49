"""End stops: the rows that they cut short refute the group, and explain the log if the joint truly rests there."""

import numpy as np

from symfactor.core.judge.findings import Explanation, Findings
from symfactor.core.judge.trial import ROWS_AT_ONCE, Trial
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.kinds.continuous.checks import limits
from symfactor.kinds.continuous.checks.encoded import EncodedMoves, named
from symfactor.structure import Exceptions, Factor


def check_stops(findings: Findings, trial: Trial, encoded: EncodedMoves) -> None:
    """Each stop by itself. A joint with a false one is unsound, and convicts the world of nothing."""
    stops = encoded.stops
    for dim, cuts, bounds, slack in zip(stops.dims, _cuts(encoded), stops.limits, stops.slack, strict=True):
        for bound, side in zip(bounds, (-1, 1), strict=True):
            if np.isfinite(bound) and not _holds(findings, trial, encoded, dim, bound, cuts, side * cuts > slack):
                findings.unsound.add(dim)


def explain_by_stops(findings: Findings, trial: Trial, encoded: EncodedMoves) -> None:
    """Comes last, as only a model that has passed every other check with its stops explains anything."""
    graph, blocked, found = trial.graph, _cuts(encoded), []
    for dim, cuts in zip(encoded.stops.dims, blocked, strict=True):
        if dim not in findings.unsound:
            rows = graph.rows[np.argsort(-np.abs(cuts))[: min(EXAMPLES, np.count_nonzero(cuts))]].tolist()
            message = (
                f"{_where(trial.claims.factors, dim, _name(encoded, dim))}. That limit cut short "
                f"{graph.counts[cuts != 0].sum():,} of {graph.counts.sum():,} transitions, such as row {rows[0]}."
            )
            found.append(Contradiction(message, rows))
    if found and findings.passed:
        exceptions = Exceptions(blocked=int(graph.counts[blocked.any(0)].sum()))
        if several := graph.counts[np.count_nonzero(blocked, 0) > 1].sum():
            message = f"In {several:,} transitions several joints met a stop at once. Each is one blocked move."
            found.append(Contradiction(message, []))
        findings.explanation = Explanation(exceptions, found)
        return
    if found and not findings.refutations and not findings.misses_state:
        # A refutation takes the place of the doubts among the reasons.
        found.append(Contradiction(f"The stops do not explain the whole log. {findings.doubts[0]}", []))
    for contradiction in found:
        findings.protest(contradiction, is_clear=True)


def _cuts(encoded: EncodedMoves) -> np.ndarray:
    """(S, E) how far each joint would have passed a stop in each move: below 0 for the lower one."""
    stops = encoded.stops
    rates = encoded.generators[:, stops.dims, stops.dims + 1]
    ends = stops.within(encoded.before)[:, stops.dims] + encoded.moves.steps @ rates
    return (ends - ends.clip(*stops.limits.T)).T


def _name(encoded: EncodedMoves, dim: int) -> str:
    return named(np.flatnonzero(encoded.generators[:, dim, dim + 1]).tolist())


def _holds(
    findings: Findings,
    trial: Trial,
    encoded: EncodedMoves,
    dim: int,
    bound: float,
    cuts: np.ndarray,
    is_clear: np.ndarray,
) -> bool:
    """Whether the frames at one stop look alike however hard it was hit. An encoder could flatten any tail.

    `cuts` (E,) are how far each row would have passed a stop, and `is_clear` marks those that surely met this one.
    """
    name = _name(encoded, dim)
    doubt = f"Too few transitions meet a stop of {name} to confirm it."
    wanting = max(0, limits.LEAST_STOPPED - int(is_clear.sum()))
    if not findings.require(f"{name}: rows still needed to confirm a stop", wanting, 0, doubt):
        return False
    edges = np.flatnonzero(is_clear)
    edges = edges[:: len(edges) // ROWS_AT_ONCE + 1]
    resting, inside = encoded.after[edges], encoded.after[edges]
    # Beyond the stop the decoder knows nothing, so the way onwards is taken from the way there.
    back = np.sqrt(np.square(cuts[edges]).mean()) * np.sign(cuts[edges[0]]) / 2
    resting[:, dim], inside[:, dim] = bound, bound - back
    drawn, seen = trial.drawn(resting), trial.standardised(trial.graph.frames(trial.graph.targets[edges]))
    onwards = (drawn - trial.drawn(inside)) / back
    weights = np.square(onwards).sum(1) + 1e-30
    beyond = ((seen - drawn) * onwards).sum(1) / weights
    causes = np.column_stack([cuts[edges], np.ones(len(edges))]) * np.sqrt(weights)[:, None]
    slope = np.linalg.lstsq(causes, beyond * np.sqrt(weights))[0][0]
    doubt = f"The observation goes on changing where {name} seems to meet a stop."
    return findings.require(f"{name}: share of a move that passes a stop", abs(slope), limits.MOST_GIVE, doubt)


def _where(factors: list[Factor], dim: int, name: str) -> str:
    """The joint and its stops, as the start of a sentence."""
    factor = next(factor for factor in factors if dim in factor.dims)
    part = next((part for part in factor.parts if dim in part.dims), None)
    joint = f"{part.name.capitalize()} of {name}" if part else f"The joint of {name}"
    match (part or factor).limits:
        case [float(), float() as high]:
            return f"{joint} has end stops at the coordinates 0 and {high:.4g}, in the units of the actions"
        case [low, _]:
            return f"{joint} has {'an upper' if low is None else 'a lower'} end stop, at the coordinate 0"
    return f"A joint of {name} has an end stop"
