"""The `fast` recipe: the cheapest strategy first, and a costlier one only while that leaves hope."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from symfactor.discovery.action import GroupAction
from symfactor.discovery.embedding import States
from symfactor.embed.controlled.strategy import ControlledLatent
from symfactor.embed.latent import LinearDirections, TrainedAVAE
from symfactor.embed.pieces.strategy import pieces_if_any
from symfactor.embed.strategy import Strategy
from symfactor.embed.table import TableOfStates
from symfactor.problem.backbones import reads_components
from symfactor.problem.prepared import Problem
from symfactor.problem.split import FEW_STATES
from symfactor.recipes.displacements import for_displacements
from symfactor.recipes.distractors import without_distractors
from symfactor.verify.judge import Assessment

LEAST_ROWS_TO_LEARN = 270
MANY_LINKS = 100
"""Different transitions from the average state."""


def fast(problem: Problem, assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    if problem.log.data.continuous:
        yield from _until_final(for_displacements(problem, assessed), assessed)
        return
    yield TableOfStates()
    table = assessed[-1].candidate.action
    if not assessed[-1].is_final and not _has_few_states(table, problem):
        for pieces in pieces_if_any(problem):
            yield pieces
            findings = assessed[-1].findings
            # With every site read and every factor apart, what is left is a fault of the log, which no training mends.
            if assessed[-1].is_final or not (findings.misses_state or findings.may_split):
                return
    first, last = without_distractors(problem, assessed[0])
    yield from _until_accepted(first, assessed)
    # Once the rest is known to move by itself, no latent of the whole observation can pass.
    if not _has_controlled_part(assessed):
        yield from _until_final(_learnt(table, problem, assessed), assessed)
    yield from _until_accepted(last, assessed)


def _until_final(strategies: Iterator[Strategy], assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    while not any(assessment.is_final for assessment in assessed) and (strategy := next(strategies, None)):
        yield strategy


def _until_accepted(strategies: list[Strategy], assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    """The table's verdict is on the whole observation, so it ends nothing here."""
    for strategy in takewhile(lambda _: not any(one.is_accepted for one in assessed[1:]), strategies):
        # A latent takes long, and reads the frames no better than a table of the same states did.
        if not (isinstance(strategy, ControlledLatent) and _has_controlled_part(assessed)):
            yield strategy


def _has_controlled_part(assessed: Sequence[Assessment]) -> bool:
    """Whether some model ignores only what it may, and falls short in something else."""
    partial = (one for one in assessed if one.candidate.action.is_partial and one.candidate.claims.factors)
    return any(not one.findings.misses_state and not one.candidate.claims.departures for one in partial)


def _has_few_states(table: GroupAction, problem: Problem) -> bool:
    return table.states is not None and table.states.max() < min(FEW_STATES, len(problem.train.rows) / 3)


def _learnt(table: GroupAction, problem: Problem, assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    """Latents for the whole observation, where its `table` did not close."""
    rows = len(problem.train.rows)
    if table.is_final or rows < LEAST_ROWS_TO_LEARN:
        return
    may_train = not isinstance(table.embedding, States) or table.embedding.states.max() >= min(FEW_STATES, rows)
    # Each step of training solves every action's matrix, and would find no more than so full a table did.
    may_train = may_train and not (problem.is_table and rows > MANY_LINKS * problem.train.frame_count)
    linear: list[Strategy] = [LinearDirections(may_train)] if problem.networks is None else []
    for strategy in [*linear, *([TrainedAVAE(), TrainedAVAE(longer=True)] if may_train else [])]:
        first = len(assessed)
        yield strategy
        best = max(assessed[first:], key=lambda assessment: assessment.rank)
        # Another latent can only help where this one missed something.
        if best.candidate.action.is_final or (best.candidate.claims.factors and not best.findings.misses_state):
            return
        # Convolutions and the user's networks may show nothing until they have trained for longer.
        if (
            strategy not in linear
            and reads_components(problem, problem.compressed)
            and not best.is_closer_than([one for one in assessed[:first] if not one.candidate.action.is_partial])
        ):
            return
