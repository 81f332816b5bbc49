"""`symfactor show`, and the way a structure is printed."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from symfactor.cli.console import console, plain, print_json, print_line
from symfactor.core.words.advice import next_steps
from symfactor.core.words.overview import cells, has_exceptions, legend
from symfactor.data.text import abridged
from symfactor.structure import Structure

MOST_RULES = 30
STYLES = {"verified": "bold green", "explained": "bold cyan", "not-a-group": "bold red", "inconclusive": "bold yellow"}


def show(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.", show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print the content of structure.json.")] = False,
) -> None:
    """Print the result of a run."""
    from symfactor.storage.folder import EVIDENCE, WEIGHTS, RunFolder
    from symfactor.storage.manifest import read_checked, read_description

    folder = RunFolder(directory)
    structure, manifest = read_description(folder)
    for name in (WEIGHTS, EVIDENCE):
        read_checked(folder, name, manifest)
    if as_json:
        print_json(structure.to_dict())
        return
    print_structure(structure)
    if has_exceptions(structure):
        print_line(f"Verdict: {structure.verdict}, as a group with exceptions is strictly none.")
    for check in manifest.checks:
        print_line(
            f"Check of {check.name}: {check.value:.3g} (limit {check.limit:.3g}){'' if check.passed else ', failed'}"
        )


def print_structure(structure: Structure) -> None:
    is_usable = has_exceptions(structure)
    print_line(structure.summary(), style=STYLES["explained" if is_usable else structure.verdict])
    if rows := cells(structure):
        table = Table(box=None, pad_edge=False, padding=(0, 2, 0, 0))
        for title in rows[0]:
            table.add_column(title, overflow="fold")
        for row in rows[1:]:
            table.add_row(*(Text(plain(cell)) for cell in row))
        print_line()
        console().print(table)
    for sentence in legend(structure):
        print_line(sentence)
    if structure.rules:
        print_line()
        print_line("Rules:", style="bold")
        for rule in structure.rules[:MOST_RULES]:
            print_line(f"- {rule}")
        if len(structure.rules) > MOST_RULES:
            print_line(f"{abridged(MOST_RULES, len(structure.rules), 'rule')} `model.rules` has them all.")
    print_line()
    print_line("Explained. The exceptions:" if is_usable else f"Verdict: {structure.verdict}")
    for reason in structure.reasons:
        print_line(f"- {reason}")
    for note in structure.notes:
        print_line(f"Note: {note}")
    if steps := next_steps(structure):
        print_line()
        print_line("What to do next:", style="bold")
        for step in steps:
            print_line(f"- {step}")
        print_line()
