"""`symfactor transform`: a log's coordinates or latents, as a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from symfactor.cli.console import print_line, progress_display
from symfactor.cli.sources import Source, with_source
from symfactor.errors import InputError

if TYPE_CHECKING:
    import numpy as np


@with_source
def transform(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.", show_default=False)],
    source: Source,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv, .parquet or .npz file.", show_default=False)],
    latents: Annotated[bool, typer.Option("--latents", help="Write latents in the place of coordinates.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a row for each transition: the coordinates before, the action, and the coordinates after."""
    from symfactor.data.write import TABLE_SUFFIXES, check_target, write_table
    from symfactor.following import readings
    from symfactor.model import load

    out = check_target(out, overwrite, TABLE_SUFFIXES)
    if not source.is_world and out.exists() and out.samefile(source.location):
        raise InputError(f"{out} is the log itself. Choose another name.")
    model = load(directory)
    names = [f"z{dim}" for dim in range(model.structure.latent_dim)] if latents else model.coordinate_names
    if not names:
        raise InputError(f"The run in {directory} found no coordinates. --latents writes its latents.")
    log, unknown = source.open_for(model), 0

    def parts() -> Iterator[tuple["np.ndarray", "np.ndarray"]]:
        nonlocal unknown
        done = 0
        for reader, before, after in readings(model, log, range(len(log))):
            progress("Transforming", done := done + len(before.latents), len(log))
            unknown += int((~before.is_familiar).sum())
            yield (before.latents, after.latents) if latents else (reader.locate(before), reader.locate(after))

    with progress_display() as progress:
        write_table(out, "latents" if latents else "coordinates", names, log, parts())
    if not model.structure.explained:
        print_line("Warning: This run did not pass its checks, so the values are a guess.", stderr=True)
    if unknown:
        marked = "Their latents are the nearest that the model has" if latents else "They have -1, or no value"
        print_line(f"Warning: The state is not known in {unknown:,} of the rows. {marked}.", stderr=True)
    print_line(f"Wrote {len(log):,} rows to {out}")
