"""Which learners to try for continuous actions."""

from collections.abc import Iterator
from itertools import takewhile

from symfactor.core.candidate import Learner
from symfactor.core.judge.verdict import History, best_of, is_over
from symfactor.core.training_data import TrainingData
from symfactor.kinds.continuous import codecs  # noqa: F401 (a saved run needs them)
from symfactor.kinds.continuous.blocks import dims_of
from symfactor.kinds.continuous.dynamics import LieDynamics

FREE_SIZES = (1, 2, 3, 4)
MOST_FREE_MODELS = 2
NEAR_MISS = 5.0
"""A shortfall of about two failed checks."""


def learners(data: TrainingData, history: History) -> Iterator[Learner]:
    if data.continuous:
        yield from takewhile(lambda _: not is_over(history), _in_order(data, history))


def _in_order(data: TrainingData, history: History) -> Iterator[Learner]:
    # The search loads SciPy's optimisers, which a log with labels never needs.
    from symfactor.kinds.continuous.candidate import LieCandidate
    from symfactor.kinds.continuous.checks.likelihood import follows_nothing
    from symfactor.kinds.continuous.learners import Eigenfunctions, FreeGenerators
    from symfactor.kinds.continuous.windows.learner import NothingFollows, Windows
    from symfactor.kinds.continuous.windows.recording import recording_of

    recording = data.shared(recording_of) if data.networks is None else None
    if recording and (recording.is_noisy or recording.is_one_way):
        yield Windows(recording)
        if recording.is_noisy and all(follows_nothing(one.findings) for one in history):
            yield NothingFollows()
    earlier = len(history)
    yield Eigenfunctions()
    # A sensor that saturates can pass for an end stop, until a decoder shows that the frames still change there.
    dynamics, findings = history[-1].candidate.dynamics, history[-1].findings
    if isinstance(dynamics, LieDynamics) and findings.doubts and not findings.unsound.isdisjoint(dynamics.stops.dims):
        yield Eigenfunctions(stops=False)
    best, searches = best_of(history[earlier:]), len(history)
    if not isinstance(best.candidate, LieCandidate):
        return
    blocks, findings, claims = best.candidate.blocks, best.findings, best.candidate.claims
    known = [block for block in blocks if block.columns and findings.unsound.isdisjoint(dims_of(blocks, [block]))]
    if (findings.misses_state or claims.static_dims or claims.identity_actions) and not findings.refutations:
        for size in FREE_SIZES:
            if len(history) - searches < MOST_FREE_MODELS:
                yield FreeGenerators(known, size)
    # A wider search refines a model. It does not find one where the first saw nothing sound.
    if known or findings.shortfall < NEAR_MISS:
        yield Eigenfunctions(blocks, stops=best is history[earlier])
