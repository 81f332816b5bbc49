"""The filter: the chance of each state of a chart, given the views and the actions of a walk so far."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.algebra.permutations import UNKNOWN, members_of
from symfactor.kinds.lattice.chart import Chart, Kind, Source

SURE, NEGLIGIBLE = 0.999, 1e-12
LEAK = 1e-6
"""The chance in each step that the agent is carried off, so that a filter which is wrong can recover."""
ELSEWHERE = UNKNOWN
"""A state that stands for all that the chart lacks."""

Belief = dict[int, float]


@dataclass(frozen=True, eq=False)
class Filter:
    """For states with these `views` (n,), of which a share `noise` is misread. An UNKNOWN view is none of theirs."""

    chart: Chart
    views: np.ndarray
    noise: float

    @cached_property
    def _outcomes(self) -> list[list[tuple[int, ...]]]:
        """For each action and state: where a logged move leads, or the two places where an unlogged one may."""
        chart, states = self.chart, np.arange(len(self.views))
        is_off = (chart.kinds == Kind.UNCHARTED) | (chart.kinds == Kind.OTHER) | ((chart.kinds == Kind.BLOCKED) & (chart.moves == states))
        others = np.where(is_off, ELSEWHERE, chart.moves)
        rows = zip(chart.moves.tolist(), others.tolist(), (chart.sources == Source.LOGGED).tolist(), strict=True)
        return [[(move,) if is_logged else (state, other) for state, (move, other, is_logged) in enumerate(zip(*row, strict=True))] for row in rows]

    @cached_property
    def _tables(self) -> tuple[list[int], list[list[int]], float]:
        """Each state's view, each view's states, and the chance that a walk starts off the chart."""
        unseen = np.count_nonzero(self.chart.visits <= 2) / self.chart.visits.sum()
        return [*self.views.tolist(), UNKNOWN], [own.tolist() for own in members_of(self.views)], LEAK + unseen

    def start(self, view: int) -> Belief:
        _, members, elsewhere = self._tables
        states = range(len(self.views)) if self.noise else members[view] * (view != UNKNOWN)
        return self._seeing(dict.fromkeys(states, 1 / len(self.views)) | {ELSEWHERE: elsewhere}, view)

    def moved(self, belief: Belief, action: int) -> Belief:
        after, outcomes = {ELSEWHERE: LEAK}, self._outcomes[action]
        for state, chance in belief.items():
            targets = outcomes[state] if state != ELSEWHERE else (ELSEWHERE,)
            for target in targets:
                after[target] = after.get(target, 0.0) + chance / len(targets)
        return after

    def updated(self, moved: Belief, view: int) -> Belief:
        """Once the chart has lost the agent, the search for it begins anew."""
        belief = self._seeing(moved, view)
        return self.start(view) if belief.get(ELSEWHERE, 0) > SURE else belief

    def expected_view(self, moved: Belief) -> int:
        """The view that is all but sure to be there, or UNKNOWN."""
        views = self._tables[0]
        view = views[max(moved, key=moved.__getitem__)]
        return view if sum(chance for state, chance in moved.items() if views[state] == view) > SURE else UNKNOWN

    def _seeing(self, belief: Belief, view: int) -> Belief:
        views, members, _ = self._tables
        share = len(members[view]) / len(self.views) if view != UNKNOWN else 1 / len(members)
        misread = self.noise / max(1, len(members) - 1)
        weights = {
            state: chance * (share if state == ELSEWHERE else 1 - self.noise if views[state] == view else misread)
            for state, chance in belief.items()
        }
        total = sum(weights.values())
        return {state: weight / total for state, weight in weights.items() if weight > NEGLIGIBLE * total}


def known_state(belief: Belief) -> int:
    """The state that is all but sure, or UNKNOWN."""
    state = max(belief, key=belief.__getitem__)
    return state if belief[state] > SURE else UNKNOWN
