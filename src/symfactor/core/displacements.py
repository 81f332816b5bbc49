"""The sizes of continuous actions."""

import numpy as np


def typical_steps(actions: np.ndarray) -> np.ndarray:
    """(n,) the root mean square of each column of the displacements (E, n), where it is not 0."""
    largest = np.where(actions.any(0), np.abs(actions).max(0), 1.0)
    typical = np.sqrt(np.square(actions / largest).sum(0) / np.count_nonzero(actions, 0).clip(1))
    return largest * np.where(typical > 0, typical, 1.0)


def range_of(actions: np.ndarray) -> np.ndarray:
    """(2, n) the least and the greatest of the displacements (E, n). Standing still is always within it."""
    return np.array([actions.min(0).clip(max=0), actions.max(0).clip(0)], float)
