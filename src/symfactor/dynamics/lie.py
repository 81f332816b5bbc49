"""How continuous actions move the latent: a generator a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symfactor.errors import InputError
from symfactor.structure import Label, Structure


@dataclass(frozen=True)
class LieDynamics:
    """A(θ) = exp(Σ θ_i L_i), with the generators L (n, d, d) in `matrices`, in the units of the log."""

    labels: Sequence[Label]
    matrices: np.ndarray

    def matrix(self, action: Any) -> np.ndarray:
        from scipy.linalg import expm

        displacement = self._displacements(action).ravel()
        if len(displacement) != len(self.labels):
            raise InputError(f"An action is {len(self.labels)} displacements, not {len(displacement)}.")
        return expm(np.tensordot(displacement, self.matrices, 1))

    def step(self, latents: np.ndarray, displacements: np.ndarray) -> np.ndarray:
        """Latents (N, d) after the displacements (N, n)."""
        from scipy.linalg import expm

        moved = np.empty(latents.shape)
        for start in range(0, len(latents), 4096):
            rows = slice(start, start + 4096)
            matrices = expm(np.tensordot(displacements[rows], self.matrices, 1))
            moved[rows] = np.einsum("nij,nj->ni", matrices, latents[rows])
        return moved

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

    def plan(self, structure: Structure, start: np.ndarray, goal: np.ndarray) -> list[Any]:
        """Displacements (n,) from one latent (d,) to another."""
        from symfactor.algebra.lie_planning import plan_displacements

        return plan_displacements(structure, self.matrices, start, goal)

    def allowed(self, latents: np.ndarray) -> np.ndarray:
        """(N, n) for latents (N, d)."""
        return np.ones((len(latents), len(self.labels)), bool)

    def coordinates(self, structure: Structure, latents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """(N, K) for latents (N, d). `anchors` (A, d) are logged latents, and the first is the origin."""
        raise InputError("Coordinates need actions with labels.")

    def arrays(self) -> dict[str, np.ndarray]:
        """What is stored beside the matrices."""
        return {}

    @staticmethod
    def from_arrays(labels: Sequence[Label], matrices: np.ndarray, arrays: Mapping[str, np.ndarray]) -> "LieDynamics":
        return LieDynamics(labels, matrices)

    @staticmethod
    def _displacements(actions: Any) -> np.ndarray:
        try:
            displacements = np.asarray(actions, np.float64)
        except (ValueError, TypeError):
            raise InputError("This model's actions are arrays of numbers, one displacement a coordinate.") from None
        if not np.isfinite(displacements).all():
            raise InputError("actions holds NaN or an infinite value.")
        return displacements
