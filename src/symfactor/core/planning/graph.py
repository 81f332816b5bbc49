"""Shortest routes among listed states, by moves that may each be in some doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import dijkstra

from symfactor.algebra.permutations import UNKNOWN, path_to, sparse_graph
from symfactor.errors import UnreachableGoalError
from symfactor.structure import Label

MOST_RISK = 0.005
"""The chance of failing that a plan's inferred moves may add up to."""
PRICES = (1.0, 1e3, 1e4)
"""What a doubt of 1 costs, in steps. The first only breaks ties. The others buy safer routes with detours."""
GUESSING_PRICE = 100.0
MOST_STARTS = 8
GUESS = 0.5
"""The doubt of a move that nothing speaks for."""


@dataclass(frozen=True, eq=False)
class MoveGraph:
    """E moves among `size` states. Each of the `doubts` (E,) is the chance that a move leads elsewhere: 0 if logged.

    `ends` are the states at which the log's episodes always end.
    """

    labels: Sequence[Label]
    size: int
    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray
    doubts: np.ndarray
    ends: Sequence[int] = ()

    @staticmethod
    def of_table(labels: Sequence[Label], moves: np.ndarray, doubts: np.ndarray, is_end: np.ndarray) -> "MoveGraph":
        """From the target (m, n) of every action in every state, and its doubt (m, n). Nothing leaves an end (n,)."""
        actions, sources = np.indices(moves.shape, np.int32).reshape(2, -1)
        targets, doubts = np.where(is_end, np.arange(len(is_end)), moves).ravel(), np.where(is_end, 0, doubts).ravel()
        return MoveGraph(labels, len(is_end), sources, actions, targets, doubts, np.flatnonzero(is_end).tolist())

    def sure_route(self, start: int, is_goal: np.ndarray) -> list[Label]:
        """The shortest route to one of the goals (n,) that is all but sure to arrive."""
        attempts = [*((price, MOST_RISK) for price in PRICES), (0.0, 0.0)]
        for price, most_doubt in attempts:
            if (route := self._cheapest(start, is_goal, price, most_doubt)) is None:
                break
            if self.doubts[route].sum() <= MOST_RISK:
                return self._named(route)
        raise self._refusal(start, is_goal)

    def common_route(self, starts: np.ndarray, is_goal: np.ndarray) -> list[Label]:
        """One route that is all but sure to arrive from each of the starts (S,), sought from the first few."""
        routes, refusals = [], []
        for start in starts[:MOST_STARTS]:
            try:
                routes.append(self.sure_route(start, is_goal))
            except UnreachableGoalError as refusal:
                refusals.append(refusal)
        for route in sorted(routes, key=len):
            ends, risks = self.follow(starts, np.array([self.labels.index(label) for label in route]))
            if (is_goal[ends] & (ends != UNKNOWN) & (risks <= MOST_RISK)).all():
                return route
        if len(refusals) == len(starts):
            raise min(refusals, key=lambda refusal: refusal.is_impossible)
        raise UnreachableGoalError.unknown(
            f"{len(starts):,} states have the start's coordinates, and no one route surely serves them all. `plan` "
            "tells them apart by the observation"
        )

    def likeliest_route(self, start: int, is_goal: np.ndarray) -> list[Label]:
        if start == UNKNOWN or (route := self._cheapest(start, is_goal, GUESSING_PRICE, 1.0)) is None:
            raise UnreachableGoalError.unknown("not even guessed moves lead there")
        return self._named(route)

    def inhabited(self, states: np.ndarray) -> np.ndarray:
        """Those of the states (S,) that the log has left, the best known first. The first alone if there are none."""
        is_left = (self.doubts == 0) & (self.sources != self.targets)
        known = np.bincount(self.sources[is_left], minlength=self.size)[states]
        return states[np.argsort(-known, kind="stable")][: max(1, np.count_nonzero(known))]

    def follow(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the actions (T, N) take the states (N,), or UNKNOWN, and the risk (N,) on the way."""
        slots, order = self._by_slot
        risks = np.zeros(len(states))
        for step in actions:
            wanted = states * len(self.labels) + step
            places = np.searchsorted(slots, wanted).clip(max=len(slots) - 1)
            is_known = (slots[places] == wanted) & (step != UNKNOWN)
            states = np.where(is_known, self.targets[order[places]], UNKNOWN).astype(np.int64)
            risks += self.doubts[order[places]]
        return states, risks

    def _cheapest(self, start: int, is_goal: np.ndarray, price: float, most_doubt: float) -> list[int] | None:
        """The moves' numbers."""
        costs, parents, arrivals = self._tree(start, price, most_doubt)
        goal = int(np.where(is_goal, costs, np.inf).argmin())
        return path_to(goal, parents, arrivals) if is_goal[goal] and np.isfinite(costs[goal]) else None

    def _tree(self, start: int, price: float, most_doubt: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each state's least cost (n,), and the state (n,) and move (n,) before it. Ties go to the earliest move."""
        moves = self._distinct[self.doubts[self._distinct] <= most_doubt]
        sources, targets = self.sources[moves], self.targets[moves]
        # Whole numbers add up exactly, so equal costs compare equal.
        weights = np.rint(1e6 * (1 + price * self.doubts[moves].astype(float)))
        costs = dijkstra(sparse_graph(self.size, sources, targets, weights), indices=start)
        onward = np.flatnonzero(np.isfinite(costs[sources]) & (costs[targets] == costs[sources] + weights))[::-1]
        parents, arrivals = np.full((2, self.size), UNKNOWN)
        parents[start], parents[targets[onward]], arrivals[targets[onward]] = start, sources[onward], moves[onward]
        return costs, parents, arrivals

    def _refusal(self, start: int, is_goal: np.ndarray) -> UnreachableGoalError:
        if start in self.ends:
            return UnreachableGoalError.unknown("the log's episodes end at the start, and never go on", self.labels[:1])
        costs, parents, arrivals = self._tree(start, PRICES[0], MOST_RISK)
        reached, is_settled = np.flatnonzero(np.isfinite(costs)), self.doubts <= MOST_RISK
        settled = np.bincount(self.sources[is_settled], minlength=self.size)[reached]
        if settled.min() >= len(self.labels) and not is_goal[reached].any():
            in_time = " before an episode ends" if np.isin(self.ends, reached).any() else ""
            return UnreachableGoalError.impossible(
                f"the log shows where every move from the start leads, and none leads there{in_time}"
            )
        why = "no route of logged or safely inferred moves leads there"
        if route := self._cheapest(start, is_goal, GUESSING_PRICE, 1.0):
            first_doubt = int(np.argmax(self.doubts[route] > 0))
            return UnreachableGoalError.unknown(why, self._named(route[: first_doubt + 1]))
        # An action that a well-known state lacks was probably barred there, so the least known state teaches most.
        state = int(reached[np.lexsort((costs[reached], settled))[0]])
        action = np.setdiff1d(np.arange(len(self.labels)), self.actions[is_settled & (self.sources == state)])[0]
        return UnreachableGoalError.unknown(why, [*self._named(path_to(state, parents, arrivals)), self.labels[action]])

    def _named(self, route: list[int]) -> list[Label]:
        return [self.labels[action] for action in self.actions[route]]

    @cached_property
    def _distinct(self) -> np.ndarray:
        """The surest move between each two states, in the moves' order."""
        moving = np.flatnonzero(self.sources != self.targets)
        moving = moving[np.argsort(self.doubts[moving], kind="stable")]
        pairs = self.sources[moving].astype(np.int64) * self.size + self.targets[moving]
        return np.sort(moving[np.unique(pairs, return_index=True)[1]])

    @cached_property
    def _by_slot(self) -> tuple[np.ndarray, np.ndarray]:
        """Each move's state and action as one number, sorted, and the moves in that order, the surest first."""
        slots = self.sources.astype(np.int64) * len(self.labels) + self.actions
        order = np.lexsort((self.doubts, slots))
        return slots[order], order
