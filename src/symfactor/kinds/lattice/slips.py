"""A slip is chance. Where anything foretells one, the world has a rule that the model lacks, such as a gate."""

from collections.abc import Iterator, Sequence

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.codecs.codec import apply
from symfactor.core.independence import SIGNIFICANT, cell_surprise, quantile_bins
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.history import Steps, alike_frames, look_alikes
from symfactor.core.judge.trial import Trial
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.core.statistics import within
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import distinct
from symfactor.kinds.lattice.chart import Chart, Kind
from symfactor.kinds.lattice.dynamics import TabularDynamics
from symfactor.structure import Label, quoted

MOST_TOGGLES, LAGS = 32, (1, 2, 3, 4)
ENOUGH_SLIPS = 200
"""Slips that keep to some places may be a gate's doing. With fewer, the other tests could not show its cause."""
_NO_HISTORY = (
    "The rows do not follow one another as in a walk, so they cannot show whether the slips are chance or come from "
    "states that look alike. Give them in their order to have that checked."
)
_NO_CHANCE = "An action has several outcomes from one state, and not by chance: "


def check_slips_are_chance(findings: Findings, trial: Trial, log: TransitionTable, dynamics: TabularDynamics) -> None:
    """Ask it of the places, of what the model ignores, and of the past."""
    chart, steps = dynamics.chart, Steps.of(trial.graph, trial.frame_states)
    is_own = chart.moves[steps.actions, steps.sources] == steps.targets
    # An action that sticks, and repeats the move before, depends on the past without hiding any state.
    repeats = [
        (row[np.roll(steps.sources, 1)] == steps.sources) & (row[steps.sources] == steps.targets) for row in chart.moves
    ]
    is_unstuck = is_own | ~np.any(repeats, 0)
    if alike := _lie_round_two_places(log, dynamics) or (look_alikes(steps) and look_alikes(steps, is_unstuck)):
        findings.doubts.append(alike.message)
        return
    is_torn = np.isin(steps.pairs, steps.pairs[~is_own])
    phases, frequencies = _strongest_rhythm(steps)
    causes = [*_ignored_causes(trial, steps), *_past_causes(steps, is_torn, trial.data.labels), ("a rhythm", phases)]

    def surprise(cause: np.ndarray, rows: np.ndarray) -> float:
        tries = len(causes) * (frequencies if cause is phases else 1)
        return cell_surprise(cause[rows], steps.targets[rows], steps.pairs[rows], tries)

    first = quoted(steps.rows[~is_own][:EXAMPLES].tolist())
    for name, cause in causes:
        if (found := surprise(cause, is_torn)) > SIGNIFICANT:
            found = min(found, surprise(cause, is_torn & is_unstuck))
        doubt = f"{_NO_CHANCE}{name} tells which (rows {first}). Log a full view, or what else the outcome depends on."
        if not findings.require("surprise that anything foretells the slips", found, SIGNIFICANT, doubt):
            return
    if _surprise_by_place(steps, chart, is_own) > SIGNIFICANT:
        is_few = findings.fails(
            "slips still needed to tell chance from a gate", max(0, ENOUGH_SLIPS - (~is_own).sum()), 0
        )
        if is_few:
            findings.doubts.append(
                f"An action has several outcomes at a few places only (rows {first}). That may be chance, or a gate or "
                "a switch that the observation does not show. Log more rows there, or what else the outcome depends on."
            )
        findings.notes.append("Slips are more common at some places than at others.")
    if not steps.has_history:
        findings.notes.append(_NO_HISTORY)


def _ignored_causes(trial: Trial, steps: Steps) -> Iterator[tuple[str, np.ndarray]]:
    """What the model ignores at the start of each row, as coarse and as fine labels (N,)."""
    columns, whole = list[tuple[str, np.ndarray]](), trial.rows.unmasked
    if mask := trial.rows.mask:
        edges = np.searchsorted(whole.rows, whole.sequence[steps.rows]).clip(max=len(whole.rows) - 1)
        values = apply(
            lambda frames: whole.frames(frames.astype(int))[:, mask.ignored], whole.sources[edges], whole.shape
        )
        names = [
            whole.column_names[column] if whole.column_names else column
            for column in np.flatnonzero(mask.ignored).tolist()
        ]
        columns += [(f"the column {name!r}", own) for name, own in zip(names, values.T, strict=True)]
    if trial.claims.ignores_rest:
        axes = trial.data.compressed.projection.axes
        left = np.vstack([trial.leftover(frames) @ axes for frames in trial.graph.frame_chunks()])
        leading = left @ np.linalg.eigh(left.T @ left)[1][:, -8:]
        columns += [("what else the frame shows", own[trial.graph.sources[steps.edges]]) for own in leading.T]
    for name, values in columns:
        for bins in (2, 5, 32):
            yield name, quantile_bins(values, np.arange(1, bins) / bins)


