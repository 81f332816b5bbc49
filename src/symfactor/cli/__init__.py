"""The command line. Commands import what they need when they run, so that `--help` starts at once."""

import atexit
import gc
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from symfactor.cli.bench import bench
from symfactor.cli.collect import collect
from symfactor.cli.console import print_error
from symfactor.cli.evaluate import evaluate
from symfactor.cli.fit import fit
from symfactor.cli.inspect import inspect
from symfactor.cli.report import report
from symfactor.cli.show import show
from symfactor.cli.worlds import generate, worlds
from symfactor.errors import SymfactorError


class _Commands(TyperGroup):
    """Typer would show `<bool>` beside each flag, `--help` included, as if it took a value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for command in (self, *self.commands.values()):
            for parameter in command.get_params(ctx):
                if getattr(parameter, "is_flag", False):
                    parameter.metavar = ""
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=_Commands,
    help="Find the symmetry groups in an agent's transitions, and learn a latent space with one block a group.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (fit, show, inspect, collect, report, evaluate, worlds, generate, bench):
    app.command()(_command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: 0 when done, 2 on bad input or usage, 3 when a fit is not verified."""
    if arguments is None:
        # The process is ours. Collecting garbage during the imports and at the exit takes a fifth of a small fit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="symfactor")
    except (SymfactorError, OSError) as error:
        print_error(str(error))
        sys.exit(2)
