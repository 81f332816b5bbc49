"""The group by which the agent reckons: a finite table, and whole-number coordinates whose steps may depend on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symfactor.algebra.lattice import keys, quotient, wrap


@dataclass(frozen=True, eq=False)
class Cover:
    """m actions, a table of K points, and g generators of an abelian group.

    Attributes:
        turns: (m, K) the point after each action.
        letters: (m, K) the generator that each action adds at each point.
        relations: (·, g) sums of generators that lead nowhere.
    """

    turns: np.ndarray
    letters: np.ndarray
    relations: np.ndarray

    @staticmethod
    def free(count: int) -> "Cover":
        return Cover(np.zeros((count, 1), int), np.arange(count)[:, None], np.zeros((0, count), np.int64))

    @cached_property
    def lattice(self) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates' sizes (r,), 0 for an axis, and each generator's step (g, r)."""
        return quotient(self.relations)

    def with_relations(self, relations: np.ndarray) -> "Cover":
        return replace(self, relations=np.vstack([self.relations, relations]))

    def reckoned(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points (T + 1,) and the sums of generators (T + 1, g) along the actions (T,), if none is blocked."""
        points, turns = [0], self.turns.tolist()
        for action in actions.tolist():
            points.append(turns[action][points[-1]])
        letters = np.eye(self.relations.shape[1], dtype=np.int64)[self.letters[actions, points[:-1]]]
        return np.array(points), np.pad(letters.cumsum(0), ((1, 0), (0, 0)))

    def coordinates(self, sums: np.ndarray) -> np.ndarray:
        """(…, r) for sums of generators (…, g)."""
        sizes, steps = self.lattice
        return wrap(sums @ steps, sizes)

    def names(self, sums: np.ndarray) -> np.ndarray:
        """(…,) a key for each sum of generators (…, g), which it shares with its opposite."""
        return np.minimum(keys(self.coordinates(sums)), keys(self.coordinates(-sums)))

    def orders(self) -> np.ndarray:
        """(m,) of each action's step, or 0 where that is infinite. For a cover with one point."""
        sizes, steps = self.lattice[0], self.lattice[1][self.letters[:, 0]]
        finite = np.lcm.reduce(sizes.clip(1) // np.gcd(steps, sizes.clip(1)), axis=1, initial=1)
        return np.where(steps[:, sizes == 0].any(1), 0, finite)


class Cells:
    """The elements of a cover, numbered as they are met. Cell 0 is the identity.

    Attributes:
        places: each cell's point and coordinates.
        sums: for each cell, one sum of generators that leads there.
    """

    def __init__(self, cover: Cover) -> None:
        self.cover, (sizes, steps) = cover, cover.lattice
        self.count, self._sizes = len(cover.turns), sizes.tolist()
        backwards = np.argsort(cover.turns, axis=1)
        letters = np.vstack([cover.letters, np.take_along_axis(cover.letters, backwards, 1)])
        signs = np.repeat([1, -1], self.count)[:, None, None]
        self._turns, self._steps = np.vstack([cover.turns, backwards]).tolist(), (signs * steps[letters]).tolist()
        self._letters = signs * np.eye(len(steps), dtype=np.int64)[letters]
        self.places, self.sums = [(0,) * (1 + len(sizes))], [np.zeros(len(steps), np.int64)]
        self._numbers, self._moves = {self.places[0]: 0}, [[-1] * 2 * self.count]

    def move(self, cell: int, action: int) -> int:
        """The cell after an action, or from `count` on before the action that is so much less."""
        if (target := self._moves[cell][action]) < 0:
            point, *coordinates = self.places[cell]
            moved = zip(coordinates, self._steps[action][point], self._sizes, strict=True)
            place = (self._turns[action][point], *((x + step) % size if size else x + step for x, step, size in moved))
            self._moves[cell][action] = target = self._numbers.setdefault(place, len(self.places))
            if target == len(self.places):
                self.places.append(place)
                self.sums.append(self.sums[cell] + self._letters[action, point])
                self._moves.append([-1] * 2 * self.count)
        return target
