"""How actions move the latent: a matrix a label, or a generator a coordinate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symfactor.data.observations import as_array
from symfactor.errors import InputError
from symfactor.structure import Label, quoted


@dataclass(frozen=True)
class FiniteDynamics:
    """`matrices` (m, d, d) holds one matrix for each of the m labels.

    Two latents whose static dimensions are within `static_tolerance` lie on one orbit.
    """

    labels: Sequence[Label]
    matrices: np.ndarray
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
        position = self.positions(action)
        if position.size != 1:
            raise InputError(f"Give one action label, not an array of shape {position.shape}.")
        return self.matrices[position.item()].copy()

    def step(self, latents: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Latents (N, d) after the actions at `positions` (N,)."""
        if latents.size * latents.shape[1] <= 2**16:
            return np.einsum("nij,nj->ni", self.matrices[positions], latents)
        moved = np.empty(latents.shape)
        for position in np.unique(positions):
            rows = positions == position
            moved[rows] = latents[rows] @ self.matrices[position].T
        return moved

    def step_back(self, latents: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Latents (N, d) before the actions at `positions` (N,)."""
        used, positions = np.unique(positions, return_inverse=True)
        return FiniteDynamics(used.tolist(), np.linalg.pinv(self.matrices[used])).step(latents, positions)

    def roll(self, latents: np.ndarray, actions: Any) -> np.ndarray:
        """Latents (N, d) after the labels (N,) or (N, T)."""
        positions = self.positions(actions)
        if positions.ndim not in (1, 2) or len(positions) != len(latents):
            rows = len(latents)
            raise InputError(f"actions must have shape ({rows},) or ({rows}, T), not {positions.shape}.")
        for column in positions[None] if positions.ndim == 1 else positions.T:
            latents = self.step(latents, column)
        return latents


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

    @staticmethod
    def _displacements(actions: Any) -> np.ndarray:
        try:
            displacements = np.asarray(actions, np.float64)
        except (ValueError, TypeError):
            raise InputError("This model's actions are arrays of numbers, one displacement a coordinate.") from None
        if not np.isfinite(displacements).all():
            raise InputError("actions holds NaN or an infinite value.")
        return displacements


Dynamics = FiniteDynamics | LieDynamics
