"""One set of coordinates for all the layers: sets of states that no move of the group joins.

A layer is laid over the others where its walls, its looks and the other actions that lead into it agree best.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import UNKNOWN, members_of, path_to
from symfactor.core.clock import check_time
from symfactor.kinds.lattice.forest import Forest
from symfactor.kinds.lattice.geometry import Geometry
from symfactor.kinds.lattice.links import Links
from symfactor.kinds.lattice.placement import DOUBT, Placement
from symfactor.kinds.lattice.trend import WEIGHT, Trend

MOST_STARTS, COMPARED, COMPONENTS, MOST_PASSES = 40_000, 100, 24, 8
WORK, LEAST_WORK = 3 * 10**7, 4000
"""Pairs of a state and a place for it that are compared: over all layers, and at least for each."""
OVERLAP, SAME_WALL, OTHER_WALL, SAME_LOOK, CARRIED = 0.3, 1.0, -2.0, 3.0, 6.0
"""Log-odds: for a position that both have, an action blocked in both or in one, a look, and another action's link."""
SAME_OUTLINE, STEPPED = 20.0, 4.0
LARGEST = 100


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
    overlay = partial(_Overlay, geometry, forest, moves, crossings, others, looks)
    members = sorted((forest.order[own] for own in members_of(forest.trees[forest.order])), key=len, reverse=True)
    work = max(WORK // len(members), LEAST_WORK)
    if len(members) > 10 * LARGEST:
        # The largest layers have the most to go by. If they find no place, neither will thousands of smaller ones.
        trial = _overlaid(overlay(), placement, members[:LARGEST], work)
        if trial.is_guessed[np.concatenate(members[:LARGEST])].mean() > 0.5:
            return replace(placement, is_guessed=np.ones_like(placement.is_guessed))
    return _with_doors(geometry, _overlaid(overlay(), placement, members, work), crossings)


def _with_doors(geometry: Geometry, placement: Placement, crossings: Links) -> Placement:
    """Two layers that share no place are rooms of one, if a move of the group leads from one into the other.

    A door that the log passed only once, or only one way, is too doubtful a link to have joined them earlier.
    """
    layers, places = placement.layers.copy(), keys(placement.positions)
    is_step = replace(placement, layers=0 * layers).agrees(geometry, crossings)
    doors = crossings.select(is_step & ~placement.is_guessed[[crossings.sources, crossings.targets]].any(0))
    for source, target in zip(doors.sources, doors.targets, strict=True):
        check_time()
        if not np.isin(places[behind := layers == layers[target]], places[layers == layers[source]]).any():
            layers[behind] = layers[source]
    return replace(placement, layers=np.unique(layers, return_inverse=True)[1])


def _overlaid(overlay: "_Overlay", placement: Placement, members: list[np.ndarray], work: int) -> Placement:
    """With each of these layers' states laid over the first's, in so much `work` each."""
    geometry, looks, (first, *rest) = overlay.geometry, overlay.all_looks, members
    positions, layers, is_guessed = placement.positions.copy(), overlay.forest.trees.copy(), placement.is_guessed.copy()
    if not len(sure := first[~is_guessed[first]]):
        return placement
    trend = Trend.of(positions[sure], geometry.all_sizes, looks[sure])
    overlay.add(sure, positions[sure])
    ground = {*keys(positions[first]).tolist()}
    # A layer that shares no place with those so far may do so with later ones.
    is_patient, passes = True, 0
    while rest:
        waiting, passes = [], passes + 1
        for states in rest:
            check_time()
            start, is_sure = overlay.best_start(states, positions[states], is_guessed, trend, work)
            is_sure &= not (trend and trend.may_carry(start, overlay.box))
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
            is_room = trend and trend.odds(positions[states], looks[states]).mean() > WEIGHT / 2
            if is_room and ground.isdisjoint(own := keys(positions[states]).tolist()):
                layers[states] = layers[first[0]]
                ground.update(own)
            sure = states[~is_guessed[states]]
            overlay.add(sure, positions[sure])
        rest, is_patient = waiting, len(waiting) < len(rest) and passes < MOST_PASSES
    return Placement(positions, np.unique(layers, return_inverse=True)[1], is_guessed)


class _Overlay:
    """What the layers so far show at each of their positions."""

    def __init__(
        self, geometry: Geometry, forest: Forest, moves: Links, crossings: Links, others: Links, looks: np.ndarray
    ) -> None:
        self.geometry, self.forest, self.all_looks, self.numbers = geometry, forest, looks, np.arange(moves.size)
        # Each layer reads only its own links, so that the time grows with the links and not with layers times links.
        self.moves = _by_layer(moves, forest, moves.sources)
        self.links_out, self.links_in = (_by_layer(others, forest, ends) for ends in (others.sources, others.targets))
        self.exits, self.entries = (
            _by_layer(crossings, forest, ends) for ends in (crossings.sources, crossings.targets)
        )
        goes = moves.table() != UNKNOWN
        self.all_walls = (1 * moves.stays - goes)[goes.any(1)].T
        self.positions = np.zeros((0, len(geometry.all_sizes)), np.int64)
        self.walls, self.looks = self.all_walls[:0], looks[:0]
        self.places, self.box = np.full(moves.size, UNKNOWN), self.positions
        self.keys, self.by_key = keys(self.positions), np.zeros(0, np.int64)

    def find(self, positions: np.ndarray) -> np.ndarray:
        """(…) the place of each of the positions (…, c) among those so far, or UNKNOWN."""
        if not len(self.keys):
            return np.full(positions.shape[:-1], UNKNOWN)
        near = np.searchsorted(self.keys, wanted := keys(positions)).clip(max=len(self.keys) - 1)
        return np.where(self.keys[near] == wanted, self.by_key[near], UNKNOWN)

    def add(self, states: np.ndarray, positions: np.ndarray) -> None:
        places = self.find(positions)
        is_new, looks = places == UNKNOWN, self.all_looks[states]
        if not is_new.all():
            looks = looks - (looks[~is_new] - self.looks[places[~is_new]]).mean(0)
            self.walls[places[~is_new]] += self.all_walls[states[~is_new]]
        places[is_new] = len(self.positions) + np.arange(is_new.sum())
        self.places[states] = places
        if not is_new.any():
            return
        self.positions, corners = np.vstack([self.positions, positions[is_new]]), np.vstack([self.box, positions])
        self.box, order = np.array([corners.min(0), corners.max(0)]), np.argsort(new_keys := keys(positions[is_new]))
        slots = np.searchsorted(self.keys, new_keys[order])
        self.keys, self.by_key = (
            np.insert(self.keys, slots, new_keys[order]),
            np.insert(self.by_key, slots, places[is_new][order]),
        )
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
        out, into = self.links_out(states[0]), self.links_in(states[0])
        ends = np.concatenate([[out.sources, out.targets], [into.targets, into.sources]], 1)
        inside, outside = ends[:, self.places[ends[1]] != UNKNOWN][:, :COMPARED]
        entrances = list(self._entrances(states))
        linked = [*zip(inside.tolist(), self.positions[self.places[outside]], strict=True), *entrances]
        starts, is_exhaustive = self._starts(linked, work // 8)
        entered = np.array([state for state, _ in entrances], np.int64)
        # The states nearest the first, and the ways to those that tell most: at the edges, and where links come in.
        telling = np.concatenate([states[positions.argmin(0)], states[positions.argmax(0)], inside[:8], entered[:8]])
        ways = [path_to(state, self.forest.parents, self.numbers) for state in telling]
        near = states[: int(np.clip(work // len(starts), 8, COMPARED))]
        states = states[np.isin(states, np.concatenate([near, *ways]))]
        walked = dict(zip(states.tolist(), self.walk(states, starts), strict=True))
        places = dict(zip(walked, self.find(np.array([*walked.values()])), strict=True))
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
        return starts[best], bool(margin > DOUBT * (1 if direct[best] else 4) and (is_exhaustive or direct[best]))

    def _entrances(self, states: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Those of the states that a move of the group joins to a layer so far, each with the place (c,) it implies."""
        for links, back in ((self.entries(states[0]), False), (self.exits(states[0]), True)):
            own, other = (links.sources, links.targets) if back else (links.targets, links.sources)
            chosen = np.flatnonzero(self.places[other] != UNKNOWN)[:COMPARED]
            places = self.geometry.step(self.positions[self.places[other[chosen]]], links.actions[chosen], back)
            yield from zip(own[chosen].tolist(), places, strict=True)

    def fills_the_box(self, walked: np.ndarray) -> np.ndarray:
        """(C,) whether states at these positions (n, C, c) reach just as far along the axes as those so far."""
        is_axis = self.geometry.all_sizes == 0
        ends = (walked.min(0) == self.box[0]) & (walked.max(0) == self.box[1])
        return ends[:, is_axis].all(1) & is_axis.any()

    def _agreement(self, state: int, places: dict[int, np.ndarray]) -> np.ndarray:
        """(C,) for one state, at each of its places among the positions so far."""
        own, parent = self.all_walls[state], int(self.forest.parents[state])
        here, before = places[state], places[parent]
        walls = self.walls[here]
        odds = OVERLAP + SAME_WALL * ((walls > 0) @ (1.0 * (own > 0))) + OTHER_WALL * (walls * own < 0).sum(1)
        if parent == state:
            return np.where(here == UNKNOWN, 0, odds)
        # A layer may change every look alike, so only the change along a move is compared.
        change = self.all_looks[state, :COMPONENTS] - self.all_looks[parent, :COMPONENTS]
        theirs = self.looks[here, :COMPONENTS] - self.looks[before, :COMPONENTS]
        likeness = theirs @ change / (np.square(theirs).sum(1) + change @ change + 1e-30) * 2
        return np.where(here == UNKNOWN, 0, odds + SAME_LOOK * likeness * (before != UNKNOWN))

    def _is_consistent(self, walked: dict[int, np.ndarray]) -> np.ndarray:
        """(C,) whether the states' moves hold. Where a table's points are not all alike, few starts allow that."""
        is_consistent = (np.diff(np.sort(keys(np.array([*walked.values()])), axis=0), axis=0) != 0).all(0)
        if self.geometry.finite > 1:
            moves = self.moves(next(iter(walked)))
            moves = moves.select(np.isin(moves.sources, [*walked]) & np.isin(moves.targets, [*walked]))
            for source, action, target in zip(moves.sources, moves.actions, moves.targets, strict=True):
                is_consistent &= (self.geometry.step(walked[source], action) == walked[target]).all(1)
        return is_consistent

    def _starts(self, linked: list[tuple[int, np.ndarray]], most: int) -> tuple[np.ndarray, bool]:
        """(C, c) every position in the box round those so far, or only those; and whether that is so.

        If they are more than the `most` that a layer may try, it is only the places that some `linked` states imply.
        """
        is_axis = self.geometry.all_sizes == 0
        low = np.where(is_axis, self.box[0] - 1, 0)
        sizes = np.where(is_axis, np.ptp(self.box, axis=0) + 3, self.geometry.all_sizes)
        if np.prod(sizes, dtype=float) <= min(most, MOST_STARTS):
            return low + np.indices(sizes.tolist()).reshape(len(sizes), -1).T, True
        if len(self.positions) <= most:
            return self.positions, True
        starts = [self.positions[0]]
        for state, position in linked:
            while (parent := self.forest.parents[state]) != state:
                position = self.geometry.step(position[None], self.forest.actions[state], ~self.forest.back[state])[0]
                state = parent
            starts.append(position)
        return np.unique(starts, axis=0), False


def _by_layer(links: Links, forest: Forest, ends: np.ndarray) -> Callable[[int], Links]:
    """From a state to those of the links whose given `ends` (E,) lie in its layer."""
    order = np.argsort(forest.trees[ends], kind="stable")
    bounds = np.searchsorted(forest.trees[ends][order], np.arange(forest.trees.max() + 2))
    return lambda state: links.select(order[bounds[forest.trees[state]] : bounds[forest.trees[state] + 1]])
