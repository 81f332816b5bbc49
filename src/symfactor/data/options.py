"""The options of the readers, for `symfactor.read` and the command line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from symfactor.errors import InputError

ActionKind = Literal["auto", "discrete", "continuous"]
Names = str | Sequence[str] | None

RESET_OFFSETS = {"same-step": 0, "next-step": 1, "previous-step": -1}
"""How many rows after a flag the reset stands."""
_COUNT, _LAG = "a whole number above 1", "a whole number of rows"
_PATTERNS = {_COUNT: "0*([2-9]|[1-9][0-9]{1,8})", _LAG: "-?[0-9]{1,6}"}
_CHOICES = {
    "action_leads": ("auto", "from", "to"),
    "resets": ("auto", "none", *RESET_OFFSETS, "jumps", _COUNT),
    "env_axis": ("auto", "0", "1", "none"),
    "image_size": (_COUNT,),
    "lag": (_LAG,),
}


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def as_list(names: Names | Sequence[int]) -> list[str]:
    return [str(name) for name in (names.split(",") if isinstance(names, str) else names or ())]


@dataclass(frozen=True)
class ReadOptions:
    """Names are a list, or one string with commas between them, and may hold the wildcards `*` and `?`."""

    observations: Names = None
    actions: Names = None
    next_observations: Names = None
    episode: Names = None
    ends: Names = None
    time: Names = None
    one_episode: bool = False
    ignore: Names = None
    action_kind: ActionKind = "auto"
    factors: Names = None
    grid: str | Sequence[int] | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    columns: Names = None
    action_leads: str = "auto"
    lag: int | None = None
    resets: str = "auto"
    env_axis: str = "auto"
    targets: Names = None
    image_size: int | None = None


def read_options(given: dict[str, Any]) -> ReadOptions:
    known = [option.name for option in fields(ReadOptions)]
    if unknown := sorted(given.keys() - known):
        raise InputError(f"There is no reader option {unknown[0]!r}. The options are {', '.join(known)}.")
    values = {name: value for name, value in given.items() if value is not None}
    for name in (name for name in _CHOICES if name in values):
        word = str(values[name]).strip().lower()
        if not any(re.fullmatch(_PATTERNS.get(choice, choice), word) for choice in _CHOICES[name]):
            raise InputError(f"{flag(name)} takes {', '.join(_CHOICES[name])}; not {given[name]!r}.")
        values[name] = int(word) if name in ("lag", "image_size") else word
    return ReadOptions(**values)
