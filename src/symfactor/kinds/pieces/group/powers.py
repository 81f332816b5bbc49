"""Actions that are powers of one another, such as a turn, its inverse and the half turn, taken as one family."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from symfactor.algebra.permutations import LONGEST_WORD, path_to, permutation_order, spanning_tree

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


def inverses_of(moves: np.ndarray) -> tuple[list[int], list[list[int]]]:
    """The order of each of the moves (m, n), and the fewest of its family that undo it; none if it has no family."""
    words = {
        element.tobytes(): family.words[-power]
        for family in families_of(moves)
        for power, element in enumerate(family.elements)
    }
    orders = [permutation_order(move) for move in moves]
    return orders, [words.get(move.tobytes(), []) for move in moves.astype(np.int16)]


def merged(turns: Iterable[Turn], families: list[Family]) -> list[Turn]:
    """The same element, with neighbouring turns of one family added up."""
    result: list[Turn] = []
    for family, power in turns:
        if result and result[-1][0] == family:
            power += result.pop()[1]
        if power := power % families[family].order:
            result.append((family, power))
    return result


def actions_of(turns: Iterable[Turn], families: list[Family]) -> list[int]:
    """The actions that make the turns."""
    return [action for family, power in merged(turns, families) for action in families[family].words[power]]
