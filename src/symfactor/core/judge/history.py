"""Two outcomes of one action may be chance, or two states may look alike. Then what came before tells which follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.independence import SIGNIFICANT, cell_surprise
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.core.walks import logged_rows
from symfactor.data.frames import FrameGraph, distinct

MOST_ROWS = 200_000
LOOK_ALIKE_ADVICE = (
    "The observation does not show the whole state, as with an agent's own narrow view. The actions are not at fault. "
    "Log longer walks, so that a map can be drawn, or add what is missing to the observation."
)


@dataclass(frozen=True)
class Steps:
    """N rows of a log in their order: their numbers, their transitions in its graph, and their states and actions.

    `walks` (N,) numbers the stretches in which each row starts where the last one ended.
    """

    rows: np.ndarray
    edges: np.ndarray
    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray
    walks: np.ndarray

    @staticmethod
    def of(graph: FrameGraph, states: np.ndarray) -> "Steps":
        """The first rows that the graph holds, for frames with these `states` (F,)."""
        rows, edges = logged_rows(graph, MOST_ROWS)
        sources, targets = states[graph.sources[edges]], states[graph.targets[edges]]
        is_first = (np.diff(rows, prepend=-2) > 1) | (sources != np.roll(targets, 1))
        return Steps(rows, edges, sources, graph.actions[edges], targets, is_first.cumsum())

    @cached_property
    def pairs(self) -> np.ndarray:
        """(N,) a number for each state and action."""
        return self.sources * (self.actions.max(initial=0) + 1) + self.actions

    @property
    def has_history(self) -> bool:
        """Whether most rows go on from the one before."""
        return bool(2 * self.walks.max(initial=0) <= len(self.walks))

    def last(self, is_marked: np.ndarray) -> np.ndarray:
        """(N,) the latest earlier row of the same walk that is marked (N,), or UNKNOWN."""
        latest = np.maximum.accumulate(np.where(is_marked, np.arange(len(is_marked)), UNKNOWN))
        latest = np.append(UNKNOWN, latest[:-1])
        return np.where(self.walks[latest] == self.walks, latest, UNKNOWN)

    def routes(self) -> Iterator[np.ndarray]:
        """Labels (N,) for the last move that changed the frame, and for the last two."""
        last = self.last(self.sources != self.targets)
        labels = np.where(last == UNKNOWN, UNKNOWN, self.pairs[last])
        yield labels
        yield distinct(keys(np.column_stack([labels, np.where(last == UNKNOWN, UNKNOWN, labels[last])])))[1]


def look_alikes(steps: Steps, is_usable: np.ndarray | slice = slice(None)) -> Contradiction | None:
    """Where the way to a frame tells which outcome follows, among the usable rows (N,)."""
    pairs, targets = steps.pairs[is_usable], steps.targets[is_usable]
    for routes in steps.routes():
        if cell_surprise(routes[is_usable], targets, pairs, tries=2) > SIGNIFICANT:
            return _most_foretold(steps.rows[is_usable], steps.sources[is_usable], pairs, routes[is_usable], targets)
    return None


def _most_foretold(
    rows: np.ndarray, sources: np.ndarray, pairs: np.ndarray, routes: np.ndarray, targets: np.ndarray
) -> Contradiction:
    """Two rows with different outcomes from each of the frames at which the routes tell most."""

    def counts(*columns: np.ndarray) -> np.ndarray:
        _, same, sizes = distinct(keys(np.column_stack(columns)))
        return sizes[same]

    usual = counts(pairs, targets) / counts(pairs)
    gains = np.log((counts(pairs, routes, targets) - 1 + usual) / counts(pairs, routes) / usual)
    by_frame, shown = np.bincount(sources, gains), []
    frames = np.flatnonzero(by_frame >= min(2.0, by_frame.max()))
    for frame in frames[np.argsort(-by_frame[frames], kind="stable")[:EXAMPLES]]:
        first = np.where((sources == frame) & (usual < 1), gains, -np.inf).argmax()
        shown.append(rows[[first, np.argmax((pairs == pairs[first]) & (targets != targets[first]))]])
    return alike_frames(np.array(shown), len(frames), "what came before tells which")


def alike_frames(rows: np.ndarray, frames: int, sign: str) -> Contradiction:
    pairs = "; ".join(" and ".join(map(str, sorted(pair))) for pair in rows.tolist())
    message = (
        f"Different states look alike: {frames:,} frame{'s' * (frames > 1)}, such as the one that starts rows {pairs}. "
        f"From one frame, one action leads to different frames, and {sign}. {LOOK_ALIKE_ADVICE}"
    )
    return Contradiction(message, np.sort(rows).ravel().tolist())
