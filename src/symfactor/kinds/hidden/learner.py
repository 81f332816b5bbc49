"""The learner of a map from views that look alike, and the model that it proposes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import final

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.algebra.product import Product
from symfactor.core.candidate import Candidate, Learner
from symfactor.core.claims import Claims, identity_actions
from symfactor.core.codecs.codec import apply, as_real
from symfactor.core.judge.findings import Explanation, Findings
from symfactor.core.judge.history import Steps, look_alikes
from symfactor.core.judge.trial import HeldOut, Trial
from symfactor.core.judge.verdict import History
from symfactor.core.record import Contradiction
from symfactor.core.states.lookup import MOST_LOOKED_UP
from symfactor.core.training_data import TrainingData
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import FrameGraph
from symfactor.kinds.finite.blocks import exact_blocks
from symfactor.kinds.finite.parts.split import with_parts
from symfactor.kinds.finite.table import too_large
from symfactor.kinds.hidden.checks import Tracking, check_every_row, check_held_out, check_length, check_places
from symfactor.kinds.hidden.cover import Cells, Cover
from symfactor.kinds.hidden.dynamics import HiddenDynamics, Views
from symfactor.kinds.hidden.groups import find_cover, periods
from symfactor.kinds.hidden.jigsaw import assemble, extended, worth
from symfactor.kinds.hidden.relations import Expectations
from symfactor.kinds.hidden.states import StateMap, state_map
from symfactor.kinds.hidden.survey import Patch, Surveyor
from symfactor.kinds.hidden.walk import Walk
from symfactor.kinds.lattice.chart import Layout, group_moves
from symfactor.kinds.lattice.charting import chart_of
from symfactor.kinds.lattice.departing import Departing
from symfactor.kinds.lattice.explain import explain
from symfactor.kinds.lattice.limits import TooLargeError

MOST_ACTIONS, MOST_MOMENTS, MOST_CHECKED = 32, 10**6, 200_000
FEW_DOORS = 0.95
LEAST_NOISE = 0.002
"""Fewer unusual views are taken for mistakes of the survey."""

Atlas = tuple[Patch, Cells]


def learners(data: TrainingData, history: History) -> Iterator[Learner]:
    """Where one frame has several outcomes, the rows are in order, and some group foretells the views."""
    if data.continuous or data.earlier is None or data.networks is not None or len(data.labels) > MOST_ACTIONS:
        return
    if any(one.passed or (one.is_final and one.candidate.claims.rules) for one in history):
        return
    if any(violation.shares_source for violation in data.violations) and _may_hide_state(data.earlier):
        data.context.announce("Step 1, looking for words that bring a view back")
        if found := find_cover(Walk.of(data.earlier)):
            yield MapOfViews(*found)


def _may_hide_state(log: FrameGraph) -> bool:
    """Slips are everywhere and have no history. Look-alike views have one, and a door is in few places."""
    if not Walk.of(log).is_ordered:
        return False
    is_local = TransitionTable.of(log).modal_outcome_rate() > FEW_DOORS
    return is_local or look_alikes(Steps.of(log, np.arange(log.frame_count))) is not None


@dataclass(frozen=True)
class MapOfViews:
    cover: Cover
    noise: float
    title = "a map of views that look alike"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        assert data.earlier is not None
        if candidate := self.drawn(data, data.earlier):
            yield candidate

    def drawn(self, data: TrainingData, log: FrameGraph, earlier: Atlas | None = None) -> "MapCandidate | None":
        """The `earlier` map is of the log's first rows, and is only added to."""
        data.context.announce("Step 2, drawing the map")
        walk = Walk.of(log).part(slice(MOST_MOMENTS))
        atlas, cells = self._extended(walk, *earlier) if earlier else self._atlas(walk)
        path = np.full(len(walk), UNKNOWN)
        path[list(atlas.path)] = list(atlas.path.values())
        if not 1 < len(atlas.views) <= MOST_LOOKED_UP // 2 or len(atlas.links) < 2:
            return None
        states, kept = state_map(walk, path, log.labels, self.noise)
        places = np.array(cells.places, float)[kept]
        try:
            layout = explain(states.by_cell, places, data.context.rng("exceptions"))
        except TooLargeError:
            return None
        if layout is None or too_large(layout.product, log.labels):
            return None
        # A view that a state does not usually show was misread.
        shown = (np.unique(kept[states.cells] * len(walk.shares) + states.views), path * len(walk.shares) + walk.views)
        noise = 1 - np.isin(shown[1][np.isin(path, kept)], shown[0]).mean()
        layout = _with_layers(layout, states, places)
        codec, dynamics, claims = _model(data, log, states, layout, places[states.cells], noise)
        return MapCandidate(codec, dynamics, claims, self, (atlas, cells), states, len(log.sequence))

    def _extended(self, walk: Walk, atlas: Patch, cells: Cells) -> Atlas:
        return extended(atlas, Surveyor(walk, cells, Expectations.of(walk, cells.cover, self.noise))), cells

    def _atlas(self, walk: Walk) -> Atlas:
        """A long dial may show only in the whole map, which then repeats itself."""

        def drawn_by(cover: Cover) -> Atlas:
            return assemble(walk, cells := Cells(cover), Expectations.of(walk, cover, self.noise)), cells

        atlas, cells = drawn_by(self.cover)
        while atlas.views and (found := periods([atlas], cells, walk.shares)):
            if worth((closed := drawn_by(cells.cover.with_relations(found[0])))[0]) <= worth(atlas):
                break
            atlas, cells = closed
        return atlas, cells


