"""The learner for noisy recordings: blocks from windows, their tuning curves, and a filter that follows them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from symfactor.core.candidate import Candidate
from symfactor.core.codecs.codec import Chain
from symfactor.core.least_squares import least_squares
from symfactor.core.record import Evidence
from symfactor.core.training_data import TrainingData
from symfactor.kinds.continuous.blocks import SO3Block
from symfactor.kinds.continuous.candidate import LieCandidate, claims_of, dynamics_of, joint_bias
from symfactor.kinds.continuous.codecs import Tuning
from symfactor.kinds.continuous.dynamics import Filter, LieDynamics
from symfactor.kinds.continuous.estimators import applied
from symfactor.kinds.continuous.partition import relative_brackets, subgroups
from symfactor.kinds.continuous.windows.readout import Readout
from symfactor.kinds.continuous.windows.recording import Recording
from symfactor.kinds.continuous.windows.search import polished, products
from symfactor.kinds.continuous.windows.tuning import nats_explained, tuning_of
from symfactor.kinds.continuous.windows.walks import Walks
from symfactor.structure import quoted

MEMORIES = 1 - np.geomspace(1, 0.01, 13)
SHOWN_STEPS = 500
KNOWN = 0.25
"""The error of a state that counts as known: in radians, or in the spread of a position."""
LEAST_CURVED = 1.1
"""Bumps must explain so many times what straight curves do, since they do not hold off the log."""
_NOTHING_FOLLOWS = (
    "The observations do not follow the actions, in single steps or over many. Check that the two belong to the same "
    "run and the same moments."
)
_UNSEEN = (
    "The observations show one direction that the columns {} turn, as an accelerometer shows gravity. The turn about "
    "that direction is not seen, so the coordinates are the least rotation from its usual place."
)


@dataclass(frozen=True)
class Windows:
    recording: Recording
    title = "generators from windows of the walks, with a filter"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        data.context.announce("Step 1, looking for generators in windows")
        if not (found := products(self.recording)):
            yield least_squares(data, LieDynamics.by_least_squares, doubts=[_NOTHING_FOLLOWS])
        yield from (_candidate(polished(readouts, self.recording), self.recording, data) for readouts in found)


class NothingFollows:
    """Ends a fit in which no model of windows followed the actions. Single steps of a noisy log show still less."""

    title = "least-squares generators"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        yield least_squares(data, LieDynamics.by_least_squares, limits=[_NOTHING_FOLLOWS])


def _candidate(readouts: list[Readout], recording: Recording, data: TrainingData) -> LieCandidate:
    windows, units, lag = recording.windows, recording.units, recording.lag
    ordered = [block for factor in subgroups([readout.block for readout in readouts]) for block in factor.blocks]
    readouts = [next(readout for readout in readouts if readout.block is block) for block in ordered]
    bias = joint_bias(ordered, [readout.bias @ readout.block.rates for readout in readouts])
    readouts = [replace(readout, bias=bias) for readout in readouts]
    memories, estimates = zip(*(_tuned(readout, windows, lag) for readout in readouts), strict=True)
    blocks = [replace(block, latents=block.on_orbit(own)) for block, own in zip(ordered, estimates, strict=True)]

    straight, curved = nats_explained(readouts, windows)
    features = np.concatenate(recording.walks.windows(recording.length).features[:, 1:])
    weights = np.hstack([readout.weights for readout in readouts])
    tuning = tuning_of(blocks, features, is_curved=curved > LEAST_CURVED * straight)
    tuning = replace(tuning, weights=np.vstack([recording.slow @ weights[:-1], weights[-1]]))

    readings = np.split(tuning.encode(features), np.cumsum(tuning.sizes)[:-1], 1)
    noise = max(
        np.square(reading - block.latents).sum(1).mean() / 2 for reading, block in zip(readings, blocks, strict=True)
    )
    origin = np.hstack([block.on_orbit(block.latents.mean(0)[None] + 1e-9)[0] for block in blocks])
    settling = np.ceil(noise / KNOWN**2)
    settings = Filter(np.repeat(memories, tuning.sizes), origin, np.array(settling), np.array(recording.length))
    dynamics, claims = dynamics_of(blocks, data, units, bias, filter=settings), claims_of(blocks, data, units, bias)
    unseen = [
        _UNSEEN.format(quoted(block.columns)) for block in blocks if isinstance(block, SO3Block) and block.size == 3
    ]
    claims = replace(claims, notes=[*claims.notes, *unseen], is_noisy=True, hidden_state=bool(settling > 1))
    evidence = Evidence(distances=relative_brackets(blocks), tracked=_shown_walk(recording.walks, tuning, dynamics))
    return LieCandidate(Chain([recording.front, tuning]), dynamics, claims, blocks, evidence=lambda: evidence)


def _shown_walk(walks: Walks, tuning: Tuning, dynamics: LieDynamics) -> np.ndarray:
    """(2, T, d) the readings and the filter's estimates, along the stretch in which the steps are largest."""
    length = min(int(walks.ages.max()), SHOWN_STEPS)
    ends = walks.ends(length, 1000)
    end = ends[walks.sums(np.abs(walks.steps - walks.steps.mean(0)).sum(1), ends, length).argmax()] + 1
    readings, steps = tuning.encode(walks.features[end - length : end]), walks.steps[end - length + 1 : end]
    return np.stack([readings, dynamics.tracker().follow(readings, np.ones(length, bool), steps)[0]])


def _tuned(readout: Readout, windows: Walks, lag: int) -> tuple[float, np.ndarray]:
    """The filter's memory that best foretells the readings `lag` steps on, and the latents (N, d) that it expects.

    Those are for every frame but a window's first, and hold none of the frame's own noise.
    """
    matrices, readings = readout.matrices(windows.steps), windows.features @ readout.weights
    lag = min(lag, readings.shape[1] // 4)
    ends = np.arange(readings.shape[1] // 2, readings.shape[1], max(1, lag // 4))

    def missed(memory: float) -> float:
        estimates = _filtered(matrices, readings, memory)
        ahead = np.stack([readout.block.on_orbit(estimates[:, end - lag]) for end in ends], 1)
        for step in range(1 - lag, 1):
            ahead = applied(matrices[:, ends + step], ahead)
        return float(np.linalg.norm(ahead - readings[:, ends], axis=2).mean())

    memory = min(MEMORIES, key=missed)
    return memory, np.concatenate(applied(matrices[:, 1:], _filtered(matrices, readings, memory)[:, :-1]))


def _filtered(matrices: np.ndarray, readings: np.ndarray, memory: float) -> np.ndarray:
    """(W, L, d) the filter's estimates along W windows at once, with the matrices (W, L, d, d) into each reading."""
    estimates, weight = readings.copy(), 1.0
    for step in range(1, readings.shape[1]):
        carried, weight = applied(matrices[:, step], estimates[:, step - 1]), weight * memory + 1
        estimates[:, step] = carried + (readings[:, step] - carried) / weight
    return estimates
