"""`symfactor fit`."""

import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from symfactor.cli.console import print_line, progress_display
from symfactor.cli.options import Device, Recipe
from symfactor.cli.show import print_structure
from symfactor.cli.sources import Source, with_source
from symfactor.data.notes import labelled
from symfactor.errors import InputError, RunError
from symfactor.storage import checkpoints
from symfactor.storage.folder import REPORT, RunFolder

if TYPE_CHECKING:
    from symfactor.model import Model
    from symfactor.recipes.fitting import Fitting
    from symfactor.recipes.paper_settings import PaperSettings

NO_RESULT = 3
_PAPER = "The paper recipe"


@with_source
def fit(
    source: list[Source],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the run.", show_default=False)],
    seed: Annotated[int, typer.Option(help="The same seed gives the same result on one machine.")] = 0,
    recipe: Annotated[Recipe, typer.Option(help="`paper` is the published method, and takes hours.")] = Recipe.fast,
    device: Device = Device.auto,
    groups: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A known partition: a JSON list of lists of action labels.")
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop by then, and judge and save the best model so far.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the last checkpoint in DIR.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run in DIR.")] = False,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="quick, or a world's published settings.", rich_help_panel=_PAPER),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change one setting.", rich_help_panel=_PAPER),
    ] = None,
) -> None:
    """Find the groups in one log or several, learn the model and check it. Exits with 3 if it is not explained."""
    folder = RunFolder(out)
    # The folder is not made until the log has been read.
    with checkpoints.claimed(out) if out.is_dir() else nullcontext():
        _check_folder(folder, may_replace=overwrite or resume)
    settings = _paper_settings(recipe, preset, changes or [], source[0])
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"--time-limit must be a number of seconds above 0, not {time_limit:g}.")
    start = time.monotonic()
    from symfactor.data.merging import merged

    data = merged([one.open() for one in source], [one.location for one in source])
    # Reading counts against the limit, and loading the libraries does not.
    spent = time.monotonic() - start
    for note in data.notes:
        print_line(labelled(note), stderr=True)

    from symfactor.data.groups import read_groups

    given = None if groups is None else read_groups(groups, data.labels)

    from symfactor.recipes.fitting import Fitting
    from symfactor.storage.manifest import read_description

    with progress_display() as progress:
        fitting = Fitting(
            data,
            seed,
            recipe.value,
            given,
            device.value,
            settings,
            progress=progress,
            time_limit=time_limit,
            seconds_spent=spent,
        )
        with checkpoints.claimed(out):
            # Another fit may have come and gone while the log was read.
            _check_folder(folder, may_replace=overwrite or resume)
            if resume and not overwrite and folder.holds_run() and not checkpoints.belongs_to_a_fit(out):
                structure, manifest = read_description(folder)
                checkpoints.require_same(out, manifest.config, fitting.config)
            else:
                model = _run(fitting, out, resume=resume)
                others = {"others": [one.location for one in source[1:]]} if source[1:] else {}
                model.record = replace(model.record, source=source[0].to_json() | others)
                progress("Writing the run and its report", 0, 0)
                _write(model, folder, overwrite=overwrite or resume)
                structure = model.structure
    print_structure(structure)
    print_line(f"Run saved in {out}. Open {out / REPORT} to explore it.")
    raise typer.Exit(0 if structure.explained else NO_RESULT)


def _check_folder(folder: RunFolder, *, may_replace: bool) -> None:
    if checkpoints.is_unfinished(folder.path) and not may_replace:
        raise RunError(f"{folder.path} holds an unfinished fit. Go on with --resume, or start again with --overwrite.")
    folder.check_writable(overwrite=may_replace)


def _run(fitting: "Fitting", out: Path, *, resume: bool) -> "Model":
    checkpoint_folder = checkpoints.begin(out, fitting.config, resume=resume)
    try:
        return fitting.run(checkpoint_folder)
    except KeyboardInterrupt:
        print_line("Interrupted. To go on, repeat the command with --resume.", stderr=True)
        raise
    except InputError:
        # What was trained is kept: the fault may be a passing one, such as a disk that went away.
        if not checkpoints.is_unfinished(out):
            checkpoints.discard(out)
        raise


def _write(model: "Model", folder: RunFolder, *, overwrite: bool) -> None:
    from symfactor.report import render_report
    from symfactor.storage.format import serialise

    files = serialise(model.structure, model.codec, model.dynamics, model.record)
    folder.write(files | {REPORT: render_report(model).encode()}, overwrite=overwrite)
    checkpoints.discard(folder.path)


def _paper_settings(recipe: Recipe, name: str | None, changes: list[str], source: Source) -> "PaperSettings | None":
    if recipe != Recipe.paper:
        if name or changes:
            raise InputError("--preset and --set are for --recipe paper. The fast recipe has no settings.")
        return None
    from symfactor.recipes.paper_settings import preset

    if wrong := [change for change in changes if "=" not in change]:
        raise InputError(f"--set takes NAME=VALUE, not {wrong[0]!r}.")
    settings = preset(name or _published_preset(source))
    return settings.override(**dict(change.split("=", 1) for change in changes))


def _published_preset(source: Source) -> str:
    """A built-in world's preset goes by its name in the paper. Any other source has the default."""
    from symfactor.recipes.paper_settings import PRESETS
    from symfactor.worlds.registry import entry_for

    names = entry_for(source.location).names if source.is_world else ()
    return next((name for name in map(str.lower, names) if name in PRESETS), "default")
