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
_CHOICES = {
    "action_leads": ("auto", "from", "to"),
    "resets": ("auto", "none", *RESET_OFFSETS, "jumps"),
    "env_axis": ("auto", "0", "1", "none"),
}


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def as_list(names: Names) -> list[str]:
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
    words = {
        name: str(given[name]).strip().lower() for name in (*_CHOICES, "image_size") if given.get(name) is not None
    }
    for name, word in words.items():
        takes_number = name in ("resets", "image_size")
        if word not in _CHOICES.get(name, ()) and not (takes_number and _is_count(word)):
            allowed = [*_CHOICES.get(name, ()), *["a whole number above 1"] * takes_number]
            raise InputError(f"{flag(name)} takes {', '.join(allowed)}; not {given[name]!r}.")
    checked: dict[str, Any] = {name: int(word) if name == "image_size" else word for name, word in words.items()}
    if given.get("lag") is not None:
        if not re.fullmatch(r"-?[0-9]{1,6}", str(given["lag"]).strip()):
            raise InputError(f"--lag takes a whole number of rows; not {given['lag']!r}.")
        checked["lag"] = int(given["lag"])
    return ReadOptions(**{name: value for name, value in given.items() if value is not None} | checked)


def _is_count(word: str) -> bool:
    return word.isdecimal() and len(word) < 10 and int(word) > 1
