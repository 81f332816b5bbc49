"""The strategy for a log that comes back to its states.

Once frames are sorted into states, A-VAE's losses have an exact minimum: an axis for each state, and for each action
the permutation that the log shows. Nothing has to be trained, and the table is exact evidence for step 2.
"""

from collections.abc import Iterator

import numpy as np

from symfactor.discovery.embedding import States
from symfactor.embed.noisy_states import clusterings
from symfactor.embed.traces import without_traces
from symfactor.problem.noise import ROUNDING, follows_its_source, hides_structure
from symfactor.problem.prepared import Problem

CLEAR_GAP = 1.5
"""Below this gap between noise and states, a clash may be a frame that was put with the wrong state."""
STEPS_SAMPLE = 5000


class TableOfStates:
    title = "a table of states"

    def embed(self, problem: Problem) -> Iterator[States]:
        for found in self._by_looks(problem):
            states = without_traces(found.states, problem.features, problem.train) if found.is_clear else None
            yield found if states is None else States(states, noisy=True)

    def _by_looks(self, problem: Problem) -> Iterator[States]:
        """Every frame as a state of its own, and then ever coarser groups of frames that differ by noise alone."""
        yield States(np.arange(problem.train.frame_count))
        problem.context.announce("Step 1, sorting noisy frames into states")
        # A frame that is unlike any other may be a glitch. Only if no exact group is found is it taken for a state.
        if rare := problem.compressed.rare:
            yield from self._sorted(problem.features[:, :-rare], problem)
        yield from self._sorted(problem.features, problem)

    def _sorted(self, features: np.ndarray, problem: Problem) -> Iterator[States]:
        graph, rng = problem.train, problem.context.rng("states")
        sources, actions, targets = (part[:STEPS_SAMPLE] for part in (graph.sources, graph.actions, graph.targets))
        steps = np.linalg.norm(features[targets] - features[sources], axis=1)
        longest = max(np.median(steps[actions == action]) for action in np.unique(actions))
        # Noise that reaches as far as most actions do would put the two ends of a transition in one state.
        most_noise = min(ROUNDING, 0.1 * longest) if problem.noise_free else max(np.quantile(steps, 0.8), 0.7 * longest)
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
