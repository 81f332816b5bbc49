"""The factors that product worlds are made of: a few points, and labelled permutations of them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from symfactor.errors import InputError


@dataclass(frozen=True)
class Component:
    """`moves` maps each action's label to a permutation (n,): the action sends point p to `moves[label][p]`.

    `features` (n, f) is what a sensor measures of each point.
    """

    moves: dict[str, np.ndarray]
    features: np.ndarray

    @property
    def size(self) -> int:
        return len(self.features)


def permutations(moves: Mapping[str, Sequence[int] | np.ndarray], features: np.ndarray | None = None) -> Component:
    """Any permutations of the points 0 … n − 1, by label. Without `features`, a sensor sees each point one-hot."""
    arrays = {label: np.asarray(move, np.int64) for label, move in moves.items()}
    if not arrays:
        raise InputError("A component needs at least one action.")
    size = len(next(iter(arrays.values())))
    for label, move in arrays.items():
        if not np.array_equal(np.sort(move), np.arange(size)):
            raise InputError(f"Action {label!r} is not a permutation of 0 … {size - 1}.")
    return Component(arrays, np.eye(size) if features is None else features)


def cyclic(name: str, order: int, shifts: Sequence[int] | None = None) -> Component:
    """A dial with the actions `name+1`, `name-1` and so on. The default shifts are ±1, or +1 alone for order 2."""
    if shifts is None:
        shifts = (1, -1) if order > 2 else (1,)
    moves = {f"{name}{shift:+d}": (np.arange(order) + shift) % order for shift in shifts}
    return permutations(moves, _circle(order))


def dihedral(name: str, corners: int) -> Component:
    """A turn and a flip of a polygon's corners."""
    points = np.arange(corners)
    return permutations({f"{name}-turn": (points + 1) % corners, f"{name}-flip": -points % corners}, _circle(corners))


def quaternion(name: str) -> Component:
    """Q8 on 1, i, j, k, −1, −i, −j, −k, multiplied from the left by i and by j."""
    return permutations({f"{name}-i": [1, 4, 3, 6, 5, 0, 7, 2], f"{name}-j": [2, 7, 4, 1, 6, 3, 0, 5]})


def symmetric(name: str, points: int, *, every: bool = False) -> Component:
    """S_n on n positions, by the adjacent swaps or by `every` permutation but the identity."""
    if every:
        orders = arrangements(points)[1:]
        return permutations({f"{name}-{''.join(str(point + 1) for point in order)}": order for order in orders})
    return permutations({f"{name}-swap{k + 1}{k + 2}": _cycle(points, [k, k + 1]) for k in range(points - 1)})


def alternating(name: str, points: int) -> Component:
    """A_n on n positions, by the 3-cycles of neighbours."""
    return permutations({f"{name}-cycle{k + 1}": _cycle(points, [k, k + 1, k + 2]) for k in range(points - 2)})


def regular(component: Component) -> Component:
    """The same group acting on its own elements, which are numbered in lexicographic order."""
    found = {tuple(range(component.size))}
    frontier = set(found)
    while frontier:
        frontier = {_after(element, move) for element in frontier for move in component.moves.values()} - found
        found |= frontier
    number = {element: position for position, element in enumerate(sorted(found))}
    moves = {label: [number[_after(element, move)] for element in number] for label, move in component.moves.items()}
    return permutations(moves, np.array(list(number), np.float64))


def arrangements(points: int) -> np.ndarray:
    """Every permutation (n!, n), in the order in which `regular` numbers those of a symmetric group."""
    return np.array(list(itertools.permutations(range(points))))


def _after(element: tuple[int, ...], move: np.ndarray) -> tuple[int, ...]:
    """The arrangement in which place p holds what place `move[p]` held."""
    return tuple(element[place] for place in move)


def _circle(points: int) -> np.ndarray:
    angles = 2 * np.pi * np.arange(points) / points
    return np.column_stack([np.cos(angles), np.sin(angles)])[:, : 1 if points == 2 else 2]


def _cycle(points: int, cycle: list[int]) -> np.ndarray:
    move = np.arange(points)
    move[cycle] = np.roll(cycle, -1)
    return move
