"""Forecasts of the frames a window ahead, each scored by its likelihood on held-out stretches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.signal import lfilter

from symfactor.core.codecs.codec import apply
from symfactor.core.judge.trial import Trial
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.kinds.continuous.windows.recording import Recording
from symfactor.kinds.continuous.windows.walks import Walks

MOST_FORECASTS, MOST_FEATURES, FOLDS, STRETCHES = 4000, 16, 3, 24
RIDGE, FLOOR, DEGREES = 1e-3, 1e-5, 6
"""Errors follow Student's t with so many degrees of freedom, as a real sensor has shocks."""


@dataclass(frozen=True)
class Forecasts:
    """S frames of some walks, each with the `lag` steps before it. Those that were not learnt from are `is_held` (S,).

    Attributes:
        ends: (S,) their places in the walks.
        readings, estimates: (N, d) the latent of every frame of the walks, by itself and by the filter.
    """

    trial: Trial
    dynamics: LieDynamics
    recording: Recording
    walks: Walks
    lag: int
    ends: np.ndarray
    is_held: np.ndarray
    readings: np.ndarray
    estimates: np.ndarray

    @staticmethod
    def of(trial: Trial, dynamics: LieDynamics, recording: Recording) -> "Forecasts":
        log, learnt, lag = trial.rows.log, trial.data.train.rows, min(recording.lag, recording.length // 4)
        parts = [Walks.of(log, recording.front, rows) for rows in (learnt, np.setdiff1d(log.rows, learnt))]
        walks = Walks(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        is_held = np.arange(len(walks.rows)) >= len(parts[0].rows)
        ends = np.flatnonzero((walks.ages >= 2 * lag) & (is_held != np.isin(walks.rows, learnt)))
        ends = np.concatenate(
            [own[:: len(own) // MOST_FORECASTS + 1] for own in (ends[~is_held[ends]], ends[is_held[ends]])]
        )
        readings = apply(lambda part: trial.codec.encode(recording.front.decode(part)), walks.features, log.shape)
        estimates = [
            dynamics.tracker().follow(readings[walk], np.ones(len(walk), bool), walks.steps[walk[1:]])[0]
            for walk in np.split(np.arange(len(readings)), np.flatnonzero(walks.ages == 0)[1:])
        ]
        return Forecasts(
            trial,
            dynamics,
            recording,
            walks,
            lag,
            ends,
            is_held[ends],
            readings,
            dynamics.settled(np.vstack(estimates)),
        )

    @cached_property
    def features(self) -> np.ndarray:
        """(N, q) the slowest ones, of unit variance."""
        return self.walks.features @ self.recording.slow[:, :MOST_FEATURES]

    @cached_property
    def steps(self) -> np.ndarray:
        """(N, n) less the bias, in typical steps."""
        return (self.walks.steps - self.dynamics.bias) / self.recording.units

    @cached_property
    def past(self) -> np.ndarray:
        """(S, 2q + 1) what standing still knows: the means of the features before the window, far and near, and 1."""
        shares = 1 / (1 + self.lag * np.array([0.5, 0.1]))
        means = [lfilter([share], [1, share - 1], self.features, axis=0)[self.ends - self.lag] for share in shares]
        return np.column_stack([*means, np.ones(len(self.ends))])

    def summed(self, values: np.ndarray) -> np.ndarray:
        """(S, …) of the values (N, …) over each window."""
        return self.walks.sums(values, self.ends, self.lag)

    @cached_property
    def starts(self) -> np.ndarray:
        """(S, d) the filter's latents before each window."""
        return self.estimates[self.ends - self.lag]

    @cached_property
    def paths(self) -> np.ndarray:
        """(lag + 1, S, d) those, carried through the window by its steps."""
        return self._carried(self._matrices)

    @property
    def ahead(self) -> np.ndarray:
        """(S, d) where the paths end."""
        return self.paths[-1]

    def ahead_by(self, column: int) -> np.ndarray:
        """(S, d) the same, if every other column kept to its mean."""
        steps = self.walks.steps
        steps = np.where(np.arange(steps.shape[1]) == column, steps, steps.mean(0))
        return self._carried(self.dynamics.matrices_of(steps))[-1]

    @cached_property
    def latest(self) -> np.ndarray:
        """(S, d) what the filter expects from one step before. It misses by the noise alone."""
        return np.einsum("sij,sj->si", self._matrices[self.ends], self.estimates[self.ends - 1])

    @property
    def noise(self) -> float:
        """The share of the observations' variance that this leaves."""
        seen = self.walks.features[self.ends]
        return float(np.square(seen - self._drawn(self.latest)).mean(0).sum() / seen.var(0).sum())

    def means(self, values: np.ndarray) -> np.ndarray:
        """(2,) of the values (S,): over the held-out frames, and over the others."""
        return np.array([values[self.is_held].mean(), values[~self.is_held].mean()])

    def errors(self, *causes: np.ndarray, latents: np.ndarray | None = None) -> np.ndarray:
        """(S, q) what is left of each frame, given the past, any other causes (S, ·), and any latents (S, d)."""
        seen = self.features[self.ends]
        forecast = 0 * seen if latents is None else self._drawn(latents) @ self.recording.slow[:, :MOST_FEATURES]
        given, is_learnt = np.hstack([self.past, forecast, *causes]), ~self.is_held
        return seen - forecast - given @ _ridge(given[is_learnt], (seen - forecast)[is_learnt])

    def nats(self, *causes: np.ndarray, latents: np.ndarray | None = None) -> np.ndarray:
        """(S,) the log-likelihood of those errors."""
        errors = self.errors(*causes, latents=latents)
        learnt, size = errors[~self.is_held], errors.shape[1]
        scatter = learnt.T @ learnt / len(learnt) + FLOOR * np.eye(size)
        squares = np.einsum("si,si->s", errors @ np.linalg.inv(scatter), errors)
        return -(np.linalg.slogdet(scatter)[1] + (DEGREES + size) * np.log1p(squares / (DEGREES - 2))) / 2

    def cross_validated(self, slopes: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """By stretch, the mean square of effects (S, k) beyond other stretches' regression on slopes (S, k, ·)."""
        squares = np.zeros(len(effects))
        for fold in range(FOLDS):
            is_own = self._stretches % FOLDS == fold
            weights = _ridge(np.concatenate(slopes[~is_own]), effects[~is_own].ravel())
            squares[is_own] = np.square(effects[is_own] - slopes[is_own] @ weights).sum(1)
        return self.by_stretch(squares)

    def by_stretch(self, values: np.ndarray) -> np.ndarray:
        """(STRETCHES, …) the means of values (S, …). Neighbouring windows overlap, and stretches hardly do."""
        return np.array([values[self._stretches == stretch].mean(0) for stretch in range(STRETCHES)])

    @cached_property
    def _stretches(self) -> np.ndarray:
        return np.arange(len(self.ends)) * STRETCHES // len(self.ends)

    def _carried(self, matrices: np.ndarray) -> np.ndarray:
        path = [self.starts]
        for back in range(self.lag - 1, -1, -1):
            path.append(np.einsum("sij,sj->si", matrices[self.ends - back], path[-1]))
        return np.stack(path)

    @cached_property
    def _matrices(self) -> np.ndarray:
        return self.dynamics.matrices_of(self.walks.steps)

    def _drawn(self, latents: np.ndarray) -> np.ndarray:
        """(S, p) the features of the frames that the model draws for latents (S, d)."""
        codec, front = self.trial.codec, self.recording.front
        return apply(lambda part: front.encode(codec.decode(part)), latents, self.trial.rows.log.shape)


def _ridge(causes: np.ndarray, effects: np.ndarray) -> np.ndarray:
    gram = causes.T @ causes
    return np.linalg.solve(gram + np.diag(RIDGE * np.diag(gram) + 1e-12), causes.T @ effects)
