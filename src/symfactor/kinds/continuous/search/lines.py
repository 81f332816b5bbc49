"""Lines: real functions with u(x') = u(x) + rates·θ, as far as any end stops allow."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, qr

from symfactor.kinds.continuous.blocks import Shift, Stopped
from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.search.space import FunctionSpace

ENDLESS = (-np.inf, np.inf)


@dataclass(frozen=True)
class Line:
    """The rates (n,), each frame's position (F,), the gain, and the positions of the stops."""

    rates: np.ndarray
    positions: np.ndarray
    gain: float
    limits: tuple[float, float] = ENDLESS

    @staticmethod
    def scored(
        rates: np.ndarray, positions: np.ndarray, moves: Moves, held: Moves, limits: tuple[float, float] = ENDLESS
    ) -> "Line":
        # The few moves that close a circle may all be among the fitted ones.
        gains = (
            some.r_squared(positions, (positions[some.sources] + some.steps @ rates).clip(*limits))
            for some in (moves, held)
        )
        return Line(rates, positions, min(gains), limits)

    @property
    def has_stops(self) -> bool:
        return self.limits != ENDLESS

    def block(self) -> Shift:
        """Centred, and of unit spread."""
        mean, spread = self.positions.mean(), self.positions.std()
        block = Shift.at(self.rates[:, None] / spread, (self.positions[:, None] - mean) / spread)
        low, high = (np.array(self.limits) - mean) / spread
        return Stopped(block.rates, block.latents, (low, high)) if self.has_stops else block

    def cuts(self, moves: Moves) -> np.ndarray:
        """(E,) what the stops add to each move."""
        ends = self.positions[moves.sources] + moves.steps @ self.rates
        return ends.clip(*self.limits) - ends


def find_lines(space: FunctionSpace, moves: Moves) -> list[Line]:
    """Canonical correlation of the functions' changes with the steps. On a closed circle there is none."""
    steps = space.fitted.steps
    spreads, axes = eigh(steps.T @ steps / len(steps))
    white = axes[:, spreads > 1e-9] / np.sqrt(spreads[spreads > 1e-9])
    weights, _, mixes = np.linalg.svd((space.after - space.before).T @ (steps @ white), full_matrices=False)
    lines = []
    for weight, rates in zip(weights.T, mixes @ white.T, strict=True):
        positions = space.values @ weight
        motions = steps @ rates
        slope = motions @ (positions[space.fitted.targets] - positions[space.fitted.sources]) / (motions @ motions)
        if slope > 0:
            lines.append(Line.scored(rates, positions / slope, moves, space.held))
    return lines


def by_columns(lines: list[Line]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mixtures that each have a column to themselves: those columns (k,), the rates (k, n), the positions (k, F)."""
    rates, positions = np.stack([line.rates for line in lines]), np.stack([line.positions for line in lines])
    pivots = qr(rates, pivoting=True)[2][: len(lines)]
    return pivots, np.linalg.solve(rates[:, pivots], rates), np.linalg.solve(rates[:, pivots], positions)
