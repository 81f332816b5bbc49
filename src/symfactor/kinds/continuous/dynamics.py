"""How continuous actions move the latent: a generator a column."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, final

import numpy as np
from scipy.linalg import expm

from symfactor.core.displacements import range_of, typical_steps
from symfactor.core.dynamics.base import Dynamics, Test, Tracker
from symfactor.core.statistics import evenly
from symfactor.data.frames import FrameGraph, chunks
from symfactor.data.observations import as_array
from symfactor.errors import InputError, UnreachableGoalError
from symfactor.kinds.continuous.coordinates import (
    coordinate_count,
    factor_coordinates,
    factor_latents,
    read_blocks,
    unit,
)
from symfactor.kinds.continuous.estimators import SAMPLE, applied, bilinear
from symfactor.structure import Label, Structure

SLACK = 3.0
"""A joint rests at a stop within so many of the encoder's errors. A goal so many slacks behind one was not misread."""
MOST_PLANNED, NUDGES, NUDGE = 6, 4, 0.05
"""So many goals are planned for. Each must hold after so many nudges to and fro, of this share of a step."""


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
        if (np.abs(self.within(goal) - goal)[self.dims] > SLACK * self.slack).any():
            raise UnreachableGoalError.impossible("it lies behind an end stop")
        return self.within(goal)


