"""The latent space of a finite product: each factor named, and given its smallest exact block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.decomposition import couplings
from symfactor.algebra.naming import identify
from symfactor.algebra.permutations import inverse_words, permutation_order
from symfactor.algebra.product import FactorTable, Product, group_means
from symfactor.algebra.representation import Representation, smallest_representation
from symfactor.core.claims import Claims, identity_actions
from symfactor.core.clock import check_time
from symfactor.core.codecs.lookup import Codebook
from symfactor.core.dynamics.labelled import FiniteDynamics
from symfactor.kinds.finite.grids import describe_infinite, grid_parts, grid_representation
from symfactor.structure import Coupling, Factor, Label, quoted

MOST_NOTES = 6


@dataclass(frozen=True)
class Blocks:
    """The claims hold a block of points for each column of `Product.labels`. A single orbit has no dimension."""

    claims: Claims
    dynamics: FiniteDynamics

    def latents(self, labels: np.ndarray) -> np.ndarray:
        """Labels (n, K + 1) to latents (n, d)."""
        return np.hstack([points[column] for (_, points), column in zip(self.claims.points, labels.T, strict=True)])

    def codebook(self) -> Codebook:
        sizes, dims = zip(*(points.shape for _, points in self.claims.points), strict=True)
        points = np.vstack([np.pad(own, ((0, 0), (0, max(dims) - own.shape[1]))) for _, own in self.claims.points])
        return Codebook(list(sizes), list(dims), self.dynamics.matrices.shape[1] - sum(dims), points.astype(float))


def exact_blocks(product: Product, labels: Sequence[Label], looks: np.ndarray, free_dims: int = 0) -> Blocks:
    """`looks` (n, p) are the features of the product's states. `free_dims` more static dimensions follow the rest."""
    factors, points, blocks, dim = [], [], [], 0
    for factor, column in zip(product.factors, product.coordinates.T, strict=True):
        check_time()
        described, representation = _block(factor, labels, group_means(looks, column, factor.points), dim)
        factors.append(described)
        points.append((factors[-1].dims, representation.points))
        blocks.append(representation.matrices)
        dim += representation.dim
    orbits = _orbit_points(product.sizes[-1], needs_a_dimension=dim + free_dims == 0)
    points.append((list(range(dim, dim + orbits.shape[1])), orbits))
    latent_dim = dim + orbits.shape[1] + free_dims
    matrices = np.tile(np.eye(latent_dim), (len(labels), 1, 1))
    for table, described, block in zip(product.factors, factors, blocks, strict=True):
        matrices[np.ix_(table.actions, described.dims, described.dims)] = block
    ties = [tie for factor in product.factors if factor.is_finite for tie in _couplings(factor, labels)]
    notes = [
        f"Without {quoted(tie.without)}, their factor would split into "
        + " and ".join(f"[{quoted(part)}]" for part in tie.parts)
        + "."
        for tie in ties[:MOST_NOTES]
    ]
    notes += [
        f"{quoted(labels[a] for a in factor.actions)} move several things at once, but no one way of splitting them "
        "into coordinates is best, by their steps or by the observations. So their factor is kept whole."
        for factor in product.factors
        if factor.grid and factor.grid.is_tied
    ]
    claims = Claims(factors, identity_actions(labels, product.parts), list(range(dim, latent_dim)), ties, notes, points)
    return Blocks(claims, FiniteDynamics(labels, matrices))


def _block(
    factor: FactorTable, labels: Sequence[Label], looks: np.ndarray, first: int
) -> tuple[Factor, Representation]:
    """For a factor whose points have these `looks` (n, p), in the dimensions from the `first`."""
    grid = factor.grid
    if grid is None or (grid.is_tied and factor.is_finite):
        representation = smallest_representation(factor.table, looks)
        return describe(factor, labels, list(range(first, first + representation.dim))), representation
    representation, widths = grid_representation(grid)
    dims, actions = list(range(first, first + representation.dim)), [labels[action] for action in factor.actions]
    whole = describe(factor, labels, dims) if factor.is_finite else describe_infinite(grid, actions, dims)
    return replace(whole, parts=grid_parts(grid, dims, widths)), representation


def describe(factor: FactorTable, labels: Sequence[Label], dims: list[int]) -> Factor:
    return described(factor.table, [labels[a] for a in factor.actions], dims, *identify(factor.table), factor.points)


def described(
    table: np.ndarray, actions: list[Label], dims: list[int], group: str | None, order: int | None, states: int | None
) -> Factor:
    """With the order and the inverse of each of the actions, from their complete table (m, n)."""
    orders = [permutation_order(row) for row in table]
    inverses = [[actions[step] for step in word] for word in inverse_words(table)]
    return Factor(actions, dims, group, order, states, orders, inverses)


def _orbit_points(orbits: int, needs_a_dimension: bool) -> np.ndarray:
    """Orbits stand evenly spaced on one line."""
    if orbits == 1:
        return np.ones((1, int(needs_a_dimension)))
    line = np.linspace(-1, 1, orbits)
    return (line / line.std())[:, None]


def _couplings(factor: FactorTable, labels: Sequence[Label]) -> list[Coupling]:
    def named(actions: list[int]) -> list[Label]:
        return [labels[factor.actions[action]] for action in actions]

    return [Coupling(named(without), [named(part) for part in parts]) for without, parts in couplings(factor.table)]
