"""How continuous actions move the latent: a generator a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from scipy.linalg import expm

from symfactor.data.observations import as_array
from symfactor.dynamics.stops import Stops
from symfactor.errors import InputError
from symfactor.structure import Factor, Label, Structure


@dataclass(frozen=True)
class LieDynamics:
    """A(θ) = exp(Σ θ_i L_i), with the generators L (n, d, d) in `matrices`, in the units of the log.

    A step is that matrix, and then the `stops`. Plans for a pose in the plane are made of the `moves` (R, n).
    """

    labels: Sequence[Label]
    matrices: np.ndarray
    stops: Stops = field(default_factory=Stops)
    moves: np.ndarray | None = None

    def matrix(self, action: Any) -> np.ndarray:
        displacement = self._displacements(action).ravel()
        if len(displacement) != len(self.labels):
            raise InputError(f"An action is {len(self.labels)} displacements, not {len(displacement)}.")
        return expm(np.tensordot(displacement, self.matrices, 1))

    def step(self, latents: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        """Latents (N, d) after the displacements (N, n)."""
        moved = np.empty(latents.shape)
        for start in range(0, len(latents), 4096):
            rows = slice(start, start + 4096)
            matrices = expm(np.tensordot(displacements[rows], self.matrices, 1))
            moved[rows] = np.einsum("nij,nj->ni", matrices, latents[rows])
        return self.stops.within(moved)

    advance = step

    def step_back(self, latents: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        return self.step(latents, -displacements)

    def roll(self, latents: np.ndarray, actions: Any) -> np.ndarray:
        """Latents (N, d) after the displacements (N, n) or (N, T, n)."""
        steps, rows, n = self._displacements(actions), len(latents), len(self.labels)
        if steps.ndim == 1 and n == 1:
            steps = steps[:, None]
        if steps.ndim not in (2, 3) or len(steps) != rows or steps.shape[-1] != n:
            raise InputError(f"actions must have shape ({rows}, {n}) or ({rows}, T, {n}), not {steps.shape}.")
        for displacements in steps[None] if steps.ndim == 2 else steps.swapaxes(0, 1):
            latents = self.step(latents, displacements)
        return latents

    def plan(self, structure: Structure, start: np.ndarray, goal: np.ndarray, limits: np.ndarray) -> list[Any]:
        """Displacements (n,) within the `limits` (2, n), from one latent (d,) to another."""
        from symfactor.algebra.lie_planning import plan_displacements

        start, goal = self.stops.within(start), self.stops.reachable(goal)
        return plan_displacements(structure, self.matrices, start, goal, self.moves, limits)

    def allowed(self, latents: np.ndarray) -> np.ndarray:
        """(N, n) for latents (N, d): False where a joint that the column moves rests at a stop, which bars one way."""
        return ~(self.stops.touched(latents) @ self.matrices[:, self.stops.dims].any(2).T)

    def coordinates(self, structure: Structure, latents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """(N, K) for latents (N, d). `anchors` (A, d) are logged latents, and the first is the origin."""
        from symfactor.algebra.lie_coordinates import factor_coordinates

        latents, origin = self.stops.within(latents), self._origin(structure, anchors)
        columns = [factor_coordinates(factor, self.matrices, latents, origin) for factor in structure.factors]
        return np.concatenate([np.zeros((len(latents), 0)), *columns], 1)

    def latents_at(
        self, structure: Structure, start: Sequence[float], goal: Sequence[float | None], anchors: np.ndarray
    ) -> np.ndarray:
        """(2, d) the latents with these coordinates (K,). What the goal leaves open stays as it is at the start."""
        from symfactor.algebra.lie_coordinates import factor_latents

        ends = np.array([start, [old if new is None else new for old, new in zip(start, goal, strict=True)]], float)
        origin = self._origin(structure, anchors)
        latents, first = np.tile(origin, (2, 1)), 0
        for factor in structure.factors:
            own = slice(first, first := first + (len(factor.parts) or factor.group_dimension or 1))
            latents[:, factor.dims] = factor_latents(factor, self.matrices, ends[:, own], origin)
        return latents

    def arrays(self) -> dict[str, np.ndarray]:
        """What is stored beside the matrices."""
        stops = {f"stops.{part.name}": getattr(self.stops, part.name) for part in fields(Stops)}
        return (stops if len(self.stops.dims) else {}) | ({} if self.moves is None else {"moves": self.moves})

    @staticmethod
    def from_arrays(labels: Sequence[Label], matrices: np.ndarray, arrays: Mapping[str, np.ndarray]) -> "LieDynamics":
        stops = {name.removeprefix("stops."): array for name, array in arrays.items() if name.startswith("stops.")}
        return LieDynamics(labels, matrices, Stops(**stops), arrays.get("moves"))

    def _origin(self, structure: Structure, anchors: np.ndarray) -> np.ndarray:
        """(d,) the first anchor. But a joint with stops counts from the lower one, or from the only one."""
        origin = anchors[0].copy()
        for factor in structure.factors:
            for dim, ends in zip(self.stops.dims, self.stops.limits, strict=True):
                if dim in factor.dims:
                    origin[dim] = ends[np.isfinite(ends)][0 if self._rises(factor, dim) else -1]
        return origin

    def _rises(self, factor: Factor, dim: int) -> bool:
        """Whether a joint's coordinate grows with its latent dimension."""
        rates = self.matrices[[int(action) for action in factor.actions], dim, dim + 1]
        steps = next((part.steps for part in factor.parts if dim in part.dims), None)
        return bool((rates[rates != 0][0] if steps is None else rates @ steps) > 0)

    @staticmethod
    def _displacements(actions: Any) -> np.ndarray:
        try:
            displacements = np.asarray(as_array(actions, "actions"), np.float64)
        except (ValueError, TypeError):
            raise InputError("This model's actions are arrays of numbers, one displacement a coordinate.") from None
        if not np.isfinite(displacements).all():
            raise InputError("actions holds NaN or an infinite value.")
        return displacements
