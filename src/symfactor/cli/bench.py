"""`symfactor bench`: experiments over methods, worlds and seeds."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from symfactor.cli.console import console, plain, print_line
from symfactor.cli.options import CoilDir, DataFile, Device, Recipe
from symfactor.errors import InputError
from symfactor.experiments import COLLECTIONS, SUITES

if TYPE_CHECKING:
    from symfactor.experiments.summaries import Summary

_MOST_SEEDS = 10_000
Names = list[str] | None


def bench(
    suite: Annotated[
        str,
        typer.Argument(metavar="SUITE", help=", ".join([*SUITES, *COLLECTIONS, "or module:NAME"]), show_default=False),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The results' folder. A sweep there is resumed.")],
    methods: Annotated[
        Names, typer.Option("--methods", "--method", help="Names or module:Class, with commas between.")
    ] = None,
    worlds: Annotated[Names, typer.Option("--worlds", "--world", help="Built-in worlds, with commas between.")] = None,
    cases: Annotated[Names, typer.Option("--cases", "--case", help="Only these cases of the suite.")] = None,
    seeds: Annotated[str | None, typer.Option(help="How many, as 5; or which, as 0-4 or 3,7 or 3-3.")] = None,
    recipe: Annotated[Recipe, typer.Option(help="The recipe of the method `ours`.")] = Recipe.fast,
    steps: Annotated[int | None, typer.Option(min=1, help="The training steps of each baseline.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="One seed, fewer worlds and shorter training.")] = False,
    device: Annotated[Device, typer.Option(help="Where each job trains.")] = Device.cpu,
    workers: Annotated[int | None, typer.Option(min=1, help="Local processes; one a core unless given.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    coil_dir: CoilDir = None,
    data_file: DataFile = None,
) -> None:
    """Run experiments over methods, worlds and seeds. Exits with 1 if a job failed."""
    from symfactor.experiments.jobs import Files
    from symfactor.experiments.suite import Choices
    from symfactor.experiments.sweep import Sweep
    from symfactor.worlds.registry import entry_for

    if any(":" in name for name in [suite, *_listed(methods)]):
        # A user's module is looked for in the current folder too, as it would be by `python -m`.
        sys.path.append(str(Path.cwd()))
    names = list(dict.fromkeys(entry_for(name).name for name in _listed(worlds)))
    choices = Choices(_listed(methods), names, _listed(cases), _seeds(seeds), recipe.value, steps, device.value, quick)
    files = Files(*(str(path.expanduser().resolve()) if path else None for path in (coil_dir, data_file)))
    sweep = Sweep.plan(suite, out.expanduser(), choices, files)
    total, pending, failed = len(sweep.distinct), len(sweep.pending()), 0
    for note in sweep.notes:
        print_line(f"Note: {note}", stderr=True)
    print_line(f"{total:,} jobs, of which {total - pending:,} are already done.", stderr=True)
    for done, result in enumerate(sweep.run(workers, scheduler), total - pending + 1):
        failed += bool(result.error)
        print_line(f"[{done}/{total}] {result.job}" + (f" FAILED. {result.error}" if result.error else ""), stderr=True)
    for summary in sweep.write_summaries():
        _print_table(summary)
    print_line(f"results.csv, the tables and the figures are in {out}.")
    if failed:
        print_line(f"{failed:,} of {total:,} jobs failed. The same command tries them again.", stderr=True)
        raise typer.Exit(1)


def _listed(values: Names) -> list[str]:
    return list(dict.fromkeys(name.strip() for value in values or [] for name in value.split(",") if name.strip()))


def _seeds(text: str | None) -> list[int]:
    if text is None:
        return []
    parts = [re.fullmatch(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?", part) for part in _listed([text])]
    ranges = [range(int(part[1]), int(part[2] or part[1]) + 1) for part in parts if part]
    if len(ranges) == 1 and text.strip().isdecimal():
        ranges = [range(max(1, int(text)))]
    if not parts or len(ranges) < len(parts) or not all(ranges) or sum(map(len, ranges)) > _MOST_SEEDS:
        raise InputError(f"--seeds takes a number up to {_MOST_SEEDS:,}, a range such as 0-4, or a list such as 3,7.")
    return sorted({seed for seeds in ranges for seed in seeds})


def _print_table(summary: "Summary") -> None:
    """Whole lines, however narrow the terminal: a wrapped number cannot be read."""
    lines = [[plain(cell) for cell in row] for row in (summary.headings, *summary.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print_line(summary.title, style="bold")
    for line in lines:
        print_line("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    console().print()
