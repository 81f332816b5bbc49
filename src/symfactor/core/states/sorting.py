"""Which frames show the same state, by their looks."""

import copy
from collections.abc import Iterator
from itertools import tee

import numpy as np

from symfactor.core.states.clustering import clusterings
from symfactor.core.states.last_action import merge_last_action_variants
from symfactor.core.states.noise import ROUNDING, follows_its_source, hides_structure
from symfactor.core.states.states import States
from symfactor.core.training_data import TrainingData

CLEAR_GAP = 1.5
"""Below this gap between noise and states, a clash may be a frame that was put with the wrong state."""
STEPS_SAMPLE = 5000


def sorted_states(data: TrainingData) -> Iterator[States]:
    """The ways to sort the training frames, the finest first. Each is made once, when it is first asked for."""
    return copy.copy(data.shared(_replayable))


def _replayable(data: TrainingData) -> Iterator[States]:
    def without_last_actions(found: States) -> States:
        states = merge_last_action_variants(found.states, data.features, data.train) if found.is_clear else None
        return found if states is None else States(states, noisy=True)

    return tee(map(without_last_actions, _by_looks(data)), 1)[0]


def _by_looks(data: TrainingData) -> Iterator[States]:
    """Every frame as a state of its own, and then ever coarser groups of frames that differ by noise alone."""
    yield States(np.arange(data.train.frame_count))
    if data.noise_free and len(data.train.shape) == 1 and data.train.dtype.kind != "f":
        return
    data.context.announce("Step 1, sorting noisy frames into states")
    # A frame that is unlike any other may be a glitch. Only if no exact group is found is it taken for a state.
    if rare := data.compressed.rare:
        yield from _sorted(data.features[:, :-rare], data)
    yield from _sorted(data.features, data)


def _sorted(features: np.ndarray, data: TrainingData) -> Iterator[States]:
    graph, rng = data.train, data.context.rng("states")
    sources, actions, targets = (part[:STEPS_SAMPLE] for part in (graph.sources, graph.actions, graph.targets))
    steps = np.linalg.norm(features[targets] - features[sources], axis=1)
    longest = max(np.median(steps[actions == action]) for action in np.unique(actions))
    # Noise that reaches as far as most actions do would put the two ends of a transition in one state.
    most_noise = min(ROUNDING, 0.1 * longest) if data.noise_free else max(np.quantile(steps, 0.8), 0.7 * longest)
    clear_states = 0.0
    for states, noise, gap in clusterings(features, rng, float(most_noise)):
        # The number of states, in which a few stray frames hardly count.
        size, noisy = 1 / np.square(np.bincount(states) / len(states)).sum(), noise > ROUNDING
        # States that stood clearly apart are not noise, however well the table closes once they are merged.
        if size < 0.7 * clear_states:
            continue
        repeats = states.max() < graph.frame_count / 2
        is_clear = bool(gap >= CLEAR_GAP and (repeats or not noisy))
        if is_clear and repeats:
            clear_states = max(clear_states, size)
        if noisy and (hides_structure(features, states, graph) or follows_its_source(features, states, graph, rng)):
            continue
        yield States(states, noisy, is_clear, noise > 0.9 * longest)
