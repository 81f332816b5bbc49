"""Shortest action sequences. Factors commute and are independent, so each is searched by itself."""

from collections.abc import Sequence

import numpy as np

from symfactor.algebra.orbits import close_orbit, orbit_tolerance
from symfactor.algebra.permutations import path_to, spanning_tree
from symfactor.algebra.representation import MOST_POINTS
from symfactor.errors import UnreachableGoalError
from symfactor.structure import Label, Structure, quoted


def check_statics(structure: Structure, start: np.ndarray, goal: np.ndarray, tolerance: float) -> None:
    """Refuse latents (d,) that lie on different orbits."""
    if np.linalg.norm((start - goal)[structure.static_dims]) > tolerance + 1e-9:
        raise UnreachableGoalError.impossible("it differs from the start in something that no action changes")


def no_route(actions: Sequence[Label]) -> UnreachableGoalError:
    return UnreachableGoalError.impossible(f"no sequence of {quoted(actions)} gets there")


def plan_actions(
    structure: Structure,
    labels: Sequence[Label],
    matrices: np.ndarray,
    start: np.ndarray,
    goal: np.ndarray,
    static_tolerance: float = 0.0,
) -> list[Label]:
    """A shortest list of labels whose matrices (m, d, d) take the latent `start` (d,) to `goal` (d,)."""
    check_statics(structure, start, goal, static_tolerance)
    blocks = [(factor.actions, factor.dims, factor.states) for factor in structure.factors]
    if sum(len(dims) for _, dims, _ in blocks) + len(structure.static_dims) < structure.latent_dim:
        blocks = [(list(labels), list(range(structure.latent_dim)), None)]
    plan = []
    for actions, dims, states in blocks:
        block = matrices[np.ix_([labels.index(action) for action in actions], dims, dims)]
        path = _shortest_path(block, start[dims], goal[dims], states)
        if path is None:
            raise no_route(actions)
        plan += [actions[step] for step in path]
    return plan


def _shortest_path(matrices: np.ndarray, start: np.ndarray, goal: np.ndarray, states: int | None) -> list[int] | None:
    tolerance = orbit_tolerance(matrices, start)
    if np.linalg.norm(start - goal) <= tolerance:
        return []
    orbit = close_orbit(matrices, start, max(states or 0, MOST_POINTS))
    if orbit is None:
        raise UnreachableGoalError.unknown("the model's matrices lead to more states than it has")
    points, table = orbit
    distances = np.linalg.norm(points - goal, axis=1)
    ends = [distances.argmin()] if distances.min() <= tolerance else _near_enough(distances, states)
    tree = spanning_tree(table, 0)[1:]
    return min((path_to(int(end), *tree) for end in ends), key=len, default=None)


def _near_enough(distances: np.ndarray, states: int | None) -> np.ndarray:
    """The orbit's points that stand for the goal, where exact matrices move latents that a network gave.

    A start that lies a little off its point has a slightly different image for each group element, so a state may have
    several. They count if they are much nearer than any other.
    """
    order, copies = distances.argsort(), max(1, len(distances) // (states or 1))
    is_clear = copies < len(order) and 3 * distances[order[copies - 1]] < distances[order[copies]]
    return order[: copies * is_clear]
