"""Steps 1 and 2 for a log that comes back to its states.

Once frames are sorted into states, A-VAE's losses have an exact minimum: an axis for each state, and for each action
the permutation that the log shows. Nothing has to be trained, and the table is exact evidence for step 2.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.algebra.product import group_means
from symfactor.data.frames import FrameGraph
from symfactor.discovery.noise import follows_its_source, hides_structure, is_noise_free
from symfactor.discovery.states import ROUNDING, clusterings
from symfactor.discovery.table import Clash, StateLog
from symfactor.discovery.tabular import Discovery, discover

CLEAR_GAP = 1.5
"""Below this gap between noise and states, a clash may be a frame that was put with the wrong state."""
LEAST_NOISY_FRAMES = 50


@dataclass(frozen=True)
class Survey:
    """`states` (F,) for the graph's frames, their mean features `looks` (n, p), and what their table shows."""

    states: np.ndarray
    looks: np.ndarray
    log: StateLog
    noisy: bool
    clashes: list[Clash] = field(default_factory=list)
    discovery: Discovery = field(default_factory=Discovery)

    def examples(self, graph: FrameGraph) -> FrameGraph:
        """The graph's frames, cut down to the first of each state."""
        return replace(graph, places=graph.places[np.unique(self.states, return_index=True)[1]])

    @property
    def settled(self) -> bool:
        return self.discovery.product is not None and not self.discovery.doubts


def survey(graph: FrameGraph, features: np.ndarray, groups: Partition | None, rng: np.random.Generator) -> Survey:
    """The finest sorting of the frames (F, p) whose table settles a product, or else the most telling one."""

    def examine(states: np.ndarray, noisy: bool) -> Survey:
        log, looks = StateLog.of(graph, states), group_means(features, states)
        if clashes := log.clashes():
            return Survey(states, looks, log, noisy, clashes)
        return Survey(states, looks, log, noisy, discovery=discover(log, looks, groups, rng))

    best = exact = examine(np.arange(graph.frame_count), noisy=False)
    if exact.settled:
        return exact
    noise_free = is_noise_free(graph)
    if exact.clashes and not noise_free and not _clash_is_large(exact, features):
        best = Survey(exact.states, exact.looks, exact.log, True, discovery=Discovery(doubts=[_TOO_NOISY]))
    # Noise that reaches as far as most actions do would put the two ends of a transition in one state.
    steps = np.linalg.norm(features[graph.targets[:5000]] - features[graph.sources[:5000]], axis=1)
    actions = graph.actions[:5000]
    longest = max(np.median(steps[actions == action]) for action in np.unique(actions))
    most_noise, clear_states = ROUNDING if noise_free else float(max(np.quantile(steps, 0.8), 0.7 * longest)), 0.0
    for clustering in clusterings(features, rng, most_noise):
        states, noisy = clustering.states, clustering.noise > ROUNDING
        # States that stood clearly apart are not noise, however well the table closes once they are merged.
        if clustering.effective_size < 0.7 * clear_states:
            continue
        is_clear = clustering.gap >= CLEAR_GAP and (states.max() < graph.frame_count / 2 or not noisy)
        if is_clear and noisy:
            clear_states = max(clear_states, clustering.effective_size)
        if noisy and (hides_structure(features, states, graph) or follows_its_source(features, states, graph, rng)):
            continue
        found = examine(states, noisy)
        if noisy and _may_merge_neighbours(found, clustering.noise > 0.9 * longest):
            continue
        if found.settled:
            return found
        if found.discovery.product or is_clear:
            best = found if found.discovery.product or not best.discovery.product else best
    return best


_TOO_NOISY = "The frames do not fall into clear states: the noise is as large as the differences between some of them."


def _may_merge_neighbours(found: Survey, noise_spans_a_step: bool) -> bool:
    """In a short log, neighbouring states pass for noisy frames of one. Then a table clashes, or an action idles."""
    is_short, product = len(found.states) < LEAST_NOISY_FRAMES, found.discovery.product
    if found.clashes:
        return is_short or noise_spans_a_step
    moving = sum(map(len, product.parts)) if product else None
    return moving == 0 or (is_short and moving not in (None, len(found.log.labels)))


def _clash_is_large(exact: Survey, features: np.ndarray) -> bool:
    """Whether two frames that a clash sets against each other differ as much as an action changes a frame."""
    log = exact.log
    steps = np.linalg.norm(features[log.targets[:5000]] - features[log.sources[:5000]], axis=1)
    pairs = [(log.targets if clash.shares_source else log.sources)[list(clash.edges)] for clash in exact.clashes]
    largest = max(np.linalg.norm(features[first] - features[second]) for first, second in pairs)
    return bool(largest >= 0.7 * np.median(steps[steps > 0])) if steps.any() else True
