"""The `fast` recipe: the cheapest strategy first, and a costlier one only while that leaves hope."""

from collections.abc import Iterator, Sequence

from symfactor.discovery.embedding import States
from symfactor.embed.latent import LinearDirections, TrainedAVAE
from symfactor.embed.pieces.strategy import pieces_if_any
from symfactor.embed.strategy import Strategy
from symfactor.embed.table import TableOfStates
from symfactor.problem.backbones import reads_components
from symfactor.problem.prepared import Problem
from symfactor.problem.split import FEW_STATES
from symfactor.recipes.displacements import for_displacements
from symfactor.verify.judge import Assessment

LEAST_ROWS_TO_LEARN = 270


def fast(problem: Problem, assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    return (for_displacements if problem.log.data.continuous else _for_labels)(problem, assessed)


def _for_labels(problem: Problem, assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    yield TableOfStates()
    table, rows = assessed[-1].candidate.action, len(problem.train.rows)
    has_few_states = table.states is not None and table.states.max() < min(FEW_STATES, rows / 3)
    for pieces in () if has_few_states else pieces_if_any(problem):
        yield pieces
        # With every site read, what is left is a fault of the log, which no training mends.
        if not assessed[-1].findings.misses_state:
            return
    if table.is_final or rows < LEAST_ROWS_TO_LEARN:
        return
    may_train = not isinstance(table.embedding, States) or table.embedding.states.max() >= min(FEW_STATES, rows)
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
            and not best.is_closer_than(assessed[:first])
        ):
            return
