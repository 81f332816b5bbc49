"""Shortest action sequences. Factors commute and are independent, so each is searched by itself."""

from collections.abc import Sequence

import numpy as np

from symfactor.algebra.orbits import close_orbit, orbit_tolerance
from symfactor.algebra.permutations import path_to, spanning_tree
from symfactor.algebra.representation import MOST_POINTS
from symfactor.errors import UnreachableGoalError
from symfactor.structure import Label, Structure, quoted


def plan_actions(
    structure: Structure,
    labels: Sequence[Label],
    matrices: np.ndarray,
    start: np.ndarray,
    goal: np.ndarray,
    static_tolerance: float = 0.0,
) -> list[Label]:
    """A shortest list of labels whose matrices (m, d, d) take the latent `start` (d,) to `goal` (d,)."""
    if np.linalg.norm((start - goal)[structure.static_dims]) > static_tolerance + 1e-9:
        raise UnreachableGoalError("The goal cannot be reached: it differs in something that no action changes.")
    blocks = [(factor.actions, factor.dims, factor.states) for factor in structure.factors]
    if sum(len(dims) for _, dims, _ in blocks) + len(structure.static_dims) < structure.latent_dim:
        blocks = [(list(labels), list(range(structure.latent_dim)), None)]
    plan = []
    for actions, dims, states in blocks:
        block = matrices[np.ix_([labels.index(action) for action in actions], dims, dims)]
        path = _shortest_path(block, start[dims], goal[dims], max(states or 0, MOST_POINTS))
        if path is None:
            doubt = "" if structure.verdict == "verified" else f" in this model, whose verdict is {structure.verdict}"
            raise UnreachableGoalError(
                f"The goal cannot be reached: no sequence of {quoted(actions)} gets there{doubt}."
            )
        plan += [actions[step] for step in path]
    return plan


def _shortest_path(matrices: np.ndarray, start: np.ndarray, goal: np.ndarray, limit: int) -> list[int] | None:
    tolerance = orbit_tolerance(matrices, start)
    if np.linalg.norm(start - goal) <= tolerance:
        return []
    orbit = close_orbit(matrices, start, limit)
    if orbit is None:
        return None
    points, table = orbit
    distances = np.linalg.norm(points - goal, axis=1)
    return path_to(int(distances.argmin()), *spanning_tree(table, 0)[1:]) if distances.min() <= tolerance else None
