"""Controls that are set at once, as in a MultiDiscrete space: a combination that was never logged follows from others.

If each setting of each control has an effect of its own, and those commute, then "1,1" is "1,0" and "0,1" less "0,0".
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symfactor.data.actions import control_rows
from symfactor.structure import Label

CLOSE = 1e-6


def as_labels(actions: Any, controls: int) -> Any:
    """Labels (…,) for rows (…, c) that set so many `controls`. Anything else is left as it is."""
    try:
        array = np.asarray(actions)
    except ValueError:
        return actions
    if array.dtype.kind not in "biuf" or array.shape[-1:] != (controls,) or (array % 1).any():
        return actions
    names = [",".join(map(str, row)) for row in array.reshape(-1, controls).astype(np.int64).tolist()]
    return np.array(names, str).reshape(array.shape[:-1])


@dataclass(frozen=True)
class Combinations:
    """Sums of `settings` (control, value) whose matrices are known, in echelon form, by their first setting."""

    settings: list[tuple[int, int]]
    basis: dict[int, tuple[np.ndarray, np.ndarray]]

    @staticmethod
    def of(rows: np.ndarray, matrices: np.ndarray) -> "Combinations | None":
        """None unless the matrices (m, d, d) add up as the actions' rows of settings (m, c) do."""
        if not np.allclose(np.abs(np.linalg.det(matrices)), 1):
            return None
        found = Combinations(sorted({setting for row in rows.tolist() for setting in enumerate(row)}), {})
        for row, matrix in zip(rows.tolist(), matrices, strict=True):
            counts, rest = found._reduced(row, matrix, is_logged=True)
            if not counts.any() and not np.allclose(rest, np.eye(len(rest)), atol=CLOSE):
                return None
        known = np.array([matrix for _, matrix in found.basis.values()])
        return found if all(np.allclose(known @ one, one @ known, atol=CLOSE) for one in known) else None

    def matrix(self, label: Label) -> np.ndarray | None:
        """(d, d), if the logged combinations settle it."""
        rows, identity = control_rows([label]), np.eye(len(self.basis[0][1]))
        if rows is None or rows.shape[1] != self.settings[-1][0] + 1:
            return None
        if not set(enumerate(rows[0].tolist())) <= set(self.settings):
            return None
        counts, rest = self._reduced(rows[0].tolist(), identity, is_logged=False)
        return None if counts.any() else np.linalg.inv(rest)

    def _reduced(self, row: list[int], matrix: np.ndarray, *, is_logged: bool) -> tuple[np.ndarray, np.ndarray]:
        """What is left of a row and its matrix once the basis is taken away. A logged row extends the basis."""
        counts = np.array([row[control] == value for control, value in self.settings], np.int64)
        while counts.any():
            if (first := int(np.flatnonzero(counts)[0])) not in self.basis:
                if is_logged:
                    self.basis[first] = counts, matrix
                break
            own_counts, own_matrix = self.basis[first]
            times = int(counts[first] // own_counts[first])
            counts, matrix = counts - times * own_counts, matrix @ np.linalg.matrix_power(own_matrix, -times)
            if counts[first]:
                if not is_logged:
                    break
                # Euclid's algorithm.
                self.basis[first], (counts, matrix) = (counts, matrix), self.basis[first]
        return counts, matrix
