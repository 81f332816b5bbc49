"""The options of the readers, stated once for `symfactor.read` and the command line."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from symfactor.errors import InputError

ActionKind = Literal["auto", "discrete", "continuous"]
Names = str | Sequence[str] | None


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _option(metavar: str | None, text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text})


@dataclass(frozen=True)
class ReadOptions:
    """Names are a list, or one string with commas between them, and may hold the wildcards `*` and `?`."""

    observations: Names = _option("NAMES", "The arrays or columns that hold the observations, such as x,y or 'px*'.")
    actions: Names = _option("NAMES", "The array or columns that hold the actions.")
    next_observations: Names = _option("NAMES", "The arrays or columns that hold the next observations.")
    episode: Names = _option("NAMES", "The array or column that says which episode a row belongs to.")
    ends: Names = _option("NAMES", "The flags that are set on the last row of an episode.")
    one_episode: bool = _option(None, "The rows are one unbroken episode.", False)
    ignore: Names = _option("NAMES", "Arrays or columns to leave out.")
    action_kind: ActionKind = _option("KIND", "discrete or continuous, where the values leave doubt.", "auto")
    factors: Names = _option("NAMES", "The array or columns that hold the factors of a factor grid.")
    grid: str | Sequence[int] | None = _option("SIZES", "The sizes of a full factor grid, last fastest, such as 6,6,2.")
    separator: str | None = _option("CHAR", "What stands between the columns of a text table.")
    decimal: str | None = _option("CHAR", "The decimal mark of a text table: . or ,")
    encoding: str | None = _option("NAME", "The encoding of a text table, such as cp1251.")


def read_options(given: dict[str, Any]) -> ReadOptions:
    known = [option.name for option in fields(ReadOptions)]
    if unknown := sorted(given.keys() - known):
        raise InputError(f"There is no reader option {unknown[0]!r}. The options are {', '.join(known)}.")
    return ReadOptions(**given)
