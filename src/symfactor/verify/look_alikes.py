"""Two outcomes of one action may be chance, or two states may look alike. Then what came before tells which follows."""

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.data.frames import FrameGraph, distinct
from symfactor.dynamics import FiniteDynamics
from symfactor.dynamics.chart import Chart, Kind
from symfactor.problem.transition_table import TransitionTable
from symfactor.record import Contradiction

MOST_ROWS, MEMORY, EXAMPLES = 200_000, 2, 3
SIGNIFICANT = 3.5
"""Standard errors. A false alarm only withholds an explanation."""
LEAST_GAIN = 0.15
"""The share of the disagreements between outcomes that knowing the past must remove."""
_ADVICE = (
    "The observation does not show the whole state, as with an agent's own narrow view. The actions are not at fault. "
    "Log a full view, or add what is missing to the observation."
)


def by_history(graph: FrameGraph, states: np.ndarray, chart: Chart | None = None) -> Contradiction | None:
    """For frames with these `states` (F,). With a chart, a slip into the move just made counts as chance."""
    edges, is_usable, follows = _first_rows(graph, states)
    sources, actions, targets = states[graph.sources[edges]], graph.actions[edges], states[graph.targets[edges]]
    if chart:
        repeated = np.any([(row[np.roll(sources, 1)] == sources) & (row[sources] == targets) for row in chart.moves], 0)
        is_usable = ~repeated | (chart.moves[actions, sources] == targets)
    pairs, rng = sources * len(graph.data.labels) + actions, np.random.default_rng(0)
    # The past is the last moves that changed the frame, within one walk.
    numbers, walks = np.arange(len(pairs)), np.cumsum(~follows)
    last_moves = np.append(0, np.maximum.accumulate(numbers * (sources != targets))[:-1])
    context, earlier = pairs, numbers
    for _ in range(MEMORY):
        earlier = last_moves[earlier]
        is_usable = is_usable & (walks[earlier] == walks)
        context = distinct(keys(np.column_stack([context, pairs[earlier]])))[1]
        rows = rng.permutation(np.flatnonzero(is_usable))
        alike, any_other = _partners(rows, context), _partners(rng.permutation(rows), pairs)
        rows = rows[alike[rows] != rows]
        with_past, without = (targets[rows] != targets[partner[rows]] for partner in (alike, any_other))
        gain, spread = without.sum() - with_past.sum(), np.sqrt(2 * (with_past != without).sum())
        if gain > max(SIGNIFICANT * spread, LEAST_GAIN * without.sum()):
            rows = rows[without & ~with_past]
            frames, first, counts = np.unique(sources[rows], return_index=True, return_counts=True)
            shown = rows[first[np.argsort(-counts, kind="stable")[:EXAMPLES]]]
            return _contradiction(
                np.column_stack([shown, any_other[shown]]), len(frames), "what came before tells which"
            )
    return None


def has_history(graph: FrameGraph, states: np.ndarray) -> bool:
    """Whether most rows go on from the one before, as `by_history` needs."""
    _, is_usable, follows = _first_rows(graph, states)
    return bool(2 * follows.sum() >= is_usable.sum())


def by_position(log: TransitionTable, chart: Chart, matrices: np.ndarray) -> Contradiction | None:
    """A state with two outcomes, several of which no move gives, though they would all from one other place."""
    is_off = (log.targets != chart.moves[:, log.sources]).all(0) | (chart.kinds[log.actions, log.sources] == Kind.JUMP)
    _, pair, outcomes = distinct(log.sources * len(matrices) + log.actions)
    is_torn = np.isin(log.sources, log.sources[outcomes[pair] > 1])
    off = log.select(is_off & is_torn & (log.sources != log.targets) & (chart.kinds[log.actions, 0] != Kind.OTHER))
    starts = FiniteDynamics(log.labels, matrices).step_back(chart.latents[off.targets], off.actions)
    is_elsewhere = np.abs(starts - chart.latents[off.sources]).max(1) > 1e-6
    first, _, counts = distinct(keys(np.column_stack([off.sources, np.rint(starts * 1e5)])))
    if not len(found := first[(counts > 1) & is_elsewhere[first]]):
        return None
    torn = [pair[(log.sources == state) & (outcomes[pair] > 1)][0] for state in np.unique(off.sources[found])]
    rows = [log.rows[pair == one][:2] for one in torn[:EXAMPLES]]
    return _contradiction(np.array(rows), len(torn), "those lie round two places")


def _first_rows(graph: FrameGraph, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each (N,): their transitions, whether the graph holds those, and whether they start where the last one ended."""
    sequence = graph.sequence[:MOST_ROWS]
    edges = np.searchsorted(graph.rows, sequence).clip(max=len(graph.rows) - 1)
    is_held = graph.rows[edges] == sequence
    goes_on = states[graph.sources[edges[1:]]] == states[graph.targets[edges[:-1]]]
    return edges, is_held, is_held & np.append(False, is_held[:-1] & goes_on)


def _partners(rows: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """(N,) for each of the rows, the next in their order with the same context, and the first for the last."""
    order = rows[np.argsort(contexts[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(contexts[order], prepend=contexts[order[:1]] - 1))
    following, partners = np.arange(1, len(order) + 1), np.arange(len(contexts))
    following[np.append(starts[1:], len(order))[: len(starts)] - 1] = starts
    partners[order] = order[following]
    return partners


def _contradiction(rows: np.ndarray, frames: int, sign: str) -> Contradiction:
    pairs = "; ".join(" and ".join(map(str, sorted(pair))) for pair in rows.tolist())
    message = (
        f"Different states look alike: {frames:,} frame{'s' * (frames > 1)}, such as the one that starts rows {pairs}. "
        f"From one frame, one action leads to different frames, and {sign}. {_ADVICE}"
    )
    return Contradiction(message, np.sort(rows).ravel().tolist())
