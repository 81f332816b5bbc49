"""Which actions move which directions of a closed latent, without listing any state.

A factor's coordinate is whatever all the other actions leave alone. So its block is found by a change of basis: the
directions that the other actions' matrices fix.
"""

from functools import cache
from itertools import chain

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.algebra.permutations import components
from symfactor.core.clock import check_time
from symfactor.kinds.finite.latent.closure import ClosedLatent

TOLERANCES = (0.3, 0.1, 0.03)
"""The least movements that count. The first is safest against errors; the last sees a dial of 200 positions."""


class Blocking:
    """Splits a closed latent into blocks. A direction counts as moved when it changes by more than `tolerance`."""

    def __init__(self, closed: ClosedLatent, tolerance: float) -> None:
        self.closed, self.tolerance, self.changes = closed, tolerance, closed.changes(tolerance)
        # fᵀ M f is the mean square by which an action changes the direction f.
        self.moves = self.changes[:, :-1] @ self.changes[:, :-1].swapaxes(1, 2)
        self._part_moves = cache(lambda part: _typical(self.moves[list(part)]))

    def partition(self, *, commutation: bool = True) -> Partition:
        """Actions belong together when they do not commute, or when one moves no direction without the other."""
        acting = np.flatnonzero(self.changes.any((1, 2)))
        clashing = _clashing_pairs(self.changes[acting], self.tolerance) if commutation else []
        clusters = _join([[action] for action in acting.tolist()], clashing)
        moves = [_typical(self.moves[cluster]) for cluster in clusters]
        parts, ties = clusters, list[tuple[int, int]]()
        for own in range(len(moves)):
            # Each cluster is tried against all the others, which is wasted once they are one part.
            if len(parts) > 1 and (companions := _companions(moves, own, self.tolerance)):
                ties += [(own, other) for other in companions]
                parts = _join(clusters, ties)
        return parts

    def directions(self, parts: Partition, chosen: list[int]) -> np.ndarray:
        """(k, b) the directions that only the `chosen` parts move. With none chosen, those that no part moves."""
        moves = [self._part_moves(tuple(part)) for part in parts]
        others = (move for number, move in enumerate(moves) if number not in chosen)
        fixed = _fixed(sum(others, np.zeros_like(self.closed.errors)), self.tolerance)
        if not chosen:
            return fixed
        sizes, directions = np.linalg.eigh(fixed.T @ sum(moves[number] for number in chosen) @ fixed)
        return fixed @ directions[:, sizes > self.tolerance**2]

    def block(self, parts: Partition, chosen: list[int]) -> np.ndarray:
        """(F, b) the frames in those directions, each weighted by how well the matrices predict it."""
        directions = self.directions(parts, chosen)
        errors, axes = np.linalg.eigh(directions.T @ self.closed.errors @ directions)
        weights = (errors.min(initial=1) + 1e-3) ** 0.5 / (errors + 1e-3) ** 0.5
        return self.closed.latents @ (directions @ axes * weights).astype(self.closed.latents.dtype)


def _typical(moves: np.ndarray) -> np.ndarray:
    """Several actions' moves as one. Between the sum and the mean: errors add up, and one action must still count."""
    return moves.sum(0) / np.sqrt(len(moves))


def _fixed(moves: np.ndarray, tolerance: float) -> np.ndarray:
    sizes, directions = np.linalg.eigh(moves)
    return directions[:, sizes <= tolerance**2]


def _companions(moves: list[np.ndarray], own: int, tolerance: float) -> list[int]:
    """The fewest other clusters that move a direction together with cluster `own`."""

    def keeps_a_direction(held: np.ndarray) -> bool:
        fixed = _fixed(held, tolerance)
        return bool(np.linalg.eigvalsh(fixed.T @ moves[own] @ fixed).max(initial=0) > 2 * tolerance**2)

    check_time()
    others = [other for other in range(len(moves)) if other != own]
    held, companions = np.zeros_like(moves[own]), []
    if keeps_a_direction(sum((moves[other] for other in others), held)):
        return []
    for other in sorted(others, key=lambda other: np.vdot(moves[own], moves[other]) / np.linalg.norm(moves[other])):
        if keeps_a_direction(held + moves[other]):
            held = held + moves[other]
        else:
            companions.append(other)
    return companions


def _clashing_pairs(matrices: np.ndarray, tolerance: float) -> list[tuple[int, int]]:
    """Enough of the pairs that do not commute to join all such actions."""
    pairs, leaders = [], np.arange(len(matrices))
    for first in range(len(matrices)):
        check_time()
        others = np.flatnonzero(leaders[first + 1 :] != leaders[first]) + first + 1
        brackets = matrices[first] @ matrices[others] - matrices[others] @ matrices[first]
        # Errors spread over all directions, while a true bracket is large in a few.
        suspects = np.flatnonzero(np.linalg.norm(brackets, axis=(1, 2)) > 3 * tolerance)
        for other in others[suspects[np.linalg.norm(brackets[suspects], 2, axis=(1, 2)) > 3 * tolerance]]:
            pairs.append((first, int(other)))
            leaders[leaders == leaders[other]] = leaders[first]
    return pairs


def _join(parts: Partition, pairs: list[tuple[int, int]]) -> Partition:
    joined = components(len(parts), *np.array(pairs, int).reshape(-1, 2).T)
    return sorted(sorted(chain(*(parts[i] for i in np.flatnonzero(joined == label)))) for label in np.unique(joined))
