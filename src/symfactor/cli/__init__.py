"""The command line. Commands import what they need when they run, so that `--help` starts at once."""

import atexit
import gc
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from symfactor import __version__
from symfactor.cli.bench import bench
from symfactor.cli.collect import record
from symfactor.cli.console import print_error, print_line
from symfactor.cli.evaluate import evaluate
from symfactor.cli.fit import fit
from symfactor.cli.inspect import inspect
from symfactor.cli.plan import plan
from symfactor.cli.report import report
from symfactor.cli.show import show
from symfactor.cli.transform import transform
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
app.command("collect", help="Log transitions from a Gymnasium environment, with a seeded random policy.")(record)
app.command("explore", help="Log transitions from an agent that tries every move, and stops when none is left.")(record)
for _command in (inspect, fit, show, transform, plan, report, evaluate, worlds, generate, bench):
    app.command()(_command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print_line(f"symfactor {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: 0 when done, 2 on bad input or usage, 3 without an explained fit or a plan."""
    if arguments is None:
        # The process is ours. Collecting garbage during the imports and at the exit takes a fifth of a small fit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="symfactor")
    except (SymfactorError, OSError) as error:
        print_error(str(error))
        sys.exit(2)
