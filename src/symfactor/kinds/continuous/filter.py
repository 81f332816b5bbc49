"""A complementary filter: the actions carry the latent on, and each noisy reading pulls it a little."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symfactor.core.dynamics.base import Tracker

AT_ONCE = 4096


@dataclass(frozen=True)
class Filter:
    """The estimate is a mean of all readings so far, each carried to the present, and weighed less as it ages.

    Attributes:
        memory: (d,) the share of its weight that a reading keeps at each step.
        origin: (d,) the latent from which coordinates count.
        settling: () the readings that it takes to know the state.
        horizon: () the steps for which the actions alone keep it known.
    """

    memory: np.ndarray
    origin: np.ndarray
    settling: np.ndarray
    horizon: np.ndarray


class FilterTracker(Tracker):
    """`matrices_of` gives the matrices (N, d, d) of actions (N, n)."""

    def __init__(self, settings: Filter, matrices_of: Callable[[np.ndarray], np.ndarray]) -> None:
        self.settings, self.matrices_of = settings, matrices_of
        self.latent, self.weight = settings.origin, np.zeros_like(settings.memory)
        self.readings = self.blind_steps = 0

    def follow(
        self, latents: np.ndarray, is_familiar: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        estimates, is_known = np.empty_like(latents), np.zeros(len(latents), bool)
        parts = (self.matrices_of(actions[start : start + AT_ONCE]) for start in range(0, len(actions), AT_ONCE))
        matrices, settings = (matrix for part in parts for matrix in part), self.settings
        for frame, (reading, counts) in enumerate(zip(latents, is_familiar.tolist(), strict=True)):
            if frame >= len(latents) - len(actions):
                self.latent = next(matrices) @ self.latent
            self.weight = self.weight * settings.memory + counts
            self.blind_steps = 0 if counts else self.blind_steps + 1
            self.readings = 0 if self.blind_steps > settings.horizon else self.readings + counts
            if counts:
                self.latent = self.latent + (reading - self.latent) / self.weight
            estimates[frame], is_known[frame] = self.latent, self.readings >= settings.settling
        return estimates, is_known


def filtered(matrices: np.ndarray, readings: np.ndarray, memory: np.ndarray | float) -> np.ndarray:
    """(W, L, d) the same estimates along W windows at once, with the matrices (W, L, d, d) into each reading."""
    estimates, weight = readings.copy(), np.ones(readings.shape[2])
    for step in range(1, readings.shape[1]):
        carried, weight = np.einsum("wij,wj->wi", matrices[:, step], estimates[:, step - 1]), weight * memory + 1
        estimates[:, step] = carried + (readings[:, step] - carried) / weight
    return estimates


def rolled(matrices: np.ndarray, latents: np.ndarray) -> np.ndarray:
    """Latents (W, d) after each window's matrices (W, L, d, d)."""
    for step in matrices.swapaxes(0, 1):
        latents = np.einsum("wij,wj->wi", step, latents)
    return latents
