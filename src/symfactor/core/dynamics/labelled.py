"""How actions with labels move the latent: a matrix each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, final

import numpy as np

from symfactor.algebra.coordinates import finite_coordinates, matching
from symfactor.algebra.lattice import keys
from symfactor.algebra.orbits import close_orbit, is_orthogonal, orbit_tolerance
from symfactor.algebra.permutations import UNKNOWN, members_of, path_to, spanning_tree
from symfactor.algebra.planning import no_route, plan_actions
from symfactor.algebra.representation import MOST_POINTS
from symfactor.core.clock import check_time
from symfactor.core.dynamics.base import Dynamics, Test
from symfactor.core.dynamics.combinations import Combinations, as_labels
from symfactor.core.neighbours import nearest
from symfactor.data.actions import control_rows
from symfactor.data.frames import chunks
from symfactor.data.observations import as_array
from symfactor.errors import InputError, UnreachableGoalError
from symfactor.structure import Factor, Label, Structure, quoted

GRID = 1e-6 * np.pi
"""Latents are told apart on this grid. Being irrational, it puts no exact point on the edge of a cell."""


@dataclass(frozen=True)
class LabelledDynamics(Dynamics):
    """Two latents whose static dimensions are within `static_tolerance` lie on one orbit."""

    continuous = False

    static_tolerance: float = 0.0

    def positions(self, actions: Any) -> np.ndarray:
        """Each label's position in `labels`, in the shape of `actions`."""
        # A list may mix numbers with text, which NumPy would all turn into text.
        array = as_array(actions, "actions") if hasattr(actions, "shape") else np.array(actions, dtype=object)
        known = {label: position for position, label in enumerate(self.labels)}
        try:
            labels = array.ravel().tolist()
            if any(isinstance(label, float) for label in set(labels) - known.keys()):
                # A fraction's label is its spelling, in the precision that it came in.
                labels = [str(label) for label in array.flat]
            return np.array([known[label] for label in labels], np.int64).reshape(array.shape)
        except TypeError:
            raise InputError("actions must be labels, in rows that do not differ in length.") from None
        except KeyError as error:
            raise InputError(f"Unknown action {error}. This model's actions are {quoted(self.labels, 20)}.") from None

    def matrix(self, action: Any) -> np.ndarray:
        dynamics, position = self._knowing(action)
        if position.size != 1:
            raise InputError(f"Give one action label, not an array of shape {position.shape}.")
        return dynamics.matrices[position.item()].copy()

    def block(self, factor: Factor) -> np.ndarray:
        """(k, d', d') the matrices of a factor's actions, on its own dimensions."""
        return self.matrices[np.ix_(self.positions(factor.actions).tolist(), factor.dims, factor.dims)]

    def step(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        if latents.size * latents.shape[1] <= 2**16:
            return np.einsum("nij,nj->ni", self.matrices[actions], latents)
        moved = np.empty(latents.shape)
        for matrix, rows in zip(self.matrices, members_of(actions), strict=False):
            moved[rows] = latents[rows] @ matrix.T
        return moved

    def advance(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return self.follow(latents, actions[None])

    def follow(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Latents (N, d) after the actions at these positions (T, N)."""
        for step in actions:
            latents = self.step(latents, step)
        return latents

    def doubts(self, latents: np.ndarray) -> np.ndarray:
        """(N, m) the chance that each action's outcome is another than the model says, from latents (N, d)."""
        return np.zeros((len(latents), len(self.labels)))

    def step_back(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        used, actions = np.unique(actions, return_inverse=True)
        return FiniteDynamics(used.tolist(), np.linalg.pinv(self.matrices[used])).step(latents, actions)

    def roll(self, latents: np.ndarray, actions: Any) -> np.ndarray:
        """Latents (N, d) after the labels (N,) or (N, T)."""
        dynamics, positions = self._knowing(actions)
        if positions.ndim not in (1, 2) or len(positions) != len(latents):
            rows = len(latents)
            raise InputError(f"actions must have shape ({rows},) or ({rows}, T), not {positions.shape}.")
        return dynamics.follow(latents, positions[None] if positions.ndim == 1 else positions.T)

    def steps(self, actions: Any) -> np.ndarray:
        """(T, N) the positions of the labels (N,) or (N, T), and UNKNOWN for a combination that was never logged."""
        positions = self._knowing(actions)[1]
        return np.where(positions < len(self.labels), positions, UNKNOWN).reshape(len(positions), -1).T

    def plan(self, structure: Structure, start: np.ndarray, goal: np.ndarray) -> list[Any]:
        return plan_actions(structure, self.labels, self.matrices, start, goal, self.static_tolerance)

    def search(self, structure: Structure, start: np.ndarray, holds: Test, anchors: np.ndarray) -> list[Any]:
        # Learnt matrices come back near a point and not onto it, so their latents are put on their orbits.
        orbits = []
        for factor in [] if is_orthogonal(self.matrices) else structure.factors:
            if orbit := close_orbit(self.block(factor), start[factor.dims], MOST_POINTS):
                orbits.append((factor.dims, orbit[0]))
        return [self.labels[action] for action in _breadth_first(self.matrices, orbits, start, holds)]

    def coordinates(self, structure: Structure, latents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return finite_coordinates(structure.factors, self.labels, self.matrices, latents, anchors)

    def latents_at(
        self, structure: Structure, start: Sequence[float], goal: Sequence[float | None], anchors: np.ndarray
    ) -> np.ndarray:
        latents, first = np.tile(anchors[0], (2, 1)), 0
        for factor in structure.factors:
            own = slice(first, first := first + (len(factor.parts) or 1))
            alone = replace(structure, factors=[factor])
            latents[:, factor.dims] = self._blocks_at(alone, start[own], goal[own], anchors)
        return latents

    def _blocks_at(
        self, alone: Structure, start: Sequence[float], goal: Sequence[float | None], anchors: np.ndarray
    ) -> np.ndarray:
        """(2, k) for the one factor of a structure. Its points may lie in several orbits."""
        (factor,) = alone.factors
        matrices, left, limit = self.block(factor), anchors[:, factor.dims], max(factor.states or 0, MOST_POINTS)
        while len(left) and (orbit := close_orbit(matrices, left[0], limit)):
            points, table = orbit
            latents = np.zeros((len(points), anchors.shape[1]))
            latents[:, factor.dims] = points
            coordinates = self.coordinates(alone, latents, anchors)
            if len(starts := np.flatnonzero(matching(coordinates, start))):
                reached = spanning_tree(table, starts[0])[0]
                if not len(ends := reached[matching(coordinates[reached], goal)]):
                    raise no_route(factor.actions)
                return points[[starts[0], ends[0]]]
            left = left[nearest(left, points)[1] > orbit_tolerance(matrices, left[0])]
        raise InputError(f"No state has the start's coordinates {list(start)} for {quoted(factor.actions)}.")

    def with_more_actions(self, labels: Sequence[Label], matrices: np.ndarray) -> Self:
        """For predictions of actions that were never logged, whose labels and matrices follow the others'."""
        return replace(self, labels=labels, matrices=matrices)

    def _knowing(self, actions: Any) -> tuple[Self, np.ndarray]:
        """These dynamics with any unlogged combinations of controls among the actions, and the actions' positions."""
        if self._controls is None:
            return self, self.positions(actions)
        actions, dynamics = as_labels(actions, self._controls.shape[1]), self
        new = {label for label in np.array(actions, object).flat if isinstance(label, str)}.difference(self.labels)
        if new and self._combinations:
            found = {label: own for label in sorted(new) if (own := self._combinations.matrix(label)) is not None}
            if found:
                matrices = np.concatenate([self.matrices, [*found.values()]])
                dynamics = self.with_more_actions([*self.labels, *found], matrices)
        return dynamics, dynamics.positions(actions)

    @cached_property
    def _controls(self) -> np.ndarray | None:
        return control_rows(self.labels)

    @cached_property
    def _combinations(self) -> Combinations | None:
        return None if self._controls is None else Combinations.of(self._controls, self.matrices)


@final
@dataclass(frozen=True)
class FiniteDynamics(LabelledDynamics):
    """The matrices say it all."""

    kind = "finite"

    def arrays(self) -> dict[str, np.ndarray]:
        return {"static_tolerance": np.array(self.static_tolerance)}

    @classmethod
    def restore(cls, labels: Sequence[Label], matrices: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(labels, matrices, arrays["static_tolerance"].item())


def _breadth_first(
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
