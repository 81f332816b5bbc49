"""The filter: the chance of each state, given the views and the actions of a walk so far.

What a chart lacks may mimic it, as one room does another. So a hypothesis that leaves the chart is reckoned on by the
group, as a state beyond the chart's n, and one more state stands for all other places.
"""

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import UNKNOWN, members_of
from symfactor.kinds.lattice.chart import Chart, Kind, Source

SURE, NEGLIGIBLE = 0.999, 1e-10
LEAK = 1e-6
"""The chance in each step that the agent is carried off, so that a filter which is wrong can recover."""
TWINS, TWIN_STEPS = 20_000, 24
ELSEWHERE = UNKNOWN
GRID = 1e-5 * np.pi

Belief = dict[int, float]


class Filter:
    """For states with these `views` (n,), of which a share `noise` is misread. An UNKNOWN view is none of theirs."""

    def __init__(self, chart: Chart, matrices: np.ndarray, views: np.ndarray, noise: float) -> None:
        self.chart, self.matrices, self.noise, self.size = chart, matrices, noise, len(views)
        self.views, self.members = views.tolist(), [own.tolist() for own in members_of(views)]
        is_logged = chart.sources == Source.LOGGED
        self.logged = np.where(is_logged, chart.moves, UNKNOWN).tolist()
        self.may_stop = ((chart.kinds != Kind.GROUP) & is_logged).any(1)
        self.likeness = 0.0 if is_logged[:, ~chart.is_terminal].all() else _likeness(chart, views)
        self.unseen = LEAK + np.count_nonzero(chart.visits <= 2) / chart.visits.sum()
        self._latents, self._reckoned = list(chart.latents), dict[tuple[int, int], int]()
        self._numbers = {key: state for state, key in enumerate(keys(np.rint(chart.latents / GRID)).tolist())}

    def start(self, view: int, *, was_lost: bool = False) -> Belief:
        states = range(self.size) if self.noise else self.members[view] * (view != UNKNOWN)
        elsewhere = 1.0 if was_lost and self.likeness else self.unseen
        return self._seeing(dict.fromkeys(states, 1 / self.size) | {ELSEWHERE: elsewhere}, view, 0.0)

    def moved(self, belief: Belief, action: int) -> Belief:
        """A move that the log lacks may be blocked, if its action ever is."""
        after, logged = {ELSEWHERE: LEAK + belief.get(ELSEWHERE, 0.0)}, self.logged[action]
        for state, chance in belief.items():
            if state == ELSEWHERE:
                continue
            if state < self.size and logged[state] != UNKNOWN:
                targets = [logged[state]]
            else:
                targets = [self._by_group(state, action), *[state] * bool(self.may_stop[action])]
            for target in targets:
                after[target] = after.get(target, 0.0) + chance / len(targets)
        return after

    def updated(self, moved: Belief, view: int, last_view: int) -> Belief:
        """Once the chart has lost the agent, the search for it begins anew."""
        belief = self._seeing(moved, view, 1 - self.noise if view == last_view and self.likeness else self.likeness)
        on_chart = sum(chance for state, chance in belief.items() if 0 <= state < self.size)
        if on_chart >= 1 - SURE:
            return belief
        near = {state: chance / 2 for state, chance in belief.items() if state >= self.size and chance > 1 - SURE}
        share = 1 - sum(near.values())
        return near | {state: share * chance for state, chance in self.start(view, was_lost=True).items()}

    def expected_view(self, moved: Belief) -> int:
        """The view that is all but sure to be there, or UNKNOWN."""
        best, size = max(moved, key=moved.__getitem__), self.size
        if not 0 <= best < size:
            return UNKNOWN
        view = self.views[best]
        chance = sum(own for state, own in moved.items() if 0 <= state < size and self.views[state] == view)
        return view if chance > SURE else UNKNOWN

    def known_state(self, belief: Belief) -> int:
        """The state that is all but sure, or UNKNOWN."""
        state = max(belief, key=belief.__getitem__)
        return state if belief[state] > SURE and state < self.size else UNKNOWN

    def _seeing(self, belief: Belief, view: int, mimicry: float) -> Belief:
        """A state off the chart shows the view as often as those on it do, or with the chance of `mimicry`."""
        views, size = self.views, self.size
        share = max(mimicry, len(self.members[view]) / size if view != UNKNOWN else 1 / len(self.members))
        misread = self.noise / max(1, len(self.members) - 1)
        weights = {
            state: chance * (share if not 0 <= state < size else 1 - self.noise if views[state] == view else misread)
            for state, chance in belief.items()
        }
        total = sum(weights.values())
        return {state: weight / total for state, weight in weights.items() if weight > NEGLIGIBLE * total}

    def _by_group(self, state: int, action: int) -> int:
        if (state, action) not in self._reckoned:
            latent = self.matrices[action] @ self._latents[state]
            number = self._numbers.setdefault(int(keys(np.rint(latent / GRID))), len(self._latents))
            self._latents += [latent] * (number == len(self._latents))
            self._reckoned[state, action] = number
        return self._reckoned[state, action]


def _likeness(chart: Chart, views: np.ndarray) -> float:
    """The chance that two states which have looked alike for some steps still do after the next change of view."""
    rng, order, kept, tried = np.random.default_rng(0), np.argsort(views, kind="stable"), 0, 1
    pairs = np.stack([order[:-1], order[1:]])[:, np.diff(views[order]) == 0]
    pairs = pairs[:, rng.integers(pairs.shape[1], size=TWINS)] if pairs.size else pairs
    for step in range(TWIN_STEPS):
        actions = rng.integers(len(chart.moves), size=pairs.shape[1])
        is_logged = (chart.sources[actions, pairs] == Source.LOGGED).all(0)
        after = np.where(is_logged, chart.moves[actions, pairs], pairs)
        is_change, is_alike = (views[after] != views[pairs])[0], np.equal(*views[after])
        if 4 * step >= TWIN_STEPS:
            kept, tried = kept + (is_change & is_alike).sum(), tried + is_change.sum()
        pairs = after[:, is_alike & np.not_equal(*after)]
    return float(kept / tried)
