"""One set of coordinates for all the layers: sets of states that no move of the group joins.

A layer is laid over the others where its walls, its looks and the other actions that lead into it agree best.
"""

from collections.abc import Iterator

import numpy as np

from symfactor.algebra.lattice import find, keys
from symfactor.algebra.permutations import UNKNOWN, members_of, path_to
from symfactor.core.clock import check_time
from symfactor.kinds.lattice.forest import Forest
from symfactor.kinds.lattice.geometry import Geometry
from symfactor.kinds.lattice.links import Links
from symfactor.kinds.lattice.placement import DOUBT, Placement
from symfactor.kinds.lattice.trend import WEIGHT, Trend

MOST_STARTS, COMPARED, COMPONENTS, MOST_PASSES = 40_000, 100, 24, 8
WORK = 3 * 10**7
"""Pairs of a state and a place for it that are compared, over all layers."""
OVERLAP, SAME_WALL, OTHER_WALL, SAME_LOOK, CARRIED = 0.3, 1.0, -2.0, 3.0, 6.0
"""Log-odds: for a position that both have, an action blocked in both or in one, a look, and another action's link."""
SAME_OUTLINE, STEPPED = 20.0, 4.0


def align(geometry: Geometry, placement: Placement, links: Links, others: Links, looks: np.ndarray) -> Placement:
    """`links` are those of the group's actions, `others` those of the rest, and `looks` (n, p) the states'."""
    if not placement.layers.any():
        return placement
    moves = links.select(placement.agrees(geometry, links))
    forest, count = Forest.of(moves), len(moves.stays)
    # An action that also moves states within a layer says nothing of how two layers lie.
    is_within = forest.trees[others.sources] == forest.trees[others.targets]
    others = others.select(np.bincount(others.actions, 2 * is_within - 0.5, count)[others.actions] < 0)
    crossings = links.select(forest.trees[links.sources] != forest.trees[links.targets]).likely()
    overlay = _Overlay(geometry, forest, moves, crossings, others, looks)
    positions, layers, is_guessed = placement.positions.copy(), forest.trees.copy(), placement.is_guessed.copy()
    members = [forest.order[places] for places in members_of(layers[forest.order])]
    first, *rest = sorted(members, key=len, reverse=True)
    if not len(sure := first[~is_guessed[first]]):
        return placement
    trend = Trend.of(positions[sure], geometry.all_sizes, looks[sure])
    overlay.add(sure, positions[sure])
    # A layer that shares no place with those so far may do so with later ones.
    is_patient, passes = True, 0
    while rest:
        waiting, passes = [], passes + 1
        for states in rest:
            check_time()
            start, is_sure = overlay.best_start(states, positions[states], is_guessed, trend, WORK // len(members))
            is_sure &= not (trend and trend.may_carry(start, overlay.positions))
            if is_patient and not is_sure:
                waiting.append(states)
                continue
            positions[states] = np.concatenate(overlay.walk(states, start[None]))
            # A few states may as well be a room of their own, or a corner that the log reached by no other way.
            # A large layer may be turned round a dial at will, but not be shifted along an axis.
            is_small, has_axes = 2 * len(states) < len(overlay.positions), not geometry.all_sizes.all()
            is_floor = overlay.fills_the_box(positions[states][:, None])[0]
            is_guessed[states] |= not is_sure and (is_small or (has_axes and not is_floor))
            # The observations may show that it is no other layer, but a room that no door leads to.
            if trend and trend.odds(positions[states], looks[states]).mean() > WEIGHT / 2:
                is_free = (find(positions[states], positions[layers == layers[first[0]]]) == UNKNOWN).all()
                layers[states] = layers[first[0]] if is_free else layers[states]
            sure = states[~is_guessed[states]]
            overlay.add(sure, positions[sure])
        rest, is_patient = waiting, len(waiting) < len(rest) and passes < MOST_PASSES
    return Placement(positions, np.unique(layers, return_inverse=True)[1], is_guessed)


class _Overlay:
    """What the layers so far show at each of their positions."""

    def __init__(
        self, geometry: Geometry, forest: Forest, moves: Links, crossings: Links, others: Links, looks: np.ndarray
    ) -> None:
        self.geometry, self.forest, self.others, self.all_looks = geometry, forest, others, looks
        self.moves, self.crossings = moves, crossings
        goes = moves.table() != UNKNOWN
        self.all_walls = (1 * moves.stays - goes)[goes.any(1)].T
        self.positions = np.zeros((0, len(geometry.all_sizes)), np.int64)
        self.walls, self.looks = self.all_walls[:0], looks[:0]
        self.places = np.full(moves.size, UNKNOWN)

    def add(self, states: np.ndarray, positions: np.ndarray) -> None:
        places = find(positions, self.positions) if len(self.positions) else np.full(len(states), UNKNOWN)
        is_new, looks = places == UNKNOWN, self.all_looks[states]
        if not is_new.all():
            looks = looks - (looks[~is_new] - self.looks[places[~is_new]]).mean(0)
            self.walls[places[~is_new]] += self.all_walls[states[~is_new]]
        places[is_new] = len(self.positions) + np.arange(is_new.sum())
        self.places[states], self.positions = places, np.vstack([self.positions, positions[is_new]])
        self.walls = np.vstack([self.walls, self.all_walls[states[is_new]]])
        self.looks = np.vstack([self.looks, looks[is_new]])

    def walk(self, states: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
        """For states that each come after their parent, their positions (C, c) from each of the first one's (C, c)."""
        forest, found = self.forest, {int(states[0]): starts}
        for state in states[1:].tolist():
            found[state] = self.geometry.step(found[forest.parents[state]], forest.actions[state], forest.back[state])
        return [*found.values()]

    def best_start(
        self, states: np.ndarray, positions: np.ndarray, is_guessed: np.ndarray, trend: Trend | None, work: int
    ) -> tuple[np.ndarray, bool]:
        """(c,) the place for the first of a layer's states, now at `positions`, and whether it is sure."""
        ends = np.concatenate(
            [[self.others.sources, self.others.targets], [self.others.targets, self.others.sources]], 1
        )
        inside, outside = ends[:, np.isin(ends[0], states) & (self.places[ends[1]] != UNKNOWN)][:, :COMPARED]
        starts, entrances = self._starts(), list(self._entrances(states))
        entered = np.array([state for state, _ in entrances], np.int64)
        # The states nearest the first, and the ways to those that tell most: at the edges, and where links come in.
        telling = np.concatenate([states[positions.argmin(0)], states[positions.argmax(0)], inside[:8], entered[:8]])
        ways = [path_to(state, self.forest.parents, np.arange(len(self.places))) for state in telling]
        near = states[: int(np.clip(work // len(starts), 8, COMPARED))]
        states = states[np.isin(states, np.concatenate([near, *ways]))]
        walked = dict(zip(states.tolist(), self.walk(states, starts), strict=True))
        places = dict(zip(walked, find(np.array([*walked.values()]), self.positions), strict=True))
        odds = sum(self._agreement(state, places) for state in places if not is_guessed[state])
        # Floors of one building share their outline, whatever their inner walls.
        is_floor = self.fills_the_box(np.array([*walked.values()]))
        odds = np.where(is_floor, np.maximum(odds, 0) + SAME_OUTLINE, odds)
        odds, direct = np.where(self._is_consistent(walked), odds, -1e9), np.zeros(len(starts))
        for state, other in zip(inside.tolist(), outside.tolist(), strict=True):
            direct += (
                CARRIED * (places[state] == self.places[other]) if state in places and not is_guessed[state] else 0
            )
        # Stepping on a key is a move of the group that also changes the layer. One such link may be any jump.
        steps = sum((walked[state] == place).all(1) for state, place in entrances)
        direct += STEPPED * steps * (steps > 1)
        if trend:
            for state in near[~is_guessed[near]][:4].tolist():
                direct += len(states) * trend.odds(walked[state], self.all_looks[[state]], in_any_layer=True)
        second, best = np.argsort(np.append(odds + direct, -np.inf), kind="stable")[-2:]
        margin = (odds + direct)[best] - np.append(odds + direct, -np.inf)[second]
        return starts[best], bool(margin > DOUBT * (1 if direct[best] else 4))

    def _entrances(self, states: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Those of the states that a move of the group joins to a layer so far, each with the place (c,) it implies."""
        links = self.crossings
        for own, other, back in ((links.targets, links.sources, False), (links.sources, links.targets, True)):
            chosen = np.flatnonzero(np.isin(own, states) & (self.places[other] != UNKNOWN))[:COMPARED]
            places = self.geometry.step(self.positions[self.places[other[chosen]]], links.actions[chosen], back)
            yield from zip(own[chosen].tolist(), places, strict=True)

    def fills_the_box(self, walked: np.ndarray) -> np.ndarray:
        """(C,) whether states at these positions (n, C, c) reach just as far along the axes as those so far."""
        is_axis = self.geometry.all_sizes == 0
        ends = (walked.min(0) == self.positions.min(0)) & (walked.max(0) == self.positions.max(0))
        return ends[:, is_axis].all(1) & is_axis.any()

    def _agreement(self, state: int, places: dict[int, np.ndarray]) -> np.ndarray:
        """(C,) for one state, at each of its places among the positions so far."""
        walls, own, parent = np.sign(self.walls), self.all_walls[state], int(self.forest.parents[state])
        odds = OVERLAP + SAME_WALL * ((walls > 0) @ (1.0 * (own > 0))) + OTHER_WALL * (walls * own < 0).sum(1)
        here, before = places[state], places[parent]
        if parent == state:
            return np.where(here == UNKNOWN, 0, odds[here])
        # A layer may change every look alike, so only the change along a move is compared.
        change = self.all_looks[state, :COMPONENTS] - self.all_looks[parent, :COMPONENTS]
        theirs = self.looks[here, :COMPONENTS] - self.looks[before, :COMPONENTS]
        likeness = theirs @ change / (np.square(theirs).sum(1) + change @ change + 1e-30) * 2
        return np.where(here == UNKNOWN, 0, odds[here] + SAME_LOOK * likeness * (before != UNKNOWN))

    def _is_consistent(self, walked: dict[int, np.ndarray]) -> np.ndarray:
        """(C,) whether the states' moves hold. Where a table's points are not all alike, few starts allow that."""
        is_consistent = (np.diff(np.sort(keys(np.array([*walked.values()])), axis=0), axis=0) != 0).all(0)
        if self.geometry.finite > 1:
            moves = self.moves.select(np.isin(self.moves.sources, [*walked]) & np.isin(self.moves.targets, [*walked]))
            for source, action, target in zip(moves.sources, moves.actions, moves.targets, strict=True):
                is_consistent &= (self.geometry.step(walked[source], action) == walked[target]).all(1)
        return is_consistent

    def _starts(self) -> np.ndarray:
        """(C, c) every position in the box round those so far, or only those if it is large."""
        is_axis = self.geometry.all_sizes == 0
        low = np.where(is_axis, self.positions.min(0) - 1, 0)
        sizes = np.where(is_axis, np.ptp(self.positions, axis=0) + 3, self.geometry.all_sizes)
        if np.prod(sizes, dtype=float) > MOST_STARTS:
            return self.positions
        return low + np.indices(sizes.tolist()).reshape(len(sizes), -1).T