def _model(
    data: TrainingData, log: FrameGraph, states: StateMap, layout: Layout, places: np.ndarray, noise: float
) -> tuple[Views, HiddenDynamics, Claims]:
    data.context.announce("Step 3, building the model")
    blocks = exact_blocks(layout.product, log.labels, places)
    latents, matrices = blocks.latents(layout.product.labels), blocks.dynamics.matrices
    idle = identity_actions(log.labels, [*layout.product.parts, layout.other_actions])
    claims = replace(blocks.claims, identity_actions=idle, states=latents, hidden_state=True)
    chart = chart_of(states.table, matrices, claims, layout, np.zeros((len(log.labels), len(latents)), bool))
    frames, views = np.unique(states.views, return_inverse=True)
    pictures, projection = as_real(log.frames(frames)), data.compressed.projection
    codec = Views(projection, apply(projection.encode, pictures)[views], latents, pictures[views])
    dynamics = HiddenDynamics(log.labels, matrices, chart=chart, views=views, noise=noise * (noise > LEAST_NOISE))
    return codec, dynamics, claims


def _with_layers(layout: Layout, states: StateMap, places: np.ndarray) -> Layout:
    """From a layout of the cells, with their `places` (c, ·), to one of the states."""
    cells, labels, table = layout.product, list(states.table.labels), states.table
    factors = [
        with_parts(one, points, places, labels) for one, points in zip(cells.factors, cells.coordinates.T, strict=True)
    ]
    product = Product(factors, cells.coordinates[states.cells], 2 * cells.orbits[states.cells] + states.layers)
    product = replace(product, orbits=np.unique(product.orbits, return_inverse=True)[1])
    switching = set(table.actions[table.sources != table.targets].tolist()).difference(*product.parts)
    return Layout(product, sorted({*layout.other_actions, *switching}), layout.is_guessed[states.cells])


@final
@dataclass(frozen=True, eq=False)
class MapCandidate(Candidate):
    """It was drawn from the first `rows` of the log. A `rehearsal` is the same map from fewer."""

    codec: Views
    dynamics: HiddenDynamics
    learner: MapOfViews
    atlas: Atlas
    states: StateMap
    rows: int
    rehearsal: "MapCandidate | None" = None

    def walk_of(self, log: FrameGraph) -> Walk:
        """With the views that this model reads."""
        views = []
        for frames in log.frame_chunks():
            latents = apply(self.codec.encode, frames)
            views.append(self.dynamics.views_of(latents, self.codec.draws(latents, frames)))
        return Walk.of(log, np.concatenate(views))

    def check(self, findings: Findings, trial: Trial) -> None:
        assert trial.rows.in_order is not None
        earlier, own, chart = self.rehearsal or self, self.dynamics.filter, self.dynamics.chart
        walk = earlier.walk_of(trial.rows.in_order)
        held_out = walk.part(np.flatnonzero(walk.rows >= earlier.rows)[:MOST_CHECKED])
        check_held_out(findings, Tracking.of(earlier.dynamics.filter, held_out), earlier.dynamics.noise)
        tracking = Tracking.of(own, self.walk_of(trial.rows.in_order).part(slice(MOST_CHECKED)))
        check_every_row(findings, tracking, own)
        check_length(findings, tracking, own)
        check_places(findings, self.claims, self.dynamics)
        if findings.passed:
            is_off_map = group_moves(chart.latents, self.dynamics.matrices) == UNKNOWN
            departing = Departing(self.states.table, chart, self.claims, is_off_map)
            findings.explanation = Explanation(departing.exceptions(), [self._about_the_views(), *departing.reasons()])
            findings.notes += [f"{own.noise:.1%} of the views are misread."] * bool(own.noise)

    def refitted(self, data: TrainingData, rows: HeldOut) -> Candidate:
        """The last rows may show new places."""
        whole = self.learner.drawn(data, rows.in_order, self.atlas) if rows.in_order else None
        return replace(whole, rehearsal=self) if whole else self

    def _about_the_views(self) -> Contradiction:
        views = self.dynamics.views
        return Contradiction(
            f"Different states look alike: {len(views):,} states show {views.max() + 1:,} views.",
            [],
        )
