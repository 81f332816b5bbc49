"""Words in a group's actions, and one for any element: Minkwitz's table of a word for each coset of a stabiliser chain.

Actions that are powers of one another, such as a turn, its inverse and the half turn, are taken as one family.

T. Minkwitz, An algorithm for solving the factorization problem in permutation groups, J. Symbolic Computation 26, 1998.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from symfactor.algebra.permutations import LONGEST_WORD, path_to, permutation_order, spanning_tree
from symfactor.algebra.stabilisers import StabiliserChain
from symfactor.core.clock import check_time

POLISHING_STEPS = 250_000
"""A full table is shortened until it has cost so many steps of sifting."""
ROUND, GROWTH = 200, 1.25
BEAM = 100

Turn = tuple[int, int]
"""A family, and a power of its leader."""


@dataclass(frozen=True)
class Family:
    """The `elements` (o, n) of a cyclic group, as the powers of a leader, and the fewest actions that make each."""

    elements: np.ndarray
    words: list[list[int]]

    @property
    def order(self) -> int:
        return len(self.elements)


def families_of(moves: np.ndarray) -> list[Family]:
    """Of the moves (m, n). One whose order is beyond LONGEST_WORD has no inverse worth writing, and is left out."""
    orders, families, taken = [permutation_order(move) for move in moves], [], set[int]()
    for leader in sorted(range(len(moves)), key=lambda action: -orders[action]):
        if leader in taken or not 1 < orders[leader] <= LONGEST_WORD:
            continue
        elements = [np.arange(moves.shape[1], dtype=moves.dtype)]
        for _ in range(orders[leader] - 1):
            elements.append(elements[-1][moves[leader]])
        exponents = {element.tobytes(): exponent for exponent, element in enumerate(elements)}
        members = [action for action, move in enumerate(moves) if move.tobytes() in exponents]
        table = np.add.outer([exponents[moves[a].tobytes()] for a in members], range(len(elements))) % len(elements)
        tree = spanning_tree(table, 0)[1:]
        words = [[members[step] for step in path_to(exponent, *tree)] for exponent in range(len(elements))]
        families.append(Family(np.array(elements, np.int16), words))
        taken.update(members)
    return families


def actions_of(turns: Iterable[Turn], families: list[Family]) -> list[int]:
    """The actions that make the turns, once neighbouring turns of one family are added up."""
    merged: list[Turn] = []
    for family, power in turns:
        if merged and merged[-1][0] == family:
            power += merged.pop()[1]
        if power := power % families[family].order:
            merged.append((family, power))
    return [action for family, power in merged for action in families[family].words[power]]


class _Entry(NamedTuple):
    """An element (n,), and a tree of the turns that make it, which is spelt out only when it is needed."""

    element: np.ndarray
    cost: int
    word: tuple


class ShortWords:
    """For the group that the `families` generate."""

    def __init__(self, families: list[Family], generators: list[Turn]) -> None:
        self._turns = [
            (_turn(families, family, power), _turn(families, family, -power)) for family, power in generators
        ]
        elements = np.array([turn.element for turn, _ in self._turns])
        self.chain = StabiliserChain(elements, _by_fewest_moves(elements))
        one = _Entry(self.chain.identity, 0, (0, 0))
        self._table = [{level.base: (one, one)} for level in self.chain.levels]
        self._fresh: list[tuple[int, int]] = []
        self._steps, self._limit = 0, 8.0 * max(turn.cost for turn, _ in self._turns)
        self._fill(np.random.default_rng(0))

    def turns(self, element: np.ndarray) -> list[Turn]:
        """A word for an element (n,) of the group: the best of several, as a coset divides out from either side."""
        beam: list[tuple[int, np.ndarray, tuple, tuple]] = [(0, element, (0, 0), (0, 0))]
        for level, entries in zip(self.chain.levels, self._table, strict=True):
            options = {}
            for cost, rest, left, right in beam:
                ahead, back = entries[int(rest[level.base])]
                after = back.element[rest]
                options[after.tobytes()] = cost + ahead.cost, after, (left, ahead.word), right
                ahead, back = entries[int(np.argmax(rest == level.base))]
                after = rest[ahead.element]
                options[after.tobytes()] = cost + back.cost, after, left, (back.word, right)
            beam = sorted(options.values(), key=lambda option: option[0])[:BEAM]
        return _flattened(beam[0][2:])

    def _fill(self, rng: np.random.Generator) -> None:
        """Sift short words, and products of the table's own, admitting longer ones for as long as it has gaps."""
        size = sum(len(level.cosets) for level in self.chain.levels)
        while (has_gaps := sum(map(len, self._table)) < size) or self._steps < min(POLISHING_STEPS, 1000 * size):
            for length in rng.integers(1, 12, ROUND):
                word = (self._turns[number] for number in rng.integers(len(self._turns), size=length))
                self._sift(0, reduce(_product, word))
            fresh, self._fresh = set(self._fresh), []
            for depth, entries in enumerate(self._table):
                own = [pair for point, pair in entries.items() if pair[0].cost and (depth, point) in fresh]
                others = [pair for lower in self._table[depth : depth + 3] for pair in lower.values() if pair[0].cost]
                own += [others[number] for number in rng.permutation(len(others))[:4]]
                for pair in own:
                    for number in rng.permutation(len(others))[:6]:
                        self._sift(depth, _product(others[number], pair))
            self._limit *= GROWTH if has_gaps else 1

    def _sift(self, depth: int, pair: tuple[_Entry, _Entry]) -> None:
        """An element with its inverse takes the place of each longer word that it meets, which goes on in its stead."""
        check_time()
        for level in range(depth, len(self._table)):
            self._steps += 1
            entries, base, cost = self._table[level], self.chain.levels[level].base, pair[0].cost + pair[1].cost
            if cost > 2 * self._limit:
                return
            if (point := int(pair[0].element[base])) == base:
                continue
            known = entries.get(point)
            for way in (pair, pair[::-1]):
                old = entries.get(image := int(way[0].element[base]))
                if old is None or cost < old[0].cost + old[1].cost:
                    entries[image] = way
                    self._fresh.append((level, image))
            if known is None:
                return
            pair = _product(known[::-1], pair)


def _turn(families: list[Family], family: int, power: int) -> _Entry:
    return _Entry(families[family].elements[power], len(families[family].words[power]), (family, power))


def _product(first: tuple[_Entry, _Entry], second: tuple[_Entry, _Entry]) -> tuple[_Entry, _Entry]:
    (a, undo_a), (b, undo_b) = first, second
    return (
        _Entry(a.element[b.element], a.cost + b.cost, (a.word, b.word)),
        _Entry(undo_b.element[undo_a.element], undo_a.cost + undo_b.cost, (undo_b.word, undo_a.word)),
    )


def _flattened(word: tuple) -> list[Turn]:
    turns, stack = [], [word]
    while stack:
        first, second = stack.pop()
        if isinstance(first, tuple):
            stack += [second, first]
        else:
            turns.append((first, second))
    return turns


def _by_fewest_moves(generators: np.ndarray) -> np.ndarray:
    """(n,) the points in an order that leaves as many generators as possible in each stabiliser."""
    is_moved, order = generators != np.arange(generators.shape[1]), []
    left, is_free = list(range(generators.shape[1])), np.ones(len(generators), bool)
    while left:
        order.append(left.pop(int(is_moved[is_free][:, left].sum(0).argmin())))
        is_free &= ~is_moved[:, order[-1]]
    return np.array(order)
