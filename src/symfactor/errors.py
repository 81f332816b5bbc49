"""The errors that symfactor raises on purpose. The command line prints them as one message and exits with 2."""


class SymfactorError(Exception):
    """Base of every error whose message is written for the user."""


class InputError(SymfactorError, ValueError):
    """Data or an argument cannot be used. The message names the place and the cure."""


class RunError(SymfactorError, ValueError):
    """A run's folder cannot be read or written as asked."""


class UnreachableGoalError(SymfactorError, ValueError):
    """No sequence of the available actions leads to the goal."""


class PlanWarning(UserWarning):
    """A plan reaches its goal, but a shorter one may exist."""


class UnfamiliarWarning(UserWarning):
    """An observation is unlike the log's, so the model may have read it wrongly."""
