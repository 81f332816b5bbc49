"""The end stops of continuous joints."""

from dataclasses import dataclass, field

import numpy as np

from symfactor.errors import UnreachableGoalError

BEYOND = 3.0
"""A goal that lies so many slacks behind a stop was not misread."""


@dataclass(frozen=True)
class Stops:
    """The latent dimensions (S,) that go no further than their `limits` (S, 2), of which one may be infinite.

    Within its `slack` (S,) of a stop, the encoder cannot tell a joint from one that rests there.
    """

    dims: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    limits: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    slack: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def within(self, latents: np.ndarray) -> np.ndarray:
        """The latents (…, d), with each joint that has passed a stop put back to it."""
        latents = latents.copy()
        latents[..., self.dims] = latents[..., self.dims].clip(*self.limits.T)
        return latents

    def touched(self, latents: np.ndarray) -> np.ndarray:
        """(N, S) whether each joint rests at a stop, for latents (N, d)."""
        positions = latents[:, self.dims]
        return (positions <= self.limits[:, 0] + self.slack) | (positions >= self.limits[:, 1] - self.slack)

    def reachable(self, goal: np.ndarray) -> np.ndarray:
        """The latent (d,) at which a plan for this goal ends."""
        if (np.abs(self.within(goal) - goal)[self.dims] > BEYOND * self.slack).any():
            raise UnreachableGoalError.impossible("it lies behind an end stop")
        return self.within(goal)