def _past_causes(steps: Steps, is_torn: np.ndarray, labels: Sequence[Label]) -> Iterator[tuple[str, np.ndarray]]:
    """Labels (N,) for the past of each row. `is_torn` (N,) marks those whose state and action have several outcomes."""
    last, numbers = steps.last(is_torn), np.arange(len(is_torn))
    # What is hidden and lasts gives the same as it did the last time, unless some action has switched it since.
    went = np.where(last == UNKNOWN, 2, (steps.sources != steps.targets)[last])
    yield "the last such outcome", went
    yield "the last such outcome", went + 3 * np.log2(numbers - last).astype(int)
    starts = np.searchsorted(steps.walks, steps.walks)
    yield "the time since the walk began", np.minimum(numbers - starts, 500)
    for lag in LAGS:
        yield "an earlier action", np.where(numbers - starts >= lag, np.roll(steps.actions, lag), UNKNOWN)
    for action in np.argsort(np.bincount(steps.actions, steps.sources != steps.targets))[:MOST_TOGGLES].tolist():
        taken = np.append(0, np.cumsum(steps.actions == action))[:-1]
        name = f"how often {labels[action]!r} was taken before"
        yield name, (taken - taken[starts]) % 2
        yield name, went + 3 * ((taken - taken[np.where(last == UNKNOWN, starts, last)]) % 2)


def _strongest_rhythm(steps: Steps) -> tuple[np.ndarray, int]:
    """(N,) the phase of an unseen clock that goes best with the moves that fail; and how many were tried."""
    count = len(steps.pairs)
    moved = within((steps.sources != steps.targets)[:, None].astype(float), distinct(steps.pairs)[1])[:, 0]
    spectrum = np.fft.rfft(moved, 4 * count)
    best = np.abs(spectrum).argmax()
    angles = 2 * np.pi * best * np.arange(count) / (4 * count) + np.angle(spectrum[best])
    return (np.cos(angles) > 0).astype(int), len(spectrum)


def _surprise_by_place(steps: Steps, chart: Chart, is_own: np.ndarray) -> float:
    """That an action slips more at some states than at others where the chart gives its own outcome the same chance."""
    _, first, same = np.unique(steps.pairs, return_index=True, return_inverse=True)
    sources, actions = steps.sources[first], steps.actions[first]
    ends, own = np.column_stack([chart.moves.T[sources], sources]), chart.moves[actions, sources]
    chances = (chart.slips[actions] * (ends == own[:, None])).sum(1)
    strata = distinct(np.column_stack([actions, own == sources, chances.round(6)]))[1]
    return cell_surprise(same, is_own, strata[same])


def _lie_round_two_places(log: TransitionTable, dynamics: TabularDynamics) -> Contradiction | None:
    """A state with two outcomes, several of which no move gives, though they would all from one other place."""
    chart = dynamics.chart
    is_off = (log.targets != chart.moves[:, log.sources]).all(0) | (chart.kinds[log.actions, log.sources] == Kind.JUMP)
    _, pair, outcomes = distinct(log.sources * len(log.labels) + log.actions)
    is_torn = np.isin(log.sources, log.sources[outcomes[pair] > 1])
    off = log.select(is_off & is_torn & (log.sources != log.targets) & (chart.kinds[log.actions, 0] != Kind.OTHER))
    starts = dynamics.step_back(chart.latents[off.targets], off.actions)
    is_elsewhere = np.abs(starts - chart.latents[off.sources]).max(1) > 1e-6
    first, _, counts = distinct(keys(np.column_stack([off.sources, np.rint(starts * 1e5)])))
    if not len(found := first[(counts > 1) & is_elsewhere[first]]):
        return None
    torn = [pair[(log.sources == state) & (outcomes[pair] > 1)][0] for state in np.unique(off.sources[found])]
    rows = [log.rows[pair == one][:2] for one in torn[:EXAMPLES]]
    return alike_frames(np.array(rows), len(torn), "those lie round two places")
