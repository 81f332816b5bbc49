"""How far coordinates (N, K) are from a joint's true states, whatever their origin, sign and unit. 0 is exact."""

from collections.abc import Sequence

import numpy as np


def slider_error(coordinates: np.ndarray, positions: np.ndarray) -> float:
    """What the best single coordinate leaves of the positions (N,), over their spread."""
    return min(_left(own[:, None], positions) for own in coordinates.T)


def dial_error(coordinates: np.ndarray, periods: Sequence[float | None], angles: np.ndarray) -> float:
    """In radians, for the angles (N,) and the best single coordinate among those with a period."""
    turns = [2 * np.pi * own / period for own, period in zip(coordinates.T, periods, strict=True) if period]
    gaps = (np.exp(1j * (angles + sign * turn)) for turn in turns for sign in (1, -1))
    return min((float(np.sqrt(np.square(np.angle(gap / gap.mean())).mean())) for gap in gaps), default=np.inf)


def place_error(coordinates: np.ndarray, places: np.ndarray) -> float:
    """For the places (N, 2) and the best two neighbouring coordinates, turned, mirrored and scaled alike."""
    pairs = (coordinates[:, i : i + 2] @ [[1], [sign]] for i in range(coordinates.shape[1] - 1) for sign in (1j, -1j))
    return min((_left(pair, places @ [1, 1j]) for pair in pairs), default=np.inf)


def _left(causes: np.ndarray, effects: np.ndarray) -> float:
    causes = np.pad(causes, ((0, 0), (0, 1)), constant_values=1)
    return float((effects - causes @ np.linalg.lstsq(causes, effects)[0]).std() / effects.std())
