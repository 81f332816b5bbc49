"""The learner of a group with exceptions: exact blocks, a look-up of the states, and a chart of their real moves."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import final

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.core.candidate import Candidate, Learner
from symfactor.core.claims import identity_actions
from symfactor.core.codec_view import CodecView
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.trial import HeldOut, Trial
from symfactor.core.judge.verdict import History
from symfactor.core.least_squares import least_squares
from symfactor.core.legal_actions import forbidden_moves
from symfactor.core.planning.avoidance import avoids_some_moves
from symfactor.core.states.lookup import nearest_in_view, nearest_state
from symfactor.core.states.sorting import sorted_states
from symfactor.core.states.states import States
from symfactor.core.statistics import SAMPLE_VALUES
from symfactor.core.training_data import TrainingData
from symfactor.core.transition_table import TransitionTable
from symfactor.data.actions import is_one_hot
from symfactor.data.frames import FrameGraph
from symfactor.kinds.finite.blocks import exact_blocks
from symfactor.kinds.finite.parts.split import with_all_parts
from symfactor.kinds.finite.table import too_large
from symfactor.kinds.lattice.bearings import upright
from symfactor.kinds.lattice.chart import Layout
from symfactor.kinds.lattice.charting import chart_of
from symfactor.kinds.lattice.checks import check_exceptions
from symfactor.kinds.lattice.dynamics import TabularDynamics
from symfactor.kinds.lattice.explain import explain
from symfactor.kinds.lattice.limits import TooLargeError
from symfactor.kinds.lattice.unvisited import unvisited

FEW_COLUMNS = 64


def learners(data: TrainingData, history: History) -> Iterator[Learner]:
    if data.continuous or any(one.passed or (one.is_final and one.candidate.claims.rules) for one in history):
        return
    if found := departing_states(sorted_states(data), data):
        yield GroupWithExceptions(found)


def departing_states(clusterings: Iterable[States], data: TrainingData) -> list[States]:
    """Those whose tables depart from every finite group, the steadiest and then the coarsest first."""
    found: list[tuple[float, int, int, States]] = []
    for states in clusterings:
        if not states.is_clear:
            continue
        table = TransitionTable.of(data.train, states.states)
        if table.violations():
            departs = not states.may_merge_neighbours(data) and bool(states.noisy or data.violations)
        else:
            # An axis may also end where walks do, or where the policy turns back, which no row contradicts.
            departs = bool(table.ending().any()) or avoids_some_moves(table)
            departs |= bool(forbidden_moves(table, data.train.allowed).any())
        if departs:
            found.append((-table.modal_outcome_rate() if states.view else 0, table.size, len(found), states))
    return [states for *_, states in sorted(found)]


@dataclass(frozen=True)
class GroupWithExceptions:
    clusterings: list[States]
    title = "a table of states, as a group with exceptions"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        for states in self.clusterings:
            try:
                layout = _layout(TransitionTable.of(data.train, states.states), states, data)
            except TooLargeError as error:
                yield least_squares(data, limits=[str(error)])
                return
            if layout:
                yield _candidate(layout, states, data, data.train)


@final
@dataclass(frozen=True, eq=False)
class ChartedCandidate(Candidate):
    dynamics: TabularDynamics
    states: States
    layout: Layout

    def check(self, findings: Findings, trial: Trial) -> None:
        check_exceptions(findings, trial, self.dynamics)

    def refitted(self, data: TrainingData, rows: HeldOut) -> Candidate:
        """One held-out move may close a dial, and a wall that only a held-out row meets belongs on the map too."""
        if len((log := rows.log).rows) == len(data.train.rows):
            return self
        view, size = CodecView(self.codec, data), len(self.layout.is_guessed)
        table = view.state_table(log, view.read_states(log, self.claims.states))
        table = replace(table.select((table.sources < size) & (table.targets < size)), size=size)
        with suppress(TooLargeError):
            return _candidate(_layout(table, self.states, data) or self.layout, self.states, data, log)
        return self


def _layout(table: TransitionTable, states: States, data: TrainingData) -> Layout | None:
    data.context.announce("Step 2, finding the group behind the exceptions")
    found = explain(table, _as_shown(states, data), data.context.rng("exceptions"))
    return None if found is None or too_large(found.product, data.labels) else found


def _candidate(layout: Layout, states: States, data: TrainingData, log: FrameGraph) -> ChartedCandidate:
    """It lists the logged states, and those whose looks follow from them. The chart is of the rows of the `log`."""
    data.context.announce("Step 3, building the model")
    product = with_all_parts(layout.product, layout.product.labels[states.states], data)
    product, looks = upright(product, data.train, states.states), group_means(data.features, states.states)
    blocks = exact_blocks(product, data.labels, looks)
    if states.view:
        latents = blocks.latents(product.labels)
        codec = nearest_in_view(data, states, latents)
    else:
        more_labels, more_looks = unvisited(product, looks)
        latents = blocks.latents(np.vstack([product.labels, more_labels]))
        codec = nearest_state(data, states, np.vstack([looks, more_looks]), latents)
    claims = replace(
        blocks.claims,
        identity_actions=identity_actions(data.labels, [*product.parts, layout.other_actions]),
        sorts_frames=states.sorts_frames and not states.view,
        ignores_rest=bool(states.view),
        states=latents,
    )
    view, matrices = CodecView(codec, data), blocks.dynamics.matrices
    table = replace(view.state_table(log, view.read_states(log, latents)), size=len(latents))
    chart = chart_of(table, matrices, claims, layout, forbidden_moves(table, log.allowed))
    dynamics = TabularDynamics(data.labels, matrices, chart=chart)
    return ChartedCandidate(codec, dynamics, claims, states, layout, frame_states=states.states)


def _as_shown(states: States, data: TrainingData) -> np.ndarray:
    """The states' looks (n, p) in the observations' own columns if those are few, or as numbers if one-hot."""
    if states.view:
        return group_means(states.view.features, states.states)
    looks, axes, shape = group_means(data.features, states.states), data.compressed.projection.axes, data.train.shape
    if len(shape) == 1 and len(looks) * shape[0] <= SAMPLE_VALUES:
        frames = data.train.frames(np.unique(states.states, return_index=True)[1])
        if is_one_hot(frames):
            return frames.argmax(1)[:, None].astype(float)
    return looks @ axes.T if len(axes) <= FEW_COLUMNS else looks
