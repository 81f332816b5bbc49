"""The SOURCE argument and the reader options, shared by every command that reads transitions."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import typer

from symfactor.data.options import ReadOptions, flag
from symfactor.errors import InputError

if TYPE_CHECKING:
    from symfactor.data.transitions import Transitions
    from symfactor.model import Model

_PANEL = "Reading the source"
_SOURCE_HELP = "A file or folder of transitions, or the name of a built-in world."
_OPTION_TEXTS = {
    "observations": ("NAMES", "The arrays or columns that hold the observations, such as x,y or 'px*' or 'vals[0:3]'."),
    "actions": ("NAMES", "The array or columns that hold the actions."),
    "next_observations": ("NAMES", "The arrays or columns that hold the next observations."),
    "episode": ("NAMES", "The array or columns that say which episode a row belongs to."),
    "ends": ("NAMES", "The flags that are set on the last row of an episode."),
    "time": ("NAME", "The array or column of times. The actions are then rates, and are multiplied by the intervals."),
    "one_episode": (None, "The rows are one unbroken episode."),
    "ignore": ("NAMES", "Arrays or columns to leave out."),
    "action_kind": ("KIND", "discrete or continuous, where the values leave doubt."),
    "factors": ("NAMES", "The array or columns of true factors. Without actions, they form a factor grid."),
    "grid": ("SIZES", "The sizes of a full factor grid, last fastest, such as 6,6,2."),
    "separator": ("CHAR", "What stands between the columns of a text table, or the word tab or space."),
    "decimal": ("CHAR", "The decimal mark of a text table: a point or a comma."),
    "encoding": ("NAME", "The encoding of a text table, such as cp1251."),
    "columns": ("NAMES", "The names of the columns of a text table that has no header."),
    "action_leads": ("from|to", "Whether a row's action leads from its observation, or led to it."),
    "lag": ("ROWS", "By how many rows the observations lag behind the actions."),
    "resets": (
        "WHERE",
        "Which rows are resets: none; same-step, next-step or previous-step, counted from a flag; every Nth; or jumps.",
    ),
    "env_axis": ("0|1|none", "The axis of the arrays that counts environments or episodes."),
    "targets": ("NAMES", "The state of which the actions are absolute targets, or none."),
    "image_size": ("PIXELS", "Scale pictures down to this longer side. A robot's are scaled to 96."),
    "coil_dir": ("DIR", "The folder of the COIL-100 photographs, for built-in worlds."),
}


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
            return cls(str(path.absolute()), options=options)
        from symfactor import worlds

        if not worlds.is_world(name):
            raise InputError(
                f"{name}: There is no such file, folder or built-in world. `symfactor worlds` lists those."
            )
        if options:
            raise InputError(f"{flag(next(iter(options)))} is for files, and {name} is a built-in world.")
        return cls(name, True, {"coil_dir": str(Path(coil_dir).expanduser().resolve())} if coil_dir else {})

    def to_json(self) -> dict[str, Any]:
        return {"world" if self.is_world else "path": self.location, "options": self.options}

    def open(self) -> "Transitions":
        if self.is_world:
            from symfactor import worlds

            return worlds.make(self.location, **self.options).transitions()
        from symfactor.data.read import read

        return read(self.location, **self.options)

    def open_for(self, model: "Model") -> "Transitions":
        """With the columns of a model's own log. Without options, a file is read as one of its kind was for the fit."""
        from symfactor.data.merging import actions_in_order, in_order

        fitted = model.record.source or {}
        is_alike = not self.is_world and "path" in fitted and Path(fitted["path"]).suffix == Path(self.location).suffix
        log = replace(self, options=self.options or fitted.get("options", {}) if is_alike else self.options).open()
        try:
            if log.continuous != model.continuous or (log.continuous and len(log.labels) != len(model.actions)):
                raise InputError("Its actions are of another kind than the run's.")
            names, config = model.record.config.get("column_names") or [], model.record.config
            if "time" in log.fields and log.from_rates != bool(config.get("from_rates")):
                raise InputError("Only one has rates that were multiplied by intervals. Give --time, or --ignore it.")
            log.actions = actions_in_order(log, config.get("action_names") or [])
            log.observations, log.next_observations = (
                in_order(rows, log.column_names, names) for rows in (log.observations, log.next_observations)
            )
            coding = {field.name: field.words for field in model.forms.fields}
            if any(coding.get(field.name, field.words) != field.words for field in log.source_fields):
                raise InputError("Its columns of words hold other words than the run's.")
            if log.observation_shape != model.sized_for(log.observations[:1]).forms.shape:
                raise InputError(
                    f"Its observations have shape {log.observation_shape}, and the run's {model.forms.shape}."
                )
        except InputError as error:
            raise InputError(f"{self.location} does not match the run. {error}") from None
        return log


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

    Where the parameter has the default None, the source is the option `--source` instead. A `list[Source]` is one or
    more arguments, which share the options.
    """
    signature = inspect.signature(command, eval_str=True)
    option = typer.Option("--source", metavar="SOURCE", help=_SOURCE_HELP)
    is_list = signature.parameters["source"].annotation == list[Source]
    argument = typer.Argument(metavar="SOURCE" + "..." * is_list, help=_SOURCE_HELP, show_default=False)
    optional = signature.parameters["source"].default is None
    annotation: Any = Annotated[list[str], argument] if is_list else Annotated[str, argument]
    annotation = Annotated[str | None, option] if optional else annotation
    own = [p.replace(annotation=annotation) if p.name == "source" else p for p in signature.parameters.values()]
    shared = _reader_parameters()

    @functools.wraps(command)
    def run(*, source: Any, **arguments: Any) -> None:
        given = {p.name: value for p in shared if (value := arguments.pop(p.name)) != p.default}
        if source is None and given:
            raise InputError(f"{flag(next(iter(given)))} says how to read a source. Give --source too.")
        sources = [Source.named(name, **given) for name in (source if is_list else [source]) if name is not None]
        command(source=sources if is_list else next(iter(sources), None), **arguments)

    run.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
    return run


def _reader_parameters() -> list[inspect.Parameter]:
    parameters = []
    for name, default in {**asdict(ReadOptions()), "coil_dir": None}.items():
        metavar, text = _OPTION_TEXTS[name]
        option = typer.Option(flag(name), metavar=metavar, help=text, rich_help_panel=_PANEL, show_default=False)
        annotation = Annotated[bool, option] if default is False else Annotated[str | None, option]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    return parameters
