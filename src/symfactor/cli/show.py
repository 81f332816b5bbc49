"""`symfactor show`, and the way a structure is printed."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from symfactor.cli.console import console, plain, print_json, print_line
from symfactor.structure import Factor, Structure, group_name

STYLES = {"verified": "bold green", "not-a-group": "bold red", "inconclusive": "bold yellow"}
MOST_LABELS = 40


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
    for check in manifest.checks:
        print_line(f"Check of {check.name}: {check.value:.2g} (limit {check.limit:.2g})")


def print_structure(structure: Structure) -> None:
    print_line(structure.summary(), style=STYLES[structure.verdict])
    rows = [(group_name(f), _size(f), _listed(f.dims), _listed(f.actions)) for f in structure.factors]
    if structure.identity_actions:
        rows.append(("identity", "1", "", _listed(structure.identity_actions)))
    if structure.static_dims:
        rows.append(("static", "", _listed(structure.static_dims), ""))
    if rows:
        table = Table(box=None, pad_edge=False, padding=(0, 2, 0, 0))
        has_periods = any(factor.periods for factor in structure.factors)
        for title in ("group", "period" if has_periods else "order", "latent dims", "actions"):
            table.add_column(title, overflow="fold")
        for row in rows:
            table.add_row(*(Text(plain(cell)) for cell in row))
        print_line()
        console().print(table)
    print_line()
    print_line(f"Verdict: {structure.verdict}")
    for reason in structure.reasons:
        print_line(f"- {reason}")
    for note in structure.notes:
        print_line(f"Note: {note}")


def _size(factor: Factor) -> str:
    if factor.periods:
        return ", ".join("none" if period is None else f"{period:.5g}" for period in factor.periods)
    if factor.order is None:
        return ""
    return str(factor.order) if factor.order < 10**12 else f"{Decimal(factor.order):.3e}"


def _listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - MOST_LABELS} more" if len(items) > MOST_LABELS else ""
    return ", ".join(map(str, items[:MOST_LABELS])) + more
