"""The options of the readers, for `symfactor.read` and the command line."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from symfactor.errors import InputError

ActionKind = Literal["auto", "discrete", "continuous"]
Names = str | Sequence[str] | None


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclass(frozen=True)
class ReadOptions:
    """Names are a list, or one string with commas between them, and may hold the wildcards `*` and `?`."""

    observations: Names = None
    actions: Names = None
    next_observations: Names = None
    episode: Names = None
    ends: Names = None
    one_episode: bool = False
    ignore: Names = None
    action_kind: ActionKind = "auto"
    factors: Names = None
    grid: str | Sequence[int] | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None


def read_options(given: dict[str, Any]) -> ReadOptions:
    known = [option.name for option in fields(ReadOptions)]
    if unknown := sorted(given.keys() - known):
        raise InputError(f"There is no reader option {unknown[0]!r}. The options are {', '.join(known)}.")
    return ReadOptions(**given)
