"""The parts of an abelian factor: by the columns of its actions, by the observations, or by the shortest steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symfactor.algebra.abelian import as_torus
from symfactor.algebra.decomposition import is_abelian
from symfactor.algebra.lattice import Grid, shortest, wrap
from symfactor.algebra.permutations import inverse_table, orbit_labels
from symfactor.algebra.product import FactorTable, Product, group_means
from symfactor.core.training_data import TrainingData
from symfactor.data.actions import control_rows
from symfactor.kinds.finite.parts.axes import best_axes
from symfactor.kinds.finite.parts.dials import best_dials
from symfactor.structure import Label


def with_parts(factor: FactorTable, points: np.ndarray, features: np.ndarray, labels: Sequence[Label]) -> FactorTable:
    """The factor, with a grid if it has parts or a tie between splits. Frames with `features` show its `points`."""
    table = factor.table
    # One step and its inverse are all that a dial needs.
    strides = np.unique(np.sort([table[:, 0], inverse_table(table)[:, 0]], 0), axis=1).T
    is_simple = factor.grid or len(strides) < 2 or orbit_labels(table).any() or not is_abelian(table)
    if is_simple or (torus := as_torus(table)) is None:
        return factor
    is_seen = np.bincount(points, minlength=factor.points)[:, None] > 0
    looks = np.where(is_seen, group_means(features, points, factor.points), features.mean(0))
    grid = split(Grid(torus.sizes, torus.points, torus.shifts[:, None]), looks, [labels[a] for a in factor.actions])
    return replace(factor, grid=grid) if grid.is_tied or len(grid.sizes) > 1 else factor


def split(grid: Grid, looks: np.ndarray, labels: Sequence[Label]) -> Grid:
    """The same points in the best coordinates: the axes, then the dials, then any heading."""
    count = len(grid.sizes) - grid.has_heading
    sizes, points = grid.sizes[:count], grid.points[:, :count]
    steps, controls = grid.steps[..., :count].reshape(-1, count), None if grid.has_heading else control_rows(labels)
    is_axis = sizes == 0
    axes, axes_tie = best_axes(steps[:, is_axis], points[:, is_axis], looks, controls)
    dials, dial_sizes, dials_tie = best_dials(sizes, steps, points, looks, controls)
    basis = np.hstack([np.eye(count, dtype=np.int64)[:, is_axis] @ axes, dials])
    sizes = np.concatenate([sizes[is_axis], dial_sizes])
    points = wrap(points @ basis, sizes)
    points, steps = points - points.min(0) * (sizes == 0), shortest(grid.steps[..., :count] @ basis, sizes)
    return Grid(
        np.concatenate([sizes, grid.sizes[count:]]),
        np.hstack([points, grid.points[:, count:]]),
        np.concatenate([steps, grid.steps[..., count:]], 2),
        # On six headings any two of three axes are as good, and the agent needs a position all the same.
        (axes_tie or dials_tie) and not grid.has_heading,
    )


def with_all_parts(product: Product, labels: np.ndarray, data: TrainingData) -> Product:
    """With a coordinate for each thing that commuting actions move. `labels` (F, K + 1) are the training frames'."""
    factors = zip(product.factors, labels.T, strict=False)
    return replace(product, factors=[with_parts(one, points, data.features, data.labels) for one, points in factors])