@dataclass(frozen=True)
class Filter:
    """A complementary filter: the mean of all readings so far, each carried to the present and weighed less as it ages.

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
        parts = (self.matrices_of(actions[part]) for part in chunks(len(actions), latents.shape[1:] * 2))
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


@final
@dataclass(frozen=True)
class LieDynamics(Dynamics):
    """A(θ) = exp(Σ θ_i L_i), with the generators L (n, d, d) in `matrices`, in the units of the log.

    θ is an action less the `bias` (n,). A step is that matrix, and then the `stops`. Plans for a pose in the plane are
    made of the `moves` (R, n), and the θ of every step keeps within the `step_range` (2, n). A noisy sensor's latents
    are followed by a `filter`.
    """

    kind, continuous = "continuous", True
    searching_seconds = Dynamics.solving_seconds

    stops: Stops = field(default_factory=Stops)
    moves: np.ndarray | None = None
    step_range: np.ndarray = field(kw_only=True)
    bias: np.ndarray | float = field(default=0.0, kw_only=True)
    filter: Filter | None = field(default=None, kw_only=True)

    @classmethod
    def by_least_squares(cls, latents: np.ndarray, graph: FrameGraph) -> Self:
        """For the frames' latents (F, d), from z' − z ≈ Σ θ_i L_i (z + z') / 2 on a few thousand transitions."""
        some, units = evenly(len(graph.rows), SAMPLE // 2), typical_steps(graph.actions)
        before, after = latents[graph.sources[some]], latents[graph.targets[some]]
        causes = bilinear(graph.actions[some] / units, (before + after) / 2)
        weights = np.linalg.solve(causes.T @ causes + np.eye(causes.shape[1]), causes.T @ (after - before))
        generators = weights.reshape(len(units), latents.shape[1], -1).swapaxes(1, 2) / units[:, None, None]
        return cls(graph.labels, generators, step_range=range_of(graph.actions))

    def matrix(self, action: Any) -> np.ndarray:
        displacement = self._displacements(action).ravel()
        if len(displacement) != len(self.labels):
            raise InputError(f"An action is {len(self.labels)} displacements, not {len(displacement)}.")
        return self.matrices_of(displacement)

    def matrices_of(self, actions: np.ndarray) -> np.ndarray:
        """(…, d, d) for the actions (…, n)."""
        return expm(np.tensordot(actions - self.bias, self.matrices, 1))

    def step(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        moved = np.empty(latents.shape)
        for rows in chunks(len(latents), self.matrices.shape[1:]):
            moved[rows] = applied(self.matrices_of(actions[rows]), latents[rows])
        return self.stops.within(moved)

    def step_back(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return self.step(latents, 2 * self.bias - actions)

    def tracker(self) -> Tracker:
        return FilterTracker(self.filter, self.matrices_of) if self.filter else Tracker()

    def settled(self, latents: np.ndarray) -> np.ndarray:
        """The nearest latents (N, d) that a state can have."""
        if not self.filter:
            return self.stops.within(latents)
        return np.hstack([block.on_orbit(block.latents) for block in read_blocks(self.matrices, latents)])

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
        from symfactor.kinds.continuous.planning import plan_displacements

        start, goal = self.settled(np.stack([start, self.stops.reachable(goal)]))
        steps = plan_displacements(structure, self.matrices, start, goal, self.moves, self.step_range)
        return [step + self.bias for step in steps]

    def search(self, structure: Structure, start: np.ndarray, holds: Test, anchors: np.ndarray) -> list[Any]:
        logged, plans = anchors.copy(), []
        logged[:, structure.static_dims] = start[structure.static_dims]
        for goal in self._goals_near(start, logged, holds)[: MOST_PLANNED if structure.explained else 1]:
            with suppress(UnreachableGoalError):
                plans.append(self.plan(structure, start, goal))
        if not plans:
            raise UnreachableGoalError.unknown("it holds nowhere near the start or the logged observations")
        return min(plans, key=len)

    def _goals_near(self, start: np.ndarray, logged: np.ndarray, holds: Test) -> np.ndarray:
        """Latents (k, d) near the start (d,) or the logged ones (F, d), at which the goal holds with room to spare."""
        rng, (low, high) = np.random.default_rng(0), self.step_range
        origins = np.vstack([start, logged])[rng.integers(len(logged) + 1, size=2 * SAMPLE)]
        origins[::4] = start
        latents = self.step(origins, self.bias + rng.uniform(low, high, (len(origins), len(low))))
        latents = latents[holds(latents)]
        latents = latents[np.argsort(np.linalg.norm(latents - start, axis=1))]
        for nudge in NUDGE * np.maximum(-low, high) * rng.choice([-1, 1], (NUDGES, len(low))):
            for way in (nudge, -nudge):
                if len(latents):
                    latents = latents[holds(self.step(latents, np.tile(self.bias + way, (len(latents), 1))))]
        return latents

    def allowed(self, latents: np.ndarray) -> np.ndarray:
        """(N, n) for latents (N, d): False where a joint that the column moves rests at a stop, which bars one way."""
        return ~(self.stops.touched(latents) @ self.matrices[:, self.stops.dims].any(2).T)

    def coordinates(self, structure: Structure, latents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        latents, origin = self.settled(latents), self._origin(structure, anchors)
        columns = [factor_coordinates(factor, self.matrices, latents, origin) for factor in structure.factors]
        return np.concatenate([np.zeros((len(latents), 0)), *columns], 1)

    def latents_at(
        self, structure: Structure, start: Sequence[float], goal: Sequence[float | None], anchors: np.ndarray
    ) -> np.ndarray:
        """(2, d) the latents with these coordinates (K,). What the goal leaves open stays as it is at the start."""
        ends = np.array([start, [old if new is None else new for old, new in zip(start, goal, strict=True)]], float)
        origin = self._origin(structure, anchors)
        latents, first = np.tile(origin, (2, 1)), 0
        for factor in structure.factors:
            own = slice(first, first := first + coordinate_count(factor))
            latents[:, factor.dims] = factor_latents(factor, self.matrices, ends[:, own], origin)
        return latents

    def arrays(self) -> dict[str, np.ndarray]:
        parts = {"stops": self.stops} | ({"filter": self.filter} if self.filter else {})
        arrays = {f"{prefix}.{name}": array for prefix, part in parts.items() for name, array in vars(part).items()}
        arrays |= {"step_range": self.step_range, "bias": self.bias + np.zeros(len(self.labels))}
        return arrays | ({} if self.moves is None else {"moves": self.moves})

    @classmethod
    def restore(cls, labels: Sequence[Label], matrices: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Self:
        stops, noise = (
            {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
            for prefix in ("stops.", "filter.")
        )
        return cls(
            labels,
            matrices,
            Stops(**stops),
            arrays.get("moves"),
            step_range=arrays["step_range"],
            bias=arrays.get("bias", 0.0),
            filter=Filter(**noise) if noise else None,
        )

    def _origin(self, structure: Structure, anchors: np.ndarray) -> np.ndarray:
        """(d,) the first anchor, or the filter's. But a joint with stops counts from its lower or only one."""
        origin = (self.filter.origin if self.filter else anchors[0]).copy()
        for dim, ends in zip(self.stops.dims, self.stops.limits, strict=True):
            for factor in (factor for factor in structure.factors if dim in factor.dims):
                rates = self.matrices[[int(action) for action in factor.actions], dim, dim + 1]
                rises = unit(rates, next((part for part in factor.parts if dim in part.dims), None)) > 0
                origin[dim] = ends[np.isfinite(ends)][0 if rises else -1]
        return origin

    @staticmethod
    def _displacements(actions: Any) -> np.ndarray:
        try:
            displacements = np.asarray(as_array(actions, "actions"), np.float64)
        except (ValueError, TypeError):
            raise InputError("This model's actions are arrays of numbers, one displacement a coordinate.") from None
        if not np.isfinite(displacements).all():
            raise InputError("actions holds NaN or an infinite value.")
        return displacements
