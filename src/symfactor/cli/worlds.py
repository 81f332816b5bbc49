"""`symfactor worlds` and `symfactor generate`: the built-in worlds, and their transitions as a file."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from symfactor.cli.console import console, print_line
from symfactor.cli.options import CoilDir, DataFile
from symfactor.errors import InputError

_variant = partial(typer.Option, rich_help_panel="Variants")


def worlds() -> None:
    """List the built-in worlds."""
    from rich.table import Table

    from symfactor.worlds.registry import WORLDS

    table = Table(box=None, pad_edge=False)
    table.add_column("world", no_wrap=True)
    for heading in ("group", "what it is", "needs"):
        table.add_column(heading)
    for entry in WORLDS:
        name = entry.name + "".join(f" ({alias})" for alias in entry.aliases)
        table.add_row(name, entry.group, entry.summary, entry.needs)
    console().print(table)


def generate(
    world: Annotated[str, typer.Argument(metavar="WORLD", help="A name from `symfactor worlds`.", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .npz to write.", show_default=False)],
    seed: Annotated[int, typer.Option(min=0, help="Seeds the variants, and a world that is random or sampled.")] = 0,
    count: Annotated[int | None, typer.Option(min=1, help="The number of transitions of a sampled world.")] = None,
    with_factors: Annotated[bool, typer.Option("--with-factors", help="Store the true factors too.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    coil_dir: CoilDir = None,
    data_file: DataFile = None,
    coverage: Annotated[int | None, _variant(help="Each state offers only this many actions.")] = None,
    ood: Annotated[bool, _variant("--ood", help="Only the right-most COIL object turns.")] = False,
    walk: Annotated[int | None, _variant(help="Log one random walk of this many steps.")] = None,
    entangled: Annotated[bool, _variant("--entangled", help="Each action moves two or three factors.")] = False,
    flaw: Annotated[str | None, _variant(help="wall, trap, slips, shuffled or look-alike.")] = None,
    noise: Annotated[float | None, _variant(help="Gaussian sensor noise; on [0, 1] for pixels.")] = None,
    anonymous: Annotated[bool, _variant("--anonymous", help="Shuffle the rows, and number the actions.")] = False,
) -> None:
    """Write a built-in world's transitions as an .npz."""
    from symfactor.data.write import check_target, write_npz
    from symfactor.worlds import FiniteWorld, make
    from symfactor.worlds.variants import Variant

    check_target(out, overwrite)
    built = make(world, coil_dir, data_file=data_file, seed=seed, count=count)
    if count is not None and isinstance(built, FiniteWorld):
        raise InputError(f"{built.name} logs each of its transitions once. For {count:,} rows, give --walk {count}.")
    log = Variant(entangled, coverage, ood, walk, flaw, noise, anonymous).apply(built, seed).log()
    extra = {"factors": log.factors, "next_factors": log.next_factors} if with_factors else None
    path = write_npz(log.transitions, out, overwrite, extra=extra)
    print_line(f"Wrote {len(log.transitions):,} transitions of {built.name} to {path}.")
