"""The nearest state of a group at which a goal holds, where the states are too many to list first."""

from collections.abc import Callable

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.orbits import close_orbit, is_orthogonal
from symfactor.algebra.permutations import path_to
from symfactor.algebra.representation import MOST_POINTS
from symfactor.clock import check_time
from symfactor.data.frames import chunks
from symfactor.dynamics import FiniteDynamics, LieDynamics
from symfactor.errors import UnreachableGoalError
from symfactor.neighbours import nearest
from symfactor.structure import Label, Structure

Test = Callable[[np.ndarray], np.ndarray]
"""From latents (N, d) to (N,) booleans."""
GRID = 1e-6 * np.pi
"""Latents are told apart on this grid. Being irrational, it puts no exact point on the edge of a cell."""
TRIED, MOST_PLANNED, NUDGES, NUDGE = 8192, 6, 8, 0.05
"""Continuous goals are sought among so many latents. One must hold after so many nudges of this share of a step."""


def breadth_first(structure: Structure, dynamics: FiniteDynamics, start: np.ndarray, holds: Test) -> list[Label]:
    """The fewest labels from a latent (d,) to another at which the goal holds."""
    settle, count = _settling(structure, dynamics, start), len(dynamics.labels)
    frontier, parents, actions = start[None], [0], [0]
    seen = set(keys(np.rint(frontier / GRID)).tolist())
    while len(frontier):
        first, fresh = len(parents) - len(frontier), []
        for part in chunks(len(frontier), (count, len(start))):
            check_time()
            images = settle((frontier[part] @ dynamics.matrices.mT).swapaxes(0, 1).reshape(-1, len(start)))
            found, places = np.unique(keys(np.rint(images / GRID)), return_index=True)
            places = np.sort(places[[key not in seen for key in found.tolist()]])
            seen.update(found.tolist())
            fresh.append(images[places])
            parents += (first + part.start + places // count).tolist()
            actions += (places % count).tolist()
            if len(places) and (is_goal := holds(fresh[-1])).any():
                path = path_to(len(parents) - len(places) + int(is_goal.argmax()), np.array(parents), np.array(actions))
                return [dynamics.labels[action] for action in path]
        frontier = np.concatenate(fresh)
    raise UnreachableGoalError.impossible(f"it holds at none of the {len(seen):,} states that the actions reach")


def goals_near(
    dynamics: LieDynamics, start: np.ndarray, logged: np.ndarray, limits: np.ndarray, holds: Test
) -> np.ndarray:
    """A few latents (k, d) at which the goal holds with room to spare, the nearest to the start (d,) first.

    They are sought round the start and the `logged` latents (F, d), by steps within the `limits` (2, n).
    """
    rng = np.random.default_rng(0)
    origins = np.vstack([start, logged])[rng.integers(len(logged) + 1, size=TRIED) * (rng.random(TRIED) < 0.75)]
    latents = dynamics.step(origins, rng.uniform(limits[0], limits[1], (TRIED, limits.shape[1])))
    latents = latents[holds(latents)]
    latents = latents[np.argsort(np.linalg.norm(latents - start, axis=1))]
    for nudge in NUDGE * np.abs(limits).max(0) * rng.choice([-1, 1], (NUDGES // 2, limits.shape[1])):
        for way in (nudge, -nudge):
            if len(latents):
                latents = latents[holds(dynamics.step(latents, np.tile(way, (len(latents), 1))))]
    return latents[:MOST_PLANNED]


def _settling(structure: Structure, dynamics: FiniteDynamics, start: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Learnt matrices come back near a point and not onto it, so their latents (N, d) are put on their orbits."""
    orbits = []
    for factor in [] if is_orthogonal(dynamics.matrices) else structure.factors:
        if orbit := close_orbit(dynamics.block(factor), start[factor.dims], MOST_POINTS):
            orbits.append((factor.dims, orbit[0]))

    def settle(latents: np.ndarray) -> np.ndarray:
        for dims, points in orbits:
            latents[:, dims] = points[nearest(latents[:, dims], points)[0]]
        return latents

    return settle
