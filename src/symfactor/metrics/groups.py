"""Metrics against the true group: D_LSBD for its representation, and the Rand index for its partition."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from symfactor.core.statistics import within
from symfactor.errors import InputError
from symfactor.metrics.samples import other_factor_keys, prepare, real_matrix, warn
from symfactor.structure import Label

Partition = Iterable[Iterable[Label]]


def d_lsbd(latents: Any, matrices: Any, orbits: Any = None) -> float | None:
    """The dispersion of ρ(g)⁻¹ h(g·x), as a share of the latents' variance (Tonnaer et al., arXiv:2011.06070).

    `matrices` (N, d, d) holds ρ(g) for the g that takes one base state to each row's state. With several orbits,
    each has a base state of its own, and `orbits` (N,) says which. It is 0 for a perfect model.
    """
    latents, matrices = real_matrix("latents", latents), np.asarray(matrices, np.float64)
    count, size = latents.shape
    if matrices.shape != (count, size, size):
        raise InputError(f"matrices must have shape {(count, size, size)}, not {matrices.shape}.")
    variance = latents.var(axis=0).sum()
    if not variance or not np.isfinite(matrices).all() or np.linalg.cond(matrices).max() > 1e12:
        warn("d_lsbd is None: the latents never vary, or a matrix has no inverse.")
        return None
    bases = np.linalg.solve(matrices, latents[..., None])[..., 0]
    return float(_deviations(bases, np.zeros(count) if orbits is None else orbits).var(axis=0).sum() / variance)


def d_lsbd_cyclic(latents: Any, factors: Any, periods: Sequence[float] | None = None) -> float | None:
    """The dispersion under the rotations that fit best, for a model that has no matrices and factors that are cycles.

    For each factor it is the share of the variation along that factor which no rotation of one fixed plane, at a
    whole frequency up to 10, explains; the result is their mean. Without `periods`, each factor's values are taken
    as evenly spaced round one turn.
    """
    samples = prepare(latents, factors)
    if not samples.supports("d_lsbd_cyclic", rows=3):
        return None
    turns = samples.values / (samples.values.max(axis=0) + 1)
    if periods is not None:
        levels = [np.unique(column) for column in real_matrix("factors", factors).T]
        if len(periods) != len(levels) or min(periods) <= 0:
            raise InputError(f"periods must be {len(levels)} positive numbers, one a factor.")
        varying = [level / period for level, period in zip(levels, periods, strict=True) if len(level) > 1]
        turns = np.column_stack([level[ranks] for level, ranks in zip(varying, samples.values.T, strict=True)])
    shares = []
    for turn, lines in zip(turns.T, other_factor_keys(samples.values).T, strict=True):
        moves = _deviations(samples.latents, lines)
        if (moves**2).mean() < 1e-10:
            warn("d_lsbd_cyclic is None: a factor does not move the latents, or never changes on its own.")
            return None
        shares.append(min(_unexplained(moves, 2 * np.pi * frequency * turn, lines) for frequency in range(1, 11)))
    return float(np.mean(shares))


def _unexplained(moves: np.ndarray, angles: np.ndarray, lines: np.ndarray) -> float:
    circle = _deviations(np.column_stack([np.cos(angles), np.sin(angles)]), lines).round(9)
    residuals = moves - circle @ np.linalg.lstsq(circle, moves)[0]
    return (residuals**2).sum() / (moves**2).sum()


def _deviations(values: np.ndarray, keys: Any) -> np.ndarray:
    return within(values, np.unique(keys, return_inverse=True)[1])


def adjusted_rand_index(found: Partition, true: Partition) -> float:
    """1 when the same labels stand together in both, and about 0 by chance.

    A label that one partition lacks, such as an identity action, counts there as a part of its own.
    """
    parts = [_part_numbers(partition) for partition in (found, true)]
    labels = list(parts[0] | parts[1])
    return float(adjusted_rand_score(*([part.get(label, -1 - n) for n, label in enumerate(labels)] for part in parts)))


def _part_numbers(partition: Partition) -> dict[Label, int]:
    numbers: dict[Label, int] = {}
    for number, part in enumerate(partition):
        for label in part:
            if numbers.setdefault(label, number) != number:
                raise InputError(f"The action {label!r} stands in two parts of one partition.")
    return numbers
