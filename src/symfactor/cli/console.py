"""Writing to the terminal. Users' text stays text: no markup is read, and control characters are spelt out."""

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console


def plain(text: object) -> str:
    """The text with every character that a terminal would act on, line breaks included, as an escape."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    width = None if stream.isatty() else 120
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=width)


def print_line(text: object = "", *, stderr: bool = False, style: str | None = None) -> None:
    console(stderr=stderr).print(plain(text), style=style, soft_wrap=True)


def print_error(message: str) -> None:
    print_line(f"Error: {message}", stderr=True)


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, indent=2, allow_nan=False) + "\n")


@contextmanager
def progress_display() -> Iterator[Callable[[str, int, int], None]]:
    """A progress callback for standard error: a bar on a terminal, and a line a task or a tenth of one elsewhere."""
    if not sys.stderr.isatty():
        shown = None

        def log(task: str, done: int, total: int) -> None:
            nonlocal shown
            tenth = (task, 10 * done // total if total else 0)
            if tenth != shown:
                shown = tenth
                print_line(f"{task} ({done:,} of {total:,})" if total else task, stderr=True)

        yield log
        return

    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console(stderr=True), transient=True) as bar:
        row = bar.add_task("Starting", total=None)

        def show(task: str, done: int, total: int) -> None:
            if task.endswith("."):
                bar.console.print(plain(task))
            else:
                bar.update(row, description=plain(task), completed=done, total=total or 1)

        yield show
