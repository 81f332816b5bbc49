"""The codec of a world of pieces. Nothing in it is trained, and it draws any state, seen or not."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from symfactor.algebra.puzzles.shifts import reduce
from symfactor.networks.codec import Chain, Codec


class Sites(Codec, kind="sites"):
    """(N, *shape) to (N, S): for each site, the value whose look is nearest in the site's columns.

    `owners` (D,) holds each column's site, or -1. Row v of `looks` (K, D) shows every site at its value v.
    """

    owners: Tensor
    looks: Tensor

    def __init__(self, shape: Sequence[int], sizes: Sequence[int]) -> None:
        super().__init__(shape=list(shape), sizes=list(sizes))
        self.shape, self.sizes = tuple(shape), list(sizes)
        self.register_buffer("owners", torch.zeros(math.prod(shape), dtype=torch.int64))
        self.register_buffer("looks", torch.zeros(max(sizes), math.prod(shape), dtype=torch.float64))

    def encode(self, inputs: Tensor) -> Tensor:
        flat, order = inputs.reshape(len(inputs), len(self.owners)), self.owners.argsort(stable=True)
        counts, values = (self.owners + 1).bincount(minlength=len(self.sizes) + 1).tolist(), []
        for size, columns in zip(self.sizes, order.split(counts)[1:], strict=True):
            origin = self.looks[0, columns]
            looks = self.looks[:size, columns] - origin
            unit = looks.abs().max().clamp_min(1e-300)
            scores = ((flat[:, columns] - origin) / unit) @ (looks / unit).T - (looks / unit).square().sum(1) / 2
            values.append(scores.argmax(1))
        return torch.stack(values, 1)

    def decode(self, outputs: Tensor) -> Tensor:
        values = torch.cat([outputs.long(), outputs.new_zeros(len(outputs), 1, dtype=torch.int64)], 1)
        return self.looks.gather(0, values[:, self.owners]).reshape(len(outputs), *self.shape)


class Marks(Codec, kind="marks"):
    """The sites' values (N, S) to a one-hot row for each (N, Σ sizes)."""

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__(sizes=list(sizes))
        self.sizes = list(sizes)

    def encode(self, inputs: Tensor) -> Tensor:
        sizes = torch.tensor(self.sizes, device=inputs.device)
        marks = torch.zeros(len(inputs), sum(self.sizes), dtype=torch.float64, device=inputs.device)
        return marks.scatter_(1, inputs.long() + sizes.cumsum(0) - sizes, 1)

    def decode(self, outputs: Tensor) -> Tensor:
        return torch.stack([site.argmax(1) for site in outputs.split(self.sizes, 1)], 1)


class Coordinates(Codec, kind="piece-coordinates"):
    """The cells' patterns (N, cells) to the latent (N, d).

    A pattern's number is split into r whole coordinates, each of which belongs to one of the `cells` (r,) and counts in
    `strides` (r,). The `basis` (r, r + k) reduces those to the positions of k independent dials and what is left, both
    within `moduli` (r + k,). A step of each dial adds `lifts` (k, r) again. Each latent dimension shows the one of the
    r + k numbers that `sources` (d,) names: as it is, or for a dial as a cosine or, where `is_sine` (d,), as a sine.
    """

    cells: Tensor
    strides: Tensor
    basis: Tensor
    moduli: Tensor
    lifts: Tensor
    sources: Tensor
    is_sine: Tensor

    def __init__(self, coordinates: int, dials: int, dims: int) -> None:
        super().__init__(coordinates=coordinates, dials=dials, dims=dims)
        both = coordinates + dials
        shapes = {"cells": [coordinates], "strides": [coordinates], "basis": [coordinates, both], "moduli": [both]}
        for name, shape in (shapes | {"lifts": [dials, coordinates], "sources": [dims], "is_sine": [dims]}).items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.int64))

    def encode(self, inputs: Tensor) -> Tensor:
        width = len(self.cells)
        points = inputs.long()[:, self.cells] // self.strides % self.moduli[:width]
        dials, left = reduce(*(part.cpu().numpy() for part in (points, self.basis, self.moduli)))
        numbers = torch.from_numpy(np.hstack([left, dials])).to(inputs.device)[:, self.sources].double()
        angles = 2 * math.pi * numbers / self.moduli[self.sources]
        return torch.where(self.sources < width, numbers, torch.where(self.is_sine > 0, angles.sin(), angles.cos()))

    def decode(self, outputs: Tensor) -> Tensor:
        width, waves = len(self.cells), outputs.new_zeros(len(outputs), 2, len(self.moduli))
        waves[:, self.is_sine, self.sources] = outputs
        left = waves[:, 0, :width].round().clamp_min(0).minimum(self.basis.diagonal() - 1)
        dials = (waves[:, 1, width:].atan2(waves[:, 0, width:]) * self.moduli[width:] / (2 * math.pi)).round()
        points = (left + dials @ self.lifts.to(dials.dtype)).long() % self.moduli[:width]
        return points.new_zeros(len(points), int(self.cells.max()) + 1).index_add_(1, self.cells, points * self.strides)


class PieceCodec(Codec, kind="pieces"):
    """Observations to their `sites`' values, to the patterns of the `cells`, to the latent.

    `reach` (2, 2) is how far noise takes a frame from its drawing, at the sites and outside them: in the worst column,
    and in all together.
    """

    reach: Tensor

    def __init__(self, sites: Sites, cells: Sites, coordinates: Coordinates) -> None:
        super().__init__(sites=sites, cells=cells, coordinates=coordinates)
        self.chain = Chain([sites, Marks(sites.sizes), cells, coordinates])
        self.register_buffer("reach", torch.zeros(2, 2, dtype=torch.float64))

    @property
    def sites(self) -> Sites:
        return self.arguments["sites"]

    @property
    def cells(self) -> Sites:
        return self.arguments["cells"]

    @property
    def coordinates(self) -> Coordinates:
        return self.arguments["coordinates"]

    def encode(self, inputs: Tensor) -> Tensor:
        return self.chain.encode(inputs)

    def decode(self, outputs: Tensor) -> Tensor:
        return self.chain.decode(outputs)

    def leftover(self, inputs: Tensor) -> Tensor:
        """(N, D) what the drawing of each observation lacks."""
        return (inputs - self.decode(self.encode(inputs))).reshape(len(inputs), -1)

    def sizes_of(self, leftovers: Tensor) -> Tensor:
        """(N, 2, 2), to compare with `reach`."""
        parts = torch.stack([leftovers * (self.sites.owners >= 0), leftovers * (self.sites.owners < 0)], 1).abs()
        worst = parts.amax(2)
        return torch.stack([worst, worst * (parts / worst.clamp_min(1e-300)[..., None]).norm(dim=2)], 2)

    def share_a_world(self, pair: Tensor) -> bool:
        """Whether two observations (2, …) show only known pieces at their sites, and are alike everywhere else.

        The encoder reads anything as the nearest state, and would not see a twist of a corner that no action moves.
        """
        leftovers = self.leftover(pair)
        at_sites = self.sizes_of(leftovers)[:, 0].amax(0)
        elsewhere = self.sizes_of(leftovers.diff(dim=0))[0, 1] / math.sqrt(2)
        contrast = self.sites.looks.diff(dim=0).abs()
        # Fresh noise exceeds the log's a little, and a copy in other arithmetic differs by its rounding.
        allowed = 1.1 * self.reach + 1e-3 * contrast[contrast > 0].median()
        return bool((torch.stack([at_sites, elsewhere]) <= allowed).all())
