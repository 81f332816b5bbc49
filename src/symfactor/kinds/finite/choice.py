"""Which learners of finite groups to try: a table first, and a latent only while that leaves hope."""

from collections.abc import Iterator

from symfactor.core.candidate import Learner
from symfactor.core.judge.verdict import History, best_of, has_controlled_part, is_over
from symfactor.core.split import FEW_STATES, coverage
from symfactor.core.training_data import TrainingData, reads_components
from symfactor.kinds.finite.learners import LinearDirections, TableOfStates, TrainedAVAE

LEAST_ROWS_TO_LEARN = 270
MANY_LINKS = 100
"""Different transitions from the average state."""


def tables(data: TrainingData, history: History) -> Iterator[Learner]:
    if not data.continuous:
        yield TableOfStates()


def latents(data: TrainingData, history: History) -> Iterator[Learner]:
    """Latents for the whole observation. Once the rest is known to move by itself, none of those can pass."""
    rows = len(data.train.rows)
    if data.continuous or is_over(history) or has_controlled_part(history) or rows < LEAST_ROWS_TO_LEARN:
        return
    table = history[0].candidate
    if data.is_table and table.claims.has_group and coverage(data.train) == 1:
        return
    may_train = table.frame_states is None or table.frame_states.max() >= min(FEW_STATES, rows)
    # Each step of training solves every action's matrix, and would find no more than so full a table did.
    may_train = may_train and not (data.is_table and rows > MANY_LINKS * data.train.frame_count)
    linear: list[Learner] = [LinearDirections(may_train)] if data.networks is None else []
    for learner in [*linear, *([TrainedAVAE(), TrainedAVAE(longer=True)] if may_train else [])]:
        first = len(history)
        yield learner
        best = best_of(history[first:])
        # Another latent can only help where this one missed something.
        if is_over(history) or (best.candidate.claims.factors and not best.findings.misses_state):
            return
        # Convolutions and the user's networks may show nothing until they have trained for longer.
        if learner not in linear and reads_components(data, data.compressed):
            earlier = (one for one in history[:first] if not one.candidate.claims.ignores_rest)
            if not best.is_closer_than(earlier):
                return
