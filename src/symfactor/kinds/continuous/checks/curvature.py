"""Where a log stays in a small region, several groups forecast alike. These checks look for what parts them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from symfactor.core.judge.findings import Findings
from symfactor.kinds.continuous.blocks import Block, Pose, SO3Block, unit_vectors
from symfactor.kinds.continuous.checks import limits
from symfactor.kinds.continuous.checks.encoded import named
from symfactor.kinds.continuous.checks.forecasts import STRETCHES, Forecasts
from symfactor.kinds.continuous.estimators import bilinear, with_constant


def check_areas(findings: Findings, forecasts: Forecasts, blocks: list[Block]) -> None:
    """Where two coordinates commute, only the ends of their path matter, and not the area between it and its chord."""
    paths, errors = forecasts.paths, forecasts.errors(latents=forecasts.ahead)
    owners = [(block, dim) for block in blocks for dim in range(block.size)]
    surprises = []
    for pair in combinations(np.flatnonzero(np.ptp(paths, axis=0).max(0) > 1e-9), 2):
        (block, _), (other, dim) = (owners[own] for own in pair)
        if block is other and not (isinstance(block, Pose) and dim == 1):
            continue
        x, y = (paths[..., own] for own in pair)
        areas = (x * np.roll(y, 1, 0) - y * np.roll(x, 1, 0)).sum(0)
        # A policy bends its paths according to their ends, and a decoder's error is a function of those too.
        ends = bilinear(with_constant(x[[0, -1]].T), with_constant(y[[0, -1]].T))
        scores = forecasts.by_stretch((areas - ends @ np.linalg.lstsq(ends, areas)[0])[:, None] * errors)
        surprises += list(np.abs(scores.mean(0)) / (scores.std(0, ddof=1) + 1e-30) * np.sqrt(STRETCHES))
    if surprises:
        chance = -stdtrit(STRETCHES - 1, limits.FALSE_AREAS / 2 / len(surprises))
        doubt = "Where a path leads depends on its shape, so the columns may not commute. Log wider movements."
        findings.require("effect of a path's area, in standard errors", max(surprises), chance, doubt)


def check_sphere(findings: Findings, forecasts: Forecasts, block: SO3Block, dims: slice, own: np.ndarray) -> None:
    """A rotation must forecast better than the moves in a plane that a cap of its sphere, or a band, resembles."""
    rival, gains = forecasts.ahead.copy(), []
    for latents in _flattened(forecasts, replace(block, latents=forecasts.starts[:, dims])):
        rival[:, dims] = latents
        gains.append((own - forecasts.nats(latents=rival)).mean())
    name = named(block.columns)
    doubt = f"The log turns {name} too little to tell rotations in space from moves in a plane. Log wider ones."
    findings.require(f"{name}: likelihood in a plane", np.exp(-min(gains)), np.exp(-limits.LEAST_CURVED_NATS), doubt)


def _flattened(forecasts: Forecasts, block: SO3Block, radius: float = 100) -> Iterator[np.ndarray]:
    """(S, size) the block's latents, carried through each window on a sphere so large that it is flat.

    They are drawn in to the pole of their cap, or to the equator of their band, and afterwards spread out again.
    """
    vectors, pole = block.steadiest()
    block = replace(block, latents=np.hstack([vectors, block.latents]))

    def spread(latents: np.ndarray, axis: np.ndarray, centre: float, factor: float) -> np.ndarray:
        tilts = np.arccos((latents[:, :3] @ axis).clip(-1, 1)) - centre
        return block.moved(latents, (factor - 1) * tilts[:, None] * unit_vectors(np.cross(axis, latents[:, :3])))

    for axis, centre in (pole, 0), (np.linalg.eigh(vectors.T @ vectors)[1][:, 0], np.pi / 2):
        rates = block.rates @ (np.eye(3) / radius + np.outer(axis, axis) * (1 - 1 / radius))
        latents = spread(block.latents, axis, centre, 1 / radius)
        for back in range(forecasts.lag - 1, -1, -1):
            latents = block.moved(latents, forecasts.steps[forecasts.ends - back] @ rates)
        yield spread(latents, axis, centre, radius)[:, 3:]
