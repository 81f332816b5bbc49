"""Latents to whole numbers, from the matrices alone: steps along an axis or round a dial, or a point's number."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from symfactor.algebra.orbits import close_orbit, orbit_tolerance
from symfactor.algebra.representation import MOST_POINTS
from symfactor.errors import InputError
from symfactor.structure import Factor, Label, Part, quoted


def finite_coordinates(
    factors: Sequence[Factor], labels: Sequence[Label], matrices: np.ndarray, latents: np.ndarray, anchors: np.ndarray
) -> np.ndarray:
    """(N, K) for latents (N, d) under the matrices (m, d, d).

    A dial that is no part counts from the first of the `anchors` (A, d). With an axis, they must be all of the states.
    """
    columns = []
    for factor in factors:
        own = matrices[[labels.index(action) for action in factor.actions]]
        blocks: Sequence[Part | Factor] = factor.parts or [factor]
        for block in blocks:
            dims, name, steps = block.dims, block.group or "", block.steps if isinstance(block, Part) else None
            moves, here, known = own[:, dims][:, :, dims], latents[:, dims], anchors[:, dims]
            numbers: np.ndarray | None
            if name == "Z":
                numbers = np.rint(here[:, 0] / here[:, 1] - (known[:, 0] / known[:, 1]).min())
            elif "Z" in name:
                numbers = KDTree(np.unique(known, axis=0)).query(here)[1]
            elif block.states and block.states > 2 and name == f"C{block.states}" and (steps or len(dims) == 2):
                origin = np.eye(2)[0] if steps else known[0]
                numbers = _steps_round(moves[:, :2, :2], here[:, :2], origin, block.states, steps)
            elif steps:
                numbers = here[:, 0] < 0
            elif (numbers := _point_numbers(moves, here, known, block.states)) is None:
                raise InputError(f"This model cannot number the positions of {quoted(factor.actions)}. Fit it again.")
            columns.append(numbers)
    return np.array(columns, np.int64).reshape(len(columns), len(latents)).T


def matching(coordinates: np.ndarray, wanted: Sequence[float | None]) -> np.ndarray:
    """(n,) which rows of the coordinates (n, K) have the wanted values (K,), of which None stands for any."""
    given = [column for column, value in enumerate(wanted) if value is not None]
    return (coordinates[:, given] == [wanted[column] for column in given]).all(1)


def _steps_round(
    matrices: np.ndarray, latents: np.ndarray, origin: np.ndarray, size: int, steps: Sequence[float] | None
) -> np.ndarray:
    """(N,) on a dial whose block (m, 2, 2) turns, in the unit in which its actions take these or the shortest steps."""
    values, vectors = np.linalg.eig(matrices.swapaxes(1, 2))
    wave = vectors[np.abs(values.imag).max(1).argmax()][:, 0]

    def turns(points: np.ndarray) -> np.ndarray:
        return np.rint(np.angle(points @ wave / (origin @ wave)) * size / (2 * np.pi)).astype(np.int64)

    units = np.flatnonzero(np.gcd(np.arange(size), size) == 1)
    shifts = turns(matrices @ origin)[:64] * units[:, None] % size
    if steps is not None:
        return turns(latents) * units[(shifts == np.array(steps[:64]) % size).all(1).argmax()] % size
    return turns(latents) * units[np.lexsort((*shifts.T[::-1], np.minimum(shifts, size - shifts).sum(1)))[0]] % size


def _point_numbers(
    matrices: np.ndarray, latents: np.ndarray, anchors: np.ndarray, size: int | None
) -> np.ndarray | None:
    """(N,) each latent's place in the orbits of the anchors, or None if those are not all of the factor's points."""
    points, limit = np.zeros((0, latents.shape[1])), max(size or 0, MOST_POINTS)
    while len(anchors) and len(points) < (size or limit):
        if (orbit := close_orbit(matrices, anchors[0], limit)) is None:
            return None
        points = np.vstack([points, orbit[0]])
        anchors = anchors[KDTree(orbit[0]).query(anchors)[0] > orbit_tolerance(matrices, anchors[0])]
    distances, numbers = KDTree(points).query(latents)
    is_partial = size and len(points) < size and (distances > orbit_tolerance(matrices, points[0])).any()
    return None if is_partial else numbers
