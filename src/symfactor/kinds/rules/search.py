"""The nearest state at which a goal holds, by breadth-first search through the rules."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from symfactor.algebra.permutations import path_to
from symfactor.core.clock import check_time
from symfactor.core.planning.graph import MOST_RISK
from symfactor.errors import UnreachableGoalError
from symfactor.kinds.rules.rules import Neighbourhoods, Rules
from symfactor.structure import Label

MOST_BYTES, BYTES_A_STATE = 2**30, 32
"""For the states that wait, and for what is kept of every state that was reached."""
BATCH_BYTES = 2**20
GUESSING_PRICE = 20
"""What a guessed step costs, in steps."""

Batch = tuple[np.ndarray, np.ndarray]
"""States (n, ·), and for each (n, 3): the number of the state before, the action, and whether the episode has ended."""


class Search:
    """A step is taken only if it is in no doubt, unless the search `guesses`. Nothing follows the end of an episode."""

    def __init__(self, rules: Rules, near: Neighbourhoods, labels: Sequence[Label], *, guesses: bool) -> None:
        self.rules, self.near, self.labels, self.guesses = rules, near, labels, guesses
        self.waiting: dict[int, list[Batch]] = defaultdict(list)
        self.arrivals: list[np.ndarray] = []
        self.seen = np.zeros(0, np.uint64)
        self.first_doubt: tuple[int, int] | None = None

    def run(self, start: np.ndarray, is_goal: Callable[[np.ndarray], np.ndarray]) -> list[Label]:
        self.waiting[0].append((start[None], np.zeros((1, 3), np.int32)))
        while self.waiting:
            cost, first = min(self.waiting), len(self.seen)
            states, arrivals = self._new(*map(np.concatenate, zip(*self.waiting.pop(cost), strict=True)))
            self.arrivals.append(arrivals)
            for part in self._batches(states):
                if (answers := is_goal(states[part])).any():
                    return self._path(first + part.start + int(answers.argmax()))
                going = part.start + np.flatnonzero(arrivals[part, 2] == 0)
                self._expand(states[going], first + going, cost)
        why = f"the rules lead to {len(self.seen):,} states, and none of them is the goal"
        if self.first_doubt is None:
            raise UnreachableGoalError.unknown(f"{why}. It is impossible, unless the log misses a rule")
        state, action = self.first_doubt
        raise UnreachableGoalError.unknown(why, [*self._path(state), self.labels[action]])

    def _batches(self, states: np.ndarray) -> Iterator[slice]:
        size = max(1, BATCH_BYTES // states.shape[1])
        for start in range(0, len(states), size):
            check_time()
            waiting = sum(own.nbytes for batches in self.waiting.values() for own, _ in batches)
            # Sorting out the new states copies those that wait.
            if 2 * waiting + states.nbytes + BYTES_A_STATE * len(self.seen) > MOST_BYTES:
                raise UnreachableGoalError.unknown(
                    f"the search gave up at {MOST_BYTES / 2**30:g} GiB of memory, after {len(self.seen):,} states"
                )
            yield slice(start, start + size)

    def _expand(self, states: np.ndarray, numbers: np.ndarray, cost: int) -> None:
        hashes = _hashes(states)
        for action in range(len(self.labels)):
            after, doubts, ends = self.rules.apply(self.near, states, action)
            is_sure, own = doubts <= MOST_RISK, _hashes(after)
            if self.first_doubt is None and not is_sure.all():
                self.first_doubt = int(numbers[is_sure.argmin()]), action
            is_new = own != hashes
            is_new[is_new] = ~_is_among(own[is_new] + ends[is_new], self.seen)
            for price, chosen in ((1, is_new & is_sure), (GUESSING_PRICE, is_new & ~is_sure & self.guesses)):
                if len(rows := np.flatnonzero(chosen)):
                    arrivals = np.array([numbers[rows], np.full(len(rows), action), ends[rows]], np.int32).T
                    self.waiting[cost + price].append((after[rows], arrivals))

    def _new(self, states: np.ndarray, arrivals: np.ndarray) -> Batch:
        """Each state that was not reached before, once. One that ends an episode differs from one that does not."""
        hashes, firsts = np.unique(_hashes(states) + arrivals[:, 2].astype(np.uint64), return_index=True)
        is_new = ~_is_among(hashes, self.seen)
        self.seen = np.insert(self.seen, np.searchsorted(self.seen, hashes[is_new]), hashes[is_new])
        rows = np.sort(firsts[is_new])
        return states[rows], arrivals[rows]

    def _path(self, state: int) -> list[Label]:
        parents, actions, _ = np.concatenate(self.arrivals).T
        return [self.labels[action] for action in path_to(state, parents, actions)]


def _hashes(states: np.ndarray) -> np.ndarray:
    """(n,) of the states' bytes, eight at a time."""
    padded = np.zeros((len(states), -(-states.shape[1] // 8) * 8), np.uint8)
    padded[:, : states.shape[1]] = states
    words = padded.view(np.uint64)
    factors = np.random.default_rng(0).integers(2**63, size=(2, words.shape[1]), dtype=np.uint64) * 2 + 1
    words *= factors[0]
    words ^= words >> np.uint64(29)
    return words @ factors[1]


def _is_among(hashes: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(hashes), bool)
    return np.asarray(ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes)
