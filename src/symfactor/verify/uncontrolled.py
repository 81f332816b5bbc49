"""How much of the observations a model ignores, and where in them."""

import math
from dataclasses import dataclass, field

import numpy as np

from symfactor.candidate import Candidate
from symfactor.clock import time_limit
from symfactor.networks.codec import apply
from symfactor.problem.prepared import Problem
from symfactor.structure import Label

SAMPLE_VALUES, LEAST_ROWS, MOST_ROWS = 5 * 10**6, 200, 20_000


@dataclass(frozen=True)
class Uncontrolled:
    """A `share` of the variance in the log's units, the `columns` that are masked, and the share `by_value` (…)."""

    share: float = 0.0
    columns: list[Label] = field(default_factory=list)
    by_value: np.ndarray | None = None


def uncontrolled(candidate: Candidate, problem: Problem) -> Uncontrolled:
    is_partial, data = candidate.action.is_partial and bool(candidate.claims.factors), problem.unmasked.data
    if not (is_partial or problem.mask):
        return Uncontrolled()
    count = int(np.clip(SAMPLE_VALUES // math.prod(data.observation_shape), LEAST_ROWS, MOST_ROWS))
    rows = np.arange(0, len(data), len(data) // count + 1)
    frames = data.observations[rows].astype(np.float64)
    unit = np.abs(frames).max() or 1.0
    variances = (frames / unit).var(0)
    ignored, codec = np.zeros_like(variances), candidate.codec
    if is_partial:
        ends = (part[rows] for part in (problem.log.data.observations, problem.log.data.next_observations))
        with time_limit(math.inf):
            before, after = (
                (end - apply(lambda some: codec.decode(codec.encode(some)).double(), end)) / unit for end in ends
            )
        # What is white, and new in every frame, is the sensor's noise and no thing that moves.
        white = (problem.compressed.dropped - problem.compressed.lost) * variances.mean()
        ignored = (before.var(0) - min(white, np.square(after - before).mean() / 2)).clip(0, variances)
    if problem.mask:
        ignored = np.where(problem.mask.ignored.numpy(), variances, ignored)
    by_value = np.divide(ignored, variances, out=np.zeros_like(ignored), where=variances > 0)
    columns = np.flatnonzero(problem.mask.ignored.numpy()).tolist() if problem.mask else []
    names: list[Label] = [data.column_names[column] if data.column_names else column for column in columns]
    return Uncontrolled(float(ignored.sum() / variances.sum()), names, by_value.astype(np.float32))
