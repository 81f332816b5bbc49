"""The nearest state of a group at which a goal holds, where the states are too many to list first."""

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import path_to
from symfactor.core.clock import check_time
from symfactor.core.dynamics.base import Test
from symfactor.core.neighbours import nearest
from symfactor.data.frames import chunks
from symfactor.errors import UnreachableGoalError

GRID = 1e-6 * np.pi
"""Latents are told apart on this grid. Being irrational, it puts no exact point on the edge of a cell."""


def breadth_first(
    matrices: np.ndarray, orbits: list[tuple[list[int], np.ndarray]], start: np.ndarray, holds: Test
) -> list[int]:
    """The fewest of the matrices (m, d, d) from a latent (d,) to another at which the goal holds.

    After each step, the dimensions of each of the `orbits` are put on the nearest of its points (n, k).
    """
    count = len(matrices)
    frontier, parents, actions = start[None], [0], [0]
    seen = set(keys(np.rint(frontier / GRID)).tolist())
    while len(frontier):
        first, fresh = len(parents) - len(frontier), []
        for part in chunks(len(frontier), (count, len(start))):
            check_time()
            images = (frontier[part] @ matrices.mT).swapaxes(0, 1).reshape(-1, len(start))
            for dims, points in orbits:
                images[:, dims] = points[nearest(images[:, dims], points)[0]]
            found, places = np.unique(keys(np.rint(images / GRID)), return_index=True)
            places = np.sort(places[[key not in seen for key in found.tolist()]])
            seen.update(found.tolist())
            fresh.append(images[places])
            parents += (first + part.start + places // count).tolist()
            actions += (places % count).tolist()
            if len(places) and (is_goal := holds(fresh[-1])).any():
                return path_to(len(parents) - len(places) + int(is_goal.argmax()), np.array(parents), np.array(actions))
        frontier = np.concatenate(fresh)
    raise UnreachableGoalError.impossible(f"it holds at none of the {len(seen):,} states that the actions reach")
