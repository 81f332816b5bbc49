"""Observations in the user's units, to a few principal components of unit total variance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from symfactor.clock import check_time
from symfactor.data.frames import FrameGraph, chunks
from symfactor.networks.codec import Codec, apply, as_tensor

MOST_COMPONENTS = 512
SAMPLE_VALUES = 10**8
NEGLIGIBLE_SHARE = 1e-9


class Projection(Codec, kind="projection"):
    """(N, *shape) to (N, components): centred, scaled, then turned onto orthonormal axes.

    With `components` None nothing is turned or dropped, and the result is (N, size).
    """

    mean: Tensor
    scale: Tensor
    axes: Tensor

    def __init__(self, shape: Sequence[int], components: int | None) -> None:
        super().__init__(shape=list(shape), components=components)
        self.shape, self.turns = tuple(shape), components is not None
        size = math.prod(shape)
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(size, dtype=torch.float64))
        self.register_buffer("axes", torch.zeros(size, components or 0))

    def standardise(self, observations: Tensor) -> Tensor:
        # Only float64 can hide a small signal under a large offset; the rest is spared the wider arithmetic.
        dtype = torch.float64 if observations.dtype == torch.float64 else torch.float32
        flat = observations.flatten(1) if observations.ndim > 1 else observations[:, None]
        return (flat - self.mean.to(dtype)).div_(self.scale.to(dtype)).float()

    def encode(self, inputs: Tensor) -> Tensor:
        flat = self.standardise(inputs)
        return flat @ self.axes if self.turns else flat

    def decode(self, outputs: Tensor) -> Tensor:
        flat = outputs.float() @ self.axes.T if self.turns else outputs
        spread = self.scale.min() / len(self.scale) ** 0.5
        fits_float32 = bool(self.mean.abs().max() < 100 * spread and spread > 1e-20 and self.scale.max() < 1e20)
        dtype = torch.float32 if fits_float32 else torch.float64
        return torch.addcmul(self.mean.to(dtype), flat.to(dtype), self.scale.to(dtype)).reshape(-1, *self.shape)


@dataclass(frozen=True)
class Compressed:
    """A graph's frames after a projection.

    Attributes:
        features: (F, p) float32. The frames' total variance is 1, so a squared distance is a share of it.
        dropped: the share of variance outside the features.
        lost: the part of `dropped` that is not white noise.
        rare: how many of the last features serve only a few frames that are unlike the rest.
    """

    projection: Projection
    features: np.ndarray
    dropped: float
    lost: float
    rare: int = 0


def compress(graph: FrameGraph, seed: int, most: int = MOST_COMPONENTS) -> Compressed:
    """Fit a projection to a sample of the frames, keeping at most `most` components, and apply it to them all."""
    shape = graph.data.observation_shape
    count = min(graph.frame_count, 20_000, max(600, SAMPLE_VALUES // math.prod(shape)))
    chosen = np.sort(np.random.default_rng(seed).choice(graph.frame_count, count, replace=False))
    plain = _fit_units(graph, chosen)
    sample = torch.empty(count, math.prod(shape))
    for part in chunks(count, shape):
        check_time()
        sample[part] = plain.standardise(as_tensor(graph.frames(chosen[part])))
    axes, dropped, lost = _principal_axes(sample, most, seed)
    del sample
    projection = Projection(shape, axes.shape[1])
    projection.load_state_dict(plain.state_dict() | {"axes": axes})
    return Compressed(projection, encode_frames(projection, graph), dropped, lost)


def encode_frames(codec: Codec, graph: FrameGraph, device: torch.device | str = "cpu") -> np.ndarray:
    """(F, …): every frame of the graph, encoded."""
    return np.concatenate([apply(codec.encode, frames, device=device) for frames in graph.frame_chunks()])


def _fit_units(graph: FrameGraph, chosen: np.ndarray) -> Projection:
    """A projection that only centres, and scales to a total variance of 1."""
    shape = graph.data.observation_shape
    # In this unit no square overflows or vanishes. As a power of two, it changes no digit.
    some = graph.frames(chosen[:: len(chosen) // 64 + 1]).reshape(-1, math.prod(shape)).astype(np.float64)
    unit = np.ldexp(0.5, np.frexp(np.abs(some).max(0))[1])
    origin = some[0] / unit
    total, squares = np.zeros_like(origin), np.zeros_like(origin)
    for part in chunks(len(chosen), shape):
        check_time()
        block = graph.frames(chosen[part]).reshape(-1, len(origin)) / unit
        block -= origin
        total += block.sum(0)
        squares += np.einsum("ij,ij->j", block, block)
    offset = total / len(chosen)
    mean, spread = unit * (origin + offset), unit * np.sqrt(np.maximum(squares / len(chosen) - offset**2, 0))
    scale = np.full_like(spread, spread.max() or 1.0)
    if len(shape) == 1 and len(origin) <= 4096:
        has_own_units = _carries_signal(graph, unit) & (spread > 1e-6 * np.abs(mean)) & (spread > 1e-12 * scale)
        scale = np.where(has_own_units, spread, scale)
    projection = Projection(shape, None)
    projection.mean = torch.from_numpy(mean)
    projection.scale = torch.from_numpy(scale * (np.linalg.norm(spread / scale) or 1.0))
    return projection


def _carries_signal(graph: FrameGraph, unit: np.ndarray) -> np.ndarray:
    """(size,) the columns that are surely not noise, which alone may be scaled up: they persist, or take few values."""
    edges = np.linspace(0, len(graph.rows) - 1, min(len(graph.rows), 2000)).astype(int)
    before, after = (graph.frames(ends[edges]) / unit for ends in (graph.sources, graph.targets))
    values = 1 + np.count_nonzero(np.diff(np.sort(before, axis=0), axis=0), axis=0)
    before, after = before - before.mean(0), after - after.mean(0)
    agreement = np.abs((before * after).sum(0))
    persists = agreement > 0.3 * np.linalg.norm(before, axis=0) * np.linalg.norm(after, axis=0)
    return persists | (values <= len(edges) / 4)


def _principal_axes(sample: Tensor, most: int, seed: int) -> tuple[Tensor, float, float]:
    """Axes (size, p) of a centred sample (n, size), with the shares of variance dropped and lost."""
    count, size = sample.shape
    total = float(torch.linalg.vector_norm(sample, dim=1).double().square().mean())
    if total == 0:
        return torch.eye(size, 1), 0.0, 0.0
    if size <= min(most, 256):
        variances, axes = torch.linalg.eigh(sample.double().T @ sample.double() / count)
        keep = int((variances > 1e-12 * total).sum())
        return axes.flip(1)[:, :keep].float().contiguous(), 0.0, 0.0
    generator = torch.Generator().manual_seed(seed)
    for rank in (min(160, most), most):
        axes, variances = _leading_axes(sample, min(rank + 16, count, size), generator)
        keep, only_noise_left = _signal_rank(variances, total, count, size)
        if only_noise_left or rank == most:
            break
    signal, keep = keep, min(keep, most)
    dropped = max(0.0, 1 - float(variances[:keep].sum()) / total)
    lost = float(variances[keep:signal].sum()) / total if only_noise_left else dropped
    return axes[:, :keep].contiguous(), dropped, lost


def _leading_axes(sample: Tensor, rank: int, generator: torch.Generator) -> tuple[Tensor, np.ndarray]:
    """Randomised PCA (Halko, Martinsson and Tropp 2011), which unlike torch's takes a private generator."""
    basis = torch.linalg.qr(sample @ torch.randn(sample.shape[1], rank, generator=generator)).Q
    if rank < len(sample):
        check_time()
        basis = torch.linalg.qr(sample @ (sample.T @ basis)).Q
    check_time()
    rows = (basis.T @ sample).double()
    squares, mixes = torch.linalg.eigh(rows @ rows.T)
    squares, mixes = squares.flip(0).clamp_min(1e-30), mixes.flip(1)
    return (rows.T @ (mixes / squares.sqrt())).float(), (squares / len(sample)).numpy()


def _signal_rank(variances: np.ndarray, total: float, count: int, size: int) -> tuple[int, bool]:
    """How many components stand above the rest, and whether the rest is white noise or nothing.

    White noise reaches no higher than the edge of the Marchenko–Pastur law.
    """
    real = int((variances > NEGLIGIBLE_SHARE * total).sum())
    if real < len(variances):
        return real, True
    kept = np.arange(len(variances))
    left = total - np.concatenate([[0], np.cumsum(variances)[:-1]])
    edge = left * (1 / np.sqrt(size - kept) + 1 / np.sqrt(count - kept)) ** 2
    # Near the end of the spectrum anything passes for noise.
    below = np.flatnonzero((variances < 1.2 * edge) & (kept > 0) & (kept < min(count, size) / 2))
    return (int(below[0]), True) if len(below) else (len(variances), len(variances) == min(count, size))
