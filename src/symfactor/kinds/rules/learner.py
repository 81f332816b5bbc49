"""The learner of local rules, and the model that it proposes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import final

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.core.candidate import Candidate, Learner
from symfactor.core.claims import Claims
from symfactor.core.codecs.codec import apply
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.history import LOOK_ALIKE_ADVICE
from symfactor.core.judge.trial import HeldOut, Trial
from symfactor.core.judge.verdict import History
from symfactor.core.split import NEARLY_COMPLETE, coverage, thinned
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.kinds.rules.agent import REACH, find_grid
from symfactor.kinds.rules.board import SymbolCodec
from symfactor.kinds.rules.checks import HIDDEN_TIMER, MOST_SURELY_MISSED, check_length, check_rules, explanation
from symfactor.kinds.rules.dynamics import RuleDynamics
from symfactor.kinds.rules.experience import MOSTLY, Experience
from symfactor.kinds.rules.factors import NAMES, pose_factors, pose_matrices
from symfactor.kinds.rules.forecast import Forecast
from symfactor.kinds.rules.grid import MOST_SYMBOLS, NO_GRID, Grid
from symfactor.kinds.rules.induction import Induction, induce
from symfactor.kinds.rules.reading import has_columns, read_states
from symfactor.kinds.rules.rules import Rules
from symfactor.kinds.rules.things import find_things, variables_of
from symfactor.kinds.rules.words import Phrasing, symbol_names

MOST_FRAMES, MOST_CELLS = 100_000, 2 * 10**7
"""Rules are learnt from so many frames, or as many as hold so many cells."""
REHEARSED = 0.8
"""The share of the log, from its start, from which rules are learnt to be tested on the episodes after it."""

Reading = tuple[SymbolCodec, Experience]


def for_new_layouts(data: TrainingData, history: History) -> Iterator[Learner]:
    """Before a map is sought: one would know each layout by heart, and the log may never come back to its states."""
    reading = data.shared(_on_a_grid) if _is_open(data, history) and data.violations else None
    if reading and (not data.is_table or _has_several_layouts(reading[1]) or _has_traffic(reading[1])):
        yield LocalRules(reading)


def for_the_rest(data: TrainingData, history: History) -> Iterator[Learner]:
    """Where no map passed: on a grid with one layout, or on columns of codes that contradict a group."""
    if not _is_open(data, history) or any(isinstance(one.candidate, RuleCandidate) for one in history):
        return
    reading = data.shared(_on_a_grid)
    if not reading and has_columns(data.train) and _acts_on_conditions(data):
        reading = _read(NO_GRID, data.train, data)
    if reading:
        yield LocalRules(reading)


def _acts_on_conditions(data: TrainingData) -> bool:
    """An action that does something in most states may belong to a group, which rules without factors would deny."""
    if not (data.noise_free and data.violations) or any(violation.shares_source for violation in data.violations):
        return False
    actions, is_change = data.train.actions, data.train.sources != data.train.targets
    return bool((np.bincount(actions, is_change) <= MOSTLY * np.bincount(actions)).all())


def _is_open(data: TrainingData, history: History) -> bool:
    if data.continuous or data.networks is not None or data.groups or len(data.labels) > MOST_SYMBOLS:
        return False
    return not any(one.passed for one in history)


def _on_a_grid(data: TrainingData) -> Reading | None:
    grid = find_grid(data.train)
    reading = grid and _read(grid, data.train, data)
    return reading if reading and reading[1].is_a_walk_among_things else None


def _read(grid: Grid, log: FrameGraph, data: TrainingData) -> Reading | None:
    frames = min(MOST_FRAMES, MOST_CELLS // math.prod(grid.sides))
    return read_states(grid, thinned(log, frames, data.context.rng("rules")))


def _has_traffic(experience: Experience) -> bool:
    """Whether most rows change more cells than an agent does, in so many ways that many moves were never tried."""
    changes = (experience.before != experience.after)[:, experience.near.board.cell_columns].sum(1)
    return bool(np.median(changes) > REACH and coverage(experience.log) < NEARLY_COMPLETE)


def _has_several_layouts(experience: Experience) -> bool:
    """Whether frames differ in symbols that no row moves."""
    own = experience.near.board.cell_columns
    before, after = experience.before[:, own], experience.after[:, own]
    is_change = (before != after) & experience.goes_on[:, None]
    is_fixed = ~np.isin(np.arange(experience.near.symbols), [before[is_change], after[is_change]])
    return len(np.unique(keys((before + 1) * is_fixed[before]))) > 1


@dataclass(frozen=True)
class LocalRules:
    reading: Reading
    title = "local rules"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        data.context.announce("Learning the rules")
        yield _candidate(*self.reading)


@final
@dataclass(frozen=True, eq=False)
class RuleCandidate(Candidate):
    """The `rehearsed` rules were learnt only from the rows before `first_spared`."""

    codec: SymbolCodec
    dynamics: RuleDynamics
    experience: Experience
    nats: float
    rehearsed: Rules
    first_spared: int

    def check(self, findings: Findings, trial: Trial) -> None:
        experience, is_read = _experience_of(trial.graph, self.codec, self.experience)
        findings.require("transitions with an unknown symbol", 1 - is_read.mean(), MOST_SURELY_MISSED)
        forecast = Forecast(self.dynamics.rules, experience.only(np.flatnonzero(is_read)))
        rows, has_grid = forecast.experience.log.rows, self.codec.board.cells > 1
        rehearsal = Forecast(self.rehearsed, forecast.experience.only(np.flatnonzero(rows >= self.first_spared)))
        is_learnt = np.isin(rows, self.experience.log.rows)
        # Columns of codes share no rule between places, so where their log is a table, plans keep to its moves.
        slips = check_rules(findings, forecast, is_learnt, rehearsal if has_grid or not trial.data.is_table else None)
        check_length(findings, self.nats, self.experience.log)
        # No network would find more in frames that are read exactly, and never come back or hide something.
        is_hidden = any(LOOK_ALIKE_ADVICE in reason or reason == HIDDEN_TIMER for reason in findings.reasons)
        findings.is_final |= has_grid and bool(trial.data.violations) and (is_hidden or not trial.data.is_table)
        if findings.passed:
            placed = {*self.claims.identity_actions, *(a for factor in self.claims.factors for a in factor.actions)}
            others = [label for label in self.dynamics.labels if label not in placed]
            findings.explanation = explanation(forecast, others, slips=slips)

    def refitted(self, data: TrainingData, rows: HeldOut) -> Candidate:
        """A rare rule, such as what the goal does, may show in held-out rows alone."""
        reading = _read(self.codec.grid, rows.log, data) if len(rows.log.rows) > len(data.train.rows) else None
        return _candidate(*reading) if reading else self


def _candidate(codec: SymbolCodec, experience: Experience) -> RuleCandidate:
    induction, log, board = induce(experience), experience.log, codec.board
    rules, learnt = induction.rules, max(1, int(REHEARSED * len(log.rows)))
    rehearsed = Induction(experience.only(np.arange(learnt)), rules.classes, slips=induction.slips).rules
    things, factors = find_things(experience, rules, codec), pose_factors(board, experience.steps, log.labels)
    dynamics = RuleDynamics(
        log.labels, pose_matrices(board, experience.steps), near=experience.near, rules=rules, things=things
    )
    forecast = Forecast(rules, experience)
    is_busy = np.isin(np.arange(len(log.labels)), log.actions[forecast.is_change & ~forecast.is_misplaced])
    notes = ["The rows form no walks, so they do not show what ends an episode."] * (not experience.shows_ends)
    claims = Claims(
        factors,
        [log.labels[action] for action in np.flatnonzero(~is_busy & ~experience.steps.any(1))],
        notes=notes,
        variables=variables_of(things, experience, codec, symbol_names(codec)),
        names=[NAMES[block] for block in things.blocks],
        rules=Phrasing(induction, codec, things.codes).sentences() or ["Nothing changes."],
    )
    return RuleCandidate(codec, dynamics, claims, experience, induction.nats, rehearsed, int(log.rows[learnt - 1]) + 1)


def _experience_of(graph: FrameGraph, codec: SymbolCodec, like: Experience) -> tuple[Experience, np.ndarray]:
    """Through the codec alone, with whether it can read each transition (E,)."""
    states, is_drawn = [], []
    for frames in graph.frame_chunks():
        latents = apply(codec.encode, frames)
        states.append(codec.board.decode(latents))
        is_drawn.append(codec.draws(latents, frames))
    is_read = np.concatenate(is_drawn)
    return replace(like, log=graph, states=np.concatenate(states)), is_read[graph.sources] & is_read[graph.targets]
