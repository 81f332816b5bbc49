"""The errors that symfactor raises on purpose. The command line prints them as one message and exits with 2."""

from collections.abc import Sequence
from typing import Any, Self

from symfactor.structure import quoted


class SymfactorError(Exception):
    """Base of every error whose message is written for the user."""


class InputError(SymfactorError, ValueError):
    """Data or an argument cannot be used. The message names the place and the cure."""


class RunError(SymfactorError, ValueError):
    """A run's folder cannot be read or written as asked."""


class DivergedError(SymfactorError):
    """A loss or a weight became NaN or infinite in training. The module is of no further use."""


class UnreachableGoalError(SymfactorError, ValueError):
    """There is no plan that is sure to arrive.

    Attributes:
        why: the cause, as a clause.
        is_impossible: whether no actions at all lead to the goal. Otherwise that is only unknown.
        to_try: actions from the start, of which the last would teach the model something; empty if there are none.
    """

    why, is_impossible = "", False
    to_try: Sequence[Any] = ()

    @classmethod
    def impossible(cls, why: str) -> Self:
        error = cls(f"The goal cannot be reached. It is impossible: {why}.")
        error.why, error.is_impossible = why, True
        return error

    @classmethod
    def ambiguous(cls) -> Self:
        why = "the start could be several places, since one observation does not show the state"
        error = cls(f"There is no sure plan: {why}. Find the state with `model.track`, and plan with `model.route`.")
        error.why = why
        return error

    @classmethod
    def unknown(cls, why: str, to_try: Sequence[Any] = (), *, has_guessed: bool = False) -> Self:
        advice = "Log more moves"
        if to_try:
            where = f"after {quoted(to_try[:-1], 12)}" if len(to_try) > 1 else "at the start"
            advice = f"Try {to_try[-1]!r} {where} and fit again"
        advice += "." if has_guessed else ", or pass guess=True for a plan that may not arrive."
        error = cls(f"It is unknown whether the goal can be reached: {why}. {advice}")
        error.why, error.to_try = why, list(to_try)
        return error


class PlanWarning(UserWarning):
    """A plan is a guess, or it reaches its goal but a shorter one may exist."""


class UnfamiliarWarning(UserWarning):
    """An observation is unlike the log's, so the model cannot read it."""
