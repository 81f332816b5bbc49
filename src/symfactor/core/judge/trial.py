"""A candidate as the checks see it: through `encode`, `decode`, its matrices and its claims, on some of the log."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.core.claims import Claims
from symfactor.core.codec_view import CodecView
from symfactor.core.codecs.simple import Mask
from symfactor.core.dynamics.base import Dynamics
from symfactor.core.states.noise import violations_beyond_noise
from symfactor.core.statistics import affordable
from symfactor.core.transition_table import BijectionViolation, TransitionTable
from symfactor.data.frames import FrameGraph

ROWS_AT_ONCE, NEAR_POINTS = 256, 16


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The rows by which a model is judged. No learner receives them.

    Attributes:
        log, held: all of them, and those among them that no model was learnt from.
        tested: (m,) how many test rows each label has.
        unmasked, mask: the log as it came, and the columns that `log` holds still, if any.
        in_order: the log from its start, unbroken, to some rows past `TrainingData.earlier`.
    """

    log: FrameGraph
    held: FrameGraph
    tested: np.ndarray
    unmasked: FrameGraph
    mask: Mask | None
    in_order: FrameGraph | None = None


@dataclass(frozen=True, eq=False)
class Trial(CodecView):
    """Worst cases are sought in all of `graph`, which is some of the `rows`, and averages are taken on `held`.

    `rehearsed` are the dynamics as they were before any refit, which never saw a held-out row.
    A `margin` below 1 accepts only that share of the misread frames that the limit allows.
    """

    dynamics: Dynamics
    claims: Claims
    rows: HeldOut
    graph: FrameGraph
    rehearsed: Dynamics
    margin: float = 1.0

    @property
    def held(self) -> FrameGraph:
        return self.rows.held if len(self.rows.held.rows) else self.graph

    @cached_property
    def frame_states(self) -> np.ndarray:
        """(F,) the state of each of the graph's frames, if the model sorts them. Otherwise each is its own."""
        if self.claims.sorts_frames or self.claims.has_exceptions:
            return self.read_states(self.graph, self.claims.states)
        return np.arange(self.graph.frame_count)

    @cached_property
    def table(self) -> TransitionTable:
        return self.state_table(self.graph, self.frame_states)

    @cached_property
    def violations(self) -> list[BijectionViolation]:
        """Among the model's states, or else among the frames, unless those also show what moves by itself."""
        if self.data.continuous or self.claims.ignores_rest or self.claims.rules:
            return []
        if self.claims.sorts_frames or self.claims.has_exceptions:
            return self.table.violations()
        return violations_beyond_noise(self.rows.log, self.data.compressed.projection, self.data.noise_free)

    def break_the_frames(self, edges: np.ndarray, allowance: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Which of these transitions, that break the matrices in the latent, do so in the observations too.

        A transition was only misread if some pair of latents that obeys the matrices draws both of its frames as well
        as the `allowance` (2, E) that their own readings' squared errors (2, E) earn. A wall has no such pair.
        """
        size = affordable((8, *self.graph.shape), 1, ROWS_AT_ONCE)
        parts = [self._break_the_frames(edges[start : start + size], allowance) for start in range(0, len(edges), size)]
        return np.concatenate([np.zeros(0, bool), *parts])

    def _break_the_frames(self, edges: np.ndarray, allowance: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        dynamics, part = self.dynamics, self.graph.subgraph(edges)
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
        for dims, points in self.claims.points:
            if dims and unexcused.any():
                starts = best.copy()
                for near in np.argsort(np.square(points).sum(1) - 2 * best[:, dims] @ points.T)[:, :NEAR_POINTS].T:
                    starts[:, dims] = points[near]
                    consider(starts)
        return unexcused
