"""A candidate as the checks see it: through `encode`, `decode`, its matrices and its claims, on some of the log."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from symfactor.candidate import Candidate
from symfactor.data.frames import FrameGraph, chunks
from symfactor.networks.codec import apply
from symfactor.networks.projection import encode_frames
from symfactor.problem.prepared import Problem

EDGES_AT_ONCE = 100_000
USUAL_VALUES, USUAL_FRAMES = 3 * 10**7, 50_000
ROWS_AT_ONCE = 256
NEAR_POINTS = 16


@dataclass(frozen=True, eq=False)
class Trial:
    """Worst cases are sought in all of `graph`. Averages are taken on `held`, which was not learnt from.

    A `margin` below 1 accepts only that share of the misread frames that the limit allows.
    """

    candidate: Candidate
    problem: Problem
    graph: FrameGraph
    held: FrameGraph
    margin: float = 1.0

    def encode(self, frames: np.ndarray) -> np.ndarray:
        return apply(self.candidate.codec.encode, frames).astype(np.float64)

    def standardised(self, frames: np.ndarray) -> np.ndarray:
        """(N, size), in which the log has a total variance of 1."""
        return apply(self.problem.compressed.projection.standardise, frames)

    def drawn(self, latents: np.ndarray) -> np.ndarray:
        """(N, size) the standardised frames that the decoder makes of the latents (N, d)."""
        codec, projection = self.candidate.codec, self.problem.compressed.projection
        return apply(lambda part: projection.standardise(codec.decode(part)), latents, projection.shape)

    def leftover(self, frames: np.ndarray) -> np.ndarray:
        """(N, size) what the model does not give back of the frames."""
        return self.standardised(frames) - self.drawn(self.encode(frames))

    def usual_leftovers(self) -> Iterator[np.ndarray]:
        """Those of a spread of the training frames, a few at a time."""
        train, shape = self.problem.train, self.graph.data.observation_shape
        most = min(max(USUAL_VALUES // math.prod(shape), 500), USUAL_FRAMES, self.graph.frame_count)
        stride = train.frame_count // (most + 1) + 1
        frames = np.arange(0, train.frame_count, stride)
        return (self.leftover(train.frames(frames[part])) for part in chunks(len(frames), shape))

    def encoded_rows(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The graph's transitions in order, a part at a time: the latents (E, d) before, the actions, those after."""
        context, codec, total = self.problem.context, self.candidate.codec, len(self.graph.rows)
        size = total if self.graph.frame_count <= 2 * EDGES_AT_ONCE else EDGES_AT_ONCE
        for start in range(0, total, size):
            context.progress("Checking the model", start, total)
            part = self.graph.subgraph(np.arange(start, min(start + size, total)))
            try:
                latents = encode_frames(codec.to(context.device).eval(), part, context.device).astype(np.float64)
            finally:
                codec.cpu()
            actions = part.actions
            for edges in chunks(len(actions), latents.shape[1:]):
                yield latents[part.sources[edges]], actions[edges], latents[part.targets[edges]]

    def borne_out(self, edges: np.ndarray, allowance: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Which of these transitions, that break the matrices in the latent, do so in the observations too.

        A transition was only misread if some pair of latents that obeys the matrices draws both of its frames as well
        as the `allowance` (2, E) that their own readings' squared errors (2, E) earn. A wall has no such pair.
        """
        size = max(1, min(ROWS_AT_ONCE, USUAL_VALUES // 8 // math.prod(self.graph.data.observation_shape)))
        parts = [self._borne_out(edges[start : start + size], allowance) for start in range(0, len(edges), size)]
        return np.concatenate([np.zeros(0, bool), *parts])

    def _borne_out(self, edges: np.ndarray, allowance: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        dynamics, part = self.candidate.dynamics, self.graph.subgraph(edges)
        frames, actions, ends = part.frames(slice(None)), part.actions, np.stack([part.sources, part.targets])
        seen, read = self.standardised(frames)[ends], self.encode(frames)[ends]

        def errors(pairs: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
            return np.square(self.drawn(np.concatenate(pairs)).reshape(2, pairs.shape[1], -1) - seen[:, rows]).sum(2)

        allowed, best, least = allowance(errors(read)), read[0].copy(), np.full(len(edges), np.inf)
        unexcused = np.ones(len(edges), bool)

        def consider(starts: np.ndarray) -> None:
            if len(rows := np.flatnonzero(unexcused)):
                missed = errors(np.stack([starts[rows], dynamics.step(starts[rows], actions[rows])]), rows)
                unexcused[rows[(missed <= allowed[:, rows]).all(0)]] = False
                better = missed.sum(0) < least[rows]
                best[rows[better]], least[rows[better]] = starts[rows[better]], missed.sum(0)[better]

        consider(read[0])
        consider(dynamics.step_back(read[1], actions))
        # Both frames may be misread, so the points near the better reading are tried, a block at a time.
        for dims, points in self.candidate.claims.points:
            if dims and unexcused.any():
                starts = best.copy()
                for near in np.argsort(np.square(points).sum(1) - 2 * best[:, dims] @ points.T)[:, :NEAR_POINTS].T:
                    starts[:, dims] = points[near]
                    consider(starts)
        return unexcused
