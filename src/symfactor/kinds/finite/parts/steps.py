"""What the actions say about a candidate coordinate."""

import numpy as np

FOLLOWING = 1e-3
"""A coordinate that follows one control costs this share of its steps, so that it beats any that follows none."""


def step_costs(steps: np.ndarray) -> np.ndarray:
    """(C,) about the bits that it takes to write the steps (C, k) of k actions along each of C coordinates."""
    return np.log1p(np.abs(steps)).sum(1)


def followed_control(steps: np.ndarray, controls: np.ndarray | None) -> np.ndarray:
    """(C,) the one column of the actions' rows (k, c) that decides each coordinate's steps (C, k), or -1."""
    followed = np.full(len(steps), -1)
    for number, column in enumerate([] if controls is None else controls.T):
        _, first, value = np.unique(column, return_index=True, return_inverse=True)
        # A column with a value for nearly every action would decide anything.
        if len(first) < 0.75 * len(column):
            followed[(steps == steps[:, first[value]]).all(1)] = number
    return followed
