"""The twin of a world of pieces."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from symfactor.kinds.pieces.codec import Coordinates, PieceCodec, Sites
from symfactor.storage.export.plain import twin_of
from symfactor.storage.export.slope import blurring_dtype, fit_slope, slope_term
from symfactor.storage.export.units import Standardise

RANDOM_STATES = 4000
"""The states cannot be listed, so the slope is fitted to this many with random pieces."""


@twin_of.register(PieceCodec)
class PiecesTwin(nn.Module):
    """Observations to z + (scores − those of the values read) @ `slope`, for the latent z of those values."""

    starts: Tensor

    def __init__(self, codec: PieceCodec, sample: Tensor) -> None:
        super().__init__()
        cells, coordinates, sizes = codec.cells, codec.coordinates, codec.sites.sizes
        self.sites, self.cells, self.coordinates = _Scores(codec.sites), _Scores(cells), _Coordinates(coordinates)
        self.marks = sum(sizes)
        self.register_buffer("starts", torch.tensor([0, *sizes[:-1]]).cumsum(0))
        patterns = np.random.default_rng(0).integers(cells.sizes, size=(RANDOM_STATES, len(cells.sizes)))
        looks = self.sites.of_values(torch.tensor(codec.values_of(patterns)))
        self.slope = fit_slope(looks.flatten(1), torch.tensor(coordinates.encode(patterns)), self._read(sample)[1])
        self.blurring_dtype = blurring_dtype(self.sites, sample)

    def forward(self, inputs: Tensor) -> Tensor:
        values, offsets = self._read(inputs)
        marks = offsets.new_zeros(values.shape[0], self.marks).scatter(1, values + self.starts, 1.0)
        latents = self.coordinates(self.cells.best(self.cells(marks)), offsets.dtype)
        return latents + slope_term(offsets, self.slope, is_blurred=inputs.dtype == self.blurring_dtype)

    def _read(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The sites' values (N, S), and how far the scores lie from theirs (N, S·K)."""
        scores = self.sites(inputs)
        values = self.sites.best(scores)
        return values, (scores - self.sites.of_values(values)).flatten(1)


class _Scores(nn.Module):
    """Inputs (N, …) to their products (N, S, K) with each look of each site. Sites are padded to one size."""

    columns: Tensor
    weights: Tensor
    products: Tensor
    offsets: Tensor

    def __init__(self, sites: Sites) -> None:
        super().__init__()
        owners, drawn = torch.tensor(sites.owners), torch.tensor(sites.looks)
        columns = [(owners == site).nonzero()[:, 0] for site in range(len(sites.sizes))]
        is_value = torch.arange(len(sites.looks)) < torch.tensor(sites.sizes)[:, None]
        looks = pad_sequence([(drawn[:, own] - drawn[0, own]).T for own in columns], batch_first=True)
        looks = looks.double() * is_value[:, None]
        contrasts = looks.abs().amax((1, 2))
        units = contrasts.where(contrasts > 0, 1)[:, None]
        looks = looks / units[:, None]
        weights = looks / looks.square().sum(1, keepdim=True).amax(2, keepdim=True).clamp_min(1e-300)
        products = looks.mT @ weights
        self.register_buffer("columns", pad_sequence(columns, batch_first=True))
        origins = drawn[0, self.columns]
        self.standardise = Standardise(origins.numpy(), units.numpy())
        # `Sites.encode` reads any input in float64. That is copied only where float32 would not do.
        self.needs_float64 = bool((origins.abs() > 1000 * units).any() or units.log10().abs().max() > 20)
        self.register_buffer("weights", weights.float())
        self.register_buffer("products", products.float())
        self.register_buffer("offsets", torch.where(is_value, products.diagonal(0, 1, 2) / -2, -torch.inf).float())

    def forward(self, inputs: Tensor) -> Tensor:
        shown = inputs.flatten(1)[:, self.columns]
        shown = self.standardise(shown.double() if self.needs_float64 else shown)
        return torch.einsum("nsc,sck->nsk", shown, self.weights)

    def best(self, scores: Tensor) -> Tensor:
        """(N, S) the values whose looks are nearest."""
        return (scores + self.offsets).argmax(2)

    def of_values(self, values: Tensor) -> Tensor:
        """(N, S, K) the scores of the very looks of the values (N, S)."""
        return self.products[torch.arange(len(self.products), device=values.device), values]


class _Coordinates(nn.Module):
    """`Coordinates.encode`, with the reduction in torch."""

    def __init__(self, codec: Coordinates) -> None:
        super().__init__()
        self.codec: Any = nn.Module()
        for name, array in codec.arrays().items():
            self.codec.register_buffer(name, torch.tensor(array))
        self.width = len(codec.cells)
        self.pivots = np.flatnonzero(codec.basis.diagonal() < codec.moduli[: self.width]).tolist()

    def forward(self, patterns: Tensor, dtype: torch.dtype) -> Tensor:
        codec, width = self.codec, self.width
        work = nn.functional.pad(patterns[:, codec.cells] // codec.strides, (0, len(codec.lifts))) % codec.moduli
        for pivot in self.pivots:
            row = codec.basis[pivot]
            work = (work - work[:, pivot, None] // row[pivot : pivot + 1] * row) % codec.moduli
        numbers = (torch.cat([work[:, :width], -work[:, width:]], 1) % codec.moduli)[:, codec.sources].to(dtype)
        angles = 2 * math.pi * numbers / codec.moduli[codec.sources]
        return torch.where(codec.sources < width, numbers, torch.where(codec.is_sine > 0, angles.sin(), angles.cos()))
