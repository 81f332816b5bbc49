"""How actions with labels move the latent: a matrix each, and a chart of the exceptions if there are any."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from symfactor.algebra.coordinates import finite_coordinates, matching
from symfactor.algebra.orbits import close_orbit, orbit_tolerance
from symfactor.algebra.permutations import UNKNOWN, members_of, spanning_tree
from symfactor.algebra.planning import no_route, plan_actions
from symfactor.algebra.representation import MOST_POINTS
from symfactor.data.actions import control_rows
from symfactor.data.observations import as_array
from symfactor.dynamics.chart import Chart
from symfactor.dynamics.combinations import Combinations, as_labels
from symfactor.errors import InputError
from symfactor.neighbours import nearest
from symfactor.structure import Factor, Label, Structure, quoted


@dataclass(frozen=True)
class FiniteDynamics:
    """`matrices` (m, d, d) holds one matrix for each of the m labels.

    Two latents whose static dimensions are within `static_tolerance` lie on one orbit. `step`, `matrix` and `plan`
    are the group alone; `advance`, `roll` and `allowed` respect the `chart`.
    """

    labels: Sequence[Label]
    matrices: np.ndarray
    static_tolerance: float = 0.0
    chart: Chart | None = None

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

    def step(self, latents: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Latents (N, d) after the actions at `positions` (N,)."""
        if latents.size * latents.shape[1] <= 2**16:
            return np.einsum("nij,nj->ni", self.matrices[positions], latents)
        moved = np.empty(latents.shape)
        for matrix, rows in zip(self.matrices, members_of(positions), strict=False):
            moved[rows] = latents[rows] @ matrix.T
        return moved

    def advance(self, latents: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """As `step`, with the exceptions respected."""
        return self.chart.roll(latents, positions[None]) if self.chart else self.step(latents, positions)

    def step_back(self, latents: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Latents (N, d) before the actions at `positions` (N,)."""
        used, positions = np.unique(positions, return_inverse=True)
        return FiniteDynamics(used.tolist(), np.linalg.pinv(self.matrices[used])).step(latents, positions)

    def roll(self, latents: np.ndarray, actions: Any) -> np.ndarray:
        """Latents (N, d) after the labels (N,) or (N, T)."""
        dynamics, positions = self._knowing(actions)
        if positions.ndim not in (1, 2) or len(positions) != len(latents):
            rows = len(latents)
            raise InputError(f"actions must have shape ({rows},) or ({rows}, T), not {positions.shape}.")
        columns = positions[None] if positions.ndim == 1 else positions.T
        if dynamics.chart:
            return dynamics.chart.roll(latents, columns)
        for column in columns:
            latents = dynamics.step(latents, column)
        return latents

    def steps(self, actions: Any) -> np.ndarray:
        """(T, N) the positions of the labels (N,) or (N, T), and UNKNOWN for a combination that was never logged."""
        positions = self._knowing(actions)[1]
        return np.where(positions < len(self.labels), positions, UNKNOWN).reshape(len(positions), -1).T

    def plan(self, structure: Structure, start: np.ndarray, goal: np.ndarray) -> list[Any]:
        """A shortest list of labels from one latent (d,) to another."""
        return plan_actions(structure, self.labels, self.matrices, start, goal, self.static_tolerance)

    def allowed(self, latents: np.ndarray) -> np.ndarray:
        """(N, m) for latents (N, d): False where an action is known to be blocked."""
        return self.chart.allowed(latents) if self.chart else np.ones((len(latents), len(self.labels)), bool)

    def coordinates(self, structure: Structure, latents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """(N, K) for latents (N, d). `anchors` (A, d) are logged latents, and the first is the origin."""
        if self.chart:
            return self.chart.coordinates[self.chart.locate(latents)]
        return finite_coordinates(structure.factors, self.labels, self.matrices, latents, anchors)

    def latents_at(
        self, structure: Structure, start: Sequence[float], goal: Sequence[float | None], anchors: np.ndarray
    ) -> np.ndarray:
        """(2, d) the latent with the start's coordinates (K,), and the nearest one that has the goal's."""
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

    def _knowing(self, actions: Any) -> tuple["FiniteDynamics", np.ndarray]:
        """These dynamics with any unlogged combinations of controls among the actions, and the actions' positions."""
        if self._controls is None:
            return self, self.positions(actions)
        actions, dynamics = as_labels(actions, self._controls.shape[1]), self
        new = {label for label in np.array(actions, object).flat if isinstance(label, str)}.difference(self.labels)
        if new and self._combinations:
            found = {label: own for label in sorted(new) if (own := self._combinations.matrix(label)) is not None}
            if found:
                matrices = np.concatenate([self.matrices, [*found.values()]])
                chart = self.chart and self.chart.with_more_actions(matrices)
                dynamics = replace(self, labels=[*self.labels, *found], matrices=matrices, chart=chart)
        return dynamics, dynamics.positions(actions)

    @cached_property
    def _controls(self) -> np.ndarray | None:
        return control_rows(self.labels)

    @cached_property
    def _combinations(self) -> Combinations | None:
        return None if self._controls is None else Combinations.of(self._controls, self.matrices)

    def arrays(self) -> dict[str, np.ndarray]:
        """What is stored beside the matrices."""
        return asdict(self.chart) if self.chart else {}

    @staticmethod
    def from_arrays(
        labels: Sequence[Label], matrices: np.ndarray, static_tolerance: float, arrays: Mapping[str, np.ndarray]
    ) -> "FiniteDynamics":
        return FiniteDynamics(labels, matrices, static_tolerance, Chart(**arrays) if arrays else None)
