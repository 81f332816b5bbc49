"""Observations in the user's units, to a few principal components of unit total variance."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr

from symfactor.core.clock import check_time
from symfactor.core.codecs.codec import encode_frames
from symfactor.core.codecs.simple import Projection
from symfactor.data.frames import FrameGraph, chunks

MOST_COMPONENTS = 512
FITTED_VALUES = 10**8
NEGLIGIBLE_SHARE = 1e-9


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
    shape = graph.shape
    count = min(graph.frame_count, 20_000, max(600, FITTED_VALUES // math.prod(shape)))
    chosen = np.sort(np.random.default_rng(seed).choice(graph.frame_count, count, replace=False))
    plain = _fit_units(graph, chosen)
    sample = np.empty((count, math.prod(shape)), np.float32)
    for part in chunks(count, shape):
        check_time()
        sample[part] = plain.standardise(graph.frames(chosen[part]))
    axes, dropped, lost = _principal_axes(sample, most, seed)
    del sample
    projection = replace(plain, axes=np.ascontiguousarray(axes, np.float32))
    return Compressed(projection, encode_frames(projection, graph), dropped, lost)


def _fit_units(graph: FrameGraph, chosen: np.ndarray) -> Projection:
    """A projection that only centres, and scales to a total variance of 1."""
    shape = graph.shape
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
    scale = scale * (np.linalg.norm(spread / scale) or 1.0)
    return Projection(shape, mean, scale, np.zeros((len(mean), 0), np.float32))


def _carries_signal(graph: FrameGraph, unit: np.ndarray) -> np.ndarray:
    """(size,) the columns that are surely not noise, which alone may be scaled up: they persist, or take few values."""
    edges = np.linspace(0, len(graph.rows) - 1, min(len(graph.rows), 2000)).astype(int)
    before, after = (graph.frames(ends[edges]) / unit for ends in (graph.sources, graph.targets))
    values = 1 + np.count_nonzero(np.diff(np.sort(before, axis=0), axis=0), axis=0)
    before, after = before - before.mean(0), after - after.mean(0)
    agreement = np.abs((before * after).sum(0))
    persists = agreement > 0.3 * np.linalg.norm(before, axis=0) * np.linalg.norm(after, axis=0)
    return persists | (values <= len(edges) / 4)


def _principal_axes(sample: np.ndarray, most: int, seed: int) -> tuple[np.ndarray, float, float]:
    """Axes (size, p) of a centred sample (n, size), with the shares of variance dropped and lost."""
    count, size = sample.shape
    total = float(np.einsum("ij,ij->i", sample, sample).mean(dtype=float))
    if total == 0:
        return np.eye(size, 1), 0.0, 0.0
    if size <= min(most, 256):
        variances, axes = np.linalg.eigh(sample.T.astype(float) @ sample / count)
        return axes[:, variances > 1e-12 * total][:, ::-1], 0.0, 0.0
    rng = np.random.default_rng(seed)
    for rank in (min(160, most), most):
        axes, variances = _leading_axes(sample, min(rank + 16, count, size), rng)
        signal, only_noise_left = _signal_rank(variances, total, count, size)
        if only_noise_left or rank == most:
            break
    keep = min(signal, most)
    dropped = max(0.0, 1 - float(variances[:keep].sum()) / total)
    lost = float(variances[keep:signal].sum()) / total if only_noise_left else dropped
    return axes[:, :keep], dropped, lost


def _leading_axes(sample: np.ndarray, rank: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Randomised PCA (Halko, Martinsson and Tropp 2011). Importing scikit-learn's takes longer than most fits."""
    rows = sample
    if rank < len(sample):
        basis = qr(sample @ rng.standard_normal((sample.shape[1], rank), np.float32), mode="economic")[0]
        check_time()
        rows = qr(sample @ (sample.T @ basis), mode="economic")[0].T @ sample
    check_time()
    rows = rows.astype(float)
    squares, mixes = np.linalg.eigh(rows @ rows.T)
    squares, mixes = squares[::-1].clip(1e-30), mixes[:, ::-1]
    return rows.T @ (mixes / np.sqrt(squares)), squares / len(sample)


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
