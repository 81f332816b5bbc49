"""The `fast` recipe for continuous actions."""

from collections.abc import Iterator, Sequence

from symfactor.algebra.lie_partition import LieProduct
from symfactor.dynamics import LieDynamics
from symfactor.embed.continuous import Eigenfunctions, FreeGenerators
from symfactor.embed.strategy import Strategy
from symfactor.problem.prepared import Problem
from symfactor.verify.judge import Assessment

FREE_SIZES = (1, 2, 3, 4)
MOST_FREE_MODELS = 2
NEAR_MISS = 5.0
"""A shortfall of about two failed checks."""


def for_displacements(problem: Problem, assessed: Sequence[Assessment]) -> Iterator[Strategy]:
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
