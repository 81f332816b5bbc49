"""Where each state lies, once the group is known.

Links that nothing casts doubt on hold patches of states together. The patches are then joined to the largest one by the
vote of all the links between them, with several accounts kept open, as one slippery row fits three moves.
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import members_of
from symfactor.core.clock import check_time
from symfactor.kinds.lattice.forest import Forest
from symfactor.kinds.lattice.geometry import Geometry
from symfactor.kinds.lattice.links import Links
from symfactor.kinds.lattice.trend import Trend

Position = tuple[int, ...]

WIDEST_BEAM, BEAM_WORK = 300, 2 * 10**6
UNPLACED, AGAINST_TREND, PAST_THE_END = 0.5, 6.0, 4.5
"""Log-odds: for a patch that only jumps join to the rest, and against a place that looks or walls deny."""
DOUBT = 4.0
"""A state is guessed if an account that puts it elsewhere comes within these log-odds of the best."""


@dataclass(frozen=True)
class Placement:
    """For n states: positions (n, F + r) within their layers (n,), and whether each is a guess."""

    positions: np.ndarray
    layers: np.ndarray
    is_guessed: np.ndarray

    def agrees(self, geometry: Geometry, links: Links) -> np.ndarray:
        """(E,) whether each link is its action's move."""
        ends = geometry.step(self.positions[links.sources], links.actions)
        is_within = self.layers[links.sources] == self.layers[links.targets]
        return is_within & (ends == self.positions[links.targets]).all(1)

    def separates_states(self) -> bool:
        return len(np.unique(keys(np.column_stack([self.positions, self.layers])))) == len(self.layers)


def place(
    geometry: Geometry, links: Links, firm: Links, looks: np.ndarray, earlier: Placement | None = None
) -> Placement:
    """`firm` are the links that hold patches together. `looks` (n, p) are the states' features.

    With an `earlier` placement, each layer starts where it lay, and places beyond the ends of its axes are unlikely.
    """
    forest, limits = Forest.of(firm), np.full((2, len(geometry.all_sizes)), [[-np.inf], [np.inf]])
    seeds = earlier.positions[np.unique(forest.trees, return_index=True)[1]] if earlier else None
    limits = _ends(geometry, earlier, links.stays) if earlier else limits
    joining = _Joining(geometry, links, forest, forest.positions(geometry, links.stays, seeds), looks, limits)
    layers = np.full(links.size, -1)
    for patch in np.argsort(-np.bincount(forest.trees), kind="stable").tolist():
        if layers[joining.members[patch][0]] < 0:
            layers[joining.grow(patch)] = patch
    return Placement(joining.positions, np.unique(layers, return_inverse=True)[1], joining.is_guessed)


def _ends(geometry: Geometry, placement: Placement, stays: np.ndarray) -> np.ndarray:
    """(2, F + r) the least and greatest position of the sure states, where moves past it were refused."""
    sure, limits = placement.positions[~placement.is_guessed], []
    actions, states = np.nonzero(stays & ~placement.is_guessed)
    refused = geometry.step(placement.positions[states], actions)
    for side, end in ((-1, sure.min(0)), (1, sure.max(0))):
        is_end = ((side * (refused - end) > 0).sum(0) > 1) & (geometry.all_sizes == 0)
        limits.append(np.where(is_end, end, side * np.inf))
    return np.array(limits)


@dataclass
class _Account:
    """One way of placing the patches so far."""

    odds: float
    places: dict[int, Position]
    taken: set[Position]


