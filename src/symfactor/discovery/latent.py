"""Step 2 on a learnt latent: which actions move which directions, without listing any state.

A factor's coordinate is whatever all the other actions leave alone. So its block is found by a change of basis: the
directions that the other actions' matrices fix.
"""

from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.algebra.permutations import components
from symfactor.data.frames import FrameGraph

RIDGE = 1e-6
GOOD, HOPELESS = 0.01, 0.5
MOST_ROWS_AN_ACTION = 20_000


@dataclass(frozen=True)
class ClosedLatent:
    """The directions of a latent that the actions map into one another, at unit variance.

    Attributes:
        latents: (F, k) the frames in those directions.
        matrices: (m, k + 1, k + 1) each action's map of a latent followed by a 1.
        errors: (k, k) the covariance of what the matrices miss.
    """

    latents: np.ndarray
    matrices: np.ndarray
    errors: np.ndarray

    @property
    def dim(self) -> int:
        return self.latents.shape[1]

    def changes(self, tolerance: float) -> np.ndarray:
        """(m, k + 1, k + 1) A − I, without what is smaller than the tolerance: over many actions it would add up."""
        left, sizes, right = np.linalg.svd(self.matrices - np.eye(self.dim + 1))
        return (left * np.where(sizes > tolerance, sizes, 0)[:, None]) @ right


def fit_matrices(latents: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(m, d, d) by least squares on the frames' latents (F, d). What no transition shows stays where it is."""
    return _solve(_moments(latents, graph))[0]


def closed_latent(latents: np.ndarray, graph: FrameGraph, most_error: float) -> ClosedLatent:
    """Drop directions of the latents (F, d) until the matrices miss under `most_error` of each one's variance."""
    centred = latents - latents.mean(0)
    variances, axes = np.linalg.eigh(centred.T.astype(np.float64) @ centred / len(centred))
    real = variances > 1e-7 * variances.max(initial=0)
    white = centred @ (axes[:, real] / np.sqrt(variances[real])).astype(centred.dtype)
    moments = _moments(np.column_stack([white, np.ones(len(white), white.dtype)]), graph)
    basis = np.eye(white.shape[1])
    while True:
        lift = np.block([[basis, np.zeros((len(basis), 1))], [np.zeros(basis.shape[1]), 1]])
        both = np.kron(np.eye(2), lift)
        matrices, errors = _solve(both.T @ moments @ both)
        sizes, directions = np.linalg.eigh(errors[:-1, :-1])
        if not len(sizes) or sizes[-1] <= most_error:
            return ClosedLatent(white @ basis.astype(white.dtype), matrices, errors[:-1, :-1])
        # The worst go first: a good direction may look bad only beside them.
        basis = basis @ directions[:, sizes <= max(most_error, 0.7 * sizes[-1])]


def best_directions(latents: np.ndarray, graph: FrameGraph) -> ClosedLatent:
    """The closed latent below the widest gap in the errors: all of it where every direction is good."""
    errors = np.linalg.eigvalsh(closed_latent(latents, graph, np.inf).errors).clip(GOOD)
    steps = np.append(errors, max(errors.max(initial=0), 10 * GOOD))
    gaps = np.where(errors < HOPELESS, steps[1:] / errors, 0)
    if not gaps.any():
        return closed_latent(latents, graph, 0)
    return closed_latent(latents, graph, float(errors[gaps.argmax()] * gaps.max() ** 0.7))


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
        ties = [(own, other) for own in range(len(moves)) for other in _companions(moves, own, self.tolerance)]
        return _join(clusters, ties)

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


def _moments(latents: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(m, 2d, 2d) each action's mean of [z z'] [z z']ᵀ."""
    actions = graph.actions
    order = np.argsort(actions, kind="stable")
    moments = []
    for edges in np.split(order, np.cumsum(np.bincount(actions, minlength=len(graph.data.labels)))[:-1]):
        edges = edges[:: len(edges) // MOST_ROWS_AN_ACTION + 1]
        both = np.hstack([latents[graph.sources[edges]], latents[graph.targets[edges]]]).astype(np.float64)
        moments.append(both.T @ both / max(1, len(edges)))
    return np.stack(moments)


def _solve(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices (m, d, d), and the covariance (d, d) of their errors averaged over the actions."""
    d = moments.shape[1] // 2
    gram, cross, after = moments[:, :d, :d], moments[:, :d, d:], moments[:, d:, d:]
    ridge = RIDGE * np.eye(d)
    matrices = np.linalg.solve(gram + ridge, cross + ridge).swapaxes(1, 2)
    explained = matrices @ cross
    errors = after - explained - explained.swapaxes(1, 2) + matrices @ gram @ matrices.swapaxes(1, 2)
    return matrices, errors.mean(0)
