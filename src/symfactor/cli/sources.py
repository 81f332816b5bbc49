"""The SOURCE argument and the reader options, shared by every command that reads transitions."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import typer

from symfactor.data.options import ReadOptions, flag
from symfactor.errors import InputError

if TYPE_CHECKING:
    from symfactor.data.transitions import Transitions
    from symfactor.worlds import World

_PANEL = "Reading the source"
_SOURCE_HELP = "A file or folder of transitions, or the name of a built-in world."


@dataclass(frozen=True)
class Source:
    """An absolute path or a world's name, with the options that were given for it."""

    location: str
    is_world: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def named(cls, name: str, **options: Any) -> Self:
        """The path `name` where it exists, or else the built-in world."""
        coil_dir = options.pop("coil_dir", None)
        path = Path(name).expanduser()
        if name and path.exists() and not _shadows_world(name):
            return cls(str(path.resolve()), options=options)
        from symfactor import worlds

        if not worlds.is_world(name):
            raise InputError(
                f"{name}: There is no such file, folder or built-in world. `symfactor worlds` lists those."
            )
        if options:
            raise InputError(f"{flag(next(iter(options)))} is for files, and {name} is a built-in world.")
        return cls(name, True, {"coil_dir": str(Path(coil_dir).expanduser().resolve())} if coil_dir else {})

    @classmethod
    def from_json(cls, description: dict[str, Any]) -> Self:
        location, options = description.get("world", description.get("path")), description.get("options", {})
        if not isinstance(location, str) or not isinstance(options, dict):
            raise InputError("The run does not say which path or world it was fitted on.")
        return cls(location, "world" in description, options)

    def to_json(self) -> dict[str, Any]:
        return {"world" if self.is_world else "path": self.location, "options": self.options}

    def world(self) -> "World | None":
        """The built-in world with its ground truth, or None for a file."""
        if not self.is_world:
            return None
        from symfactor import worlds

        return worlds.make(self.location, coil_dir=self.options.get("coil_dir"))

    def open(self) -> "Transitions":
        from symfactor.data.read import read

        world = self.world()
        return read(self.location, **self.options) if world is None else world.transitions()


def _shadows_world(name: str) -> bool:
    """Whether `name` is a world's, and also that of a folder without transitions, such as an earlier run."""
    if not Path(name).is_dir():
        return False
    from symfactor.data.read import holds_transitions

    if holds_transitions(Path(name)):
        return False
    from symfactor import worlds

    return worlds.is_world(name)


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's parameter `source: Source` into the argument SOURCE and the reader options.

    Where the parameter has the default None, the source is the option `--source` instead.
    """
    signature = inspect.signature(command, eval_str=True)
    option = typer.Option("--source", metavar="SOURCE", help=_SOURCE_HELP)
    argument = typer.Argument(metavar="SOURCE", help=_SOURCE_HELP, show_default=False)
    optional = signature.parameters["source"].default is None
    annotation = Annotated[str | None, option] if optional else Annotated[str, argument]
    own = [p.replace(annotation=annotation) if p.name == "source" else p for p in signature.parameters.values()]
    shared = _reader_parameters()

    @functools.wraps(command)
    def run(*, source: str | None, **arguments: Any) -> None:
        given = {p.name: value for p in shared if (value := arguments.pop(p.name)) != p.default}
        if source is None and given:
            raise InputError(f"{flag(next(iter(given)))} says how to read a source. Give --source too.")
        command(source=None if source is None else Source.named(source, **given), **arguments)

    run.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
    return run


def _reader_parameters() -> list[inspect.Parameter]:
    described = [(option.name, option.default, dict(option.metadata)) for option in fields(ReadOptions)]
    described.append(("coil_dir", None, {"metavar": "DIR", "help": "The folder of the COIL-100 photographs."}))
    parameters = []
    for name, default, texts in described:
        option = typer.Option(flag(name), rich_help_panel=_PANEL, show_default=False, **texts)
        annotation = Annotated[bool, option] if default is False else Annotated[str | None, option]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    return parameters
