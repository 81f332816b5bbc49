"""The pipeline: learners propose models, the best on the validation rows is chosen, and the judge gives its verdict."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from symfactor.core.candidate import Candidate, Learner
from symfactor.core.clock import TimeUpError, is_late, time_limit, was_cut
from symfactor.core.judge.momentum import momentum
from symfactor.core.judge.verdict import Assessment, assess, best_of, judge
from symfactor.core.least_squares import least_squares
from symfactor.core.preparation import Prepared
from symfactor.core.record import Evidence
from symfactor.core.training_data import TrainingData
from symfactor.errors import DivergedError
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.kinds.registry import Chooser
from symfactor.structure import Structure

OVERTIME = 0.1
"""The share of a time limit by which the judge may pass it."""


class Solution(NamedTuple):
    candidate: Candidate
    prepared: Prepared
    structure: Structure
    evidence: Evidence


def solve(prepare_log: Callable[..., Prepared], recipe: Sequence[Chooser], seconds: float, limit: float) -> Solution:
    """Try the recipe's learners until a model passes or the `seconds` are up, and judge the best one.

    The seconds are what is left of the user's `limit`, which the reasons name.
    """
    prepared, history, end = None, [], time.monotonic() + (1 + OVERTIME) * seconds
    with time_limit(seconds):
        with suppress(TimeUpError):
            prepared = prepare_log()
            history = _attempts(recipe, prepared)
            has_passed = any(one.passed for one in history)
            if prepared.validation.mask and history and (not has_passed or _has_rules(history)) and not is_late():
                whole = _with_every_column(recipe, prepare_log(masks=False))
                # The cells of a grid are no columns of their own, so its rules are better with every one.
                if whole and (not has_passed or _has_rules([one for one in whole[1] if one.passed])):
                    prepared, history = whole
        was_hurried = was_cut()
    data, validation, test = prepared = prepared or prepare_log(hurried=True)
    history = history or [assess(_last_resort(data), "least-squares matrices", data, validation)]
    candidate = best_of(history).candidate
    with time_limit(end - time.monotonic()):
        with suppress(TimeUpError):
            candidate = candidate.refitted(data, test)
        return Solution(candidate, prepared, *judge(candidate, history, data, test, was_hurried, limit))


def _attempts(recipe: Sequence[Chooser], prepared: Prepared) -> list[Assessment]:
    """The assessment of each model that the recipe leads to in time."""
    data, rows, history = prepared.data, prepared.validation, list[Assessment]()
    if data.shared(momentum):
        return history
    learners = (learner for choose in recipe for learner in choose(data, history))
    with suppress(TimeUpError):
        for number, learner in enumerate(learners, 1):
            if history and is_late():
                break
            data.context.announce(f"Attempt {number}: {learner.title}.")
            first = len(history)
            for candidate in _proposals(learner, data):
                history.append(latest := assess(candidate, learner.title, data, rows))
                if latest.is_final or not latest.is_closer_than(history[first:-1]) or is_late():
                    break
            # A model that passed leaves the rest of the time to the judge.
            if was_cut() or (any(one.passed for one in history[first:]) and is_late()):
                break
            if len(history) > first and not history[-1].is_final:
                data.context.announce(f"Attempt {number} fell short. {history[-1].findings.reasons[0]}")
    return history


def _has_rules(history: list[Assessment]) -> bool:
    return any(one.candidate.claims.rules for one in history)


def _proposals(learner: Learner, data: TrainingData) -> Iterator[Candidate]:
    try:
        yield from learner.propose(data)
    except DivergedError as error:
        yield _last_resort(data, doubts=[f"{error} Try another seed."])


def _last_resort(data: TrainingData, **remarks: Any) -> Candidate:
    return least_squares(data, LieDynamics.by_least_squares if data.continuous else None, **remarks)


def _with_every_column(recipe: Sequence[Chooser], whole: Prepared) -> tuple[Prepared, list[Assessment]] | None:
    """A column may look free and not be: in a short or noisy log, or if it seldom changes.

    The whole log stands if a model of it passes, if it has momentum, or if it is a table in which every action has one
    outcome.
    """
    data = replace(whole.data, context=replace(whole.data.context, checkpoints=None))
    history = _attempts(recipe, whole := whole._replace(data=data))
    is_deterministic = data.is_table and not any(violation.shares_source for violation in data.violations)
    is_better = data.shared(momentum) or any(one.passed for one in history) or (history and is_deterministic)
    return (whole, history) if is_better else None
