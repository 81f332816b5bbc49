"""Whether a frame that the decoder cannot draw shows known values of the factors, in a combination that is new."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from symfactor.core.neighbours import square_distances

RIDGE = 1e-4
NEARER = 0.7
"""The regression's error must be under this share of the distance to the nearest logged state."""
SLACK = 1.5
"""The error may pass the worst of the logged states' by this share, if the encoder has no doubt."""


class Readings(NamedTuple):
    """The `latents` (N, d) of some states, and each factor's point (N, K)."""

    latents: np.ndarray
    points: np.ndarray


@dataclass(frozen=True)
class Recombination:
    """A kernel regression from n logged `states` to their mean `features` (n, p), with `duals` (n, p).

    Each feature has the one of the `kernels` (p,) that best foretells it in states that were left out in turn.
    `worst_error` is the largest error of a frame whose state was left out.
    """

    states: Readings
    features: np.ndarray
    kernels: np.ndarray
    duals: np.ndarray
    worst_error: float

    @staticmethod
    def of(readings: Readings, features: np.ndarray) -> "Recombination | None":
        """From logged frames with these readings and features (F, p). None if states do not foretell one another."""
        _, first, members = np.unique(readings.points, axis=0, return_index=True, return_inverse=True)
        if len(first) < 3:
            return None
        states = Readings(readings.latents[first], readings.points[first])
        is_member = members.reshape(-1, 1) == np.arange(len(first))
        means = is_member.T @ features / is_member.sum(0)[:, None]
        kernels, duals, misses = np.zeros(means.shape[1], int), np.zeros_like(means), np.full_like(means, np.inf)
        for number, gram in enumerate(_grams(states, states)):
            inverse = np.linalg.inv(gram + RIDGE * np.eye(len(gram)))
            own_duals = inverse @ (means - means.mean(0))
            own_misses = own_duals / np.diag(inverse)[:, None]
            wins = np.square(own_misses).sum(0) < np.square(misses).sum(0)
            kernels[wins], duals[:, wins], misses[:, wins] = number, own_duals[:, wins], own_misses[:, wins]
        errors = np.linalg.norm(features - (means - misses)[members.ravel()], axis=1)
        to_others = np.where(is_member, np.inf, _distances(features, means)).min(1)
        if np.mean(errors <= NEARER * to_others) < 0.5:
            return None
        return Recombination(states, means, kernels, duals, float(errors.max()))

    def accepts(self, readings: Readings, features: np.ndarray, doubts: np.ndarray) -> np.ndarray:
        """(N,) whether their readings explain the frames' features (N, p), and do so better than any logged state."""
        misses = features - self.features.mean(0)
        for number, gram in enumerate(_grams(readings, self.states)):
            misses[:, self.kernels == number] -= gram @ self.duals[:, self.kernels == number]
        errors = np.linalg.norm(misses, axis=1)
        is_usual = errors <= (1 + SLACK * (1 - doubts)) * self.worst_error
        return is_usual & (errors <= NEARER * _distances(features, self.features).min(1))


def _grams(states: Readings, logged: Readings) -> Iterator[np.ndarray]:
    """Kernels (N, n) for features that are smooth in the latent, that add up the factors, or that ignore a factor."""
    gaps = cdist(states.latents, logged.latents, "sqeuclidean") / logged.latents.var(0).sum()
    yield from (np.exp(-rate * gaps) for rate in (0.3, 1.0))
    differs = states.points[:, None] != logged.points
    differences = differs.sum(2)
    yield from (similarity**differences for similarity in (0.5, 0.9))
    yield from (0.7 ** (differences - ignored) for ignored in np.moveaxis(differs, 2, 0))


def _distances(features: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N, n) by one product, which is much faster than `cdist` on pictures."""
    return np.sqrt(square_distances(features - others.mean(0), others - others.mean(0)).clip(0))
