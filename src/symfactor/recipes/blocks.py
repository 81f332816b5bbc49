"""Step 3's latent space: each factor named, and given its smallest exact block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from symfactor.algebra.decomposition import couplings
from symfactor.algebra.naming import identify
from symfactor.algebra.permutations import inverse_words, permutation_order
from symfactor.algebra.product import FactorTable, Product, group_means
from symfactor.algebra.representation import smallest_gap, smallest_representation
from symfactor.dynamics import FiniteDynamics
from symfactor.networks.lookup import Codebook
from symfactor.structure import Coupling, Factor, Label, Structure, quoted


@dataclass(frozen=True)
class Blocks:
    """A verified `structure` with its matrices, until a check says otherwise.

    `points` holds (size, dim) for each column of `Product.labels`. A single orbit has no dimension.
    """

    structure: Structure
    dynamics: FiniteDynamics
    points: list[np.ndarray]

    @property
    def gap(self) -> float:
        """The least distance between two states' latents."""
        gaps = [smallest_gap(np.unique(points.round(9), axis=0)) for points in self.points if len(points) > 1]
        return min(gaps, default=1.0)

    def latents(self, labels: np.ndarray) -> np.ndarray:
        """Labels (n, K + 1) to latents (n, d)."""
        return np.hstack([points[column] for points, column in zip(self.points, labels.T, strict=True)])

    def codebook(self) -> Codebook:
        dims = [points.shape[1] for points in self.points]
        codebook = Codebook([len(points) for points in self.points], dims, self.structure.latent_dim - sum(dims))
        for stored, points in zip(codebook.blocks(), self.points, strict=True):
            stored.copy_(torch.from_numpy(points))
        return codebook


def exact_blocks(product: Product, labels: Sequence[Label], looks: np.ndarray, free_dims: int = 0) -> Blocks:
    """`looks` (n, p) are the features of the product's states. `free_dims` more static dimensions follow the rest."""
    factors, points, blocks, dim = [], [], [], 0
    for factor, column in zip(product.factors, product.coordinates.T, strict=True):
        representation = smallest_representation(factor.table, group_means(looks, column, factor.points))
        factors.append(describe(factor, labels, list(range(dim, dim + representation.dim))))
        points.append(representation.points)
        blocks.append(representation.matrices)
        dim += representation.dim
    points.append(_orbit_points(product.sizes[-1], needs_a_dimension=dim + free_dims == 0))
    latent_dim = dim + points[-1].shape[1] + free_dims
    matrices = np.tile(np.eye(latent_dim), (len(labels), 1, 1))
    for table, described, block in zip(product.factors, factors, blocks, strict=True):
        matrices[np.ix_(table.actions, described.dims, described.dims)] = block
    idle = [labels[a] for a in sorted(set(range(len(labels))).difference(*product.parts))]
    ties = [tie for factor in product.factors for tie in _couplings(factor, labels)]
    notes = [
        f"Without {quoted(tie.without)}, their factor would split into "
        + " and ".join(f"[{quoted(part)}]" for part in tie.parts)
        + "."
        for tie in ties[:6]
    ]
    structure = Structure("verified", [], latent_dim, factors, idle, list(range(dim, latent_dim)), ties, notes)
    return Blocks(structure, FiniteDynamics(labels, matrices), points)


def describe(factor: FactorTable, labels: Sequence[Label], dims: list[int]) -> Factor:
    actions = [labels[action] for action in factor.actions]
    group, order = identify(factor.table)
    orders = [permutation_order(row) for row in factor.table]
    inverses = [[actions[step] for step in word] for word in inverse_words(factor.table)]
    return Factor(actions, dims, group, order, factor.points, orders, inverses)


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