class _Joining:
    def __init__(
        self,
        geometry: Geometry,
        links: Links,
        forest: Forest,
        positions: np.ndarray,
        looks: np.ndarray,
        limits: np.ndarray,
    ) -> None:
        self.limits = limits
        self.geometry, self.positions, self.looks, self.patches = geometry, positions, looks, forest.trees.tolist()
        self.members = members_of(forest.trees)
        self.forest, self.is_guessed = forest, np.zeros(links.size, bool)
        self.is_settled = [False] * len(self.members)
        self.branches: dict[int, list[tuple[int, int, bool]]] = defaultdict(list)
        # For each patch, and each pair of a state outside and one inside: the moves that may lead in, with their odds.
        self.ways: dict[int, dict[tuple[int, int], list[tuple[int, bool, float]]]] = defaultdict(dict)
        between = links.select(forest.trees[links.sources] != forest.trees[links.targets])
        parts = (between.sources, between.actions, between.targets, between.odds)
        for source, action, target, odds in zip(*(part.tolist() for part in parts), strict=True):
            self.ways[self.patches[target]].setdefault((source, target), []).append((action, False, odds))
            self.ways[self.patches[source]].setdefault((target, source), []).append((action, True, odds))

    def grow(self, patch: int) -> list[int]:
        """Join to the patch whatever can be, and give the states of that layer."""
        states, self.is_settled[patch] = self.members[patch], True
        if not self.ways[patch]:
            return states.tolist()
        places = dict(zip(states.tolist(), map(tuple, self.positions[states].tolist()), strict=True))
        trend, joined = Trend.of(self.positions[states], self.geometry.all_sizes, self.looks[states]), {patch}
        while found := self._search(self._by_evidence(joined), places, trend):
            places |= found
            joined |= {self.patches[state] for state in found}
            self.positions[[*found]] = [*found.values()]
            for state in found:
                self.is_settled[self.patches[state]] = True
        return [*places]

    def _by_evidence(self, joined: set[int]) -> list[int]:
        """The patches that links lead to, each next one the one with most links to those before."""
        order, seen, weights = list[int](), set(joined), defaultdict[int, float](float)
        queue = [(-np.inf, patch) for patch in sorted(joined)]
        while queue:
            weight, patch = heapq.heappop(queue)
            if patch not in seen or weight == -np.inf:
                order += [patch] * (patch not in seen)
                seen.add(patch)
                for (outside, _), moves in self.ways[patch].items():
                    if (other := self.patches[outside]) not in seen and not self.is_settled[other]:
                        weights[other] += max(odds for *_, odds in moves) / len(moves)
                        heapq.heappush(queue, (-weights[other], other))
        return order

    def _search(self, patches: list[int], fixed: dict[int, Position], trend: Trend | None) -> dict[int, Position]:
        """A beam search over the places of these patches, beside the states that are `fixed`."""
        count, ways = (sum(len(own[patch]) for patch in patches) for own in (self.members, self.ways))
        width, occupied = int(np.clip(BEAM_WORK / (count**2 + 100 * ways + 1), 1, WIDEST_BEAM)), set(fixed.values())
        beam, doubtful = [_Account(0.0, {}, set())], set[int]()
        for patch in patches:
            check_time()
            layouts: dict[tuple[int, Position], tuple[dict[int, Position], float]] = {}
            options = [
                (account.odds + odds, number, layout)
                for number, account in enumerate(beam)
                for odds, layout in self._options(patch, account, fixed, occupied, trend, layouts)
            ]
            options.sort(key=lambda option: -option[0])
            if any(odds > options[0][0] - DOUBT and layout != options[0][2] for odds, _, layout in options[width:]):
                doubtful.add(patch)
            parents, beam = beam, []
            for odds, number, layout in options[:width]:
                parent = parents[number]
                account = parent if width == 1 else _Account(0.0, dict(parent.places), set(parent.taken))
                account.odds = odds
                account.places |= layout
                account.taken.update(layout.values())
                beam.append(account)
        rivals = [account for account in beam[1:] if account.odds > beam[0].odds - DOUBT]
        for state, position in beam[0].places.items():
            is_disputed = any(rival.places.get(state) != position for rival in rivals)
            self.is_guessed[state] = is_disputed or self.patches[state] in doubtful
        return beam[0].places

    def _options(
        self,
        patch: int,
        account: _Account,
        fixed: dict[int, Position],
        occupied: set[Position],
        trend: Trend | None,
        layouts: dict[tuple[int, Position], tuple[dict[int, Position], float]],
    ) -> list[tuple[float, dict[int, Position]]]:
        """Each free place for the patch that a link points to, with its odds, and no place at all."""
        votes = defaultdict[Position, float](float)
        found, anchor = dict[Position, tuple[dict[int, Position], float]](), int(self.members[patch][0])
        for (outside, inside), moves in self.ways[patch].items():
            if (start := fixed.get(outside) or account.places.get(outside)) is not None:
                for action, back, odds in moves:
                    key = inside, self.geometry.step_one(start, action, back)
                    if key not in layouts:
                        layout = self._layout(*key)
                        places, looks = np.array([*layout.values()]), self.looks[[*layout]]
                        shown = (trend.odds(places, looks) - AGAINST_TREND).sum() if trend else 0.0
                        shown -= PAST_THE_END * ((places < self.limits[0]) | (places > self.limits[1])).any()
                        layouts |= dict.fromkeys(layout.items(), (layout, float(shown)))
                    found[layouts[key][0][anchor]] = layouts[key]
                    votes[layouts[key][0][anchor]] += odds
        free = [
            (votes[position] + shown, layout)
            for position, (layout, shown) in found.items()
            if occupied.isdisjoint(layout.values()) and account.taken.isdisjoint(layout.values())
        ]
        return [*free, (UNPLACED, {})]

    def _layout(self, state: int, position: Position) -> dict[int, Position]:
        """The positions of a whole patch, with one of its states put there."""
        members, forest = self.members[self.patches[state]], self.forest
        if len(members) > 1 and state not in self.branches:
            parts = (members, forest.parents[members], forest.actions[members], forest.back[members])
            for child, parent, action, back in zip(*(part.tolist() for part in parts), strict=True):
                self.branches[parent].append((child, action, back))
                self.branches[child].append((parent, action, not back))
        layout, queue = {state: position}, [state]
        for here in queue:
            for there, action, back in self.branches.get(here, ()):
                if there not in layout:
                    layout[there] = self.geometry.step_one(layout[here], action, back)
                    queue.append(there)
        return layout
