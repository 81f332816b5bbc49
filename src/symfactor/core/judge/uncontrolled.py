"""How much of the observations a model ignores, and where in them."""

import math
from dataclasses import dataclass, field

import numpy as np

from symfactor.core.candidate import Candidate
from symfactor.core.clock import time_limit
from symfactor.core.codec_view import CodecView
from symfactor.core.codecs.codec import apply
from symfactor.core.judge.trial import HeldOut
from symfactor.core.statistics import affordable, evenly
from symfactor.core.training_data import TrainingData
from symfactor.structure import Label


@dataclass(frozen=True)
class Uncontrolled:
    """A `share` of the variance in the log's units, the `columns` that are masked, and the share `by_value` (…)."""

    share: float = 0.0
    columns: list[Label] = field(default_factory=list)
    by_value: np.ndarray | None = None


def uncontrolled(candidate: Candidate, data: TrainingData, rows: HeldOut) -> Uncontrolled:
    view, whole, compressed = CodecView(candidate.codec, data), rows.unmasked, data.compressed
    dynamics, claims = candidate.dynamics, candidate.claims
    ignores_rest = (claims.ignores_rest or dynamics.ignores_part) and bool(claims.factors)
    if not (ignores_rest or rows.mask):
        return Uncontrolled()
    some = whole.sequence[evenly(len(whole.sequence), affordable((6, *whole.shape), 200, 20_000))]
    edges = np.searchsorted(whole.rows, some)
    frames = whole.frames(whole.sources[edges]).astype(np.float64)
    unit = np.abs(frames).max() or 1.0
    variances = (frames / unit).var(0)
    ignored, columns = np.zeros_like(variances), list[int]()
    if ignores_rest:
        edges = np.searchsorted(rows.log.rows, rows.log.sequence[some])
        seen = (rows.log.frames(ends[edges]).astype(float) for ends in (rows.log.sources, rows.log.targets))
        with time_limit(math.inf):
            before, after = (
                (end - apply(view.codec.decode, dynamics.controlled(view.encode(end)), whole.shape)) / unit
                for end in seen
            )
        # What is white, and new in every frame, is the sensor's noise and no thing that moves.
        white = (compressed.dropped - compressed.lost) * variances.mean()
        ignored = (before.var(0) - min(white, np.square(after - before).mean() / 2)).clip(0, variances)
    if rows.mask:
        ignored, columns = np.where(rows.mask.ignored, variances, ignored), np.flatnonzero(rows.mask.ignored).tolist()
    by_value = np.divide(ignored, variances, out=np.zeros_like(ignored), where=variances > 0)
    names: list[Label] = [whole.column_names[column] if whole.column_names else column for column in columns]
    return Uncontrolled(float(ignored.sum() / variances.sum()), names, by_value.astype(np.float32))
