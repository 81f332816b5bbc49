"""`symfactor report`: write a run's page again."""

from pathlib import Path
from typing import Annotated

import typer

from symfactor.cli.console import print_line


def report(directory: Annotated[Path, typer.Argument(metavar="DIR", help="A folder written by `fit`.")]) -> None:
    """Write DIR/report.html again: one page that opens offline."""
    from symfactor.model import load
    from symfactor.report import render_report
    from symfactor.storage.folder import REPORT, RunFolder
    from symfactor.storage.manifest import require_run

    folder = RunFolder(directory)
    # Locking would make a folder whose name was mistyped.
    require_run(folder)
    with folder.locked():
        folder.write_report(render_report(load(directory)))
    print_line(directory / REPORT)
