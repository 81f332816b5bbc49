"""The pipeline: from a log to a model with a verdict."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from symfactor.algebra.decomposition import Partition
from symfactor.candidate import Candidate
from symfactor.clock import TimeUpError, is_late, time_limit, was_cut
from symfactor.data.frames import FrameGraph
from symfactor.discovery.action import GroupAction
from symfactor.discovery.factorise import factorise
from symfactor.embed.strategy import Recipe, Strategy
from symfactor.networks.custom import Custom
from symfactor.problem.prepared import Problem, prepare
from symfactor.realise.best_effort import best_effort
from symfactor.realise.candidates import realise
from symfactor.training import DivergedError, FitContext
from symfactor.verify.judge import Assessment, Judged, assess, conclude

OVERTIME = 0.1
"""The share of a time limit by which the judge may pass it."""


def solve(
    log: FrameGraph,
    groups: Partition | None,
    own: Custom | None,
    recipe: Recipe,
    context: FitContext,
    seconds: float,
    limit: float,
) -> Judged:
    """Try the recipe's strategies until a model passes or the `seconds` are up, and judge the best one.

    The seconds are what is left of the user's `limit`, which the reasons name.
    """
    problem, assessed, end = None, [], time.monotonic() + (1 + OVERTIME) * seconds
    with time_limit(seconds):
        with suppress(TimeUpError):
            problem = prepare(log, groups, own, context)
            assessed = _attempts(recipe, problem)
            if problem.mask and not _has_passed(assessed) and not is_late():
                problem, assessed = _with_every_column(recipe, problem) or (problem, assessed)
        was_hurried = was_cut()
    problem = problem or prepare(log, groups, own, context, hurried=True)
    assessed = assessed or [assess(best_effort(GroupAction(), problem), problem, "least-squares matrices")]
    with time_limit(end - time.monotonic()):
        return conclude(assessed, problem, was_hurried, limit)


def _attempts(recipe: Recipe, problem: Problem) -> list[Assessment]:
    """The assessment of each model that the recipe leads to in time."""
    assessed: list[Assessment] = []
    with suppress(TimeUpError):
        for number, strategy in enumerate(recipe(problem, assessed), 1):
            if assessed and is_late():
                break
            problem.context.announce(f"Attempt {number}: {strategy.title}.")
            first = len(assessed)
            for candidate in _three_steps(strategy, problem, number):
                assessed.append(latest := assess(candidate, problem, strategy.title))
                if latest.is_final or not latest.is_closer_than(assessed[first:-1]) or is_late():
                    break
            # A model that passed leaves the rest of the time to the judge.
            if was_cut() or (latest.is_accepted and is_late()):
                break
            if not latest.is_final:
                problem.context.announce(f"Attempt {number} fell short. {latest.findings.reasons[0]}")
    return assessed


def _three_steps(strategy: Strategy, problem: Problem, attempt: int) -> Iterator[Candidate]:
    """One model or more, each trained further than the last."""
    try:
        embeddings = strategy.embed(problem)  # numbers on which the actions act simply
        action = factorise(embeddings, problem)  # the group and its factors
        yield from realise(action, problem, f"Step 3, attempt {attempt}")  # blocks, matrices, encoder and decoder
    except DivergedError as error:
        yield best_effort(GroupAction(doubts=[f"{error} Try another seed."]), problem)


def _with_every_column(recipe: Recipe, masked: Problem) -> tuple[Problem, list[Assessment]] | None:
    """A column may look free and not be: in a short or noisy log, or if it seldom changes.

    The whole log stands if a model of it passes, or if it is a table in which every action has one outcome.
    """
    context = replace(masked.context, checkpoints=None)
    whole = prepare(masked.unmasked, masked.groups, masked.networks, context, whole=True)
    assessed = _attempts(recipe, whole)
    is_deterministic = whole.is_table and not any(clash.shares_source for clash in whole.clashes)
    return (whole, assessed) if _has_passed(assessed) or (assessed and is_deterministic) else None


def _has_passed(assessed: list[Assessment]) -> bool:
    return any(assessment.is_accepted for assessment in assessed)
