"""The `fast` recipe: the cheapest strategy first, and a costlier one only while that leaves hope."""

from collections.abc import Iterator, Sequence

from symfactor.algebra.lie_partition import LieProduct
from symfactor.discovery.embedding import States
from symfactor.dynamics import LieDynamics
from symfactor.embed.continuous import Eigenfunctions, FreeGenerators
from symfactor.embed.latent import LinearDirections, TrainedAVAE
from symfactor.embed.strategy import Strategy
from symfactor.embed.table import TableOfStates
from symfactor.problem.backbones import reads_components
from symfactor.problem.prepared import Problem
from symfactor.problem.split import FEW_STATES
from symfactor.verify.judge import Assessment

LEAST_ROWS_TO_LEARN = 270
FREE_SIZES = (1, 2, 3, 4)
MOST_FREE_MODELS = 2
NEAR_MISS = 5.0
"""A shortfall of about two failed checks."""


def fast(problem: Problem, assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    return (_for_displacements if problem.log.data.continuous else _for_labels)(problem, assessed)


def _for_labels(problem: Problem, assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    yield TableOfStates()
    table, rows = assessed[-1].candidate.action, len(problem.train.rows)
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


def _for_displacements(problem: Problem, assessed: Sequence[Assessment]) -> Iterator[Strategy]:
    yield Eigenfunctions()
    # A sensor that saturates can pass for an end stop, until a decoder shows that the frames still change there.
    if assessed[-1].findings.doubts and _has_unsound_stops(assessed[-1]):
        yield Eigenfunctions(stops=False)
    first = max(assessed, key=lambda assessment: assessment.rank)
    group, findings, claims = first.candidate.action.group, first.findings, first.candidate.claims
    searches = len(assessed)
    if not isinstance(group, LieProduct):
        return
    known = [block for block in group.blocks if block.columns and findings.unsound.isdisjoint(group.dims([block]))]
    if (findings.misses_state or claims.static_dims or claims.identity_actions) and not findings.refutations:
        for size in FREE_SIZES:
            if sum(bool(later.candidate.action.group) for later in assessed[searches:]) < MOST_FREE_MODELS:
                yield FreeGenerators(known, size)
    # A wider search refines a model. It does not find one where the first saw nothing sound.
    if known or findings.shortfall < NEAR_MISS:
        yield Eigenfunctions(group.blocks, stops=first is assessed[0])


def _has_unsound_stops(assessment: Assessment) -> bool:
    dynamics = assessment.candidate.dynamics
    return isinstance(dynamics, LieDynamics) and not assessment.findings.unsound.isdisjoint(dynamics.stops.dims)
